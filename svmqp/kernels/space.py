"""The training rows in feature space: their Gram matrix, and where its origin lies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Array, Matrix, dense
from svmqp.errors import InputError
from svmqp.kernels import validity
from svmqp.kernels.functions import Kernel, Precomputed
from svmqp.kernels.gram import FeatureGram, Gram, StoredGram, implicit_gram

_LARGEST, _SMALLEST = 1e140, 1e-140  # of k(x, x), so that its square is a float64


@dataclass(frozen=True)
class Space:
    """Where the dual has Σβ = 0, moving the origin of feature space changes nothing but b."""

    gram: Gram
    origin: Array | None = None  # what was taken from each explicit φ(xₙ)
    means: Array | None = None  # φ(xₙ)·(the mean φ), if K was centred to make it semidefinite
    assumed: bool = False  # whether K is too large to be checked whole for definiteness

    def uncentred(self, w: Array) -> tuple[Array, float]:
        """(w′, c) such that wᵀφ in this space is w′ᵀφ − c about the true origin."""
        if self.means is not None:
            w = w - w.mean() if abs(w.sum()) > 1e3 * EPS * np.abs(w).sum() else w
            return w, float(w @ self.means)
        return w, 0.0 if self.origin is None else float(w @ self.origin)

    def check_rows(self, rows: Array, balanced: bool) -> None:
        """Check that K is semidefinite on as many of these rows as is affordable."""
        rows = rows[: validity.CHECKED_ROWS]
        if len(rows):
            K = validity.symmetric(self.gram.block(rows, rows))
            validity.check_definite(K, balanced, rows, self.gram.n, validity.rounding(K))


def suited(X: Matrix, memory: float) -> Matrix:
    """X, made dense if that is faster, or if large entries would cancel in sparse arithmetic."""
    if sparse.issparse(X):
        size = X.shape[0] * X.shape[1]
        large = X.nnz and np.abs(X.data).max() > 100
        if size <= 100_000 or (32 * size <= memory and (large or 4 * X.nnz > size)):
            return dense(X)
    return X


def feature_space(kernel: Kernel, X: Matrix, balanced: bool, memory: float, K: Array | None = None) -> Space:
    n, d = X.shape
    dimension = kernel.dimension(d)
    with np.errstate(over="ignore", invalid="ignore"):
        if dimension <= d or 8 * n * dimension <= memory:
            features, origin = kernel.features(X), None
            if balanced and not sparse.issparse(features):
                # A median is one of the data, so whole numbers and constant columns stay exact.
                some = np.sort(features[:: n // 64 + 1], axis=0)
                origin = some[len(some) // 2]
                features = features - origin
            space = Space(FeatureGram(features), origin)
        else:
            K = X if isinstance(kernel, Precomputed) else K
            space = Space(implicit_gram(kernel, X, memory) if K is None else StoredGram(K))
    largest = np.abs(space.gram.diagonal).max()
    if not largest < _LARGEST or 0 < largest < _SMALLEST:
        raise InputError(f"k(x, x) reaches {largest:.3g}, which is out of float64's reach. Scale the features.")
    return space if kernel.definite else _checked(space, balanced)


def _checked(space: Space, balanced: bool) -> Space:
    n = space.gram.n
    if n > validity.CHECKED_ROWS:
        space.check_rows(np.linspace(0, n - 1, validity.CHECKED_ROWS // 3).astype(np.intp), balanced)
        return Space(space.gram, assumed=True)
    K = validity.symmetric(space.gram.matrix())
    error = validity.rounding(K)
    if validity.is_definite(K, error):
        return Space(StoredGram(K))
    validity.check_definite(K, balanced, np.arange(n), n, error)
    K, means = validity.centred(K)
    return Space(StoredGram(K), means=means)
