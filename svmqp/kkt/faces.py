"""The linear algebra of the active-set method: the QP restricted to its basic variables.

A face holds `members`, variables that are free to move and whose columns are independent. It finds
moves that keep Ax fixed, and follows their effect on `reduced`, the gradient plus Aᵀλ.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from svmqp import threads
from svmqp.arrays import EPS, Array, Matrix
from svmqp.kernels.factor import pivoted_cholesky
from svmqp.kernels.products import SMALL
from svmqp.statements.newton import FeatureNewton
from svmqp.statements.qp import DualQP


class Move(NamedTuple):
    """Changes for a step of length 1."""

    index: Array
    x: Array
    lam: Array
    w: Array | None = None
    curvature: float = 1.0


class Face(ABC):
    members: Array

    def __init__(self, qp: DualQP, x: Array, reduced: Array) -> None:
        self.qp, self.x, self.reduced, self.first = qp, x, reduced, (x.copy(), reduced.copy())
        self.lam = np.zeros(len(qp.A))  # the change in λ so far
        self.w: Array | None = None  # the change in w so far, if the face knows it better than ΦᵀΔβ does

    @abstractmethod
    def newton(self) -> Move:
        """The move to the minimum over the members."""

    @abstractmethod
    def enter(self, j: int) -> Move:
        """The move that raises variable j by 1 and leaves the members' reduced gradient alone."""

    def add(self, j: int) -> None:
        """Make a member of the variable last given to `enter`."""
        self.members = np.append(self.members, j)

    def drop(self, position: int) -> None:
        self.members = np.delete(self.members, position)

    @abstractmethod
    def follow(self, move: Move, step: float) -> None:
        """Update `reduced`, `lam` and `w` for a move that has been applied to x."""

    def refresh(self) -> None:  # noqa: B027
        """Clear `reduced` of whatever shortcuts `follow` took."""


def _stiffness(qp: DualQP, x: Array, reduced: Array, curvature: float) -> float:
    """A curvature to give Ax that is neither lost beside the objective's nor drowns it."""
    widths = qp.upper - qp.lower
    size = max(np.abs(x).max(), widths[np.isfinite(widths)].max(initial=0))
    slope = max(np.abs(qp.q).max(), np.abs(reduced).max())
    return float(max(curvature, slope / size if size else 0)) or 1.0


