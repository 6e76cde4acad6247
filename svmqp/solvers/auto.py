"""`solver="auto"`: which solvers to try, in which order."""

from __future__ import annotations

from scipy import sparse

from svmqp.kernels.products import SMALL
from svmqp.problem import Problem
from svmqp.solvers.registry import Solver

_STEP_BUDGET = 40_000  # multiply-adds for each row in one interior-point step, beyond which SMO is cheaper


def plan(problem: Problem, settings: Solver) -> list[Solver]:
    """The first is expected to be fastest. The next takes over if it declines, stalls or is not certified."""
    if problem.structure is None:
        return [Solver("clarabel", **{"tolerance": 1e-10} | settings.settings)]
    names, features = ["working-set", "interior-point"], problem.gram.features
    if features is not None:
        n, d = features.shape
        filled = features.nnz / n if sparse.issparse(features) else d / 4  # dense products run faster
        if filled**2 + d**3 / 50 / n <= _STEP_BUDGET / 4:
            names.reverse()
    if problem.n <= SMALL:  # no compiled code: the polish alone is the second method
        names = ["interior-point"]
    return [Solver(name, **settings.settings) for name in names]


def gives_way(solver: Solver) -> bool:
    """Whether the other method should run before a stalled point is polished.

    A stalled interior point is near the optimum, or on the way to a ray. Stalled SMO can be far from both.
    """
    return solver.name == "working-set"
