"""Checks answers and diagnoses in exact or extended arithmetic. It shares no code with svmqp.

Explicit features use 80-digit decimals, the RBF kernel uses long doubles, and diagnoses use fractions.
"""

from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
import sympy
from scipy.optimize import linprog
from sympy.solvers import simplex

TOLERANCE = 1e-6  # the certificate's default

decimals = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])
fractions = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def monomials(X, kernel, root_of_two):
    """φ for the linear kernel, or for (1 + x·x′)²."""
    if kernel.name == "linear":
        return X
    columns = [X[:, 0] * 0 + 1, *X.T]
    pairs = combinations_with_replacement(range(len(columns)), 2)
    return np.column_stack([columns[i] * columns[j] * (1 if i == j else root_of_two) for i, j in pairs])


def error_of(solution, X, y, s):
    """A bound on the relative error of both the objective and the model, by weak duality."""
    with localcontext(prec=80):
        form, kernel = solution.formulation, solution.kernel
        name, number = form.name, np.longdouble if kernel.name == "rbf" else lambda v: decimals(v)[()]
        y, s, b, beta = number(y), number(s), number(solution.b), number(solution.beta)
        box = None if name == "hard-margin" else s * number(getattr(form, "C", 1))
        box = box / s.sum() if name.startswith("nu") else box
        signs = y if form.task == "classification" else np.where(solution.beta >= 0, 1, -1)
        a = np.maximum(signs * beta, 0) if box is None else np.minimum(np.maximum(signs * beta, 0), box)
        beta = signs * a
        excess, charge = beta.sum(), 0
        if abs(excess) > number(1e-12) * a.sum():
            return np.inf
        # Σβ = 0 is made exact. What that takes from the ν constraint is charged below, at its multiplier.
        beta[np.argmax(beta if excess > 0 else -beta)] -= excess
        a = signs * beta
        if kernel.name == "rbf":
            rows, support = number(X), solution.support
            K = np.exp(-number(kernel.gamma) * ((rows[:, None] - rows[support]) ** 2).sum(axis=2))
            model = number(solution.beta[support])
            f = K @ model
            w_squared, lifted_squared = model @ f[support], beta @ K @ beta[support]
        else:
            features, w = monomials(number(X), kernel, Decimal(2).sqrt()), number(solution.w)
            f, w_squared, lifted_squared = features @ w, w @ w, ((beta @ features) ** 2).sum()
        f, primal, dual = f + b, w_squared / 2, -lifted_squared / 2
        if name == "hard-margin":
            if (y * f).min() <= 0:
                return np.inf
            primal, dual = primal / (y * f).min() ** 2, dual + a.sum()
        elif name == "soft-margin":
            primal, dual = primal + box @ np.maximum(1 - y * f, 0), dual + a.sum()
        elif name == "nu-classification":
            rho, nu = number(solution.rho), number(form.nu)
            primal, charge = primal - nu * rho + box @ np.maximum(rho - y * f, 0), rho * max(nu - a.sum(), 0)
        else:
            tube = number(form.epsilon if name == "epsilon-regression" else solution.epsilon)
            primal, dual = primal + box @ np.maximum(np.abs(y - f) - tube, 0), dual + y @ beta
            if name == "epsilon-regression":
                dual -= tube * a.sum()
            else:
                budget = number(form.C) * number(form.nu)
                primal, charge = primal + budget * tube, tube * max(a.sum() - budget, 0)
        values = [primal, dual - charge, number(solution.objective)]
        return float((max(values) - min(values)) / (max(map(abs, values)) or 1))


def solve_exactly(A, right):
    """A solution of A x = right in fractions, with undetermined entries zero; `None` if there is none."""
    rows, pivots = np.column_stack([A, right]), {}
    for column in range(A.shape[1]):
        row = next((i for i in range(len(rows)) if i not in pivots and rows[i, column]), None)
        if row is not None:
            pivots[row], line = column, rows[row] / rows[row, column]
            rows = rows - np.outer(rows[:, column], line)
            rows[row] = line
    if any(rows[i, -1] for i in range(len(rows)) if i not in pivots):
        return None
    x = fractions(np.zeros(A.shape[1]))
    x[list(pivots.values())] = rows[list(pivots), -1]
    return x


def cancelling(X, y, kernel):
    """A matrix whose product with a is zero exactly when w = 0 and Σ t·a = 0."""
    if kernel.name == "rbf":
        group = np.unique(X, axis=0, return_inverse=True)[1]
        features = fractions(group[:, None] == np.arange(group.max() + 1))
    else:
        features = monomials(fractions(X), kernel, 1)
    return np.vstack([features.T, fractions(np.ones(len(y)))]) * fractions(y)


def hulls_meet(error, X, y, kernel):
    rows = np.flatnonzero(error.weights)
    A = np.vstack([cancelling(X[rows], y[rows], kernel), fractions(y[rows] > 0)])
    weights = solve_exactly(A, fractions(np.arange(len(A)) == len(A) - 1))
    return (
        weights is not None
        and weights.min() >= 0
        and np.allclose(weights.astype(float), error.weights[rows], atol=1e-6)
    )


def nu_is_out_of_range(nu, X, y, s, kernel):
    """Either ν is infeasible, or an exact a in the box with Σa ≥ ν leaves w = 0."""
    box = fractions(s) / fractions(s).sum()
    if Fraction(nu) > 2 * min(box[y > 0].sum(), box[y < 0].sum()):
        return True
    A = cancelling(X, y, kernel)
    rough = A.astype(float)
    rough = rough[rough.any(axis=1)]
    limits = np.column_stack([0 * s, s])
    guess = linprog(
        -np.ones(len(y)), A_eq=rough / np.abs(rough).max(axis=1)[:, None], b_eq=0 * rough[:, 0], bounds=limits
    ).x
    full, free = guess > s * (1 - 1e-9), (guess > 1e-9) & (guess <= s * (1 - 1e-9))
    a = solve_exactly(A[:, free], -(A[:, full] @ box[full]) + fractions(np.zeros(len(A)))) if free.any() else box[free]
    wanted = Fraction(nu) * (1 - Fraction(1, 10**9))
    if a is not None and not (A[:, free] @ a + A[:, full] @ box[full]).any() and ((a >= 0) & (a <= box[free])).all():
        return a.sum() + box[full].sum() >= wanted
    # The float64 vertex is degenerate, so solve the linear program exactly.
    inequalities = sympy.Matrix(np.vstack([A, -A, fractions(np.eye(len(y)))]))
    return -simplex.linprog([-1] * len(y), inequalities, [0] * 2 * len(A) + list(box))[0] >= wanted
