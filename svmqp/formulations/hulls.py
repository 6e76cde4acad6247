"""Why a classifier does not exist: the classes' hulls meet, or their reduced hulls are empty or meet."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Array
from svmqp.errors import NotCertifiedError, NotSeparableError, NuRangeError
from svmqp.kernels import Linear
from svmqp.kernels.dependence import is_affine_dependence, repeats, spanning_columns

if TYPE_CHECKING:
    from svmqp.problem import Problem


def refuse_contradictions(problem: Problem) -> None:
    """Two equal rows with different labels are a common point under any kernel."""
    first, t = repeats(problem.data.rows), problem.data.t
    for row in np.flatnonzero(t != t[first])[:1]:
        pair, weights = [first[row], row], np.zeros(problem.n)
        weights[pair] = 1
        i, j = problem.data.kept[pair]
        raise _not_separable(problem, weights, f"rows {i} and {j} are the same point with different labels")


def refuse_overlap(problem: Problem, beta: Array) -> None:
    data = problem.data
    if (beta * data.t >= 0).all() and is_affine_dependence(data.kernel, data.rows, problem.gram, beta):
        weights = np.abs(beta) / np.where(data.t > 0, beta[beta > 0].sum(), -beta[beta < 0].sum())
        rows = data.kept[weights > 0]
        shown = ", ".join(map(str, rows[:8])) + ", …" * (len(rows) > 8)
        raise _not_separable(problem, weights, f"their convex hulls meet, at a weighted mean of rows {shown}")


def _not_separable(problem: Problem, weights: Array, reason: str) -> NotSeparableError:
    data = problem.data
    return NotSeparableError(
        f"The classes are not separable with the {data.kernel.name} kernel: {reason} (counting from 0). "
        "Use the soft margin, which allows slack.",
        weights=data.on_all_rows(weights),
        point=(weights * (data.t > 0)) @ data.rows if isinstance(data.kernel, Linear) else None,
    )


def largest_nu(problem: Problem) -> float:
    t, s = problem.data.t, problem.data.s
    return float(2 * min(s[t > 0].sum(), s[t < 0].sum()) / s.sum())


def smallest_nu(problem: Problem) -> float:
    """The largest Σa with 0 ≤ a ≤ s/W and Σ t·a = 0 that leaves w = 0."""
    from scipy.optimize import linprog

    data = problem.data
    t, s = data.t, data.s
    if data.kernel.strictly_definite:  # only equal rows can cancel
        first = repeats(data.rows)
        return float(2 * np.minimum(np.bincount(first, s * (t > 0)), np.bincount(first, s * (t < 0))).sum() / s.sum())
    cancel = sparse.hstack([sparse.csr_array(spanning_columns(problem.gram)), np.ones((problem.n, 1))]).T.multiply(t)
    box = np.column_stack([np.zeros(problem.n), s / s.mean()])
    best = linprog(-np.ones(problem.n), A_eq=cancel, b_eq=np.zeros(cancel.shape[0]), bounds=box, method="highs-ipm")
    if not best.success:
        raise NotCertifiedError(f"The linear program for the smallest ν failed: {best.message}")
    return float(-best.fun / problem.n) + 0.0


def refuse_large_nu(problem: Problem, nu: float) -> None:
    data, most = problem.data, largest_nu(problem)
    if nu > most * (1 + 4 * EPS):
        unit = "rows" if (data.s == 1).all() else "in weight"
        raise NuRangeError(
            f"ν = {nu:g} is infeasible: the smaller class has {most * data.s.sum() / 2:g} of "
            f"{data.s.sum():g} {unit}, so ν can be at most {most:.6g}.",
            nu_max=most,
            lower_limit=partial(smallest_nu, problem),
        )
    if data.kernel.strictly_definite:  # then the lower limit is cheap, and saves a hopeless solve
        refuse_small_nu(problem, nu, vanishes=False)


def refuse_small_nu(problem: Problem, nu: float, vanishes: bool) -> None:
    """`vanishes` says that the optimum found cannot be told from zero."""
    least, most = smallest_nu(problem), largest_nu(problem)
    if nu <= least * (1 + 1e-9):
        advice = f"Choose ν above {least:.6g} and at most {most:.6g}."
        raise NuRangeError(
            f"ν = {nu:g} is too small: the classes overlap so much that w = 0, which is no classifier, for ν up "
            f"to {least:.6g}. " + (advice if least < most * (1 - 1e-9) else "No ν does better with this kernel."),
            nu_max=most,
            lower_limit=least,
        )
    if vanishes:
        raise NotCertifiedError(
            f"At ν = {nu:g} the margin is too thin for float64 to tell w from 0. Raise ν (at most {most:.6g})."
        )
