"""Support vector regression with a tube of fixed width."""

from dataclasses import dataclass

import cvxpy as cp

from svmqp.arrays import check_number
from svmqp.formulations.base import Regression
from svmqp.statements.statement import Sample, Statement


@dataclass(frozen=True)
class EpsilonRegression(Regression):
    """primal   min ½‖w‖² + C Σ s·(ξ + ξ̂)               subject to  t − y ≤ ε + ξ,  y − t ≤ ε + ξ̂,  ξ, ξ̂ ≥ 0
    dual     max Σ t·β − ε Σ (a + â) − ½ βᵀKβ    subject to  0 ≤ a, â ≤ C·s,  Σ β = 0
    link     β = a − â
    """

    C: float = 1.0
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        check_number("C", self.C, above=0)
        check_number("epsilon", self.epsilon, least=0)

    def primal(self, d: Sample) -> Statement:
        b = cp.Variable(name="b")
        xi, xi_hat = cp.Variable(d.n, name="xi"), cp.Variable(d.n, name="xi_hat")
        y = d.w_dot_phi + b
        return Statement(
            cp.Minimize(d.w_squared / 2 + d.C * (d.s @ (xi + xi_hat))),
            a=d.t - y <= d.epsilon + xi,
            a_hat=y - d.t <= d.epsilon + xi_hat,
            mu=xi >= 0,
            mu_hat=xi_hat >= 0,
        )

    def dual(self, d: Sample) -> Statement:
        a, a_hat = cp.Variable(d.n, name="a"), cp.Variable(d.n, name="a_hat")
        beta = a - a_hat
        return Statement(
            cp.Maximize(d.t @ beta - d.epsilon * cp.sum(a + a_hat) - d.kernel_form(beta) / 2),
            surplus=a >= 0,
            surplus_hat=a_hat >= 0,
            xi=a <= d.C * d.s,
            xi_hat=a_hat <= d.C * d.s,
            b=cp.sum(beta) == 0,
        )
