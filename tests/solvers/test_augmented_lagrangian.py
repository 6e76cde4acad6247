"""The augmented-Lagrangian solver, against the interior point."""

import numba
import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

import svmqp
from svmqp.solvers.augmented_lagrangian import cholesky

NAME = "augmented-lagrangian"


def rows(n=2500, d=64):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.2)
    return X, np.where(X[:, :8].sum(axis=1) + rng.normal(size=n) > 0.5, 1, -1), rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("formulation", [svmqp.SoftMargin(3), svmqp.SquaredHinge(3)])
def test_auto_takes_it_and_reaches_the_optimum(formulation, form):
    X, y, weights = rows()
    found = svmqp.solve(formulation, form(X), y, sample_weight=weights)
    expected = svmqp.solve(formulation, X, y, sample_weight=weights, solver="interior-point")
    assert found.methods == (NAME,)
    assert found.raw.status == "optimal"
    assert found.certificate.gap <= 1e-12
    np.testing.assert_allclose(found.w, expected.w, atol=1e-9)


def test_it_reports_and_stops_at_its_limit():
    seen = []
    with pytest.raises(svmqp.NotCertifiedError, match="stopped early"):
        svmqp.solve("soft-margin", *rows()[:2], solver=svmqp.Solver(NAME, max_iterations=2), callback=seen.append)
    assert [progress.iteration for progress in seen] == [1, 2]


def test_it_declines_a_kernel_without_features():
    with pytest.raises(svmqp.InputError, match="explicit features"):
        svmqp.solve("soft-margin", *rows(50)[:2], kernel="rbf", solver=NAME)


@pytest.mark.parametrize("formulation", [svmqp.SoftMargin(3), svmqp.SquaredHinge(3), svmqp.MeanHinge(1e-3)])
@pytest.mark.parametrize(("features", "density"), [(9000, 0.002), (300, 1)])
def test_coordinate_descent_starts_wide_problems(formulation, features, density):
    rng = np.random.default_rng(1)
    X = sparse.random_array((2100, features), density=density, format="csr", rng=rng, data_sampler=rng.standard_normal)
    y = X @ rng.normal(size=features) + rng.normal(size=2100) > 0
    found, expected = (svmqp.solve(formulation, X, y, solver=solver) for solver in (NAME, "working-set"))
    assert found.certificate.gap <= 1e-10
    np.testing.assert_allclose(found.w, expected.w, atol=1e-8)


def documents(n, words, seed=0):
    """Rows of length 1, with a few frequent words and many rare ones."""
    rng, frequency = np.random.default_rng(seed), 1 / np.arange(5, words + 5)
    cells = np.repeat(np.arange(n), 9), rng.choice(words, 9 * n, p=frequency / frequency.sum())
    X = normalize(sparse.csr_array((np.ones(9 * n), cells), (n, words)))
    return X, X @ rng.normal(size=words) + 0.3 * rng.normal(size=n) > 0


@pytest.mark.parametrize("seed", range(8))
def test_it_ends_when_every_variable_is_shrunk_away(seed):
    X, y = documents(500, 4000, seed)
    found, expected = (svmqp.solve(svmqp.SoftMargin(0.003), X, y, solver=solver) for solver in (NAME, "interior-point"))
    assert found.objective == pytest.approx(expected.objective, rel=1e-10)


@pytest.mark.parametrize("formulation", [svmqp.SoftMargin(10), svmqp.SquaredHinge(30), svmqp.MeanHinge(5e-5)])
def test_conjugate_gradients_finish_what_coordinate_descent_is_slow_on(formulation):
    X, y = documents(2000, 6000)
    found, expected = (svmqp.solve(formulation, X, y, solver=solver) for solver in (NAME, "working-set"))
    assert found.raw.iterations <= 15  # coordinate descent alone takes over 20 rounds
    np.testing.assert_allclose(found.w, expected.w, atol=1e-9)
    assert found.certificate.gap <= 1e-12


@numba.njit
def solved(M, diagonal, U, u):
    cholesky.factor(M, diagonal, U)
    return cholesky.solve(U, u)


@pytest.mark.parametrize("n", [1, 3, 32, 33, 127, 130, 301])
def test_the_tiled_factor_solves_as_lapack_does(n):
    rng, M = np.random.default_rng(n), cholesky.blank(n)
    B, diagonal, right = rng.normal(size=(n, n // 2 + 1)), rng.uniform(0.5, 2, n), rng.normal(size=n)
    M[:n, :n], expected = np.triu(B @ B.T), np.linalg.solve(B @ B.T + np.diag(diagonal), right)
    found = right.copy()
    assert solved(M, diagonal, cholesky.blank(n), found) == pytest.approx(right @ expected)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_tiled_factor_skips_a_dependent_column():
    M, u = cholesky.blank(3), np.array([4.0, 4, 9])
    M[:3, :3] = [[2, 2, 0], [0, 2, 0], [0, 0, 3]]
    solved(M, np.zeros(3), cholesky.blank(3), u)
    np.testing.assert_allclose(u, [2, 0, 3])


def test_it_goes_on_to_the_end_where_a_whole_class_is_on_the_margin():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 100)) * np.geomspace(0.01, 100, 100), rng.random(3000) < 0.1
    with pytest.warns(svmqp.ConstantModelWarning):
        found = svmqp.solve(svmqp.SoftMargin(100), X, y)
    assert found.methods == (NAME,)
    assert found.raw.polish_steps < 50
    assert found.objective == pytest.approx(2 * 100 * y.sum(), rel=1e-10)


@pytest.mark.parametrize("formulation", [svmqp.SoftMargin(400), svmqp.EpsilonRegression(30, 0.005)])
def test_a_large_c_takes_few_steps_where_the_rows_can_be_fitted(formulation):
    rng = np.random.default_rng(0)
    t = (X := rng.normal(size=(2000, 120))) @ rng.normal(size=120) / 11
    y = t > 0 if formulation.task == "classification" else t
    found, expected = (svmqp.solve(formulation, X, y, solver=solver) for solver in (NAME, "interior-point"))
    assert found.raw.iterations + found.raw.polish_steps < 200
    np.testing.assert_allclose(found.w, expected.w, atol=1e-8)


@pytest.mark.parametrize("offset", [2.0**20, 2.0**33])
def test_an_outlier_does_not_hide_that_a_column_needs_centring(offset):
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(4000, 8)) * 1024) / 1024  # so that adding the offset is exact
    X[0, 0] = 2.0**40
    y = X[:, 0] + X[:, 1] + rng.normal(size=4000) > 0
    found, expected = (svmqp.solve(svmqp.SoftMargin(), X + shift * np.eye(8)[0], y) for shift in (offset, 0))
    assert found.certificate.gap + found.certificate.rounding <= 1e-13
    np.testing.assert_allclose(found.w, expected.w, atol=1e-10)
