"""Checks that a kernel which is not valid by construction is valid on the data."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh, eigvalsh, lapack

from svmqp.arrays import EPS, Array
from svmqp.errors import IndefiniteKernelError, InputError

CHECKED_ROWS = 3000  # K is checked whole up to this size, and beyond it on this many rows at a time
_FORMULA_ERROR = 1e-10  # in an entry, beside the largest k(x, x)


def rounding(K: Array) -> float:
    """The error to expect in K's entries: float32's if they were rounded to it, else float64's."""
    return float(np.finfo(np.float32).eps if _is_single(K) else 16 * EPS) * max(K.max(), -K.min())


def allowance(K: Array) -> float:
    """How far below zero an eigenvalue of a valid K may lie. A formula that cancels errs by more than an ulp."""
    return max(2 * len(K) * rounding(K), _FORMULA_ERROR * len(K) ** 0.5 * float(K.diagonal().max()))


def _is_single(K: Array) -> bool:
    """Whether the entries are float32 numbers, other than the small whole numbers that need no rounding."""
    some = K[:: len(K) // 64 + 1]
    with np.errstate(over="ignore"):
        return np.array_equal(some, some.astype(np.float32)) and bool((some % 1).any() or np.abs(some).max() > 2**24)


def symmetric(K: Array) -> Array:
    """K made symmetric, if it is so to within rounding. float32 numbers stay so, for `rounding` to see."""
    allowed = max(64 * rounding(K), _FORMULA_ERROR * K.diagonal().max())
    result, single = np.empty(K.shape), _is_single(K)
    for first in range(0, len(K), 256):
        band, mirror = K[first : first + 256], K[:, first : first + 256].T
        difference = np.abs(band - mirror)
        if difference.max() > allowed:
            i, j = np.unravel_index(difference.argmax(), difference.shape)
            raise InputError(
                f"The kernel matrix is not symmetric: K[{first + i}, {j}] = {band[i, j]:.10g}, "
                f"but K[{j}, {first + i}] = {mirror[i, j]:.10g}."
            )
        result[first : first + 256] = np.maximum(band, mirror) if single else (band + mirror) / 2
    return result


def centred(K: Array) -> tuple[Array, Array]:
    """K with the mean φ moved to the origin, and the product of each φ(xₙ) with that mean."""
    means = K.mean(axis=0)
    return K - (means[:, None] + means) + means.mean(), means


def is_definite(K: Array, allowed: float) -> bool:
    """Whether no eigenvalue of K is below −`allowed`."""
    shifted = K.copy()
    shifted.reshape(-1)[:: len(K) + 1] += allowed + np.finfo(float).tiny
    return bool(lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0)


def check_definite(K: Array, balanced: bool, rows: Array, total: int, allowed: float) -> None:
    """Raise unless vᵀKv ≥ 0 for every v that the dual can use.

    If `balanced`, only v with Σ v = 0 count. K is of the given `rows` among `total`.
    """
    form = centred(K)[0] if balanced else K
    if is_definite(form, allowed):
        return
    (curvature,), vectors = eigh(form, subset_by_index=[0, 0])
    spectrum, direction = eigvalsh(K), np.zeros(total)
    direction[rows] = vectors[:, 0]
    raise IndefiniteKernelError(
        f"The kernel is not positive semidefinite on these data, so the dual is not convex: the eigenvalues "
        f"of K on {len(K)} rows run from {spectrum[0]:.6g} to {spectrum[-1]:.6g}"
        + (f", and from {curvature:.6g} where Σβ = 0" if balanced else "")
        + f". Use a valid kernel, such as RBF. If K was only rounded, add {-2 * curvature:.1g} to its diagonal.",
        direction=direction,
        curvature=float(curvature),
        min_eigenvalue=float(spectrum[0]),
        max_eigenvalue=float(spectrum[-1]),
    )