class CholeskyFace(Face):
    """Keeps RᵀR = H + ρAᵀA on the members, which is definite exactly when H is on the null space of A.

    R is updated as members come and go. The free variables must come first in H.
    """

    def __init__(self, qp: DualQP, x: Array, reduced: Array, H: Array, free: Array, flat: float) -> None:
        """A curvature below `flat`, relative to the terms that it comes from, counts as none."""
        super().__init__(qp, x, reduced)
        self.flat, self.first_free = flat, len(free)
        self.H, self.rho = H, _stiffness(qp, x, reduced, float(H.diagonal().mean()))
        self.R = np.zeros((0, 0), order="F")
        self.members = free
        if len(free):
            with threads.parallel_blas(len(free) > 1200):
                self._factor(free)
        self.Y = self._solve(qp.A[:, self.members].T, transposed=True)  # R⁻ᵀAᵀ
        self._couple()

    def _factor(self, free: Array) -> None:
        m, A = len(free), self.qp.A[:, free]
        G, shift = np.empty((m, m)), self.rho if len(A) == 1 and (A == 1).all() else None

        def fill() -> Array:
            for first in range(0, m, 128):  # the lower triangle is enough
                band, last = slice(first, min(first + 128, m)), min(first + 128, m)
                np.add(self.H[band, :last], shift or (self.rho * A[:, band].T) @ A[:, :last], out=G[band, :last])
            return G.T

        # Repeated rows are the usual cause of a singular G. Setting them apart spares the slow pivoted factor.
        keys = self.H[:m, :m] @ np.random.default_rng(0).random(m)
        order = np.argsort(keys, kind="stable")
        fill()
        repeats = order[1:][np.diff(keys[order]) <= 1e-12 * np.abs(keys[order[1:]])]
        sizes = np.sqrt(np.maximum(G.diagonal(), np.finfo(float).tiny))
        G[repeats], G[:, repeats] = 0, 0
        G[repeats, repeats] = sizes[repeats] ** 2
        self.R, failed = lapack.dpotrf(G.T, overwrite_a=True, clean=False)
        if failed or (self.R.diagonal() / sizes).min() < 1e-6:
            if np.ptp(sizes) > 0.5 * sizes.max():
                G[:] = np.tril(fill().T) / sizes / sizes[:, None]
                self.R, order, rank = pivoted_cholesky(G, 1e-11)
                self.R[:] = np.triu(self.R) * sizes[order]
            else:
                self.R, order, rank = pivoted_cholesky(fill().T, 1e-11 * sizes.max() ** 2)
            self.members = order[:rank]
        elif len(repeats):
            self.members = np.delete(free, repeats)
            for k, j in enumerate(self.members.tolist()):
                if k != j:
                    self.R[: k + 1, k] = self.R[self.members[: k + 1], j]

    def _solve(self, right: Array, transposed: bool = False) -> Array:
        if not right.size:
            return right
        return lapack.dtrtrs(self.R[:, : len(right)], right, trans=int(transposed))[0]

    def _couple(self) -> None:
        """The pseudo-inverse of A (RᵀR)⁻¹ Aᵀ, and the directions of λ that no member holds."""
        S = self.Y.T @ self.Y
        values, vectors = np.linalg.eigh(S) if len(S) > 1 else (S.diagonal(), np.eye(len(S)))
        held = values > 1e-14 * values.max(initial=0)
        self.inverse, self.loose = (vectors[:, held] / values[held]) @ vectors[:, held].T, vectors[:, ~held]

    def newton(self) -> Move:
        u = self._solve(self.reduced[self.members], transposed=True)
        lam = -self.inverse @ (u @ self.Y)
        return Move(self.members, -self._solve(u + self.Y @ lam), lam)

    def enter(self, j: int) -> Move:
        a, index = self.qp.A[:, j], np.append(self.members, j)
        column = self.H[j, index] + (self.rho * a) @ self.qp.A[:, index]
        c = self._solve(column[:-1], transposed=True)
        rest, h = column[-1] - c @ c, a - c @ self.Y
        pivot = np.sqrt(max(rest, EPS * column[-1], np.finfo(float).tiny))
        self._entering = c, pivot, h / pivot
        if np.abs(a @ self.loose).max(initial=0) > 1e-7:  # λ alone can settle it
            lam = self.loose @ (a @ self.loose)
            return Move(index, np.zeros(len(index)), lam, None, a @ lam)
        lam = self.inverse @ h
        p = np.append(-self._solve(c + self.Y @ lam), 1)
        curvature, noise = rest + h @ lam, self.flat * (p**2 @ (self.H.diagonal()[index] + self.rho))
        return Move(index, p, lam, None, curvature if curvature > noise else 0)

    def add(self, j: int) -> None:
        (c, pivot, y), m = self._entering, len(self.members)
        if m == len(self.R):
            self.R, old = np.zeros((m + 32, m + 32), order="F"), self.R
            self.R[:m, :m] = old
        self.R[:m, m], self.R[m, m], self.Y = c, pivot, np.vstack([self.Y, y])
        super().add(j)
        self._couple()

    def drop(self, position: int) -> None:
        R, k, m = self.R, position, len(self.members)
        if m > 2 * SMALL:
            from svmqp.kkt.givens import delete_column

            delete_column(R.T, k, m)
        elif k < m - 1:
            rest = R[k + 1 : m, k + 1 : m]
            rest = lapack.dtpqrt(0, min(16, len(rest)), rest, R[k : k + 1, k + 1 : m])[0]
            R[:k, k : m - 1], R[k : m - 1, k : m - 1] = R[:k, k + 1 : m], rest
        super().drop(position)
        self.Y = self._solve(self.qp.A[:, self.members].T, transposed=True)
        self._couple()

    def follow(self, move: Move, step: float) -> None:
        self.lam += step * move.lam
        p = np.zeros(len(self.x))
        p[move.index] = step * move.x
        if len(p) < 400 or 2 * len(self.members) < len(p):
            change = self.H @ p if 4 * len(move.index) > len(p) else p[move.index] @ self.H[move.index]
            self.reduced += change + (step * move.lam) @ self.qp.A
            return
        # The members' change is known. The others are the last rows of H, and those that have left.
        tail, known = self.first_free, self.reduced[self.members]
        left = np.setdiff1d(np.arange(tail), self.members, assume_unique=True)
        self.reduced += (step * move.lam) @ self.qp.A
        self.reduced[tail:] += self.H[tail:] @ p
        self.reduced[left] += self.H[left] @ p
        self.reduced[self.members] = known
        if move.index is self.members:
            self.reduced[self.members] *= 1 - step

    def refresh(self) -> None:
        self.reduced[:] = self.first[1] + self.H @ (self.x - self.first[0]) + self.lam @ self.qp.A


