"""The interior-point solver: what it works on, and how it keeps to the rows that matter."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from svmqp.arrays import Array, Matrix
from svmqp.kernels.factor import Factor, factor
from svmqp.kernels.products import SMALL
from svmqp.problem import Point, Problem
from svmqp.solvers.base import SETTINGS, Backend, Monitor, Run
from svmqp.solvers.mehrotra import State, iterate
from svmqp.statements.qp import DualQP

if TYPE_CHECKING:
    from svmqp.solvers.registry import Solver

_NARROWED_FROM = 8000  # variables


class InteriorPoint(Backend):
    summary = "built in: Mehrotra's method, for few features or low rank"
    settings = SETTINGS
    reports = True

    def declines(self, problem: Problem, side: str) -> str | None:
        if problem.structure is None:
            return problem.out_of_shape
        if problem.n > problem.most_free and _factor(problem, side) is None:
            return f"K has {problem.n} rows and no low rank, which is too large to factor; use working-set"
        return None

    def run(self, problem: Problem, side: str, solver: Solver, monitor: Monitor, start: Array | None) -> Run:
        assert problem.structure is not None
        began, qp, found = time.perf_counter(), problem.structure.qp, _factor(problem, side)
        steps = _narrowing(qp, found.features) if found else iterate(qp, None, problem.gram.matrix())
        built, status, best, iteration = time.perf_counter(), "stalled", next(steps), 0

        def point(state: State) -> Point:
            w = found.to_gram(state.w) if found else problem.gram.lift(state.w)
            return problem.point(state.x, state.lam, w, state.values)

        for iteration, state in enumerate(steps, 1):
            best = state if state.error <= 2 * best.error else best
            monitor.report("interior-point", iteration, state.error, partial(point, state))
            if state.error <= (solver.tolerance or 1e-8):
                status = "optimal"
                break
            if iteration == solver.max_iterations or not monitor.in_time():
                status = "user_limit"
                break
        w_squared = float(best.w @ (best.w if found else best.values))
        objective = -qp.objective(best.x, w_squared) - problem.structure.constant
        times = built - began, time.perf_counter() - built
        return Run(point(best), status, objective, iteration, *times, status == "user_limit", best.values)


def _factor(problem: Problem, side: str) -> Factor | None:
    """Features to work on, or `None` where K itself is cheaper."""
    gram, n, limit = problem.gram, problem.n, problem.most_free
    if gram.features is not None:
        return Factor(gram.features) if gram.features.shape[1] <= min(max(n, 32), limit) else None
    if side == "primal" and n <= limit:
        return factor(gram)
    if n <= SMALL:
        return None
    return factor(gram, most=int(min(n // 3, 1500, problem.data.memory / 16 / n)))


def _narrowing(qp: DualQP, features: Matrix) -> Iterator[State]:
    """`iterate`, but where few rows will be support vectors it starts again on those near the margin.

    On such data the method is slow, because nearly every multiplier has to creep from the middle
    of its box to zero. Rows that turn out to be needed are taken in, and it starts once more.
    """
    zero = np.zeros(qp.size)
    possible = qp.size > _NARROWED_FROM and not (qp.r.any() or qp.has_slack or np.clip(0, qp.lower, qp.upper).any())

    def urges(state: State) -> Array:
        return qp.violation(zero, qp.spread(state.values) + qp.q + np.dot(state.lam, qp.A))

    for k, state in enumerate(iterate(qp, features)):
        yield state
        if possible and k % 2 and k > 2 and state.error > 0.5 and np.count_nonzero(urges(state) > 0) < 0.08 * qp.size:
            break
    else:
        return
    chosen = np.zeros(qp.size, bool)
    while True:
        urge = np.where(chosen, -np.inf, urges(state))
        count = min(2 * int((urge > 0).sum()), qp.size // 8) + max(int(chosen.sum()) // 4, 500)
        for side, share in ((True, count), (qp.upper > 0, 100), (qp.lower < 0, 100)):
            chosen[np.argpartition(np.where(side, -urge, np.inf), share)[:share]] = True
        index = np.flatnonzero(chosen)
        part = qp.part(index)
        for inner in iterate(replace(part, n=len(index), row=np.arange(len(index))), features[part.row]):
            near = inner.error < 1e-3 or state.error < 1e-3
            values = features @ inner.w if near else state.values
            state = State(np.bincount(index, inner.x, qp.size), inner.lam, inner.w, values, inner.error if near else 1)
            if near and (urges(state)[~chosen] > 0).any():
                state.error = 1
                break
            yield state
        else:
            return
