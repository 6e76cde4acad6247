"""Compiled sums over the rows of an explicit Φ."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmqp.arrays import Array
from svmqp.kernels.tiles import Csr
from svmqp.runtime.compiler import compiled, lean
from svmqp.runtime.simd import WIDTH, full, load, load_first, magnitude, store, summed

_BAND = 48  # rows whose panels stay in the nearest cache


@lean
def _piece(entries: Array, at: int, count: int, magnitudes: bool) -> Any:
    """Of a dense row, which has `count` entries left."""
    piece = load(entries, at) if count >= WIDTH else load_first(entries, at, count)
    return magnitude(piece) if magnitudes else piece


@compiled
def row_products(phi: Csr, rows: Array, w: Array, magnitudes: bool, out: Array) -> None:
    """out = Φ[rows] w, or the same with the `magnitudes` of Φ's entries. `phi` is as `rows_of` gives it."""
    (entries, columns, starts), d = phi, len(w)
    for r in range(len(rows) if len(starts) else 0):
        total = 0.0
        for p in range(np.uint64(starts[rows[r]]), np.uint64(starts[rows[r] + 1])):
            total += (abs(entries[p]) if magnitudes else entries[p]) * w[np.uint32(columns[p])]
        out[r] = total
    whole = d - d % WIDTH
    last = load_first(w, whole, d - whole)
    for r in range(0 if len(starts) else len(rows)):
        terms = _piece(entries, rows[r] * d + whole, d - whole, magnitudes) * last
        for k in range(0, whole, WIDTH):
            terms = terms + _piece(entries, rows[r] * d + k, WIDTH, magnitudes) * load(w, k)
        out[r] = summed(terms)


@compiled
def add_rows(phi: Csr, rows: Array, weights: Array, magnitudes: bool, total: Array) -> None:
    """total += Φ[rows]ᵀ weights"""
    (entries, columns, starts), d, spare = phi, len(total), np.empty(WIDTH)
    for r in range(len(rows) if len(starts) else 0):
        weight = weights[r]
        for p in range(np.uint64(starts[rows[r]]), np.uint64(starts[rows[r] + 1])):
            total[np.uint32(columns[p])] += weight * (abs(entries[p]) if magnitudes else entries[p])
    for first in range(0, 0 if len(starts) else len(rows), _BAND):
        for k in range(0, d, WIDTH):
            terms = full(total, 0)
            for r in range(np.uint64(first), np.uint64(min(first + _BAND, len(rows)))):
                terms = terms + _piece(entries, rows[r] * d + k, d - k, magnitudes) * weights[r]
            store(spare, 0, terms)
            for c in range(np.uint64(min(WIDTH, d - k))):
                total[np.uint64(k) + c] += spare[c]


@compiled
def add_dense_squares(features: Array, rows: Array, weights: Array, total: Array) -> None:
    """In register tiles of four rows by one vector. `total` has room for whole tiles."""
    d, stride = features.shape[1], total.shape[1]
    panels = (d + WIDTH - 1) // WIDTH
    plain, scaled = np.empty((panels, _BAND, WIDTH)), np.empty((_BAND, WIDTH))
    for first in range(0, len(rows), _BAND):
        band = rows[first : first + _BAND]
        for r in range(len(band)):
            for panel in range(panels):
                piece = _piece(features, band[r] * d + panel * WIDTH, d - panel * WIDTH, False)
                store(plain, (panel * _BAND + r) * WIDTH, piece)
        for panel in range(panels):
            for r in range(len(band)):
                store(scaled, r * WIDTH, load(plain, (panel * _BAND + r) * WIDTH) * weights[first + r])
            for i in range(0, min(d, (panel + 1) * WIDTH), 4):
                at, own, k = i * stride + panel * WIDTH, i // WIDTH, i % WIDTH
                a, b = load(total, at), load(total, at + stride)
                c, e = load(total, at + 2 * stride), load(total, at + 3 * stride)
                for r in range(len(band)):
                    x = load(scaled, r * WIDTH)
                    a, b = a + x * plain[own, r, k], b + x * plain[own, r, k + 1]
                    c, e = c + x * plain[own, r, k + 2], e + x * plain[own, r, k + 3]
                store(total, at, a)
                store(total, at + stride, b)
                store(total, at + 2 * stride, c)
                store(total, at + 3 * stride, e)


@compiled
def add_sparse_squares(features: Csr, rows: Array, weights: Array, total: Array) -> None:
    """The columns of each row are in order, as `as_matrix` leaves them."""
    values, columns, starts = features
    for r, i in enumerate(rows):
        end = np.uint64(starts[i + 1])
        for j in range(np.uint64(starts[i]), end):
            line, scaled = np.uint32(columns[j]), weights[r] * values[j]
            for k in range(j, end):
                total[line, np.uint32(columns[k])] += scaled * values[k]