class QRFace(Face):
    """Works on Φ itself, so that features of very different scales keep their digits.

    The Hessian is ΨΨᵀ. A joins Ψ with so great a weight that Ax stays put, and λ is then part of w.
    Householder QR with its rows sorted by size is accurate row by row.
    """

    def __init__(self, qp: DualQP, x: Array, reduced: Array, features: Array, free: Array) -> None:
        super().__init__(qp, x, reduced)
        self.d, self.w = features.shape[1], np.zeros(features.shape[1])
        parts = [np.sqrt(qp.kappa) * qp.sign[:, None] * features]
        if qp.D.any():
            parts.append(np.diag(np.sqrt(qp.D)))
        self.weight = 1e10 * np.sqrt(_stiffness(qp, x, reduced, max(np.abs(part).max() for part in parts) ** 2))
        self.Psi, self.members = np.hstack([*parts, self.weight * qp.A.T]), free
        if len(free):
            sizes = np.abs(self.Psi[free]).max(axis=0)
            R, order, *_ = lapack.dgeqp3((self.Psi[free] / np.where(sizes > 0, sizes, 1)).T)
            self.members = free[order[: np.count_nonzero(np.abs(R.diagonal()) > 1e-11)] - 1]
        self._factor()

    def _factor(self) -> None:
        columns = self.Psi[self.members]
        self.sizes = np.abs(columns).max(axis=0, initial=0)
        self.order = np.argsort(-self.sizes, kind="stable")
        if len(columns):
            self.QR, pivots, self.tau, *_ = lapack.dgeqp3(columns[:, self.order].T, overwrite_a=True)
            self.members = self.members[pivots - 1]

    def _rotate(self, vector: Array, how: str) -> Array:
        if not len(self.members):
            return vector
        return lapack.dormqr("L", how, self.QR, self.tau, vector[:, None], 64)[0][:, 0]

    def _move(self, index: Array, p: Array, rotated: Array) -> Move:
        v = np.empty(len(rotated))
        v[self.order] = self._rotate(rotated, "N")
        return Move(index, p, self.weight * v[len(v) - len(self.lam) :], v, float(rotated @ rotated))

    def newton(self) -> Move:
        u = lapack.dtrtrs(self.QR, -self.reduced[self.members], trans=1)[0]
        rotated = np.concatenate([u, np.zeros(self.Psi.shape[1] - len(u))])
        return self._move(self.members, lapack.dtrtrs(self.QR, u)[0], rotated)

    def enter(self, j: int) -> Move:
        m, rotated = len(self.members), self._rotate(self.Psi[j, self.order], "T")
        p = np.append(-lapack.dtrtrs(self.QR, rotated[:m])[0] if m else [], 1)
        rotated[:m] = 0
        move = self._move(np.append(self.members, j), p, rotated)
        assert move.w is not None
        if (np.abs(move.w) <= 8 * EPS * np.abs(p).sum() * np.maximum(self.sizes, np.abs(self.Psi[j]))).all():
            return Move(move.index, p, 0 * move.lam, 0 * move.w, 0)  # j's column depends on the members'
        return move

    def add(self, j: int) -> None:
        super().add(j)
        self._factor()

    def drop(self, position: int) -> None:
        super().drop(position)
        self._factor()

    def follow(self, move: Move, step: float) -> None:
        assert move.w is not None
        assert self.w is not None
        self.lam += step * move.lam
        self.w += step / np.sqrt(self.qp.kappa) * move.w[: self.d]
        self.reduced += self.Psi @ (step * move.w)


class RidgeFace(Face):
    """For D > 0 and far more free variables than features: any columns are then independent."""

    def __init__(self, qp: DualQP, x: Array, reduced: Array, features: Matrix, free: Array) -> None:
        super().__init__(qp, x, reduced)
        self.features, self.members, self.w = features, free, np.zeros(features.shape[1])
        self.local = replace(qp, n=qp.size, row=np.arange(qp.size))

    def _respond(self, index: Array, imbalance: Array, drift: Array, force: Array) -> Move:
        theta = np.zeros(self.qp.size)
        theta[self.members] = 1 / self.qp.D[self.members]
        step = FeatureNewton(self.local, self.features, theta).solve(force, imbalance, drift)
        return Move(index, step.x[index], step.lam, step.w)

    def newton(self) -> Move:
        return self._respond(self.members, 0 * self.lam, np.zeros(self.features.shape[1]), self.reduced)

    def enter(self, j: int) -> Move:
        unit = np.eye(1, self.qp.size, j)[0]
        move = self._respond(
            np.append(self.members, j), self.qp.A[:, j], -self.local.beta(unit) @ self.features, 0 * unit
        )
        move.x[-1] = 1
        return move._replace(curvature=float(self._effect(move)[j]))

    def _effect(self, move: Move) -> Array:
        effect = self.local.spread(self.features @ move.w) + move.lam @ self.qp.A
        effect[move.index] += self.qp.D[move.index] * move.x
        return effect

    def follow(self, move: Move, step: float) -> None:
        assert move.w is not None
        assert self.w is not None
        self.lam += step * move.lam
        self.w += step * move.w
        self.reduced += step * self._effect(move)
