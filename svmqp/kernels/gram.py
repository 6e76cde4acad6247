"""The matrix K of the training rows, however it is held.

A weight vector w is held in the coordinates that suit K: as itself where φ is explicit, and
elsewhere as the coefficients of its expansion w = Σ wₙφ(xₙ).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Array, Matrix, dense, squared_norms
from svmqp.kernels import products
from svmqp.kernels.functions import Kernel, Polynomial
from svmqp.kernels.weighted import product, rows_of, weighted_sum
from svmqp.runtime import threads

# With fewer terms in a kernel value, computing it again beats fetching it: in one solve, and in several.
_CACHED_FROM, _CACHED_IF_REUSED = 96, 32
# Sizes between which float32 has room to spare: for k(x, x), and for the range of the features.
_FLOAT32_VALUES, _FLOAT32_SPAN = 1e15, 1e12
_FLOAT32_EXPONENT = 1e5  # the largest γ·distance at which float32 still tells near rows apart
_TILED_FROM = 256  # features from which blocks of ΦΦᵀ repay loading the compiled tiles
_GATHER_COST, _COMBINE_COST = 16, 4  # of fetching an entry of K, scattered and in order, in multiply-adds
_MANY_USED = 0.3  # of the rows: a solve that has moved this many will use most of K, and several times
_MIRRORED_FROM = 96  # terms in a kernel value from which copying it across the diagonal beats computing it
_FEW_COLUMNS = 12  # with under one in this many wanted, gathering them beats adding whole rows


class Gram(ABC):
    diagonal: Array
    features: Matrix | None = None  # Φ, where φ is explicit
    _last: tuple[Array, Array, float, float] | None = None

    @property
    def n(self) -> int:
        return len(self.diagonal)

    @abstractmethod
    def block(self, rows: Array, columns: Array, float32: bool = False) -> Array:
        """K[rows, columns] as a new array, in float64 unless `float32`."""

    @abstractmethod
    def times(self, rows: Array, columns: Array, coef: Array, float32: bool = False) -> Array:
        """K[rows, columns] @ coef"""

    def matrix(self) -> Array:
        """All of K, by NumPy alone. Do not write to it."""
        return self.block(np.arange(self.n), np.arange(self.n))

    def lift(self, beta: Array) -> Array:
        """w = Φᵀβ"""
        return beta

    def values(self, w: Array) -> Array:
        """Φw in float64. The last one is kept, and amended if w differs from it in only a few small steps."""
        known, values, travelled, peak = self._last or (0 * w, np.zeros(self.n), 0.0, 0.0)
        changed, support, rows = np.flatnonzero(w != known), np.flatnonzero(w != 0), np.arange(self.n)
        if len(changed):
            travelled += float(np.linalg.norm(w - known))
            amended = 2 * len(changed) <= len(support) and travelled <= np.linalg.norm(w)
            values = values + self.times(rows, changed, (w - known)[changed]) if amended else values
            if not amended or peak > products.FADED * np.abs(values).max():
                values, travelled, peak = self.times(rows, support, w[support]), 0.0, 0.0
            self._last = w.copy(), values, travelled, max(peak, np.abs(values).max())
        return values

    def norm_squared(self, w: Array) -> float:
        return float(w @ self.values(w))

    @cached_property
    def lengths(self) -> Array:
        """‖φ(xₙ)‖"""
        return np.sqrt(np.abs(self.diagonal))

    def noise(self, w: Array, beta: Array | None = None) -> Array:
        """About how far rounding moves each entry of Φw. Given β, it does not vanish where w = 0."""
        return EPS * float(np.linalg.norm(w * self.lengths)) * self.lengths

    def form_noise(self, beta: Array, w: Array) -> float:
        """About how far rounding moves βᵀKβ, where w ≈ Φᵀβ."""
        return EPS * float(np.linalg.norm(beta * self.lengths)) ** 2


class FeatureGram(Gram):
    """K = ΦΦᵀ, held as Φ."""

    features: Matrix

    def __init__(self, features: Matrix) -> None:
        self.features, self.diagonal = features, squared_norms(features)
        self._values = _Remembered(partial(product, features))

    @cached_property
    def _blocks(self) -> Gram | None:
        """A faster source of blocks: the compiled tiles for sparse or long rows, or K if it is smaller than Φ."""
        features, (n, d) = self.features, self.features.shape
        if n <= products.SMALL or (d < _TILED_FROM and not sparse.issparse(features)):
            return StoredGram(features @ features.T) if n <= d and not sparse.issparse(features) else None
        tiled, every = ComputedGram(Polynomial(1, 1.0), features), np.arange(n)
        return tiled if n > d or sparse.issparse(features) else StoredGram(tiled.block(every, every))

    def block(self, rows: Array, columns: Array, float32: bool = False) -> Array:
        if self._blocks:
            return self._blocks.block(rows, columns, float32)
        left = self.features[rows]
        right = left if rows is columns else self.features[columns]
        return np.ascontiguousarray(dense(left @ right.T), np.float32 if float32 else float)

    def times(self, rows: Array, columns: Array, coef: Array, float32: bool = False) -> Array:
        if isinstance(self._blocks, StoredGram):
            return self._blocks.times(rows, columns, coef)
        w = coef @ self.features[columns]
        return self.values(w)[rows] if 4 * len(rows) > self.n else self.features[rows] @ w

    def lift(self, beta: Array) -> Array:
        return weighted_sum(self.features, beta)

    def values(self, w: Array) -> Array:
        return self._values(w)

    def norm_squared(self, w: Array) -> float:
        return float(w @ w)

    @cached_property
    def rows(self) -> tuple[Array, Array, Array]:
        return rows_of(self.features)

    @cached_property
    def _row_terms(self) -> _Remembered:
        """The size of the terms in each entry of Φw, given |w|."""
        return _Remembered(partial(product, self.features, magnitudes=True))

    @cached_property
    def _column_terms(self) -> _Remembered:
        """The same in Φᵀβ, given |β|."""
        return _Remembered(partial(weighted_sum, self.features, magnitudes=True))

    def noise(self, w: Array, beta: Array | None = None) -> Array:
        floor = 0 if beta is None else EPS * self._column_terms(np.abs(beta))
        return EPS * self._row_terms(np.abs(w) + floor)

    def form_noise(self, beta: Array, w: Array) -> float:
        errors = EPS * self._column_terms(np.abs(beta)) / max(int(np.count_nonzero(beta)), 1) ** 0.25
        return float(errors @ (np.abs(w) + errors))

    def vanishes(self, w: Array, beta: Array) -> bool:
        """Whether every entry of w is lost in the rounding of Φᵀβ."""
        return bool((np.abs(w) <= EPS * self._column_terms(np.abs(beta))).all())


class _Remembered:
    """A product with a vector. The polish and the certificate ask for the same one in turn, so the last is kept."""

    def __init__(self, product: Callable[[Array], Array]) -> None:
        self.product, self.last = product, (np.zeros(0), np.zeros(0))

    def __call__(self, vector: Array) -> Array:
        known, result = self.last
        if not np.array_equal(known, vector):
            result = self.product(vector)
            self.last = vector.copy(), result
        return result.copy()


class StoredGram(Gram):
    """K held whole."""

    def __init__(self, K: Array) -> None:
        self.K, self.diagonal = K, K.diagonal().copy()

    def matrix(self) -> Array:
        return self.K

    def block(self, rows: Array, columns: Array, float32: bool = False) -> Array:
        return _gather(self.K, rows, columns, float32)

    def times(self, rows: Array, columns: Array, coef: Array, float32: bool = False) -> Array:
        return _combine(self.K, columns, coef, rows)

    def values(self, w: Array) -> Array:
        return self.K @ w if self.n <= products.SMALL else super().values(w)


class ComputedGram(Gram):
    """K worked out from the rows of X whenever a part of it is needed."""

    def __init__(self, kernel: Kernel, X: Matrix) -> None:
        self.kernel, self.X, self.diagonal = kernel, X, kernel.diagonal(X)
        # float32 must hold the kernel's values, and tell near rows apart at the kernel's scale.
        self._fits_float32 = (
            bool(kernel.metric)
            and 1 / _FLOAT32_VALUES < self.diagonal.max() < _FLOAT32_VALUES
            and (kernel.metric == "dot" or self._largest_exponent() < _FLOAT32_EXPONENT)
        )

    def _largest_exponent(self) -> float:
        power = 1 if self.kernel.metric == "cityblock" else 2
        span = float(self._rows32.max()) - float(self._rows32.min())
        return getattr(self.kernel, "gamma", 1) * span**power if 1 / _FLOAT32_SPAN < span < _FLOAT32_SPAN else np.inf

    @cached_property
    def _rows32(self) -> Matrix:
        shift = self.kernel.strictly_definite and not sparse.issparse(self.X)
        with np.errstate(over="ignore"):
            return (self.X - self.X[:: self.n // 64 + 1].mean(axis=0) if shift else self.X).astype(np.float32)

    def _data(self, float32: bool) -> Matrix:
        return self._rows32 if float32 and self._fits_float32 else self.X

    def matrix(self) -> Array:
        return self.kernel(self.X, self.X)

    def block(self, rows: Array, columns: Array, float32: bool = False) -> Array:
        X = self._data(float32)
        out = np.empty((len(rows), len(columns)), X.dtype)
        if rows is columns and self.kernel.metric and _terms(X) >= _MIRRORED_FROM:
            products.fill_square(self.kernel, X, rows, out)
        else:
            products.fill(self.kernel, X, columns, X[rows], out, np.arange(len(rows)), compiled=True)
        return out.astype(np.float32, copy=False) if float32 else out

    def times(self, rows: Array, columns: Array, coef: Array, float32: bool = False) -> Array:
        X, (columns, coef) = self._data(float32), products.interleaved(columns, coef)
        return products.product(self.kernel, X, rows, X[columns], coef, compiled=True)


class CachedGram(ComputedGram):
    """For a costly kernel: the rows of K that products use are kept, until `memory` bytes are full.

    If it `waits`, nothing is kept until products have used many of the rows. Then all of K is, if it fits.
    """

    def __init__(self, kernel: Kernel, X: Matrix, memory: float, waits: bool = False) -> None:
        super().__init__(kernel, X)
        self.store = np.empty((int(min(self.n, memory / 8 / self.n)), self.n))  # untouched pages cost nothing
        self.slot, self.filled = np.full(self.n, -1), 0
        self.used = np.zeros(self.n, bool) if waits and len(self.store) == self.n else None

    def block(self, rows: Array, columns: Array, float32: bool = False) -> Array:
        if (self.slot[rows] < 0).any():
            return super().block(rows, columns, float32)
        return _gather(self.store, self.slot[rows], columns, float32)

    def times(self, rows: Array, columns: Array, coef: Array, float32: bool = False) -> Array:
        if self.used is not None:
            self.used[columns] = True
            if np.count_nonzero(self.used) < _MANY_USED * self.n or not float32:  # float64 comes last
                return super().times(rows, columns, coef, float32)
            self.slot, self.filled, self.used = np.arange(self.n), self.n, None
            products.fill_square(self.kernel, self.X, self.slot, self.store)
        new = np.unique(columns[self.slot[columns] < 0])[: len(self.store) - self.filled]
        if len(new):
            slots = self.filled + np.arange(len(new))
            products.fill(self.kernel, self.X, np.arange(self.n), self.X[new], self.store, slots, compiled=True)
            self.slot[new], self.filled = slots, self.filled + len(new)
        kept = self.slot[columns] >= 0
        total = _combine(self.store, self.slot[columns[kept]], coef[kept], rows)
        return total if kept.all() else total + super().times(rows, columns[~kept], coef[~kept], float32)


def implicit_gram(kernel: Kernel, X: Matrix, memory: float, reused: bool = False) -> Gram:
    """The best way to hold K for a kernel with no explicit φ."""
    n = X.shape[0]
    if n <= products.SMALL:
        return StoredGram(kernel(X, X))
    if _terms(X) >= (_CACHED_IF_REUSED if reused else _CACHED_FROM) or not kernel.metric:
        return CachedGram(kernel, X, memory, waits=bool(kernel.metric) and not reused)
    return ComputedGram(kernel, X)


def _terms(X: Matrix) -> float:
    return X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1]


def _gather(K: Array, slots: Array, columns: Array, float32: bool) -> Array:
    out = np.empty((len(slots), len(columns)), np.float32 if float32 else float)
    if K.shape[1] <= products.SMALL:
        out[:] = K[np.ix_(slots, columns)]
        return out
    from svmqp.kernels.tiles import gather

    spans = products.pieces(len(slots), _GATHER_COST * len(columns))
    threads.share(lambda span: gather(K, slots[slice(*span)], columns, out[slice(*span)]), spans)
    return out


def _combine(K: Array, slots: Array, coef: Array, columns: Array) -> Array:
    """coef @ K[slots, columns]"""
    out, (slots, coef) = np.zeros(K.shape[1]), products.interleaved(slots, coef)
    if K.shape[1] <= products.SMALL:
        out = coef @ K[slots]
    elif _FEW_COLUMNS * len(columns) < len(out):
        return coef @ _gather(K, slots, columns, False)
    else:
        from svmqp.kernels.tiles import combine_rows

        spans = products.pieces(len(out), _COMBINE_COST * len(slots))
        threads.share(lambda span: combine_rows(K, slots, coef, *span, out), spans)
    return out[columns]
