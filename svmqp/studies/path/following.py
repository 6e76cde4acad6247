"""`path`: follow the optimum along one parameter, and keep only what changes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from svmqp.arrays import EPS, Array, MatrixLike
from svmqp.batch.parametric import walk
from svmqp.batch.parametric.steps import Knots
from svmqp.certificate import diagnosis
from svmqp.certificate.residuals import TOLERANCE
from svmqp.data import MEMORY, Data
from svmqp.display.progress import Activity, shown
from svmqp.errors import NotCertifiedError, SvmqpError
from svmqp.formulations import FormulationLike, as_formulation
from svmqp.kernels import KernelLike
from svmqp.kernels.dependence import repeats
from svmqp.polish.tolerances import TINY
from svmqp.runtime import threads
from svmqp.solving import solve_problem
from svmqp.studies.path.course import GOLDEN, Course
from svmqp.studies.path.pieces import Trace, solution_at
from svmqp.studies.path.result import Path

_PARTED_FROM = 500  # rows from which a second core repays the second solve that it needs to start from


def path(
    formulation: FormulationLike,
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    kernel: KernelLike = None,
    sample_weight: ArrayLike | None = None,
    memory: float = MEMORY,
    progress: bool = True,
    **along: Sequence[float],
) -> Path:
    """The optimum at every value of one parameter in a range, such as `C=(0.01, 100)`.

    The parameter must move the dual's box, linear term or right-hand side linearly, or its reciprocal must.
    The other keywords are those of `solve`. Raises `NotCertifiedError` unless the whole path is certified.
    """
    formulation = as_formulation(formulation)
    with threads.serial_blas(), shown(activity := Activity(), progress):
        course = Course.of(formulation, Data.prepare(formulation, X, y, kernel, sample_weight, memory), along)
        diagnosis.check(course.probes[course.high])
        walk.check_memory(course.probes[course.low])
        joined = None
        with suppress(SvmqpError):  # it is raised again below, at its first place on the path
            joined = _in_two_parts(course, activity) if _is_worth_parting(course.data) else None
        return joined or _follow(course, activity, progress)


def _is_worth_parting(data: Data) -> bool:
    """Whether two walks fit in memory, and β is unique. The cores do not count, so that they never change a result."""
    n = len(data.t)
    affordable = n >= _PARTED_FROM and 2 * 8 * n * n <= data.memory
    return affordable and data.kernel.strictly_definite and np.array_equal(repeats(data.rows), np.arange(n))


def _in_two_parts(course: Course, activity: Activity) -> Path | None:
    """Each from its own start and on its own core. `None` if they differ where they meet."""
    low, high = course.low, course.high
    middle = high * (low / high) ** GOLDEN if low > 0 else high - GOLDEN * (high - low)  # later steps tend to cost more
    if not low < middle < high:
        return None
    course.problem(middle)  # which checks that the parts lie on one line
    parts = replace(course, high=middle), replace(course, low=middle, data=replace(course.data))
    found = dict[Course, Path]()
    threads.share(lambda part: found.update({part: _follow(part, activity, False)}), parts)
    first, second = (found[part] for part in parts)
    if not np.array_equal(first.places(middle), second.places(middle)):
        return None
    later = second.changes[second.changes[:, 0] > 0] + [len(first.breakpoints) - 2, 0, 0]
    breakpoints, changes = np.append(first.breakpoints[:-1], second.breakpoints[1:]), np.vstack([first.changes, later])
    return Path(replace(first.trace, course=course), breakpoints, changes, max(first.gap, second.gap))


def _follow(course: Course, activity: Activity, progress: bool) -> Path:
    start = solve_problem(first := course.probes[course.low], progress=progress)
    assert first.structure is not None
    trace = Trace(course, first.structure.pack(start.on_kept_rows(first.data)), walk.use_compiler(first.n))
    breakpoints, changes, gap = list[float](), [], 0.0
    last = np.full((1, first.structure.qp.size), -1, np.int8)
    for knots, values, begins in trace.lots():
        threads.check_abandoned()
        activity.stage, gap = f"{course.name} = {values[-1]:.4g}", max(gap, _gap(course, knots, values))
        places = knots.rises.view(np.int8) + 2 * knots.falls.view(np.int8)
        places = np.concatenate([last, places[begins] | places[begins + 1]])  # on each piece
        piece, variable = np.divmod(np.flatnonzero(places[1:] != places[:-1]), places.shape[1])
        new, position = np.unique(piece, return_inverse=True)
        changes.append(np.column_stack([len(breakpoints) + position, variable, places[piece + 1, variable]]))
        breakpoints, last = breakpoints + values[begins[new]].tolist(), places[-1:]
    return Path(trace, np.array([course.low, *breakpoints[1:], course.high]), np.concatenate(changes), gap)


def _gap(course: Course, knots: Knots, values: Array) -> float:
    """The largest at these knots, of which each is certified. The KKT conditions are linear between two."""
    first, constant = course.probes[course.low], course.constant(knots.figures[:, 0])
    with np.errstate(all="ignore"):
        gaps = np.abs(knots.figures[:, 2] / (objectives := knots.figures[:, 1] + constant))
    doubtful = ~walk.certified(knots, constant, TOLERANCE / first.space.ulps) | ~np.isfinite(gaps)
    # Only the statement's certificate knows the faults of a K that may be indefinite, or of a φ that was formed.
    doubtful[-1] |= not course.data.kernel.definite or first.space.formed is not None
    for k in np.flatnonzero(doubtful | (first.homogeneous & walk.vanishes(knots))):
        certificate = solution_at(course, values[k], knots.x[k], knots.rises[k], knots.falls[k]).certificate
        optimum = first.template.sign * certificate.primal
        size = np.abs(objectives).max() + knots.figures[k, 3] / EPS if certificate.is_zero else abs(optimum)
        gaps[k] = max(certificate.gap, abs(optimum + objectives[k]) / (size + TINY))
        if not gaps[k] <= TOLERANCE or not np.isfinite(knots.figures[k, 2]):
            raise NotCertifiedError(f"The path is not certified at {course.name} = {values[k]:.6g}. {walk.LOST}")
    return float(gaps.max())
