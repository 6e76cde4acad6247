"""The classifier that squares its slacks."""

from dataclasses import dataclass

import cvxpy as cp

from svmqp.arrays import check_number
from svmqp.formulations.base import Classification
from svmqp.statements.statement import Sample, Statement


@dataclass(frozen=True)
class SquaredHinge(Classification):
    """primal   min ½‖w‖² + C Σ s·ξ²                  subject to  t·y ≥ 1 − ξ
    dual     max Σ a − ½ βᵀKβ − Σ a²/(4Cs)    subject to  a ≥ 0,  Σ t·a = 0
    link     β = t·a,  ξ = a/(2Cs)
    """

    C: float = 1.0

    def __post_init__(self) -> None:
        check_number("C", self.C, above=0)

    def primal(self, d: Sample) -> Statement:
        b, xi = cp.Variable(name="b"), cp.Variable(d.n, name="xi")
        return Statement(
            cp.Minimize(d.w_squared / 2 + d.C * (d.s @ cp.square(xi))),
            a=cp.multiply(d.t, d.w_dot_phi + b) >= 1 - xi,
        )

    def dual(self, d: Sample) -> Statement:
        a = cp.Variable(d.n, name="a")
        ridge = cp.sum(cp.square(a) / (4 * d.C * d.s))
        return Statement(
            cp.Maximize(cp.sum(a) - d.kernel_form(cp.multiply(d.t, a)) / 2 - ridge),
            surplus=a >= 0,
            b=d.t @ a == 0,
        )
