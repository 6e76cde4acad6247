"""The augmented-Lagrangian solver: runs its rounds within the user's limits."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from svmqp.arrays import Array
from svmqp.kernels import FeatureGram
from svmqp.kernels.products import SMALL
from svmqp.problem import Problem
from svmqp.qp.iterate import Iterate
from svmqp.solvers.augmented_lagrangian.coordinates import EXACT, VISIT, descend, factor_cost
from svmqp.solvers.base import SETTINGS, Backend, Monitor, Run, Settings, Size, Status

_NEAR, _FAR = 1e-6, 1e-3  # violations, in margins: the polish is quick from the first, and slow from the second
_ROUNDING = 1e-11  # a violation below this that stops falling is rounding error
_NEWTON = 0.5  # the cost of Newton's method for each d³, in entries of Φ read
_TRIAL = 1 / 300  # the share of that cost after which a start that has led nowhere is given up
_LEAST_PASSES, _MOST_PASSES = 8, 2000  # over Φ: fewer are no use as a start, and more mean a stall


class AugmentedLagrangian(Backend):
    summary = "built in: a semismooth Newton method, for large linear problems"
    settings = SETTINGS
    reports = thread_safe = True

    def declines(self, problem: Problem, side: str) -> str | None:
        if problem.structure is None:
            return problem.unsupported
        if problem.data.width is None:
            return "it needs a kernel with explicit features; use working-set"
        if not problem.structure.qp.q.any():
            return "the dual has no linear term to set the margin's size; use interior-point"
        return "it solves the dual only" if side == "primal" else None

    def run(self, problem: Problem, side: str, solver: Settings, monitor: Monitor, start: Array | None) -> Run:
        assert problem.structure is not None
        began, qp, stopped, iteration = time.perf_counter(), problem.structure.qp, False, 0
        first = at = Iterate(np.zeros(qp.size), np.zeros(len(qp.A)), np.zeros(problem.data.width or 0), np.zeros(qp.n))
        for iteration, at in enumerate(_iterates(problem, first, solver.tolerance), 1):
            point = partial(problem.point, at.x, at.lam, at.w, at.values)
            monitor.report("augmented-lagrangian", iteration, at.error, point)
            if stopped := iteration == solver.max_iterations or not monitor.in_time():
                break
        status = Status.INACCURATE if at.error < _FAR else Status.STALLED
        status = Status.LIMIT if stopped else Status.OPTIMAL if at.error <= (solver.tolerance or _NEAR) else status
        objective = -qp.objective(at.x, float(at.w @ at.w)) - problem.structure.constant
        found, size = problem.point(at.x, at.lam, at.w, at.values), Size.of_dual(qp, problem.gram.features)
        return Run(found, status, objective, iteration, 0.0, time.perf_counter() - began, stopped, at.values, size=size)


def _iterates(problem: Problem, at: Iterate, tolerance: float | None) -> Iterator[Iterate]:
    """Coordinate descent, while it costs less than what would follow it: Newton's method, or the polish."""
    assert problem.structure is not None
    assert isinstance(problem.gram, FeatureGram)
    qp, features = problem.structure.qp, problem.gram.features
    (n, d), one_pass = features.shape, features.size + VISIT * qp.size
    narrow = n <= SMALL or d <= min(n, problem.most_free)
    by_newton, budget = narrow and d <= problem.most_free, _NEWTON * d**3 if narrow else _MOST_PASSES * one_pass
    if budget > _LEAST_PASSES * one_pass and (n > SMALL or d > problem.most_free):
        for before, at in pairwise(descend(qp, problem.gram, budget)):
            yield at
            m, gain = float(np.count_nonzero(qp.free(at.x))), np.log(before.error / at.error)
            polish = factor_cost(problem.gram, m) if m <= problem.most_free else np.inf
            slow = (at.steps - before.steps) * np.log(at.error / EXACT) > polish * gain
            if not at.error > (tolerance or (_FAR if slow else EXACT)) or (at.error < _ROUNDING and gain <= 0):
                return
            if by_newton and qp.curved and at.error > 1 and at.steps > _TRIAL * budget:
                break  # no better than w = 0, and a squared loss needs few steps
    if by_newton:
        from svmqp.solvers.augmented_lagrangian.semismooth import newton

        yield from newton(qp, problem.gram, at, tolerance or _NEAR, tolerance or EXACT)
