"""The exact path agrees with `solve` at and between its breakpoints, on degenerate data too."""

import json
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from degenerate import KINDS, degenerate
from generated import assert_close, sample, weights
from matplotlib.figure import Figure
from own_formulations import Pinball
from typer.testing import CliRunner

import svmqp
from svmqp import EpsilonRegression, InputError, NuClassification, NuRegression, SoftMargin, plots, solve
from svmqp.batch.parametric import walk
from svmqp.cli import app
from svmqp.studies.path import following
from svmqp.studies.path.course import GOLDEN

pytestmark = pytest.mark.filterwarnings("ignore::svmqp.ConstantModelWarning")
COURSES = [
    (EpsilonRegression(epsilon=0.25), "C", (0.01, 100)),
    (EpsilonRegression(3), "epsilon", (0, 2)),
    (NuRegression(10), "nu", (0.02, 1)),
    (svmqp.QuantileRegression(2), "tau", (0.05, 0.95)),
    (Pinball(), "C", (0.01, 10)),
]
CASES = [(SoftMargin(), "C", (0.001, 1000), kind) for kind in KINDS]
CASES += [(*course, KINDS[(k + shift) % 4]) for k, course in enumerate(COURSES) for shift in (0, 1)]
CASES += [(NuClassification(), "nu", (0.1, 1), "repeated"), (svmqp.OneClass(), "nu", (0.05, 1), "repeated")]
X, y = sample(SoftMargin(), n=16, d=2)


@pytest.fixture(scope="module")
def plain():
    return svmqp.path(SoftMargin(), X, y, kernel="rbf", C=(0.01, 100))


@pytest.mark.parametrize(("formulation", "name", "ends", "kind"), CASES, ids=lambda v: getattr(v, "name", str(v)))
def test_it_agrees_with_solve_at_and_between_breakpoints(formulation, name, ends, kind):
    X, y, kernel = degenerate(kind, formulation.task)
    path = svmqp.path(formulation, X, y, kernel=kernel, **{name: ends})
    points = path.breakpoints
    assert (points[0], points[-1]) == ends
    assert np.diff(points).min() > 0
    assert path.gap < 1e-10
    some = np.unique(np.linspace(0, len(points) - 2, 3).astype(int))
    values = [*points[some], *(0.6 * points[some] + 0.4 * points[some + 1])]
    for value, beta in zip(values, path.beta(values), strict=True):
        found = path.at(value)
        wanted = solve(found.formulation, X, y, kernel=kernel)
        assert found.certificate.holds
        assert found.methods == ("path",)
        assert found.formulation.parameters[name] == pytest.approx(value, rel=1e-10)
        assert found.objective == pytest.approx(wanted.objective, rel=1e-9, abs=1e-12)
        # The path's own multipliers, which no polish has touched, give the same w.
        assert kernel(X, X) @ beta == pytest.approx(kernel(X, X) @ wanted.beta, abs=1e-7)
        if value not in points:
            assert found.decision_function(X) == pytest.approx(wanted.decision_function(X), abs=1e-7)


def test_two_rows_have_the_breakpoint_of_the_hand_calculation():
    path = svmqp.path(SoftMargin(), [[-1.0], [1.0]], [0, 1], C=(0.1, 10))
    assert path.breakpoints == pytest.approx([0.1, 0.5, 10])
    assert [event[1:] for event in path.events] == [(0, "bounded", "free"), (1, "bounded", "free")]


def test_the_events_are_all_the_changes_of_case():
    s = weights(0, len(y)) * (np.arange(len(y)) != 2)
    path = svmqp.path(SoftMargin(), X, y, kernel="rbf", sample_weight=s, C=(0.01, 100))
    middles = (path.breakpoints[:-1] + path.breakpoints[1:]) / 2
    cases = []
    for C in middles:
        found, case = solve(SoftMargin(C), X, y, kernel="rbf", sample_weight=s), np.full(len(y), "zero", object)
        case[found.support], case[found.bounded_support] = "free", "bounded"
        cases.append(case)
    changes = np.argwhere(np.array(cases[1:]) != cases[:-1])
    assert len(changes) > 10
    assert list(path.events) == [(path.breakpoints[k + 1], n, cases[k][n], cases[k + 1][n]) for k, n in changes]
    assert list(path.counts["free"][:-1]) == [np.sum(case == "free") for case in cases]


