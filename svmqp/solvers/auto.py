"""`solver="auto"`: which solvers to try, in which order."""

from __future__ import annotations

import math

from scipy import sparse

from svmqp.kernels.factor import LOW_RANK, sampled_rank
from svmqp.kernels.products import SMALL
from svmqp.kernels.weighted import compiles
from svmqp.problem import Problem
from svmqp.runtime.readiness import worth_compiling
from svmqp.solvers.registry import Solver

_STEP_BUDGET = 150_000  # dense multiply-adds for each row in one interior-point step, beyond which SMO is cheaper
_DENSE_ROWS = 2000  # up to here the interior point can afford to factor K itself
_NEWTON_SAVES = 1.5e-3  # about the seconds that the compiled Newton method saves on a Φ too small to need Numba
GENERAL = Solver("clarabel", tolerance=1e-10)  # for a dual that is no box


def plan(problem: Problem, settings: Solver) -> list[Solver]:
    """The first is expected to be fastest. The next takes over if it declines, stalls or is not certified."""
    if problem.structure is None:
        return [GENERAL.with_settings(**settings.settings)]
    names, features = ["working-set", "interior-point"], problem.gram.features
    if features is not None:
        n, d = features.shape
        products = (12 * features.nnz / n) ** 2 if sparse.issparse(features) else d**2  # a sparse one costs more
        if (products + d**3 / n / 3) / 8 <= _STEP_BUDGET and 2 * d <= n:
            names.reverse()
        qp = problem.structure.qp
        soft = qp.q.any() and ((qp.D > 0) | (qp.upper - qp.lower < math.inf) | qp.scalars).all()
        suits = soft and n > SMALL and (qp.plain if sparse.issparse(features) else names[0] == "interior-point")
        if suits and (compiles(features) or worth_compiling("advance", _NEWTON_SAVES)):
            names.insert(0, "augmented-lagrangian")
    if problem.n <= SMALL:  # no compiled code: the polish alone is the second method
        names = ["interior-point"]
    return [Solver(name, **settings.settings) for name in names]


def gives_way(problem: Problem, solver: Solver) -> bool:
    """Whether the interior point should run before this solver's stalled point is polished."""
    gram = problem.gram
    if solver.name != "working-set":
        return solver.name == "augmented-lagrangian"
    return gram.n <= _DENSE_ROWS or gram.features is not None or sampled_rank(gram) <= LOW_RANK
