"""The training rows in feature space: their Gram matrix, and where its origin lies."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, LARGEST, SMALLEST, Array, Matrix, dense
from svmqp.errors import InputError
from svmqp.kernels import products, validity
from svmqp.kernels.functions import Checked, Kernel, Precomputed
from svmqp.kernels.gram import FeatureGram, Gram, StoredGram, implicit_gram

_DEAR_COPY = 20_000  # entries of Φ from which a copy is a visible share of a solve
_NEAR_ZERO = 4  # spreads: an offset up to this costs about two bits


@dataclass(frozen=True)
class Space:
    """Where the dual has Σβ = 0, moving the origin of feature space changes nothing but b."""

    gram: Gram
    origin: Array | None = None  # what was taken from each explicit φ(xₙ)
    means: Array | None = None  # φ(xₙ)·(the mean φ), if K was centred to make it semidefinite
    assumed: bool = False  # whether K is too large to be checked whole for definiteness
    ulps: float = 1.0  # the error of a kernel value, in units of the rounding of ‖φ(x)‖‖φ(x′)‖
    formed: Gram | None = None  # of the sizes that the errors of an explicit φ scale with, before it was centred
    written: bool = False  # whether K was written out in decimals, and so may be more indefinite than in float32

    def rounding(self, w: Array, beta: Array) -> tuple[Array, float]:
        """About how far rounding moves each entry of Φw, and βᵀKβ, from their values under the true kernel."""
        grams = [self.gram] if self.formed is None else [self.gram, self.formed]
        values, form = sum(gram.noise(w) for gram in grams), sum(gram.form_noise(beta, w) for gram in grams)
        return self.ulps * np.asarray(values), self.ulps * form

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
            validity.check_definite(K, balanced, rows, self.gram.n, validity.allowance(K))

    def blurs(self, beta: Array, amount: float, balanced: bool) -> bool:
        """Whether the negative eigenvalues that rounding left in K can move βᵀKβ by more than `amount`."""
        if not beta.any():
            return False
        rows = (np.argsort(beta == 0, kind="stable") if self.written else np.flatnonzero(beta))[: validity.CHECKED_ROWS]
        harmless, largest = amount / (beta @ beta), np.abs(self.gram.diagonal).max()
        if not self.written and harmless > 2 * len(rows) * np.finfo(np.float32).eps * largest:
            return False
        K = self.gram.block(rows, rows)
        own_error = 32 * len(rows) * EPS * largest  # the certificate's `rounding` covers this much
        return not validity.is_definite(validity.centred(K)[0] if balanced else K, max(harmless, own_error))


def suited(X: Matrix, memory: float) -> Matrix:
    """X, made dense if that is faster, or if large entries would cancel in sparse arithmetic."""
    if sparse.issparse(X):
        size = X.shape[0] * X.shape[1]
        large = X.nnz and np.abs(X.data).max() > 100
        if size <= 100_000 or (32 * size <= memory and (large or 4 * X.nnz > size)):
            return dense(X)
    return X


def explicit_width(kernel: Kernel, shape: tuple[int, int], memory: float) -> int | None:
    """The length of φ(x), if the kernel has an explicit φ that fits the budget."""
    dimension = kernel.dimension(shape[1])
    return int(dimension) if dimension <= shape[1] or 8 * shape[0] * dimension <= memory else None


def median_row(features: Array) -> Array:
    """An origin among the data. A median is one of them, so whole numbers and constant columns stay exact."""
    some = np.sort(features[:: len(features) // 64 + 1], axis=0)
    return some[len(some) // 2]


def _is_centred(features: Array, median: Array) -> bool:
    """Whether Φ is large, and each column so near 0 beside its spread that a centred copy would gain no digit.

    The spread is a median too, so that an outlier cannot hide an offset.
    """
    some = features[:: len(features) // 64 + 1]
    return features.size > _DEAR_COPY and bool((abs(median) <= _NEAR_ZERO * median_row(abs(some - median))).all())


def feature_space(
    kernel: Kernel, X: Matrix, balanced: bool, memory: float, K: Array | None = None, reused: bool = False
) -> Space:
    with np.errstate(over="ignore", invalid="ignore"):
        if explicit_width(kernel, X.shape, memory):
            features, origin = kernel.features(X), None
            formed = None if features is X else FeatureGram(_formed(kernel, X, features, balanced))
            if balanced and not sparse.issparse(features):
                origin = median_row(features)
                features, origin = (features, None) if _is_centred(features, origin) else (features - origin, origin)
            space = Space(FeatureGram(features), origin, formed=formed)
        else:
            K = X if isinstance(kernel, Precomputed) else K
            gram = implicit_gram(kernel, X, memory, reused) if K is None else StoredGram(K)
            space = Space(gram, ulps=products.ulps(kernel, X))
    largest = np.abs(space.gram.diagonal).max()
    underflows = not largest and space.gram.features is not None and abs(space.gram.features).max() > 0
    if not largest < LARGEST or 0 < largest < SMALLEST or underflows:
        raise InputError(f"k(x, x) reaches {largest:.3g}, which is out of float64's reach. Scale the features.")
    return space if kernel.definite or isinstance(kernel, Checked) else _checked(space, balanced)


def _formed(kernel: Kernel, X: Matrix, features: Array, centred: bool) -> Array:
    """A monomial is rounded once for each factor. If they are all constant, centring takes its error away with it."""
    errors = getattr(kernel, "degree", 1) * np.abs(features)
    if centred:
        constant = np.ptp(dense(X), axis=0) == 0
        errors *= kernel.features(constant[None] * 1.0) == 0
    return errors


def _checked(space: Space, balanced: bool) -> Space:
    n = space.gram.n
    if n > validity.CHECKED_ROWS:
        some = np.linspace(0, n - 1, validity.CHECKED_ROWS // 3).astype(np.intp)
        space.check_rows(some, balanced)
        return replace(space, assumed=True, written=validity.written_error(space.gram.block(some[::16], some)) > 0)
    K = validity.symmetric(space.gram.matrix())
    allowed, written = validity.allowance(K), validity.written_error(K) > 0
    if validity.is_definite(K, allowed):
        return replace(space, gram=StoredGram(K), written=written)
    validity.check_definite(K, balanced, np.arange(n), n, allowed)
    centred, means = validity.centred(K)
    ulps = space.ulps * max(np.abs(K).max() / (centred.diagonal().max() or 1), 1)
    return Space(StoredGram(centred), means=means, ulps=ulps, written=written)
