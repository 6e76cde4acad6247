"""The five problems written out again from the textbook, sharing no code with the package."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def real_data(task, rows=150):
    """Standardised rows of a data set that ships with scikit-learn."""
    X, y = (load_diabetes if task == "regression" else load_breast_cancer)(return_X_y=True)
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return standardised(X[chosen]), standardised(y[chosen]) if task == "regression" else y[chosen]


def rbf(X, Z, gamma):
    return np.exp(-gamma * ((X[:, None] - Z) ** 2).sum(axis=2))


def gap(solution, K, y, s=None):
    """The relative duality gap of a solution, after asserting that both of its sides are feasible."""
    form, beta, b = solution.formulation, solution.beta, solution.b
    name, s = type(form).__name__, np.ones(len(y)) if s is None else s
    f, half = K @ beta + b, beta @ K @ beta / 2
    assert abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
    if name.endswith("Regression"):
        box, tube = (
            (form.C * s, form.epsilon) if name == "EpsilonRegression" else (form.C * s / s.sum(), solution.epsilon)
        )
        primal, dual = half + box @ np.maximum(np.abs(y - f) - tube, 0), y @ beta - half
        if name == "EpsilonRegression":
            dual -= tube * np.abs(beta).sum()
        else:
            primal += form.C * form.nu * tube
            assert tube >= 0
            assert np.abs(beta).sum() <= form.nu * form.C * (1 + 1e-12)
    else:
        t = np.where(y == np.unique(y)[1], 1, -1)
        a = t * beta
        assert a.min() >= 0
        if name == "HardMargin":
            box, least = np.inf, (t * f)[s > 0].min()
            assert least > 0
            primal, dual = half / least**2, a.sum() - half
        elif name == "SoftMargin":
            box = form.C * s
            primal, dual = half + box @ np.maximum(1 - t * f, 0), a.sum() - half
        else:
            box = s / s.sum()
            primal, dual = half - form.nu * solution.rho + box @ np.maximum(solution.rho - t * f, 0), -half
            assert solution.rho >= 0
            assert a.sum() >= form.nu * (1 - 1e-12)
    assert (np.abs(beta) <= box * (1 + 1e-12)).all()
    assert abs(solution.objective - primal) <= 1e-9 * abs(primal)
    return abs(primal - dual) / abs(primal)
