"""`OneClassSVM`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from svmqp.arrays import Array
from svmqp.estimators.base import BaseSVM
from svmqp.formulations import Formulation, OneClass
from svmqp.solution import Solution
from svmqp.solvers import Solver


class OneClassSVM(OutlierMixin, BaseSVM):
    """`OneClass(nu)`, times νW so that each multiplier is at most its row's weight.

    The parameters are those of `sklearn.svm.OneClassSVM`, with `solver` and `side` as in `svmqp.solve`.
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
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str | Solver = "auto",
        side: str = "auto",
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve and certify. `y` is ignored."""
        super().fit(X, None, sample_weight)
        self.offset_ = -self.intercept_
        return self

    def _formulation(self, total_weight: float) -> Formulation:
        return OneClass(self.nu)

    def _factor(self, solution: Solution) -> float:
        return self.nu * float(solution.data.s.sum())

    def decision_function(self, X: Any) -> Array:
        """Negative for an outlier. A value within rounding of the boundary is 0, which is an inlier's."""
        values = self._predictor().decision_function(self._rows(X))
        return np.where(np.abs(values) <= self._model.rounding, 0.0, values)

    def score_samples(self, X: Any) -> Array:
        return self.decision_function(X) + self.offset_
