"""Dual coordinate descent with shrinking, compiled. See Hsieh, Chang, Lin, Keerthi and Sundararajan, ICML (2008)."""

from __future__ import annotations

import numpy as np

from svmqp.arrays import Array
from svmqp.kernels.tiles import Csr
from svmqp.runtime.compiler import compiled
from svmqp.runtime.simd import prefetch

_FETCHED = 32  # entries of the row after next that are asked for ahead, eight to a cache line
_CALM = 4  # sweeps that leave the free set as it is, from which their rate is judged


@compiled
def sweeps(
    phi: Csr,
    qp: tuple[Array, ...],
    at: tuple[Array, ...],
    rho: float,
    goal: float,
    most: float,
    visit: int,
    slow: float,
) -> tuple[float, bool]:
    """Sweep in random order until no violation exceeds `goal`, or `most` entries of Φ are read. Returns how many were.

    It also ends, and says so, once the free set has settled but each sweep leaves over `slow` of the violation.
    `at` changes in place: its λ includes the penalty's ρ(Ax − r).
    """
    (entries, columns, starts), (row, sign, pull, q, D, lower, upper, A, inverse) = phi, qp
    x, w, lam, excess, active = at
    count, work, last, random, calm, start = len(active), 0.0, np.inf, len(active), -1, np.inf
    while work < most:
        for k in range(count):
            random = (random * 1664525 + 1013904223) & 0xFFFFFFFF  # a linear congruential generator
            other = (random * (k + 1)) >> 32
            active[k], active[other] = active[other], active[k]
        kept, worst, switched = 0, 0.0, 0
        for turn in range(count):
            j, coming = active[turn], row[active[min(turn + 2, count - 1)]]
            coming = starts[coming] if len(starts) else coming * len(w)
            for p in range(coming, coming + _FETCHED, 8):  # the processor cannot foresee a random order
                prefetch(entries, p)
                prefetch(columns, p)
            if len(starts):
                begin, end, value = np.uint64(starts[row[j]]), np.uint64(starts[row[j] + np.uint32(1)]), 0.0
                for p in range(begin, end):
                    value += entries[p] * w[np.uint32(columns[p])]
            else:
                begin, end = np.uint64(row[j] * len(w)), np.uint64((row[j] + 1) * len(w))
                value = np.dot(entries[begin:end], w)
            reduced, work = pull[j] * value + q[j] + D[j] * x[j], work + (end - begin) + visit
            for k in range(len(lam)):
                reduced += lam[k] * A[k, j]
            active[kept], held = j, x[j] == (lower[j] if reduced > 0 else upper[j])
            kept += not held or abs(reduced) <= last
            if held:
                continue
            new = min(max(x[j] - reduced * inverse[j], lower[j]), upper[j])
            switched += not (lower[j] < x[j] < upper[j] and lower[j] < new < upper[j])
            step, x[j], worst = new - x[j], new, max(worst, abs(reduced))
            for k in range(len(lam)):
                excess[k], lam[k] = excess[k] + step * A[k, j], lam[k] + rho * step * A[k, j]
            step *= sign[j]
            if len(starts):
                for p in range(begin, end):
                    w[np.uint32(columns[p])] += step * entries[p]
            else:
                for p in range(len(w)):
                    w[p] += step * entries[begin + np.uint64(p)]
        for k in range(len(lam)):  # the method of multipliers
            lam[k], worst = lam[k] + rho * excess[k], max(worst, rho * abs(excess[k]))
        count, last = kept, worst
        if not (worst > goal and count):  # with every variable shrunk away, only a check can bring one back
            break
        calm, start = (0, worst) if switched or calm < 0 else (calm + 1, start)
        if calm >= _CALM and worst > start * slow**calm:
            return work, True
    return work, False
