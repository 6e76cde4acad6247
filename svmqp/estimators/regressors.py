"""`SVR` and `NuSVR`."""

from __future__ import annotations

from typing import Any

from sklearn.base import RegressorMixin

from svmqp.estimators.base import BaseSVM, finite_C
from svmqp.formulations import EpsilonRegression, Formulation, NuRegression
from svmqp.solvers import Solver


class SVR(RegressorMixin, BaseSVM):
    """`EpsilonRegression(C, epsilon)`.

    The parameters are those of `sklearn.svm.SVR`, with `solver` and `side` as in `svmqp.solve`.
    `solutions_[0]` is the `Solution`, with its certificate.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str | Solver = "auto",
        side: str = "auto",
    ) -> None:
        self._store(locals())

    def _formulation(self, total_weight: float) -> Formulation:
        return EpsilonRegression(finite_C(self.C), self.epsilon)


class NuSVR(RegressorMixin, BaseSVM):
    """`NuRegression(C·W, nu)`, where W is the total weight: scikit-learn's C bounds each multiplier.

    The parameters are those of `sklearn.svm.NuSVR`, with `solver` and `side` as in `svmqp.solve`.
    `solutions_[0]` is the `Solution`, with its certificate.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str | Solver = "auto",
        side: str = "auto",
    ) -> None:
        self._store(locals())

    def _formulation(self, total_weight: float) -> Formulation:
        return NuRegression(finite_C(self.C) * total_weight, self.nu)
