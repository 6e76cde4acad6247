"""Solves generated hard problems and checks each outcome independently.

python benchmarks/stress.py [count] [first seed]
"""

import sys
import time
from collections import Counter

import numpy as np
import stress_reference as reference

import svmqp

HANG = 60  # seconds
OUTCOMES = ["right answer", "right diagnosis", "not certified", "wrong answer", "false diagnosis", "hang"]


def generate(seed):
    """(formulation, X, y, weights, kernel, traits)"""
    rng = np.random.default_rng(seed)
    shape = rng.choice(["plain", "wide", "imbalanced", "long"], p=[0.62, 0.2, 0.08, 0.1])
    n = {"imbalanced": 1001, "long": rng.integers(301, 600)}.get(shape, rng.integers(4, 25 if shape == "wide" else 80))
    d = n + rng.integers(1, 30) if shape == "wide" else rng.integers(1, 7)
    X, traits = rng.normal(size=(n, d)) + rng.normal(size=d), [str(shape)]
    if rng.random() < 0.2:
        X = X.round()
        traits.append("on a grid")
    signal = X @ rng.normal(size=d) / np.sqrt(d) + rng.choice([0, 0.1, 1]) * rng.normal(size=n)
    C, nu = 10 ** rng.uniform(-6, 8), rng.uniform(0.02, 1)
    formulation = [
        svmqp.HardMargin(),
        svmqp.SoftMargin(C),
        svmqp.EpsilonRegression(C, rng.choice([0, 0.01, 0.1, 1])),
        svmqp.NuClassification(nu * (0.0022 if shape == "imbalanced" else 0.8)),
        svmqp.NuRegression(C, nu),
    ][seed % 5]
    y = signal
    if formulation.task == "classification":
        y = -np.ones(n)
        y[np.argsort(signal)[-1 if shape == "imbalanced" else -round(n * rng.uniform(0.3, 0.5)) :]] = 1
    for trait, flip in (("repeated rows", 1), ("contradictory rows", -1)):
        if rng.random() < 0.25:
            rows = rng.integers(n, size=rng.integers(1, 6))
            X, y = np.vstack([X, X[rows]]), np.append(y, flip * y[rows])
            traits.append(trait)
    if rng.random() < 0.25:
        X = np.column_stack([X, np.full(len(X), rng.normal())])
        traits.append("a constant column")
    mixed = rng.random() < 0.5
    scales = 10 ** rng.uniform(-6, 6, size=X.shape[1] if mixed else 1)
    traits.append("mixed scales" if mixed else "one scale")
    weights = 10 ** rng.uniform(-1, 1, len(y)) if rng.random() < 0.25 else np.ones(len(y))
    kernels = [svmqp.Linear(), svmqp.RBF(), svmqp.Linear() if shape == "wide" else svmqp.Polynomial(2, 1, 1)]
    return formulation, X * scales, y, weights, kernels[rng.choice(3, p=[0.6, 0.25, 0.15])], traits


def outcome(formulation, X, y, weights, kernel):
    try:
        solution = svmqp.solve(formulation, X, y, kernel=kernel, sample_weight=weights, time_limit=HANG)
    except svmqp.NotSeparableError as error:
        return "right diagnosis" if reference.hulls_meet(error, X, y, kernel) else "false diagnosis"
    except svmqp.NuRangeError:
        right = reference.nu_is_out_of_range(formulation.nu, X, y, weights, kernel)
        return "right diagnosis" if right else "false diagnosis"
    except svmqp.NotCertifiedError as error:
        return "hang" if "limit" in str(error) else "not certified"
    return "right answer" if reference.error_of(solution, X, y, weights) <= reference.TOLERANCE else "wrong answer"


def main(count=2000, first=0):
    counts = Counter()
    for seed in range(first, first + count):
        formulation, X, y, weights, kernel, traits = generate(seed)
        began = time.perf_counter()
        result = outcome(formulation, X, y, weights, kernel)
        counts[result, kernel.name] += 1
        if not result.startswith("right") or time.perf_counter() - began > 3:
            sizes = np.abs(X).max(axis=0)
            print(
                f"{seed}: {result} in {time.perf_counter() - began:.1f} s: {formulation}, {kernel.name}, "
                f"{X.shape}, features {sizes.min():.0e} to {sizes.max():.0e}, {', '.join(traits)}",
                flush=True,
            )
    kernels = ["linear", "rbf", "polynomial"]
    print("| Outcome | All | Linear | RBF | Quadratic |\n|---|---|---|---|---|")
    for result in OUTCOMES:
        numbers = [counts[result, kernel] for kernel in kernels]
        print(f"| {result.capitalize()} | {sum(numbers)} | {' | '.join(map(str, numbers))} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
