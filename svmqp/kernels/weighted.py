"""Products with an explicit Φ, and weighted sums of its rows' outer products. A row of weight 0 costs nothing."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Matrix, dense
from svmqp.kernels.products import SMALL, csr_parts, pieces
from svmqp.runtime import threads

_COMPILED_FROM = 20_000  # entries of a dense Φ: fewer do not repay loading compiled code
_PIECE, _MOST_PIECES = 1e7, 8  # multiply-adds that repay a thread, and partial sums that are held at once
_SPARSE_COST, _READ_COST = 20, 12  # in a tile's multiply-adds: of a sparse one, and of reading an entry of Φ
_NO_INDEX = np.zeros(0, np.int32), np.zeros(0, np.int64)


def rows_of(features: Matrix) -> tuple[Array, Array, Array]:
    """Φ for compiled loops over its rows: CSR or, if it is dense, its entries alone."""
    return csr_parts(features) if sparse.issparse(features) else (features.ravel(), *_NO_INDEX)


def product(features: Matrix, w: Array, magnitudes: bool = False) -> Array:
    """Φw, or the same with the `magnitudes` of Φ's entries."""
    if not compiles(features):
        return (abs(features) if magnitudes else features) @ w
    from svmqp.kernels.rows import row_products

    n, d = features.shape
    phi, w, rows, out = rows_of(features), np.array(w, float).reshape(d), np.arange(n), np.empty(n)
    spans = (slice(*span) for span in pieces(n, _READ_COST * features.size / n))
    threads.share(lambda span: row_products(phi, rows[span], w, magnitudes, out[span]), spans)
    return out


def weighted_sum(features: Matrix, weights: Array, magnitudes: bool = False) -> Array:
    """Φᵀ weights, or the same with the `magnitudes` of Φ's entries."""
    if not compiles(features):
        return weights @ (abs(features) if magnitudes else features)
    from svmqp.kernels.rows import add_rows

    rows, total = np.flatnonzero(weights.reshape(features.shape[0]) != 0), np.zeros(features.shape[1])
    add_rows(rows_of(features), rows, weights[rows], magnitudes, total)
    return total


def weighted_square(features: Matrix, weights: Array) -> Array:
    """Φᵀ diag(weights) Φ. Only its upper triangle is of use."""
    d, rows = features.shape[1], np.flatnonzero(weights != 0)
    if not compiles(features):
        used = dense(features[rows])
        return used.T * weights[rows] @ used
    from svmqp.kernels.rows import WIDTH

    add_square(features, rows, weights[rows], total := np.zeros((d + -d % 4, d + -d % WIDTH)))
    return total[:d, :d]


def add_square(features: Matrix, rows: Array, weights: Array, total: Array) -> None:
    """Add the same for these rows, which have these weights. `total` has room for whole tiles."""
    from svmqp.kernels.rows import WIDTH, add_dense_squares, add_sparse_squares

    n, d = features.shape
    if isinstance(features, np.ndarray):
        add, each = partial(add_dense_squares, np.ascontiguousarray(features)), (d + WIDTH) * d
    else:
        add, each = partial(add_sparse_squares, csr_parts(features)), _SPARSE_COST * (features.nnz / n) ** 2
    count = min(1 + int(len(rows) * each / (_PIECE + _SPARSE_COST * d * d)), _MOST_PIECES)
    if count == 1:
        add(rows, weights, total)
        return
    sums, shares = np.zeros((count, *total.shape)), (np.array_split(part, count) for part in (rows, weights))
    threads.share(lambda task: add(*task), zip(*shares, sums, strict=True))
    total += sums.sum(axis=0)


def compiles(features: Matrix) -> bool:
    """A small problem never waits for the compiler."""
    return features.shape[0] > SMALL and (sparse.issparse(features) or features.size > _COMPILED_FROM)
