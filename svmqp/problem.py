"""A formulation applied to data: what a solver is given, and what the certificate judges."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from svmqp.arrays import Array
from svmqp.data import MEMORY, Data
from svmqp.errors import IndefiniteKernelError, InputError
from svmqp.formulations import Formulation, as_formulation
from svmqp.kernels import Gram
from svmqp.kernels.space import Space
from svmqp.statements import tree
from svmqp.statements.forms import OutOfShape
from svmqp.statements.statement import KernelTerms, Sample, Statement
from svmqp.statements.structure import Structure

SIDES = ("primal", "dual")
_OFFSET = 256  # targets this many times their range from zero are levelled


@dataclass(frozen=True)
class Point:
    """Values of both sides, by name, on the rows of positive weight.

    `w` and the offset among `primal` are in the coordinates of the problem's `space`.
    """

    primal: dict[str, Any]
    dual: dict[str, Any]
    w: Array


class Problem:
    """`primal` and `dual` are the statements as nodes. `structure` is the dual as arrays or, if it
    has another shape, `None`, with the reason in `out_of_shape`. The statements see the targets less `level`."""

    def __init__(self, formulation: Formulation, data: Data, level: float = 0.0) -> None:
        self.formulation, self.data, self.level = formulation.resolved(data), data, level
        self.n, self._uses_diagonal = len(data.t), False
        self.dual = self._read("dual")
        self.structure: Structure | None = None
        try:
            self.structure, self.out_of_shape = Structure(self.dual, self.n), ""
        except OutOfShape as reason:
            self.out_of_shape = str(reason)

    @classmethod
    def of(
        cls,
        formulation: Any,
        X: Any,
        y: Any = None,
        kernel: Any = None,
        sample_weight: Any = None,
        memory: float = MEMORY,
    ) -> Problem:
        formulation = as_formulation(formulation)
        return cls(formulation, Data.prepare(formulation, X, y, kernel, sample_weight, memory))

    def levelled(self) -> Problem:
        """The problem with a large common offset taken from its targets, if that changes nothing but b.

        The offset would otherwise cancel in both objectives. It is one of the targets, and all lie
        within a factor of two of it, so the subtraction is exact.
        """
        t = self.data.t
        if self.level or self.structure is None or not self.balance or not abs(t[0]) > _OFFSET * np.ptp(t):
            return self
        other = Problem(self.formulation, self.data, float(t[0]))
        if other.structure is None or other.structure.constant != self.structure.constant:
            return self
        old, new = self.structure.qp, other.structure.qp
        same = all(np.array_equal(getattr(old, f.name), getattr(new, f.name)) for f in fields(old) if f.name != "q")
        return other if same and np.allclose(new.q - old.q, t[0] * old.sign, rtol=1e-12, atol=0) else self

    def state(self, side: str, terms: KernelTerms) -> Statement:
        sample = Sample(self.data.t - self.level, self.data.s, self.formulation.parameters, terms)
        return self.formulation.primal(sample) if side == "primal" else self.formulation.dual(sample)

    def diagonal(self) -> Array:
        self._uses_diagonal = True
        return self._space(False).gram.diagonal

    def _read(self, side: str) -> tree.Reading:
        arguments = []

        def kernel_form(beta: Any) -> Any:
            arguments.append(beta)
            return cp.Variable(name="kernel_form")

        w_squared = cache(lambda: cp.Variable(name="w_squared"))
        w_dot_phi = cache(lambda: cp.Variable(self.n, name="w_dot_phi"))
        statement = self.state(side, KernelTerms(w_squared, w_dot_phi, kernel_form, self.diagonal))
        if len(arguments) != (side == "dual"):
            raise InputError("A dual must use d.kernel_form(β) exactly once, and a primal must not use it.")
        return tree.read(statement, *arguments)

    @cached_property
    def primal(self) -> tree.Reading:
        return self._read("primal")

    @property
    def balance(self) -> tuple[str, float] | None:
        """(name, c) of the dual's constraint c·Σβ = 0, if with it the origin of φ does not matter."""
        return self.structure.balance if self.structure and not self._uses_diagonal else None

    @property
    def primal_gives_dual(self) -> bool:
        """Whether each variable of the dual is the multiplier of a constraint of the primal."""
        return self.dual.variables.keys() <= self.primal.constraints.keys()

    def _space(self, balanced: bool) -> Space:
        try:
            return self.data.space(balanced)
        except IndefiniteKernelError as error:
            error.direction = self.data.on_all_rows(error.direction)
            raise

    @property
    def space(self) -> Space:
        return self._space(self.balance is not None)

    @property
    def gram(self) -> Gram:
        return self.space.gram

    @property
    def most_free(self) -> int:
        """The most variables whose Hessian and its factor fit the budget, and factor within a second."""
        return int(min(max((self.data.memory / 32) ** 0.5, 500), 6000))

    def check_kernel(self, rows: Array) -> None:
        """Where K's definiteness is assumed, check it on the rows that a solve has come to rest on."""
        if self.space.assumed:
            try:
                self.space.check_rows(rows, self.balance is not None)
            except IndefiniteKernelError as error:
                error.direction = self.data.on_all_rows(error.direction)
                raise

    def beta(self, dual: dict[str, Any]) -> Array:
        """β from the dual's variables."""
        assert self.dual.beta is not None
        return np.asarray(tree.evaluate(self.dual.beta, dual), float)

    def point(self, x: Array, lam: Array, w: Array, values: Array) -> Point:
        """The named point for the QP's x and λ, and w with its values Φw."""
        assert self.structure is not None
        gradient = self.structure.qp.gradient(x, values)
        return Point(self.structure.unpack_multipliers(lam, gradient), self.structure.unpack(x), w)
