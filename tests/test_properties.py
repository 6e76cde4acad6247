"""What must leave a model alone, and what ν promises."""

import numpy as np
import pytest
from generated import FIVE, SEEDS, assert_close, assert_same_model, each, examples, sample, weights
from hypothesis import given, strategies
from scipy import sparse

import svmqp
from svmqp import solve

FIXED = strategies.sampled_from([svmqp.Linear(), svmqp.RBF(0.4), svmqp.Laplacian(0.4)])
KERNELS = FIXED | strategies.sampled_from([svmqp.RBF(), svmqp.Polynomial(2, coef0=1)])
SIDES = strategies.sampled_from(["primal", "dual"])


@each(FIVE)
@examples(6)
@given(SEEDS, KERNELS, SIDES)
def test_the_order_of_rows_and_of_labels_does_not_matter(formulation, seed, kernel, side):
    (X, y), s, order = sample(formulation, seed), weights(seed, 30), np.random.default_rng(seed).permutation(30)
    best = solve(formulation, X, y, kernel=kernel, sample_weight=s)
    reordered = solve(formulation, X[order], y[order], kernel=kernel, sample_weight=s[order], side=side)
    assert_same_model(reordered, best, X)
    assert_close(reordered.beta, best.beta[order], 1e-6)
    assert sorted(order[reordered.support]) == best.support.tolist()
    swapped = solve(formulation, X, -y, kernel=kernel, sample_weight=s, side=side)
    assert swapped.objective == pytest.approx(best.objective, rel=1e-9)
    assert_close(-swapped.decision_function(X), best.decision_function(X))


@each(FIVE)
@examples(3)
@given(SEEDS, KERNELS, SIDES)
def test_sparse_equals_dense(formulation, seed, kernel, side):
    X, y = sample(formulation, seed, d=3500, density=0.002)  # large enough to be kept sparse
    found = solve(formulation, sparse.csr_array(X), y, kernel=kernel, side=side)
    assert sparse.issparse(found.data.X)
    best = solve(formulation, X, y, kernel=kernel)
    assert_same_model(found, best, X)
    assert_same_model(best, found, sparse.csr_array(X))


@each(FIVE)
@examples(6)
@given(SEEDS, KERNELS, SIDES)
def test_a_weight_is_a_count_of_rows_even_if_zero(formulation, seed, kernel, side):
    X, y = sample(formulation, seed, n=40)
    counts = np.empty(40, int)
    counts[np.argsort(y)] = np.arange(40) % 4
    y = np.where(counts, y, -y)  # absent rows may contradict the others
    weighted = solve(formulation, X, y, kernel=kernel, sample_weight=counts, side=side)
    repeated = solve(formulation, np.repeat(X, counts, axis=0), np.repeat(y, counts), kernel=kernel, side=side)
    assert_same_model(weighted, repeated, X)
    assert not weighted.beta[counts == 0].any()
    assert weighted.support.tolist() == np.flatnonzero(weighted.beta).tolist()


@each(FIVE)
@examples(6)
@given(SEEDS, FIXED, SIDES, strategies.sampled_from([1.0, -1e3, 1.7e9]))
def test_shifting_the_features_leaves_decision_values_alone(formulation, seed, kernel, side, shift):
    X, y = sample(formulation, seed)
    X, shift = np.round(X * 2**16) / 2**16, shift * np.array([1, -2, 0])  # so that the sum is exact
    found = solve(formulation, X + shift, y, kernel=kernel, side=side)
    assert_same_model(found, solve(formulation, X, y, kernel=kernel), X, X + shift)


@each([f for f in FIVE if f.task == "classification"])
@examples(8)
@given(SEEDS, SIDES, strategies.sampled_from([1e-6, 1e-3, 7, 1e6]))
def test_scaling_the_features_by_k_and_c_by_its_inverse_square(formulation, seed, side, k):
    X, y = sample(formulation, seed)
    scaled = svmqp.SoftMargin(formulation.C / k**2) if hasattr(formulation, "C") else formulation
    found, best = solve(scaled, k * X, y, side=side), solve(formulation, X, y)
    assert_close(*(s.decision_function(rows) / s.variables.get("rho", 1) for s, rows in [(found, k * X), (best, X)]))
    assert found.margin == pytest.approx(k * best.margin, rel=1e-8)


@each(FIVE[:3])
@examples(6)
@given(SEEDS, FIXED, SIDES)
def test_only_the_support_vectors_matter(formulation, seed, kernel, side):
    (X, y), s = sample(formulation, seed), weights(seed, 30)
    best = solve(formulation, X, y, kernel=kernel, sample_weight=s)
    kept = best.support
    found = solve(formulation, X[kept], y[kept], kernel=kernel, sample_weight=s[kept], side=side)
    assert_close(found.decision_function(X) - found.b, best.decision_function(X) - best.b)


@each(FIVE[3:])
@examples(12)
@given(SEEDS, KERNELS, SIDES, strategies.floats(0.45, 0.7))
def test_nu_bounds_the_two_shares_and_equals_a_c_form(formulation, seed, kernel, side, nu):
    (X, y), s = sample(formulation, seed, n=40), weights(seed, 40)
    regression = formulation.task == "regression"
    with_nu = svmqp.NuRegression(10, nu) if regression else svmqp.NuClassification(nu)
    found = solve(with_nu, X, y, kernel=kernel, sample_weight=s, side=side)
    f = found.decision_function(X)
    excess = np.abs(y - f) - found.epsilon if regression else found.rho - y * f
    assert s[excess > 1e-9].sum() / s.sum() <= nu + 1e-12
    assert s[found.support].sum() / s.sum() >= nu - 1e-12
    if regression:
        with_c, unit = svmqp.EpsilonRegression(10 / s.sum(), found.epsilon), 1
    else:
        with_c, unit = svmqp.SoftMargin(1 / (found.rho * s.sum())), found.rho
    same = solve(with_c, X, y, kernel=kernel, sample_weight=s, side=side)
    assert_close((f - found.b) / unit, same.decision_function(X) - same.b, 1e-7)
    assert same.b_interval[0] - 1e-7 <= found.b / unit <= same.b_interval[1] + 1e-7
