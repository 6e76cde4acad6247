"""The dual's Newton equations, with a diagonal 1/θ in place of D:

    (H + 1/θ) Δx + AᵀΔλ = −residual,    A Δx = −infeasibility.

They are solved in the size of Φ's rows where φ is explicit, and in the size of K elsewhere.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Matrix
from svmqp.kernels.weighted import weighted_square, weighted_sum
from svmqp.qp.dual import DualQP
from svmqp.qp.iterate import Iterate
from svmqp.runtime import threads

_SHIFTS = (0, 64 * EPS, 1e-11, 1e-7)  # relative, of the diagonal, tried in turn: the later steps make up for one
_PARALLEL_FROM = 1000  # rows: a smaller factor does not repay waking BLAS's threads
_LEAST_THETA = 1e-200  # keeps 1/θ and its square root finite


class _Cholesky:
    """From the upper triangle of a matrix that is positive definite but for rounding."""

    def __init__(self, M: Array) -> None:
        for shift in _SHIFTS:
            self.L, failed = lapack.dpotrf((M + np.diag(shift * M.diagonal()) if shift else M).T, lower=1, clean=0)
            if not failed:
                return
        raise np.linalg.LinAlgError("the Newton equations are singular")

    def solve(self, right: Array) -> Array:
        return lapack.dpotrs(self.L, right, lower=1)[0]


def _normal_matrix(qp: DualQP, features: Matrix, theta: Array) -> Array:
    """The upper triangle of Σ θ·vvᵀ, where a variable's v is its share of w and then its column of A."""
    d, scaled = features.shape[1], qp.A * theta
    M = np.zeros((d + len(scaled),) * 2)
    M[:d, :d], M[d:, d:] = weighted_square(features, qp.beta(theta * qp.sign)), scaled @ qp.A.T
    for k, line in enumerate(scaled):
        M[:d, d + k] = weighted_sum(features, qp.beta(line))
    return M


class FeatureNewton:
    """The normal equations in (w, λ). w is a variable of its own, and `drift` is w − Φᵀβ."""

    def __init__(self, qp: DualQP, features: Matrix, theta: Array, loose: Array | None = None) -> None:
        """λ stays as it is in the `loose` directions, which no variable with θ > 0 holds."""
        self.qp, self.features, self.theta = qp, features, theta
        d, M = features.shape[1], _normal_matrix(qp, features, theta)
        M.reshape(-1)[: d * len(M) : len(M) + 1] += 1 / qp.kappa
        if loose is not None:
            M[d:, d:] += (M[d:, d:].trace() or 1) * loose @ loose.T
        self.factor = _Cholesky(M)

    def solve(self, residual: Array, infeasibility: Array, drift: Array) -> Iterate:
        qp, d, pull = self.qp, len(drift), self.theta * residual
        right = np.concatenate([-drift - qp.beta(pull) @ self.features, infeasibility - qp.A @ pull])
        answer = self.factor.solve(right)
        w, lam = answer[:d] / qp.kappa, answer[d:]
        values = self.features @ w
        return Iterate(-pull - self.theta * (qp.spread(values) + np.dot(lam, qp.A)), lam, w, values)


class KernelNewton:
    """One Cholesky factor of K plus a diagonal, however many variables share a row."""

    def __init__(self, qp: DualQP, K: Array, theta: Array) -> None:
        self.qp, self.K, self.theta = qp, K, theta
        self.total = np.maximum(qp.beta(theta * qp.sign), _LEAST_THETA)
        M = qp.kappa * K
        M.reshape(-1)[:: len(M) + 1] += 1 / self.total
        with threads.parallel_blas(len(M) > _PARALLEL_FROM):
            self.factor = _Cholesky(M)
        self.responses = np.array([self._respond(line) for line in qp.A]).reshape(qp.A.shape)
        self.coupling = np.linalg.inv(qp.A @ self.responses.T)

    def _respond(self, force: Array) -> Array:
        """(H + 1/θ)⁻¹ force"""
        qp, pull = self.qp, self.theta * force
        mean = qp.beta(pull) / self.total
        beta = self.factor.solve(mean)
        if qp.plain:
            return np.concatenate([beta, pull[qp.n :]])
        return pull + self.theta * qp.sign * (beta / self.total - mean)[qp.row]

    def solve(self, residual: Array, infeasibility: Array, drift: Array) -> Iterate:
        free = self._respond(residual)
        lam = self.coupling @ (infeasibility - self.qp.A @ free)
        x = -free - lam @ self.responses
        beta = self.qp.beta(x)
        return Iterate(x, lam, beta, self.K @ beta)
