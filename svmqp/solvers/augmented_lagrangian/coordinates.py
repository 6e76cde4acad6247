"""Coordinate descent on the dual's augmented Lagrangian, for as long as it is cheaper than what can follow it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from svmqp.arrays import EPS, Array
from svmqp.kernels import FeatureGram
from svmqp.qp.dual import DualQP
from svmqp.qp.iterate import Iterate

EXACT = 128 * EPS  # a violation, in margins, that leaves the polish nothing to do
VISIT = 30  # the cost of visiting a variable, in entries of Φ
_PENALTY = 0.02  # ρ, beside K's diagonal: more would shorten every step
# Each step goes this far past its minimum, as in successive over-relaxation. With D > 0 the dual is rounder.
_RELAXATION, _RELAXATION_CURVED = 1.5, 1.25
_SLOW, _PRODUCTS = 0.6, 200  # if a sweep leaves more of the violation, conjugate gradients win; about their steps
_FACTOR, _BLOCK = 0.01, 6  # the cost of a factor for each m³; beside that, of its matrix for each entry of a row
_GAIN = 1e4  # the violation falls this much before the variables that were shrunk away are checked
_PASSES, _MOST_WORK = 10, 1e8  # between checks: passes over Φ, and entries of it, which take a tenth of a second


def descend(qp: DualQP, gram: FeatureGram, budget: float) -> Iterator[Iterate]:
    """The start and each round's point, whose `steps` are the entries of Φ read so far."""
    from svmqp.solvers.augmented_lagrangian.face import minimise
    from svmqp.solvers.augmented_lagrangian.sweeps import sweeps

    features, rho, margin = gram.features, _PENALTY * qp.kappa * (gram.diagonal.mean() or 1), np.abs(qp.q).mean()
    curvature = qp.kappa * qp.sign**2 * gram.diagonal[qp.row] + qp.D + rho * (qp.A**2).sum(axis=0)
    inverse = np.where(qp.D > 0, _RELAXATION_CURVED, _RELAXATION) / curvature
    arrays = qp.row.astype(np.uint32), qp.sign, qp.kappa * qp.sign, qp.q, qp.D, qp.lower, qp.upper, qp.A, inverse
    x, lam, work, passes = qp.cold_start(), np.zeros(len(qp.A)), 0.0, _PASSES * (features.size + VISIT * qp.size)
    excess = qp.A @ x - qp.r  # kept up step by step, which is finer than the rounding of this sum

    def checked() -> tuple[Iterate, Array]:
        """The point, and the variables that could soon move."""
        values = gram.values(w := gram.lift(qp.beta(x)))
        violation = qp.violation(x, qp.gradient(x, values) + np.dot(lam, qp.A))
        worst = max(violation.max(), rho * np.abs(excess).max(initial=0))
        return Iterate(x.copy(), lam.copy(), w, values, int(work), worst / margin), np.flatnonzero(violation >= -worst)

    while True:
        at, near = checked()
        yield at
        if work >= budget:
            return
        goal, most = margin * max(at.error / _GAIN, EXACT / 2), min(_MOST_WORK, budget - work)
        state = x, at.w.copy(), lam, excess, near.astype(np.uint32)
        done, slow = sweeps(gram.rows, arrays, state, rho, goal, min(passes, most), VISIT, _SLOW)
        work, m = work + done + features.size, float(np.count_nonzero(qp.free(x)))
        if slow and _PRODUCTS * m * features.size / qp.n < factor_cost(gram, min(m, len(at.w))) and not qp.has_slack:
            x, excess = qp.project(x), 0 * excess
            at, near = checked()
            work, x, lam = work + minimise(qp, gram, at, near, inverse, margin * EXACT / 2, most), at.x, at.lam


def factor_cost(gram: FeatureGram, m: float) -> float:
    """Of the polish with m free variables, in entries of Φ read."""
    return _FACTOR * m**2 * (m + _BLOCK * gram.features.size / gram.n)
