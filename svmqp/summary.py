"""A solution in words, as pairs of a label and its text."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svmqp.solution import Solution

Facts = list[tuple[str, str]]


def parameters(thing: Any) -> dict[str, Any]:
    """A formulation's or a kernel's."""
    values = {field.name: getattr(thing, field.name) for field in fields(thing)} if is_dataclass(thing) else {}
    return {name: value for name, value in values.items() if not callable(value)}


def named(thing: Any) -> str:
    """As in 'soft-margin, C = 10'."""
    shown = {name: f"{v:.9g}" if isinstance(v, float) else v for name, v in parameters(thing).items()}
    return ", ".join([thing.name, *(f"{name} = {value}" for name, value in shown.items())])


def problem_facts(solution: Solution) -> Facts:
    """With the values that were used for any parameter that depends on the data."""
    return [("Formulation", named(solution.formulation)), ("Kernel", named(solution.kernel))]


def solution_facts(solution: Solution) -> Facts:
    certificate, free, bounded = solution.certificate, len(solution.free_support), len(solution.bounded_support)
    verdict = "holds" if certificate.holds else "does NOT hold"
    facts = [("Objective", f"{solution.objective:.9g}"), ("b", _ranged(solution.b, solution.b_interval))]
    for name, interval in solution.intervals.items():
        if name != "b":
            facts.append((name, _ranged(solution.variables[name], interval)))
    return [
        *facts,
        ("Norm of w", f"{solution.w_norm:.6g}"),
        ("Support vectors", f"{free + bounded} ({free} free, {bounded} at the bound)"),
        (
            "Certificate",
            f"{verdict} at {certificate.tol:g}, with a gap of {certificate.gap:.1e}"
            + f" and a residual of {certificate.worst:.1e}"
            * (certificate.worst > max(certificate.gap, certificate.tol))
            + "; K is assumed semidefinite where unexplored" * certificate.kernel_assumed,
        ),
    ]


def _ranged(value: float, interval: tuple[float, float]) -> str:
    low, high = (f"{end:.6g}" for end in interval)
    return f"{value:.6g}" + f" (not unique: any value in [{low}, {high}] is optimal)" * (low != high)