@pytest.mark.parametrize(("formulation", "name", "ends"), [COURSES[1], COURSES[3]], ids=["epsilon", "tau"])
def test_the_frame_has_each_breakpoints_figures(formulation, name, ends):
    X, y = sample(formulation, n=8)
    path = svmqp.path(formulation, X + 3, y + 1e4, **{name: ends})
    for row in path.to_frame().to_dict("records")[::2]:
        found = path.at(row[name])
        assert [row["objective"], row["w_norm"]] == pytest.approx([found.objective, found.w_norm], abs=1e-8)
        assert found.b_interval[0] - 1e-7 <= row["b"] <= found.b_interval[1] + 1e-7


@pytest.mark.parametrize("kind", ["repeated", "tied"])
def test_the_held_out_error_is_that_of_solve_between_its_steps(kind):
    (X, y, kernel), (Z, t) = degenerate(kind, "classification"), sample(SoftMargin(), 1, n=40, d=2)
    steps = svmqp.path(SoftMargin(), X, y, kernel=kernel, C=(0.01, 100)).error(Z, t)
    assert len(steps) > 3
    for low, high, error in zip(steps.C, steps.C[1:], steps.error, strict=False):
        for C in (low + 1e-4 * (high - low), high - 1e-4 * (high - low)):
            assert np.mean(solve(SoftMargin(C), X, y, kernel=kernel).predict(Z) != t) == pytest.approx(error)


def test_a_regressions_error_includes_its_minimum():
    (X, y), (Z, t) = (sample(EpsilonRegression(), seed, n=10) for seed in (0, 1))
    path = svmqp.path(EpsilonRegression(), X, y, kernel="rbf", C=(0.01, 100))
    errors = path.error(Z, t)
    best = errors.C[errors.error.idxmin()]
    left, middle, right = (np.sqrt(np.mean((path.at(best * k).predict(Z) - t) ** 2)) for k in (0.999, 1, 1.001))
    assert left >= middle <= right
    assert middle == pytest.approx(errors.error.min())


def test_the_compiled_method_is_the_same(plain, monkeypatch):
    solution = solve(SoftMargin(), X, y, kernel="rbf")
    wanted = svmqp.leave_one_out(solution).decision_values
    monkeypatch.setattr(walk, "use_compiler", lambda _: True)
    assert svmqp.path(SoftMargin(), X, y, kernel="rbf", C=(0.01, 100)).breakpoints == pytest.approx(plain.breakpoints)
    assert_close(svmqp.leave_one_out(solution).decision_values, wanted)


def test_a_path_that_goes_astray_is_refused(monkeypatch):
    monkeypatch.setattr(walk.moves, "VIOLATION", 1e20)  # so that no variable ever leaves its bound
    with pytest.raises(svmqp.NotCertifiedError, match="not certified at C"):
        svmqp.path(SoftMargin(), X, y, C=(0.01, 100))


@dataclass(frozen=True)
class SquaredCost(SoftMargin):
    def primal(self, d):
        loss = cp.pos(1 - cp.multiply(d.t, d.w_dot_phi + cp.Variable(name="b")))
        return svmqp.Statement(cp.Minimize(d.w_squared / 2 + self.C**2 * cp.sum(loss)))


@pytest.mark.parametrize(
    ("formulation", "along", "message"),
    [
        (svmqp.SquaredHinge(), {"C": (1, 2)}, "curvature"),
        (svmqp.MeanHinge(), {"lam": (1, 2)}, "curvature"),
        (SquaredCost(), {"C": (1, 2)}, "linearly"),
        (svmqp.L1SoftMargin(), {"C": (1, 2)}, "entries of w"),
        (SoftMargin(), {"gamma": (1, 2), "kernel": "rbf"}, "changes K"),
        (SoftMargin(), {"nu": (0.1, 0.2)}, "Choose from: C"),
        (SoftMargin(), {"C": (1, 1)}, "two different numbers"),
        (SoftMargin(), {"C": (0, 1)}, "above 0"),
        (SoftMargin(), {}, "one parameter"),
        (EpsilonRegression(), {"C": 2, "epsilon": (0, 1)}, "Fix others in the formulation"),
    ],
)
def test_other_parameters_are_refused_with_the_reason(formulation, along, message):
    with pytest.raises(InputError, match=message):
        svmqp.path(formulation, X, y, **along)


