"""What a formulation writes, and the named leaves that it writes with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from svmqp.arrays import Array


class Statement:
    """An objective and its constraints, each under the name of its multiplier.

    A multiplier is a variable of the other side. That of `lhs == rhs` enters the Lagrangian of the
    minimised objective as + multiplier · (lhs − rhs), so swapping the two sides flips its sign.
    """

    def __init__(self, objective: Any, /, **constraints: Any) -> None:
        self.objective, self.constraints = objective, constraints


@dataclass(frozen=True)
class KernelTerms:
    """What the kernel's terms become in one reading of a statement."""

    w_squared: Callable[[], Any]
    w_dot_phi: Callable[[], Any]
    kernel_form: Callable[[Any], Any]
    kernel_diagonal: Callable[[], Array]


class Sample:
    """The data as a statement sees them. Rows of weight zero are already gone.

    `n` is the number of rows, `t` the targets, `s` the weights and `W` their sum. Each parameter
    of the formulation is an attribute too, such as `C`. All but `n` are named CVXPY constants.
    """

    def __init__(self, t: Array, s: Array, parameters: dict[str, Any], terms: KernelTerms) -> None:
        self.n, self._terms = len(t), terms
        self._values = {"t": t, "s": s, "W": s.sum()} | parameters

    def __getattr__(self, name: str) -> Any:
        if name not in self._values:
            raise AttributeError(f"A sample has no {name!r}: it has n, {', '.join(self._values)}.")
        return cp.Constant(self._values[name], name=name)

    @property
    def w_squared(self) -> Any:
        """‖w‖²"""
        return self._terms.w_squared()

    @property
    def w_dot_phi(self) -> Any:
        """wᵀφ(xₙ) for each row."""
        return self._terms.w_dot_phi()

    def kernel_form(self, beta: Any) -> Any:
        """βᵀKβ. Its argument is what the dual says β is, in w = Σ βₙφ(xₙ)."""
        return self._terms.kernel_form(beta)

    @property
    def kernel_diagonal(self) -> Any:
        """k(xₙ, xₙ) for each row."""
        return cp.Constant(self._terms.kernel_diagonal(), name="kernel_diagonal")
