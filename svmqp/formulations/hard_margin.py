"""The maximum-margin classifier, for separable data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cvxpy as cp

from svmqp.arrays import Array
from svmqp.formulations import hulls
from svmqp.formulations.base import Classification
from svmqp.statements.statement import Sample, Statement

if TYPE_CHECKING:
    from svmqp.problem import Problem


@dataclass(frozen=True)
class HardMargin(Classification):
    """primal   min ½‖w‖²           subject to  t·y ≥ 1
    dual     max Σ a − ½ βᵀKβ    subject to  a ≥ 0,  Σ t·a = 0
    link     β = t·a
    """

    def primal(self, d: Sample) -> Statement:
        b = cp.Variable(name="b")
        return Statement(
            cp.Minimize(d.w_squared / 2),
            a=cp.multiply(d.t, d.w_dot_phi + b) >= 1,
        )

    def dual(self, d: Sample) -> Statement:
        a = cp.Variable(d.n, name="a")
        return Statement(
            cp.Maximize(cp.sum(a) - d.kernel_form(cp.multiply(d.t, a)) / 2),
            surplus=a >= 0,
            b=d.t @ a == 0,
        )

    def check(self, problem: "Problem") -> None:
        hulls.refuse_contradictions(problem)

    def explain_ray(self, problem: "Problem", beta: Array) -> None:
        """The dual is unbounded exactly when the classes' hulls meet."""
        hulls.refuse_overlap(problem, beta)