def test_a_jump_between_the_values_that_were_tried_is_refused_where_it_is_met():
    class Jumping(SoftMargin):
        def primal(self, d):
            loss = cp.pos(1 - cp.multiply(d.t, d.w_dot_phi + cp.Variable(name="b")))
            return svmqp.Statement(cp.Minimize(d.w_squared / 2 + self.C * (1 + (1 < self.C < 5)) * cp.sum(loss)))

    path = svmqp.path(Jumping(), X, y, kernel="rbf", C=(0.01, 100))
    for use in (path.to_frame, lambda: path.at(2)):
        with pytest.raises(InputError, match="linearly"):
            use()


def test_values_out_of_range_are_refused(plain):
    with pytest.raises(InputError, match="at most 100"):
        plain.at(101)
    with pytest.raises(svmqp.NuRangeError, match="at most"):
        svmqp.path(NuClassification(), X[1:], y[1:], kernel="rbf", nu=(0.5, 1))
    with pytest.raises(InputError, match="label"):
        plain.error(X, y + 5)


def test_the_figures_take_it(plain):
    axes = Figure().subplots(1, 3)
    line = plots.support_path(plain, axes[0]).lines[0]
    assert np.array_equal(line.get_xydata().T, [plain.breakpoints, plain.counts["support"]])
    C, margin = plots.margin_path(plain, axes[1]).lines[0].get_xydata()[40]
    assert margin == pytest.approx(solve(SoftMargin(C), X, y, kernel="rbf").margin)
    assert sum(len(lines.get_segments()) for lines in plots.multiplier_path(plain, axes[2]).collections) == len(y)


def test_the_command(plain, tmp_path):
    data, table = tmp_path / "data.csv", tmp_path / "path.csv"
    pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": y}).to_csv(data, index=False)
    command = ["path", str(data), "--kernel", "rbf", "--table", str(table)]
    document = json.loads(CliRunner().invoke(app, [*command, "--C", "0.01:100", "--json"]).stdout)
    assert document["breakpoints"] == pytest.approx(plain.breakpoints)
    assert [event["row"] for event in document["events"]] == [event.row for event in plain.events]
    again = CliRunner().invoke(app, [*command, "--formulation", "epsilon-regression", "--C", "2", "--epsilon", "0:0.5"])
    assert "epsilon-regression, C = 2" in again.stdout
    assert pd.read_csv(table).epsilon.iloc[[0, -1]].tolist() == [0, 0.5]
    assert "FIRST:LAST" in CliRunner().invoke(app, [*command, "--C", "1:2:3"]).stderr


@pytest.mark.parametrize(
    ("formulation", "name", "ends"),
    [CASES[0][:3], *COURSES[3:], (EpsilonRegression(3), "epsilon", (0.01, 2)), (NuClassification(), "nu", (0.1, 0.8))],
)
def test_two_parts_join_into_the_path_of_one_walk(formulation, name, ends, monkeypatch):
    X, y = sample(formulation, n=200, d=8)

    def in_parts(count, ends):
        monkeypatch.setattr(following, "_PARTED_FROM", 0 if count == 2 else np.inf)
        return svmqp.path(formulation, X, y, kernel="rbf", **{name: ends})

    def assert_same(found, expected):
        np.testing.assert_allclose(found.breakpoints, expected.breakpoints, rtol=1e-7)
        assert [event[1:] for event in found.events] == [event[1:] for event in expected.events]
        assert found.gap < 1e-10

    assert_same(in_parts(2, ends), whole := in_parts(1, ends))
    if name == "C":  # the parts would meet on a breakpoint
        middle = whole.breakpoints[len(whole.breakpoints) // 2]
        ends = middle * 10 ** (GOLDEN - 1), middle * 10**GOLDEN
        assert_same(in_parts(2, ends), in_parts(1, ends))
