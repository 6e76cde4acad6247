"""The exact path: its breakpoints, its events, and the solution anywhere along it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from svmqp.arrays import Array, MatrixLike, as_vector, check_number
from svmqp.display.tables import Section, Table, Tabular
from svmqp.runtime import threads
from svmqp.solution import Solution
from svmqp.studies.path import held_out
from svmqp.studies.path.course import qp_of
from svmqp.studies.path.pieces import Trace, figures_at, placed, solution_at
from svmqp.summary import named

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 9  # breakpoints that are printed
_RISES, _FALLS, _FREE = 1, 2, 3  # a variable's place says which ways it could move


class Event(NamedTuple):
    """At `value`, a row goes from one KKT case to another. The cases are zero, free and bounded."""

    value: float
    row: int
    before: str
    after: str


@dataclass(frozen=True, eq=False, repr=False)
class Path(Tabular):
    """Between two `breakpoints` each row keeps its KKT case, and the multipliers are linear."""

    trace: Trace
    breakpoints: Array  # ascending, with both ends
    changes: Array  # rows of (breakpoint, variable of the dual, its place from there on)
    gap: float  # the largest at any breakpoint

    @property
    def parameter(self) -> str:
        return self.trace.course.name

    def places(self, value: float) -> Array:
        """Of every variable, from this value on."""
        past = self.changes[self.breakpoints[self.changes[:, 0]] <= value][::-1]
        return past[np.unique(past[:, 1], return_index=True)[1], 2]

    def at(self, value: float) -> Solution:
        """The certified solution: from the KKT equations of the variables that are free there."""
        course = self.trace.course
        check_number(f"On this path, {self.parameter}", value, least=course.low, most=course.high)
        problem, places = course.problem(value), self.places(value)
        qp, gram, free = qp_of(problem), problem.gram, np.flatnonzero(places == _FREE)
        ways = places & _RISES > 0, places & _FALLS > 0
        with threads.serial_blas():
            x = placed(qp, np.zeros(qp.size), *ways)
            part, gradient = qp.part(free), qp.gradient(x, gram.values(gram.lift(qp.beta(x))))
            with suppress(np.linalg.LinAlgError):  # then the polish does the work
                H = part.hessian(gram.block(part.row, part.row)) if len(free) else np.zeros((0, 0))
                loose = np.eye(len(qp.A)) - part.A @ np.linalg.pinv(part.A)  # the part of λ that nothing fixes
                kkt = np.block([[H, part.A.T], [part.A, loose]])
                x[free] = np.linalg.solve(kkt, np.append(-gradient[free], qp.r - qp.A @ x))[: len(free)]
            return solution_at(course, value, x, *ways)

    @cached_property
    def _cases(self) -> list[Event]:
        """Each row's first case, which has none before it, and then each change."""
        course, found, cases = self.trace.course, [], dict[int, str]()
        first, last = (qp_of(course.probes[value]) for value in (course.low, course.high))
        places, own = np.zeros(first.size, int), dict[int, list[int]]()
        for j in np.flatnonzero(first.sign).tolist():
            own.setdefault(int(first.row[j]), []).append(j)
        for changes in np.split(self.changes, np.flatnonzero(np.diff(self.changes[:, 0])) + 1):
            k, places[changes[:, 1]] = changes[0, 0], changes[:, 2]
            for row in np.unique(first.row[changes[first.sign[changes[:, 1]] != 0, 1]]).tolist():
                case, at = "free", own[row]
                if _FREE not in places[at]:
                    ends = (np.where(places[at] == _RISES, qp.lower[at], qp.upper[at]) for qp in (first, last))
                    case = "bounded" if any(first.sign[at] @ x for x in ends) else "zero"
                if case != cases.get(row):
                    found.append(
                        Event(float(self.breakpoints[k]), int(course.data.kept[row]), cases.get(row, ""), case)
                    )
                    cases[row] = case
        return found

    @property
    def events(self) -> tuple[Event, ...]:
        """In ascending order. Rows count from 0."""
        return tuple(event for event in self._cases if event.before)

    @cached_property
    def counts(self) -> dict[str, Array]:
        """The numbers of support vectors, and of the free and the bounded ones, from each breakpoint to the next."""
        steps = {case: np.zeros(len(self.breakpoints), int) for case in ("", "zero", "free", "bounded")}
        for event in self._cases:
            k = np.searchsorted(self.breakpoints, event.value)
            steps[event.before][k] -= 1
            steps[event.after][k] += 1
        free, bounded = np.cumsum(steps["free"]), np.cumsum(steps["bounded"])
        return {"support": free + bounded, "free": free, "bounded": bounded}

    def beta(self, values: ArrayLike) -> Array:
        """The multipliers, with a line for each of these values."""
        course, values = self.trace.course, as_vector(values, np.size(values), self.parameter)
        for value in (float(values.min()), float(values.max())):
            check_number(f"On this path, {self.parameter}", value, least=course.low, most=course.high)
        qp, order = qp_of(course.probes[course.low]), np.argsort(values)
        with threads.serial_blas():
            lines = [course.data.on_all_rows(qp.beta(knot.x[0])) for knot in self.trace.knots(values[order])]
        return np.array(lines)[np.argsort(order)]

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The rows of `to_frame`."""
        records = []
        with threads.serial_blas():
            for k, (value, knot) in enumerate(zip(self.breakpoints, self.trace.knots(self.breakpoints), strict=True)):
                *figures, gap = figures_at(self.trace.course, value, knot)
                record = dict(
                    zip(
                        (self.parameter, "objective", "w_norm", "margin", "b"),
                        map(float, (value, *figures)),
                        strict=True,
                    )
                )
                records.append(
                    record | {kind: int(counts[k]) for kind, counts in self.counts.items()} | {"gap": float(gap)}
                )
        return records

    def to_frame(self) -> pd.DataFrame:
        """A row for each breakpoint. The numbers of support vectors hold from there to the next one."""
        import pandas as pd

        return pd.DataFrame(self.records)

    def error(self, X: MatrixLike, y: ArrayLike) -> pd.DataFrame:
        """The exact error on held-out rows, in the column `error`, beside the parameter.

        A classifier's is the share of wrong rows, and holds from each value to the next. A regression's is the
        RMSE, at each breakpoint and at each minimum between two.
        """
        import pandas as pd

        with threads.serial_blas():
            values, errors = held_out.errors(self.trace, X, y)
        return pd.DataFrame({self.parameter: values, "error": errors})

    def sections(self) -> list[Section]:
        course, name, last = self.trace.course, self.parameter, len(self.breakpoints) - 1
        others = (part for part in named(course.formulation).split(", ") if not part.startswith(f"{name} = "))
        facts = [
            ("Formulation", ", ".join(others)),
            ("Kernel", named(course.data.kernel)),
            ("Path", f"{name} from {course.low:g} to {course.high:g}"),
            ("Breakpoints", f"{last + 1:,} with both ends, and {len(self.events):,} changes of a row's KKT case"),
            ("Certificate", f"holds all along, with a gap of at most {self.gap:.1e}"),
        ]
        rows = [[name, "objective", "margin", "support vectors", "free", "bounded"]]
        for k in np.unique(np.linspace(0, last, _SHOWN).round().astype(int)).tolist():
            found, counts = self.at(self.breakpoints[k]), (str(counts[k]) for counts in self.counts.values())
            rows.append([*(f"{v:.6g}" for v in (self.breakpoints[k], found.objective, found.margin)), *counts])
        title = f"{len(rows) - 1} of the breakpoints" if len(rows) <= last + 1 else ""
        return [Section(facts=facts), Section(title, table=Table(rows, ()))]
