"""Known results on public data, which is kept beside the checkout and not in it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import svmqp
from svmqp.cli import app
from svmqp.io.reading import read_like

DATA = Path(__file__).parents[2] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data are not in ../shared/data")


def command(name, file, flags):
    result = CliRunner().invoke(app, [name, str(DATA / file), *flags.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def solved(file, flags):
    """The command's JSON, and the same problem's config and solution, to predict with."""
    found = command("solve", file, flags)
    config = svmqp.Config({"data.path": DATA / file, "formulation": found["formulation"], "kernel": found["kernel"]})
    return found, config, config.solve()


def right(solution, table):
    return np.count_nonzero(solution.predict(table.X) == table.y)


def test_heart_scale_on_osqp_and_ecos():
    pytest.importorskip("ecos")
    found = command("compare", "heart_scale", "--kernel rbf --gamma 0.076923076923 --solver osqp --solver ecos")
    optimum = found["optimum"]
    assert (optimum["objective"], optimum["b"]) == pytest.approx((100.877292, -0.424508), abs=5e-7)
    assert (optimum["support_vectors"], optimum["bounded_support_vectors"]) == (132, 107)
    assert len({(run["side"], run["solver"]) for run in found["runs"]}) == 4
    assert all(run["objective"] == pytest.approx(100.877292, rel=1e-4) for run in found["runs"])


def test_heart_scale_with_c_and_with_nu():
    _, config, by_c = solved("heart_scale", "--kernel rbf --gamma 0.076923076923")
    assert right(by_c, config.table) == 234
    *_, by_nu = solved(
        "heart_scale", "--kernel rbf --gamma 0.076923076923 --formulation nu-classification --nu 0.431029"
    )
    assert by_nu.decision_function(config.X) / by_nu.rho == pytest.approx(by_c.decision_function(config.X), abs=5e-4)


@pytest.mark.parametrize(
    ("name", "objective", "b", "correct"),
    # The data's notes cut the second objective off at 1114.038323. Both sides give 1114.0383237.
    [("soft-margin", 1061.528967, 0.495255, 2677), ("hard-margin", 1114.0383237, 0.407732, 2819)],
)
def test_svmguide1(name, objective, b, correct):
    found, config, solution = solved("svmguide1.libsvm.xz", f"--kernel rbf --gamma 0.25 --formulation {name}")
    assert (found["objective"], found["b"]) == pytest.approx((objective, b), abs=5e-7)
    assert (found["bounded_support_vectors"] == 0) == (name == "hard-margin")
    assert right(solution, read_like(DATA / "svmguide1.t.libsvm.xz", config.table.schema)) == correct


@pytest.mark.parametrize(
    ("flags", "expected", "errors", "within"),
    [
        (
            "--C 10000",
            {
                "objective": pytest.approx(1229796.4436, abs=5e-5),
                "b": pytest.approx(-0.73142188, abs=5e-9),
                "support_vectors": 124,
                "bounded_support_vectors": 121,
            },
            (0.270, 0.288),
            5e-4,
        ),
        (
            "--C 0.01",
            {
                "objective": pytest.approx(1.52779446, abs=5e-9),
                "b_interval": pytest.approx([-0.275025, -0.274189], abs=5e-7),
                "support_vectors": 168,
                "bounded_support_vectors": 168,
            },
            (0.26, 0.30),
            5e-3,
        ),
        ("--kernel polynomial --degree 4 --gamma 1 --coef0 1", {}, (0.180, 0.245), 5e-4),
        ("--kernel rbf --gamma 1", {"support_vectors": 116, "bounded_support_vectors": 87}, (0.160, 0.218), 5e-4),
    ],
)
def test_the_mixture_of_elements_of_statistical_learning(flags, expected, errors, within):
    found, config, solution = solved("esl_mixture.csv.xz", flags)
    assert {key: found[key] for key in expected} == expected
    grid = pd.read_csv(DATA / "esl_mixture_grid.csv.xz")
    wrong = np.where(solution.predict(grid[found["features"]]) == 1, 1 - grid["prob"], grid["prob"])
    assert (1 - right(solution, config.table) / 200, grid["marginal"] @ wrong) == pytest.approx(errors, abs=within)


@pytest.mark.parametrize(
    ("file", "flags", "shape", "objective"),
    [
        ("Heart.csv", "", (297, 18), 101.029701),
        ("bezdekIris.data", "--positive Iris-setosa", (150, 4), 0.748057927),
        ("breast-cancer-wisconsin.data", "--drop 1", (683, 9), 44.0826921),
        ("ecoli.data", "--positive cp", (336, 7), 71.6192308),
        ("ionosphere.csv", "", (351, 34), 78.2095922),
        ("insurance.csv", "--formulation epsilon-regression", (1338, 11), 8840689.7),
        ("winequality-white.csv", "--formulation epsilon-regression", (4898, 11), 2403.67619),
        ("Real estate valuation data set.xlsx", "--formulation epsilon-regression --drop No", (414, 6), 2576.26052),
    ],
)
def test_files_as_they_are_published(file, flags, shape, objective):
    found = command("solve", f"as-found/{file}", flags)
    assert (found["rows"], len(found["features"])) == shape
    assert found["objective"] == pytest.approx(objective, rel=1e-8)
