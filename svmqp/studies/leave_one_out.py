"""`leave_one_out`: each row's value under the model that is fitted without it.

A row is taken out of the full solution by shrinking its multipliers to 0 along an exact path, as in Cauwenberghs
and Poggio, "Incremental and decremental support vector machine learning" (2000).
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from svmqp.arrays import Array
from svmqp.batch.parametric import walk
from svmqp.batch.parametric.steps import Knots
from svmqp.data import Data
from svmqp.display.progress import Activity, shown
from svmqp.display.text import quoted
from svmqp.errors import InputError, NotCertifiedError, SvmqpError
from svmqp.formulations import Formulation
from svmqp.multiclass.result import MulticlassSolution
from svmqp.multiclass.voting import VotingModel, votes
from svmqp.problem import Problem
from svmqp.runtime import threads
from svmqp.solution import Solution
from svmqp.solving import solve_problem
from svmqp.statements.decision import Scalars
from svmqp.studies.without_a_row import Alike, alike, own, without

Tell = Callable[[int], object]  # is told of so many more rows that are done
_IDLE_ROWS = 10  # this many rows that are no support vectors cost about as much as one that is
_SHARED_FROM = 64  # rows to leave out, from which more cores repay the Python that each lot needs


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """Arrays have an entry for every row. With many classes, a row has a value for each pair, as `ovo` scores do."""

    error: float  # the weighted share of wrong predictions or, in regression, their RMSE
    decision_values: Array
    predictions: Array

    def __repr__(self) -> str:
        return f"<Leave-one-out on {len(self.predictions):,} rows: error {self.error:.6g}>"


def leave_one_out(solution: Solution | MulticlassSolution, *, progress: bool = True) -> LeaveOneOut:
    """What N solves would give, each without one row and with the solution's own kernel and parameters.

    Each is certified. If one has no solution, its error is raised, and names the row.
    """
    if not isinstance(solution, Solution | MulticlassSolution):
        raise InputError(f"leave_one_out takes the Solution that svmqp.solve returns, not {type(solution).__name__}.")
    count = len(solution.data.kept) * (len(solution.classes) - 1 if isinstance(solution, MulticlassSolution) else 1)
    with shown(activity := Activity("rows left out", count), progress):
        return without_each(solution.formulation, solution, lambda n: setattr(activity, "done", activity.done + n))


def without_each(formulation: Formulation, solution: Solution | MulticlassSolution, tell: Tell) -> LeaveOneOut:
    """`formulation` may leave a parameter to the data, which each solve then works out from its own rows."""
    data = solution.data
    if formulation.task == "novelty":
        raise InputError(f"{formulation.name} has no targets, so it has no leave-one-out error.")
    if isinstance(solution, MulticlassSolution) and len(solution.classes) == 2:
        return without_each(formulation, solution.solutions[0], tell)
    if isinstance(solution, MulticlassSolution):
        model = cast(VotingModel, solution.model)
        values = replace(model, shape="ovo").decision_function(data.X)
        for k, pair in enumerate(solution.solutions):
            values[solution.rows(k)[pair.data.kept], k] = -_values(formulation, pair, tell)
        predictions = solution.classes[votes(values.T, len(solution.classes)).argmax(axis=0)]
        wrong = predictions != solution.classes[data.targets]
        return LeaveOneOut(float(np.average(wrong, weights=data.weights)), values, predictions)
    if len(alone := _alone(data)):
        what = "" if data.classes is None else f" of the class {quoted(data.classes[int(data.t[alone[0]] > 0)])}"
        raise InputError(f"Row {data.kept[alone[0]]} is the only one{what}, so there is no model without it.")
    values = data.on_all_rows(_values(formulation, solution, tell))
    if len(absent := np.flatnonzero(data.weights == 0)):
        values[absent] = solution.decision_function(data.X[absent])
    predictions = formulation.predictions(values, data.classes, solution.model.rounding)
    if data.classes is None:
        return LeaveOneOut(
            float(np.average((predictions - data.targets) ** 2, weights=data.weights) ** 0.5), values, predictions
        )
    wrong = predictions != data.classes[(data.targets > 0).astype(int)]
    return LeaveOneOut(float(np.average(wrong, weights=data.weights)), values, predictions)


def _alone(data: Data) -> Array:
    """The rows without which a class, or the whole sample, is empty."""
    kinds = np.zeros(len(data.t), int) if data.classes is None else (data.t > 0).astype(int)
    return np.flatnonzero(np.bincount(kinds)[kinds] == 1)


def _values(formulation: Formulation, solution: Solution, tell: Tell) -> Array:
    """For the rows of positive weight. Those that the path leaves uncertified are solved one by one."""
    data, tol = replace(solution.data), solution.certificate.tol
    values, problem = np.full(len(data.t), np.nan), Problem(formulation, data).without_target_offset()
    with threads.serial_blas():
        qp = problem.structure and problem.structure.qp
        if qp and qp.sign[: qp.n].all() and np.array_equal(qp.row[: qp.n], np.arange(qp.n)):
            if not (solution.raw.polish_time and solution.certificate.holds):
                solution = solve_problem(problem, tol=tol, start=solution, progress=False)
            with suppress(NotCertifiedError):
                _along_paths(formulation, problem, solution, values, tell)
        alone = _alone(data)
        values[alone] = -data.t[alone] * np.inf  # among many classes, that one gets no vote
        for row in np.flatnonzero(np.isnan(values)).tolist():
            try:
                found = solve_problem(Problem(formulation, without(data, row)), tol=tol, start=solution, progress=False)
            except SvmqpError as error:
                error.args = (f"Without row {data.kept[row]} (counting from 0): {error}",)
                raise
            values[row] = found.decision_function(data.X[data.kept[[row]]])[0]
            tell(1)
    return values


def _along_paths(formulation: Formulation, problem: Problem, solution: Solution, values: Array, tell: Tell) -> None:
    assert problem.structure is not None
    x = problem.structure.pack(solution.on_kept_rows(problem.data))
    compiled = walk.use_compiler(len(solution.support) + problem.n // _IDLE_ROWS)
    walker, tol = walk.Walk(problem, x, compiled), solution.certificate.tol / problem.space.ulps

    def remove(group: Alike, lot: Array) -> None:
        assert group.problem.structure is not None
        knots = walker.without(rows := group.rows[lot], group.far, group.shares[lot])
        good = walk.certified(knots, group.problem.structure.constant, tol) & (knots.figures[:, 0] == 1)
        good &= ~(problem.homogeneous & walk.vanishes(knots))
        values[rows[good]] = _decisions(problem, group, knots, rows)[good] + problem.target_offset
        tell(int(good.sum()))

    rows = np.setdiff1d(np.arange(problem.n), _alone(problem.data))
    for group in alike(formulation, problem, rows) if len(rows) else ():
        if walk.same_curvature(walker.qp, group.near):
            if not all(map(np.array_equal, walk.line_of(group.near), walk.line_of(walker.qp))):
                for _ in walker.to(group.near):
                    tell(0)
            count = len(group.rows)
            cores = threads.count() if compiled and count >= _SHARED_FROM else 1
            lots = min(cores * (count // (cores * walker.most_knots) + 1), count)
            threads.share(partial(remove, group), np.array_split(np.arange(count), lots))


def _decisions(problem: Problem, group: Alike, knots: Knots, rows: Array) -> Array:
    """Each row's value at its own knot."""
    qp, other = group.near, group.problem
    lam, formulation = walk.multipliers(qp, knots), other.formulation
    reduced = knots.g[np.arange(len(rows)), rows] - (knots.lam[:, : len(qp.A)] * qp.A[:, rows].T).sum(axis=1)
    w_dot_phi = (reduced - qp.q[rows]) / (qp.kappa * qp.sign[rows])
    gone = own(qp, group.rows[0]) & (other.n < problem.n)

    def scalars(x: Array, lam: Array) -> Scalars:
        return Scalars(walk.scalars_at(other, x[~gone], lam), other.rule)

    usual = all(getattr(type(formulation), name) is getattr(Formulation, name) for name in ("decision", "intercept"))
    if other.n == problem.n or (usual and other.centred and other.rule.is_plain):  # y is wᵀφ + b, a multiple of λ
        return w_dot_phi + lam @ [formulation.intercept(scalars(knots.x[0], unit)) for unit in np.eye(len(qp.A))]
    found = []
    for k, (row, x) in enumerate(zip(rows, knots.x, strict=True)):
        x[own(qp, row)] = x[gone]  # the two rows are alike, so they can change places
        found.append(
            formulation.decision(w_dot_phi[[k]], scalars(x, lam[k]), partial(problem.data.diagonal.take, [row]))
        )
    return np.concatenate(found)
