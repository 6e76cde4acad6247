"""The proximal-point method on the dual, each of whose rounds is a semismooth Newton method on w and λ.

The proximal term rounds off each kink of the loss, and only the rows on the rounded part enter the Hessian. It fades
from round to round, and those rows become few. See Li, Sun and Toh, SIAM Journal on Optimization 28 (2018).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from svmqp.arrays import Array
from svmqp.kernels import FeatureGram
from svmqp.kernels.weighted import add_square
from svmqp.qp.dual import DualQP
from svmqp.qp.iterate import Iterate
from svmqp.solvers.augmented_lagrangian.cholesky import blank
from svmqp.solvers.augmented_lagrangian.steps import advance, direction, reweigh, tally

_FIRST_BAND, _FADING = 2.0, 4  # the width of the rounded part, in margins, and how much each round narrows it
_STIFFEST = 500  # the largest θ·k(x, x) to start with. At a large C on separable rows, more takes hundreds of steps
_CLOSE = 0.03  # a start with a smaller violation, in margins, sets the first band
_ROUNDS, _STEPS = 20, 50  # several times what it takes: rounds, and a round's steps
_HARD = 25  # steps: after a round that took so many, a narrower band would make the next one fail
_NEAR_TIMES, _NEAR_EACH, _NEAR_PLUS = 1.5, 2, 100  # chosen for each variable that can move, for each feature, and more
_SURPLUS = 10  # free variables beyond the features, which the polish soon brings to their bounds
_SOLVED = 0.3  # a step that changes no gradient by more ends the round, beside the band and half the violation


def newton(qp: DualQP, gram: FeatureGram, at: Iterate, tolerance: float, exact: float) -> Iterator[Iterate]:
    """Each round's point, and that point again after each step of the next.

    Where more rows lie on a kink than can be independent, as at w = 0, the polish would pivot on them one by one.
    The rounds then go on beyond the `tolerance` to an `exact` violation, for as long as they gain.
    """
    margin, widths, close = np.abs(qp.q).mean(), qp.upper - qp.lower, at.error < _CLOSE
    total = widths.sum(where=np.isfinite(widths) & (qp.D == 0))
    proximal = (qp.D == 0) / np.where(np.isfinite(widths), widths, total or 1)
    first = max(margin * _FIRST_BAND, qp.kappa * gram.diagonal.mean() * total / qp.size / _STIFFEST)
    band, method, reduced = margin * at.error if close else first, _Rounds(qp, gram, at), _reduced(qp, at)
    violation = qp.violation(at.x, reduced) if close else np.zeros(qp.size)
    for k in range(_ROUNDS + int(min(np.log(first / margin) / np.log(_FADING), _ROUNDS))):
        chosen, steps = _near(qp, violation, method.weights, len(at.w)), 0
        goal = _SOLVED * min(band, margin * _FIRST_BAND, margin * at.error / 2)
        for _ in method.round(chosen, reduced, band * proximal[chosen], goal, k > 0 or close):
            steps += 1
            yield at
        w, lam = method.point[: len(at.w)] / qp.kappa, method.point[len(at.w) :].copy()
        before, at = at.error, Iterate(method.x.copy(), lam, w, gram.values(w))
        violation = qp.violation(at.x, reduced := _reduced(qp, at))
        at.error = violation.max() / margin
        if not np.isfinite(method.point).all() or before <= min(tolerance, at.error):
            return
        yield at
        crowded = np.count_nonzero(qp.free(at.x) & (qp.D == 0)) > len(w) + _SURPLUS
        if not at.error > (exact if crowded else tolerance):
            return
        if at.error * margin < 2 * band and steps < _HARD:
            band /= _FADING
            method.M *= _FADING
            method.weights *= _FADING


def _reduced(qp: DualQP, at: Iterate) -> Array:
    return qp.gradient(at.x, at.values) + np.dot(at.lam, qp.A)


def _near(qp: DualQP, violation: Array, weights: Array, d: int) -> Array | slice:
    """The scalars, the variables that can move and those nearest to moving. Or all, unless that halves them."""
    others = qp.size - _NEAR_PLUS - int(_NEAR_TIMES * np.count_nonzero(violation >= 0) + _NEAR_EACH * d)
    if 2 * others < qp.size:
        return slice(None)
    return np.flatnonzero((violation >= np.partition(violation, others)[others]) | qp.scalars | (weights != 0))


class _Rounds:
    """`point` is κw and then λ. Few variables change in a step, so two sums over them are amended.

    `sums` is Φᵀβ and Ax at the `counted` x, and M is the upper triangle of the normal matrix for these `weights`.
    """

    def __init__(self, qp: DualQP, gram: FeatureGram, at: Iterate) -> None:
        self.qp, self.gram, self.x = qp, gram, at.x.copy()
        self.point, self.sums = np.append(qp.kappa * at.w, at.lam), np.append(at.w, qp.A @ at.x)
        self.counted, self.weights = at.x.copy(), np.zeros(qp.size)
        self.M, self.U = blank(len(self.sums)), blank(len(self.sums))

    def round(self, chosen: Array | slice, reduced: Array, proximal: Array, goal: float, warm: bool) -> Iterator[None]:
        """Move the chosen variables to the minimum with ½ Σ proximal·(x − this x)² added."""
        qp, phi, d, whole = self.qp, self.gram.rows, len(self.sums) - len(self.qp.A), isinstance(chosen, slice)
        lower, upper = qp.lower[chosen], qp.upper[chosen]
        part = qp.row[chosen], qp.sign[chosen], lower, upper, np.ascontiguousarray(qp.A[:, chosen])
        x, counted, weights = self.x[chosen], self.counted[chosen], self.weights[chosen]
        theta, rounded, u = 1 / (qp.D[chosen] + proximal), proximal.any(), np.empty(len(self.sums))
        z = x - theta * reduced[chosen]  # x, but for its bounds
        if warm:  # one whole step on the last round's free set
            np.copyto(x, z, where=(lower < x) & (x < upper))
        else:
            np.minimum(np.maximum(z, lower), upper, out=x)
        free, rows, room, length = x == z, np.empty(len(x), np.intp), np.empty(len(x)), 0.0
        for k in range(_STEPS):
            count = reweigh(phi, part, theta, free, weights, self.M, d, (rows, room))
            if length == 1 and not count and k > warm:
                break
            add_square(self.gram.features, rows[:count], room[:count], self.M)
            tally(phi, part, x, counted, whole, self.sums, (rows, room))
            slope, curvature = direction(self.M, self.U, qp.kappa, qp.r, self.sums, self.point, u)
            length, rise = advance(phi, part, theta, u, slope if k >= warm else np.inf, curvature, (x, z, free, room))
            self.point += length * u
            if rise <= goal and k >= warm and rounded:
                break
            yield
        tally(phi, part, x, counted, False, self.sums, (rows, room))
        self.x[chosen], self.counted[chosen], self.weights[chosen] = x, counted, weights
