"""A statement written out row by row, in floats or in fractions, for exact answers and for marking."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svmqp.errors import InputError
from svmqp.statements.forms import Form, OutOfShape, expand
from svmqp.statements.tree import Node, Reading


class Affine(NamedTuple):
    """Σ terms[j]·x[j] + constant"""

    terms: dict[int, Any]
    constant: Any = 0

    def at(self, x: Any) -> Any:
        return sum((c * x[j] for j, c in self.terms.items()), self.constant)


class Condition(NamedTuple):
    """excess ≤ 0, or excess = 0, for one row or, if `row` is `None`, for all. `name` is its multiplier's."""

    name: str
    row: int | None
    excess: Affine
    equality: bool


@dataclass(frozen=True)
class Program:
    """minimise linear + Σ squares[j]·x[j]² + kernel·(βᵀKβ or ‖w‖²) under the conditions.

    x holds the statement's variables at `places`. In a primal, wᵀφ comes last, from `size` on.
    """

    places: dict[str, range]
    scalars: tuple[str, ...]
    size: int
    sign: int  # −1 if the statement maximises
    linear: Affine
    squares: dict[int, Any]
    kernel: Any
    conditions: list[Condition]
    beta: list[Affine]

    @classmethod
    def of(cls, reading: Reading, n: int, constant: Callable[[Node], Any] = lambda node: node.value) -> Program:
        """`constant` gives each constant leaf its value."""
        shapes, places, size = dict(reading.variables), {}, 0
        for name, shape in shapes.items():
            places[name] = range(size, size := size + math.prod(shape))
        every, shapes["w_dot_phi"] = places | {"w_dot_phi": range(size, size + n)}, (n,)

        def filled(node: Node) -> Node:
            if node.op == "constant":
                return node._replace(value=constant(node))
            return node._replace(args=tuple(map(filled, node.args)))

        def entries(form: Form, row: int | None, power: int = 1) -> dict[int, Any]:
            found = {}
            for name in sorted(form.names & every.keys()):
                for k in range(len(every[name])) if row is None or not shapes[name] else [row]:
                    if c := _entry(form.coefficient(name, power), k if row is None else row):
                        found[every[name][k]] = c
            return found

        def lines(node: Node) -> Iterable[tuple[int | None, Affine]]:
            form = expand(filled(node))
            if not form.affine or not form.names <= every.keys() or node.shape not in ((), (n,)):
                raise OutOfShape("a constraint is not linear, for each row or for their sum")
            rows: Sequence[int | None] = range(n) if node.shape else [None]
            return [(row, Affine(entries(form, row), _entry(form.constant, row))) for row in rows]

        sign = -1 if reading.maximise else 1
        try:
            if any(shape not in ((), (n,)) for shape in shapes.values()):
                raise OutOfShape("a variable is neither one number nor one for each row")
            objective = expand(filled(reading.objective)).times(sign)
            conditions = [
                Condition(name, row, excess, constraint.equality)
                for name, constraint in reading.constraints.items()
                for row, excess in lines(constraint.excess)
            ]
            beta = [line for _, line in lines(reading.beta)] if reading.beta else []
        except OutOfShape as reason:
            raise InputError(f"This needs a quadratic objective and linear constraints, but {reason}.") from None
        kernel = objective.coefficient("kernel_form") + objective.coefficient("w_squared")
        linear, scalars = Affine(entries(objective, None), objective.constant), [k for k in places if not shapes[k]]
        return cls(places, tuple(scalars), size, sign, linear, entries(objective, None, 2), kernel, conditions, beta)

    def pack(self, values: Mapping[str, Any]) -> list[Any]:
        return [value for name in self.places for value in np.atleast_1d(values[name]).tolist()]

    def multiplier(self, condition: Condition) -> int | None:
        """Where the multiplier of a condition of the other side is among these variables, if it is."""
        return self.places[condition.name][condition.row or 0] if condition.name in self.places else None

    def objective(self, x: Any, w_squared: Any) -> Any:
        """The value of the statement's own objective."""
        squares = sum(c * x[j] ** 2 for j, c in self.squares.items())
        return self.sign * (self.linear.at(x) + squares + self.kernel * w_squared)

    def linearised(self, function: Callable[[dict[str, float]], float], at: Any) -> Affine:
        """A function that is affine in the scalar variables, such as the intercept, by its slopes at a point."""
        base = {name: float(at[self.places[name][0]]) for name in self.scalars}
        value, terms = function(base), {}
        for name in self.scalars if math.isfinite(value) else ():
            step = max(abs(base[name]), 1.0)
            if slope := (function(base | {name: base[name] + step}) - value) / step:
                terms[self.places[name][0]] = slope
        return Affine(terms, value - Affine(terms).at(at))


def _entry(values: Any, row: int | None) -> Any:
    return values[row] if np.ndim(values) else values[()] if isinstance(values, np.ndarray) else values
