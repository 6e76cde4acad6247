"""A formulation's two statements, read as symbols."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from svmqp.errors import InputError
from svmqp.formulations import Formulation
from svmqp.problem import Problem
from svmqp.statements.tree import Node, Reading, call_parameters
from svmqp.teaching.algebra import ROWS, Atom, Expr, add, minus, number, of, per_row, power, times, total

W_SQUARED, W_DOT_PHI = Atom("variable", "w_squared"), Atom("variable", "w_dot_phi", True)
TARGET, DIAGONAL = Atom("constant", "t", True), Atom("constant", "kernel_diagonal", True)
_SIZES = (6, 10)


class Relation(NamedTuple):
    """left ≤ right, or left = right."""

    left: Expr
    right: Expr
    equality: bool

    @property
    def room(self) -> Expr:
        return minus(self.right, self.left)

    @property
    def per_row(self) -> bool:
        return per_row(self.left) or per_row(self.right)


class Side(NamedTuple):
    maximise: bool
    objective: Expr
    constraints: dict[str, Relation]
    variables: list[Atom]


class Symbolic:
    """The statements are read on two samples, which tells a plain number from one that depends on the data."""

    def __init__(self, formulation: Formulation, weights: bool) -> None:
        rng = np.random.default_rng(0)
        first, second = (
            Problem.of(formulation, rng.normal(size=(n, 2)), np.resize([1, -1, 1], n), None, 1 + rng.random(n))
            for n in _SIZES
        )
        self.formulation = first.formulation
        self.unnamed: dict[bytes, Atom] = {}  # constants that were worked out from the data with NumPy
        self.irregular: set[str] = set()  # variables that are neither a scalar nor one for each row
        self._replaced = {} if weights else {"s": number(1), "W": of(ROWS)}
        assert first.dual.beta is not None
        assert second.dual.beta is not None
        self.beta = self._expr(first.dual.beta, second.dual.beta)
        self.primal, self.dual = self._side(first.primal, second.primal), self._side(first.dual, second.dual)

    def _side(self, first: Reading, second: Reading) -> Side:
        if list(first.constraints) != list(second.constraints):
            raise InputError("The constraints change with the number of rows. Write each as one vector constraint.")
        constraints = {
            name: Relation(self._expr(c.left, other.left), self._expr(c.right, other.right), c.equality)
            for (name, c), other in zip(first.constraints.items(), second.constraints.values(), strict=True)
        }
        own = [Atom("variable", name, shape == _SIZES[:1]) for name, shape in first.variables.items()]
        own.sort(key=lambda atom: (atom.per_row, atom.name != "b"))
        return Side(first.maximise, self._expr(first.objective, second.objective), constraints, own)

    def _expr(self, node: Node, twin: Node) -> Expr:
        if node.op != twin.op or len(node.args) != len(twin.args):
            raise InputError("The statement changes with the number of rows. Write it with vectors, not with a loop.")
        rows = node.shape == _SIZES[:1]
        args = tuple(self._expr(*pair) for pair in zip(node.args, twin.args, strict=True))
        name = node.name or ""
        match node.op:
            case "variable" if name == "kernel_form":
                return of(Atom("form", args=(self.beta,)))
            case "variable":
                if node.shape and not rows:
                    self.irregular.add(name)
                return of(Atom("variable", name, rows))
            case "constant":
                return self._replaced.get(name, of(Atom("constant", name, rows))) if name else self._number(node, twin)
            case "add" | "spread":
                return add(*args)
            case "neg":
                return minus((), args[0])
            case "mul":
                return times(*args)
            case "div":
                return times(args[0], power(args[1], -1))
            case "square":
                return power(args[0], 2)
            case "sum" if node.args[0].shape == _SIZES[:1]:
                return total(args[0])
            case "sum" if not node.args[0].shape:
                return args[0]
        if name == "norm1" and per_row(args[0]):
            return total(of(Atom("call", "abs", True, args)))
        extra = tuple(number(value) for value in call_parameters(node)) if name else ()
        return of(Atom("call", name.removesuffix("Approx").removesuffix("Atom").lower() or node.op, rows, args + extra))

    def _number(self, node: Node, twin: Node) -> Expr:
        if isinstance(node.value, np.ndarray | float | int) and len(node.shape) <= 1:
            first, second = np.unique(node.value), np.unique(twin.value)
            for k in (0, 1, -1, 2, -2) if len(first) == len(second) == 1 and np.isfinite(first[0]) else ():
                if np.isclose(value := first[0] / _SIZES[0] ** k, second[0] / _SIZES[1] ** k, rtol=1e-13, atol=0):
                    return times(number(float(f"{value:.14g}") if k else float(value)), power(of(ROWS), k))
        fresh = Atom("constant", f"c_{len(self.unnamed) + 1}", node.shape == _SIZES[:1])
        return of(self.unnamed.setdefault(repr(node.value).encode(), fresh))
