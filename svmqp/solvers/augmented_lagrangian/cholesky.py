"""UᵀU = M + a diagonal, in register tiles. On a few hundred columns that takes under half of LAPACK's time.

A pivot that is lost in rounding is skipped, and its unknown is 0 (Wright, SIAM Journal on Optimization 9, 1999).
U's last column holds the inverse pivots.
"""

from __future__ import annotations

import numpy as np

from svmqp.arrays import EPS, Array
from svmqp.polish.factorisations.panels import dot
from svmqp.runtime.compiler import lean
from svmqp.runtime.simd import WIDTH, load, store

_ROUNDED = 64 * EPS  # of M's diagonal: a smaller pivot is rounding error
_BAND = 128  # rows of U that stay in the cache while the later ones are updated
_SPARE = 8  # columns, which also keep a column's entries out of one cache set


def blank(n: int) -> Array:
    """An M or U of this size, with room for whole tiles."""
    return np.zeros((n + -n % 4, n + -n % WIDTH + _SPARE))


@lean
def factor(M: Array, diagonal: Array, U: Array) -> None:
    """From M's upper triangle."""
    n, stride = len(diagonal), M.shape[1]
    for first in range(0, n, _BAND):
        rest, last = U if first else M, first + _BAND
        for i in range(first, n, 4):
            for p in range(i - i % WIDTH, n, WIDTH):
                at = i * stride + p
                a, b = load(rest, at), load(rest, at + stride)
                c, e = load(rest, at + 2 * stride), load(rest, at + 3 * stride)
                for k in range(first, min(i, last)):
                    known = load(U, k * stride + p)
                    a, b = a - known * U[k, i], b - known * U[k, i + 1]
                    c, e = c - known * U[k, i + 2], e - known * U[k, i + 3]
                for row in range(i, min(i + 4, n)):
                    for k in range(i, min(row, last)):
                        a = a - load(U, k * stride + p) * U[k, row]
                    store(U, row * stride + p, a)
                    if p <= i < last:  # this tile has the pivot
                        pivot = U[row, row] + diagonal[row]
                        U[row, -1] = 1 / np.sqrt(pivot) if pivot > _ROUNDED * abs(M[row, row]) else 0
                    if i < last:
                        store(U, row * stride + p, a * U[row, -1])
                    a, b, c = b, c, e


@lean
def solve(U: Array, u: Array) -> float:
    """u ← (UᵀU)⁻¹u. Returns the product of the old u and the new."""
    n, product = len(u), 0.0
    for i in range(n):
        u[i] = value = u[i] * U[i, -1]
        later, row, product = u[i + 1 :], U[i, i + 1 :], product + value**2
        for k in range(len(later)):
            later[k] -= row[k] * value
    for i in range(n - 1, -1, -1):
        u[i] = (u[i] - dot(U[i, i + 1 :], u[i + 1 :], n - i - 1)) * U[i, -1]
    return product
