"""The `--exact` flag of `svmqp solve`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from svmqp.config.experiment import Config
    from svmqp.solution import Solution
    from svmqp.teaching.rational.answer import Exact


def check_exact(config: Config) -> None:
    """Refuse before solving."""
    from svmqp.data import Data
    from svmqp.teaching.rational.numbers import check_size

    check_size(Data.prepare(config.formulation, config.X, config.targets(), config.kernel, config.table.sample_weight))


def exact_answer(solution: Solution) -> Exact:
    from svmqp.teaching.rational.solving import exact

    return exact(solution)
