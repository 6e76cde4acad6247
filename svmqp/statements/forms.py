"""An expression multiplied out into its coefficients, in time linear in the number of rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svmqp.statements.tree import Node, evaluate


class OutOfShape(Exception):
    """The statement is not of the form that the fast path reads. CVXPY's solvers still take it."""


@dataclass(frozen=True)
class Form:
    """constant + Σ coefficient · variable^power, with `terms` keyed by (variable's name, power).

    A coefficient is a number or has one entry for each row. In a scalar expression, the term of
    a vector variable is summed over the rows.
    """

    constant: Any = 0
    terms: dict[tuple[str, int], Any] = field(default_factory=dict)

    def coefficient(self, name: str, power: int = 1) -> Any:
        return self.terms.get((name, power), 0)

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.terms}

    @property
    def affine(self) -> bool:
        return all(power == 1 for _, power in self.terms)

    def times(self, factor: Any) -> Form:
        zero = isinstance(self.constant, int) and not self.constant
        return Form(0 if zero else self.constant * factor, {key: c * factor for key, c in self.terms.items()})


def expand(node: Node) -> Form:
    return _expand(node, set())


def _expand(node: Node, vectors: set[str]) -> Form:
    if node.op == "variable" and node.name:
        if node.shape:
            vectors.add(node.name)
        return Form(0, {(node.name, 1): 1})
    args = [_expand(arg, vectors) for arg in node.args]
    if not any(arg.terms for arg in args):
        constants = (Node("constant", a.shape, value=f.constant) for a, f in zip(node.args, args, strict=True))
        return Form(evaluate(node._replace(args=tuple(constants)), {}))
    for arg, form in zip(node.args, args, strict=True):
        if not arg.shape and form.names & vectors and (node.shape or node.op == "square"):
            raise OutOfShape("a sum over the rows is squared, or used in every row")
    first = args[0]
    match node.op:
        case "add":
            terms: dict[tuple[str, int], Any] = {}
            for key, c in (item for arg in args for item in arg.terms.items()):
                terms[key] = terms[key] + c if key in terms else c
            return Form(sum(arg.constant for arg in args), terms)
        case "neg":
            return first.times(-1)
        case "spread":
            return first
        case "mul" if not (first.terms and args[1].terms):
            return first.times(args[1].constant) if first.terms else args[1].times(first.constant)
        case "div" if not args[1].terms:
            divisor = args[1].constant
            return Form(first.constant / divisor, {key: c / divisor for key, c in first.terms.items()})
        case "square" if len(first.terms) == 1 and first.affine:
            (((name, _), c),) = first.terms.items()
            return Form(first.constant**2, {(name, 1): 2 * c * first.constant, (name, 2): c * c})
        case "sum":
            rows = math.prod(node.args[0].shape)

            def total(c: Any) -> Any:
                return c.sum() if np.ndim(c) else c * rows

            return Form(total(first.constant), {k: c if k[0] in vectors else total(c) for k, c in first.terms.items()})
    raise OutOfShape(f"it uses {node.name or 'a product of variables'}")
