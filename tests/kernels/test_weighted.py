"""Weighted sums over the rows of Φ, by every route."""

import numpy as np
import pytest
from scipy import sparse

from svmqp.kernels.weighted import product, weighted_square, weighted_sum


@pytest.mark.parametrize("used", [0, 0.1, 1])
@pytest.mark.parametrize(
    ("n", "d", "density"), [(10, 9, 1), (70000, 9, 1), (700, 32, 1), (500, 71, 1), (100, 9, 0.2), (20000, 40, 0.2)]
)
def test_the_products_and_the_square(n, d, density, used):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    features, weights = X if density == 1 else sparse.csr_array(X), rng.normal(size=n) * (rng.random(n) < used)
    np.testing.assert_allclose(weighted_sum(features, weights), weights @ X, atol=1e-13 * n)
    np.testing.assert_allclose(weighted_sum(features, weights, magnitudes=True), weights @ abs(X), atol=1e-13 * n)
    np.testing.assert_allclose(product(features, w := rng.normal(size=d)), X @ w, atol=1e-13)
    np.testing.assert_allclose(product(features, w, magnitudes=True), abs(X) @ w, atol=1e-13)
    np.testing.assert_allclose(np.triu(weighted_square(features, weights)), np.triu(X.T * weights @ X), atol=1e-13 * n)
