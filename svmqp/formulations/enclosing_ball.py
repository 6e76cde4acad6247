"""The smallest ball around the data in feature space."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from svmqp.arrays import Array
from svmqp.formulations.base import Novelty
from svmqp.statements.statement import Sample, Statement


@dataclass(frozen=True)
class EnclosingBall(Novelty):
    """primal   min ‖w‖² + r             subject to  Kₙₙ − 2wᵀφ ≤ r
    dual     max Σ a·Kₙₙ − βᵀKβ    subject to  a ≥ 0,  Σ a = 1
    link     β = a

    w is the ball's centre, and the optimum is R².
    """

    def primal(self, d: Sample) -> Statement:
        r = cp.Variable(name="r")
        return Statement(
            cp.Minimize(d.w_squared + r),
            a=d.kernel_diagonal - 2 * d.w_dot_phi <= r,
        )

    def dual(self, d: Sample) -> Statement:
        a = cp.Variable(d.n, name="a")
        return Statement(
            cp.Maximize(d.kernel_diagonal @ a - d.kernel_form(a)),
            surplus=a >= 0,
            r=cp.sum(a) == 1,
        )

    def intercept(self, values: Mapping[str, Any]) -> float:
        return float(values["r"])

    def decision(self, w_dot_phi: Array, values: Mapping[str, Any], diagonal: Callable[[], Array]) -> Array:
        """R² − ‖φ(x) − w‖²"""
        return values["r"] + 2 * w_dot_phi - diagonal()

    def margin(self, values: Mapping[str, Any], w_norm: float) -> float:
        """The radius R."""
        return float(max(values["r"] + w_norm**2, 0) ** 0.5)
