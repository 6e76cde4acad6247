"""The passes over the variables in a step of the semismooth Newton method, compiled."""

from __future__ import annotations

import numpy as np

from svmqp.arrays import Array
from svmqp.kernels.rows import add_rows, row_products
from svmqp.kernels.tiles import Csr
from svmqp.polish.factorisations.panels import dot
from svmqp.runtime.compiler import ANY_ORDER, compiled
from svmqp.solvers.augmented_lagrangian.cholesky import factor, solve

Part = tuple[Array, Array, Array, Array, Array]  # of some variables: row, sign, lower, upper, and their columns of A
Room = tuple[Array, Array]  # for an index and a number for each of them
_TRIALS, _FLAT = 30, 0.1  # several times the points that a line search takes; the slope that ends it, beside the first
_LOOSE = 1e-16  # of their diagonal: it keeps the equations of λ definite where no free variable holds it


@compiled(fastmath=ANY_ORDER)
def tally(phi: Csr, part: Part, x: Array, counted: Array, whole: bool, sums: Array, room: Room) -> None:
    """Bring `sums`, which is Φᵀβ and then Ax, from the `counted` x to this one. It may start afresh if x is `whole`."""
    (row, sign, _, _, A), (rows, changes), d, count, needed = part, room, len(sums) - len(part[4]), 0, 0
    for j in range(len(x)):
        count, needed = count + (x[j] != counted[j]), needed + (x[j] != 0)
    if whole and needed <= count:
        sums[:], counted[:] = 0, 0
    for k in range(len(A)):
        total = 0.0
        for j in range(len(x)):
            total += A[k, j] * (x[j] - counted[j])
        sums[d + k] += total
    end = np.uint64(0)
    for j in range(len(x)):
        change, counted[j] = sign[j] * (x[j] - counted[j]), x[j]
        rows[end], changes[end], end = row[j], change, end + np.uint64(change != 0)
    add_rows(phi, rows[:end], changes, np.bool_(False), sums[:d])


@compiled(fastmath=ANY_ORDER)
def reweigh(phi: Csr, part: Part, theta: Array, free: Array, weights: Array, M: Array, d: int, room: Room) -> int:
    """Bring the normal matrix M from these `weights` to θ on the free set, but for its square of Φ, which is d wide.

    The rows that the square lacks are left in `room` with their weights. Returns how many there are.
    """
    (row, sign, _, _, A), (rows, changes), count, needed = part, room, 0, 0
    for j in range(len(free)):
        count, needed = count + (theta[j] * free[j] != weights[j]), needed + free[j]
    if needed <= count:
        M[:], weights[:] = 0, 0
    changed, end = np.empty(len(free), np.uint64), np.uint64(0)
    for j in range(len(free)):
        change, weights[j] = theta[j] * free[j] - weights[j], theta[j] * free[j]
        changed[end], rows[end], changes[end], end = j, row[j], change, end + np.uint64(change != 0)
    count = int(np.intp(end))
    for k in range(len(A)):
        shares, column, first, own = np.empty(count), np.zeros(d), 0.0, 0.0
        for c in range(count):
            j, share = changed[c], changes[c] * A[k, changed[c]]
            shares[c], first, own = share * sign[j], first + share * A[0, j], own + share * A[k, j]
        add_rows(phi, rows[:count], shares, np.bool_(False), column)
        for i in range(d):
            M[i, d + k] += column[i]
        M[d, d + k] += first * k
        M[d + k, d + k] += own
    for c in range(count):
        changes[c] *= sign[changed[c]] ** 2
    return count


@compiled
def direction(M: Array, U: Array, kappa: float, r: Array, sums: Array, point: Array, u: Array) -> tuple[float, float]:
    """Make u Newton's step from the `point`, which is κw and then λ. Returns its slope, and the curvature in w."""
    n, d, loose = len(u), len(u) - len(r), 0.0
    for i in range(d, n):
        loose += M[i, i]
    for i in range(n):
        u[i] = 1 / kappa if i < d else _LOOSE * (loose or 1)
    factor(M, u, U)
    for i in range(n):
        u[i] = sums[i] - (point[i] / kappa if i < d else r[i - d])
    slope = solve(U, u)
    return slope, dot(u, u, d) / kappa


@compiled(fastmath=ANY_ORDER)
def advance(
    phi: Csr, part: Part, theta: Array, u: Array, first: float, curvature: float, at: tuple[Array, ...]
) -> tuple[float, float]:
    """Move along u, whose slope starts as `first`. Returns the step's length, and the most that u changes a gradient.

    `at` has x, the same without its bounds, which of them are free, and room. With `first` = ∞ the length is 1.
    """
    (row, sign, lower, upper, A), (x, z, free, rise), d, largest = part, at, len(u) - len(part[4]), 0.0
    row_products(phi, row, u[:d], np.bool_(False), rise)
    for j in range(len(x)):
        rise[j] *= sign[j]
    for k in range(len(A)):
        for j in range(len(x)):
            rise[j] += u[d + k] * A[k, j]
    for j in range(len(x)):
        largest = max(largest, abs(rise[j]))
    low, high, above, below, length = 0.0, np.inf, first, 0.0, 1.0
    for _ in range(_TRIALS if first < np.inf else 0):  # false position on the slope, which is piecewise linear
        slope = first - length * curvature
        for j in range(len(x)):
            slope += rise[j] * (min(max(z[j] - length * theta[j] * rise[j], lower[j]), upper[j]) - x[j])
        if abs(slope) <= _FLAT * first:
            break
        low, high, above, below = (length, high, slope, below / 2) if slope > 0 else (low, length, above / 2, slope)
        length = 2 * length if high == np.inf else low + (high - low) * above / (above - below)
    for j in range(len(x)):
        z[j] -= length * theta[j] * rise[j]
    for j in range(len(x)):
        x[j] = min(max(z[j], lower[j]), upper[j])
    for j in range(len(x)):
        free[j] = x[j] == z[j]
    return length, largest
