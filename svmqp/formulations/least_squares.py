"""Ridge regression with λ = 1/C, stated as a support vector machine."""

from dataclasses import dataclass

import cvxpy as cp

from svmqp.arrays import check_number
from svmqp.formulations.base import Regression
from svmqp.statements.statement import Sample, Statement


@dataclass(frozen=True)
class LeastSquares(Regression):
    """primal   min ½‖w‖² + (C/2) Σ s·ξ²                subject to  t − y = ξ
    dual     max Σ t·a − ½ βᵀKβ − Σ a²/(2Cs)    subject to  Σ a = 0
    link     β = a,  ξ = a/(Cs)
    """

    C: float = 1.0

    def __post_init__(self) -> None:
        check_number("C", self.C, above=0)

    def primal(self, d: Sample) -> Statement:
        b, xi = cp.Variable(name="b"), cp.Variable(d.n, name="xi")
        return Statement(
            cp.Minimize(d.w_squared / 2 + d.C * (d.s @ cp.square(xi)) / 2),
            a=d.t - (d.w_dot_phi + b) == xi,
        )

    def dual(self, d: Sample) -> Statement:
        a = cp.Variable(d.n, name="a")
        ridge = cp.sum(cp.square(a) / (2 * d.C * d.s))
        return Statement(
            cp.Maximize(d.t @ a - d.kernel_form(a) / 2 - ridge),
            b=cp.sum(a) == 0,
        )
