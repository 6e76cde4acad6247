"""CVXPY's expression trees as plain nodes. No other module uses CVXPY's non-public classes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression, multiply
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_over_lin import quad_over_lin
from cvxpy.constraints.nonpos import Inequality
from cvxpy.constraints.zero import Equality

from svmqp.errors import InputError
from svmqp.statements.statement import Statement

_PLAIN = {AddExpression: "add", NegExpression: "neg", multiply: "mul", DivExpression: "div", Promote: "spread"}


class Node(NamedTuple):
    """`op` is variable, constant, add, neg, mul, div (both elementwise), spread (a scalar over the
    rows), sum, square, or call (any other atom, whose `value` is its function of numbers)."""

    op: str
    shape: tuple[int, ...]
    args: tuple[Node, ...] = ()
    name: str | None = None
    value: Any = None


class Constraint(NamedTuple):
    """left ≤ right, or left = right."""

    left: Node
    right: Node
    equality: bool

    @property
    def excess(self) -> Node:
        """left − right"""
        shape = max(self.left.shape, self.right.shape, key=len)
        return Node("add", shape, (self.left, Node("neg", self.right.shape, (self.right,))))


@dataclass(frozen=True)
class Reading:
    """A statement as nodes. The kernel's terms are variables named w_squared, w_dot_phi and kernel_form."""

    maximise: bool
    objective: Node
    constraints: dict[str, Constraint]
    variables: dict[str, tuple[int, ...]]  # the statement's own, with their shapes
    beta: Node | None  # the argument of the kernel form


KERNEL_TERMS = ("w_squared", "w_dot_phi", "kernel_form")


def read(statement: Statement, beta: Any = None) -> Reading:
    if not isinstance(statement, Statement) or not isinstance(statement.objective, cp.Minimize | cp.Maximize):
        raise InputError("primal() and dual() must return Statement(cp.Minimize(…) or cp.Maximize(…), …).")
    found: dict[str, Any] = {}
    objective = _node(statement.objective.expr, found)
    constraints = {}
    for name, constraint in statement.constraints.items():
        if not isinstance(constraint, Inequality | Equality):
            raise InputError(f"The constraint {name!r} must be written with <=, >= or ==.")
        left, right = (_node(side, found) for side in constraint.args)
        constraints[name] = Constraint(left, right, isinstance(constraint, Equality))
    variables = {name: variable.shape for name, variable in found.items() if name not in KERNEL_TERMS}
    for name, shape in variables.items():
        if found[name].attributes["nonneg"]:
            zero, variable = Node("constant", (), value=0.0), Node("variable", shape, name=name)
            constraints[f"{name}_nonneg"] = Constraint(zero, variable, False)
    maximise = isinstance(statement.objective, cp.Maximize)
    return Reading(maximise, objective, constraints, variables, None if beta is None else _node(beta, found))


def _node(expression: Any, found: dict[str, Any]) -> Node:
    kind, shape = type(expression), expression.shape
    if isinstance(expression, cp.Variable):
        name = expression.name()
        if found.setdefault(name, expression) is not expression or name == f"var{expression.id}":
            raise InputError("Give each variable of a statement a name of its own: cp.Variable(d.n, name='xi').")
        if any(value for key, value in expression.attributes.items() if key != "nonneg"):
            raise InputError(f"Write the limits on {name!r} as constraints, so that they have multipliers.")
        return Node("variable", shape, name=name)
    if not expression.args:
        label = expression.name() if isinstance(expression, cp.Parameter) else expression._name
        return Node("constant", shape, name=label, value=expression.value)
    args = tuple(_node(arg, found) for arg in expression.args)
    flat = all(len(arg.shape) <= 1 for arg in args)
    if kind in _PLAIN and flat:
        return Node(_PLAIN[kind], shape, args)
    if kind is Sum and flat and not shape:
        return Node("sum", (), args)
    if kind is MulExpression and flat and not shape:
        return Node("sum", (), (Node("mul", args[0].shape, args),))
    if isinstance(expression, Power) and flat and expression.p.value == 2:
        return Node("square", shape, args)
    if kind is quad_over_lin and flat and not shape:
        total = Node("sum", (), (Node("square", args[0].shape, args[:1]),))
        return total if args[1].name is None and args[1].value == 1 else Node("div", (), (total, args[1]))
    return Node("call", shape, args, kind.__name__, expression.numeric)


def call_parameters(node: Node) -> list[float]:
    """The numbers that a call has besides its arguments: Huber's M, or the p of a power or a norm."""
    found = [getattr(node.value.__self__, name, None) for name in ("M", "p")]
    return [float(getattr(number, "value", number)) for number in found if number is not None]


def evaluate(node: Node, values: Mapping[str, Any], absolute: bool = False) -> Any:
    """The node's value or, if `absolute`, the size of the terms that it is made of."""
    if not node.args:
        value = values[node.name] if node.op == "variable" else node.value  # type: ignore[index]
        return abs(value) if absolute else value
    args = [evaluate(arg, values, absolute) for arg in node.args]
    match node.op:
        case "add":
            return sum(args[1:], args[0])
        case "neg":
            return args[0] if absolute else -args[0]
        case "mul":
            return args[0] * args[1]
        case "div":
            return args[0] / args[1]
        case "square":
            return args[0] ** 2
        case "spread":
            return args[0]
        case "sum":
            return args[0].sum() if np.ndim(args[0]) else args[0] * math.prod(node.args[0].shape)
    arrays = [
        np.full(arg.shape, v) if np.isscalar(v) or not v.shape else v for arg, v in zip(node.args, args, strict=True)
    ]
    value = node.value(arrays)
    return abs(value) if absolute else value
