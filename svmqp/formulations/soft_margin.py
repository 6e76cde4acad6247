"""The support vector classifier with slack."""

from dataclasses import dataclass

import cvxpy as cp

from svmqp.arrays import check_number
from svmqp.formulations.base import Classification
from svmqp.statements.statement import Sample, Statement


@dataclass(frozen=True)
class SoftMargin(Classification):
    """primal   min ½‖w‖² + C Σ s·ξ    subject to  t·y ≥ 1 − ξ,  ξ ≥ 0
    dual     max Σ a − ½ βᵀKβ       subject to  0 ≤ a ≤ C·s,  Σ t·a = 0
    link     β = t·a
    """

    C: float = 1.0

    def __post_init__(self) -> None:
        check_number("C", self.C, above=0)

    def primal(self, d: Sample) -> Statement:
        b, xi = cp.Variable(name="b"), cp.Variable(d.n, name="xi")
        return Statement(
            cp.Minimize(d.w_squared / 2 + d.C * (d.s @ xi)),
            a=cp.multiply(d.t, d.w_dot_phi + b) >= 1 - xi,
            mu=xi >= 0,
        )

    def dual(self, d: Sample) -> Statement:
        a = cp.Variable(d.n, name="a")
        return Statement(
            cp.Maximize(cp.sum(a) - d.kernel_form(cp.multiply(d.t, a)) / 2),
            surplus=a >= 0,
            xi=a <= d.C * d.s,
            b=d.t @ a == 0,
        )
