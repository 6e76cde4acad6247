"""Conjugate gradients on the free variables, for when coordinate descent has found them but converges slowly.

The two take turns as in Moré and Toraldo, SIAM Journal on Optimization 1 (1991).
"""

from __future__ import annotations

import numpy as np

from svmqp.arrays import Array
from svmqp.kernels import FeatureGram
from svmqp.kernels.rows import add_rows, row_products
from svmqp.kernels.tiles import Csr
from svmqp.kernels.weighted import rows_of
from svmqp.qp.dual import DualQP
from svmqp.qp.iterate import Iterate
from svmqp.runtime.compiler import ANY_ORDER, compiled

_CLEARING = 1 / 8  # the cost of clearing an entry of w, beside that of reading one of Φ


def minimise(qp: DualQP, gram: FeatureGram, at: Iterate, near: Array, scales: Array, goal: float, most: float) -> float:
    """Move `at`'s x and λ until the violation is below `goal`, or a variable of those `near` must change its case.

    Ax = r must hold, and `scales` is the preconditioner. Returns the entries of Φ read, up to about `most`.
    """
    part, x = qp.part(near), at.x[near]
    features, scales, A = gram.features[part.row], np.where(part.free(x), scales[near], 0), part.A.copy()
    if not (A @ scales).all():  # no free variable fixes λ
        return 0
    each, g = features.size + _CLEARING * len(at.w), part.gradient(x, at.values) + at.lam @ A
    across = A * scales / (A @ scales)[:, None]
    arrays = part.sign, qp.kappa * part.sign, part.D, part.lower - x, part.upper - x, scales, A, across
    step, count = _steps(rows_of(features), arrays, g, at.lam, len(at.w), goal, int(most / each) + 1)
    at.x[near] = part.clipped(x + step)
    return each * count


@compiled(fastmath=ANY_ORDER)
def _steps(phi: Csr, qp: tuple[Array, ...], g: Array, lam: Array, d: int, goal: float, most: int) -> tuple[Array, int]:
    """`scales` is 0 at a bound. The weighted means `across` each group keep Ax as it is."""
    (sign, pull, D, down, up, scales, A, across), m = qp, len(g)
    rows, w, step, p, change, square = np.arange(m), np.empty(d), np.zeros(m), np.zeros(m), np.empty(m), np.inf
    count = 0
    while count < most:
        count += 1
        for k in range(len(lam)):
            mean = 0.0
            for j in range(m):
                mean += across[k, j] * g[j]
            for j in range(m):
                g[j] -= mean * A[k, j]
            lam[k] -= mean
        before, square, unsolved, pulled, size = square, 0.0, 0, 0.0, 0.0
        for j in range(m):
            square, unsolved = square + scales[j] * g[j] ** 2, unsolved + (scales[j] > 0) * (abs(g[j]) > goal)
            size += (scales[j] > 0) * g[j] ** 2
            pulled += (scales[j] == 0) * ((up[j] if g[j] < 0 else down[j]) != 0) * g[j] ** 2
        if not unsolved or pulled > size:
            break
        for j in range(m):
            p[j] = square / before * p[j] - scales[j] * g[j]
            change[j] = sign[j] * p[j]
        w[:], curvature, blocked = 0, 0.0, 0
        add_rows(phi, rows, change, np.bool_(False), w)
        row_products(phi, rows, w, np.bool_(False), change)
        for j in range(m):
            change[j] = pull[j] * change[j] + D[j] * p[j]
            curvature += p[j] * change[j]
        length = square / curvature
        if not 0 < length < np.inf:
            break
        for j in range(m):
            blocked += (step[j] + length * p[j] < down[j]) | (step[j] + length * p[j] > up[j])
        for j in range(m if blocked else 0):
            length = min(length, ((up[j] if p[j] > 0 else down[j]) - step[j]) / p[j]) if p[j] else length
        for j in range(m):
            step[j], g[j] = step[j] + length * p[j], g[j] + length * change[j]
        if blocked:
            break
    return step, count
