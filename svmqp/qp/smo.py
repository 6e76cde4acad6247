"""Sequential minimal optimisation on one block, with second-order choice of the pair, compiled.

The choice is that of Fan, Chen and Lin, Journal of Machine Learning Research 6 (2005), which LIBSVM uses.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from svmqp.arrays import Array
from svmqp.runtime.compiler import compiled, inner, lean
from svmqp.runtime.simd import BYTES, full, if_less, if_set, load, prefetch, smallest, store

Box = tuple[Array, Array]  # the lower and the upper bounds
Limits = tuple[float, float, int]  # `cap`, `goal`, and the most steps

_FAR_FROM, _AHEAD = 2400, 4096  # variables from which H outgrows the cache; and then the bytes that are fetched ahead
_NOWHERE = 1e9  # beyond any position in a block
_FLAT_32, _FLAT_64, _LEAST_FLAT = 1e-7, 1e-15, 1e-30  # the rounding of a curvature, beside H's diagonal; and above 0
_RELAXATION = 1.35  # a step goes this far past its minimum, as in successive over-relaxation: a fifth fewer are needed
_ALIKE = 2  # but only between curvatures within this ratio: a stiffer variable would swing to and fro for ever


@compiled
def _position(values: Any, positions: Any, least: float) -> int:
    return int(smallest(if_less(least, values, _NOWHERE, positions)))


@inner
def _less(a: Array, b: Array) -> Array:
    """A bit for each entry, set where a < b."""
    words = np.empty((len(a) + 63) // 64, np.uint64)
    for k in range(len(words)):
        word, first = np.uint64(0), np.uint64(64 * k)
        for bit in range(np.uint64(min(64, len(a) - 64 * k))):
            word |= np.uint64(a[first + bit] < b[first + bit]) << bit
        words[k] = word
    return words


@lean(inline="always")
def _fetch(H: Array, at: int, far: bool) -> None:
    if far:
        for line in range(0, BYTES, 64):
            prefetch(H, at + (_AHEAD + line) // H.itemsize)


@compiled
def smo(
    H: Array, slots: Array, curvatures: Array, g: Array, x: Array, box: Box, ends: Array, limits: Limits
) -> tuple[int, int]:
    """Move pairs of x, keeping each group's sum, until no pair's gradients differ by `goal`.

    Group k is ends[k]…ends[k + 1], a whole number of vectors. x and g are updated in place.
    H[slots[p]] is the Hessian's row p, and `curvatures` its diagonal. `cap` bounds that but for scalars. It stands
    in for theirs in the choice, which would else pass them over.
    Returns the number of steps, and −1 or a row that is needed to go on but has a negative slot.
    """
    n, width, (lower, upper), (cap, goal, most) = len(g), BYTES // g.itemsize, box, limits
    rises, falls = _less(x, upper), _less(lower, x)  # as bits, which leave the nearest cache to g and the rows of H
    lanes, diagonal, varied = np.empty(width, g.dtype), np.empty(n, g.dtype), 0
    for p in range(width):
        lanes[p] = p
    for p in range(n):
        diagonal[p] = min(curvatures[p], cap) if lower[p] < upper[p] else cap
        varied |= diagonal[p] != diagonal[0]  # if not, its first vector serves for all
    far = n >= _FAR_FROM
    row_i = row_j = 0  # where the last pair's rows start in H
    step, flat = 0.0, max(cap * (_FLAT_32 if g.itemsize == 4 else _FLAT_64), _LEAST_FLAT)
    for iteration in range(most + 1):
        # Apply the last step to the gradient, and find the group with the widest violation.
        widest, group, rising, level = -1.0, 0, 0, 0.0
        for k in range(len(ends) - 1):
            low, high, where = full(g, np.inf), full(g, -np.inf), full(g, 0)
            for p in range(ends[k], ends[k + 1], width):
                _fetch(H, row_j + p, far)
                slope = load(g, p) + (load(H, row_i + p) - load(H, row_j + p)) * step
                store(g, p, slope)
                up, down = if_set(rises, p, slope, np.inf), if_set(falls, p, slope, -np.inf)
                where, low = if_less(up, low, p, where), if_less(up, low, up, low)
                high = if_less(high, down, down, high)
            least = smallest(low)
            violation = -smallest(0 - high) - least
            if violation > widest:
                widest, group, rising, level = violation, k, _position(low, where + load(lanes, 0), least), least
        if not widest > goal or iteration == most:
            return iteration, -1

        # Its partner is the one with which the objective falls furthest.
        i, row_i = rising, slots[rising] * n
        if row_i < 0:
            return iteration, i
        best = where = full(g, 0)
        for p in range(ends[group], ends[group + 1], width):
            _fetch(H, row_i + p, far)
            difference = if_set(falls, p, (load(g, p) - level) * (1 / widest), 0)
            curved = load(diagonal, p * varied) + diagonal[i] - load(H, row_i + p) * 2
            loss = if_less(0, difference, 0 - difference * difference / if_less(curved, flat, flat, curved), 0)
            where, best = if_less(loss, best, p, where), if_less(loss, best, loss, best)
        j = _position(best, where + load(lanes, 0), smallest(best))
        row_j = slots[j] * n
        if row_j < 0:
            return iteration, j

        curvature = max(curvatures[i] + curvatures[j] - 2.0 * H[slots[i], j], flat)
        rise, fall = upper[i] - x[i], x[j] - lower[j]
        alike = max(curvatures[i], curvatures[j]) <= _ALIKE * min(curvatures[i], curvatures[j])
        step = min((_RELAXATION if alike else 1.0) * (g[j] - g[i]) / curvature, rise, fall)
        x[i] = upper[i] if step == rise else x[i] + step
        x[j] = lower[j] if step == fall else x[j] - step
        for p in (i, j):
            word, own = p // 64, np.uint64(1) << np.uint64(p % 64)
            rises[word] = rises[word] | own if x[p] < upper[p] else rises[word] & ~own
            falls[word] = falls[word] | own if x[p] > lower[p] else falls[word] & ~own
    return most, -1
