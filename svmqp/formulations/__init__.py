"""The formulations, one file each, and their registry."""

from typing import Any

from svmqp.errors import InputError, unknown
from svmqp.formulations.base import Classification, Formulation, Novelty, Regression
from svmqp.formulations.enclosing_ball import EnclosingBall
from svmqp.formulations.epsilon_regression import EpsilonRegression
from svmqp.formulations.hard_margin import HardMargin
from svmqp.formulations.least_squares import LeastSquares
from svmqp.formulations.nu_classification import NuClassification
from svmqp.formulations.nu_regression import NuRegression
from svmqp.formulations.one_class import OneClass
from svmqp.formulations.soft_margin import SoftMargin
from svmqp.formulations.squared_hinge import SquaredHinge
from svmqp.statements.statement import Sample, Statement

__all__ = [
    "FORMULATIONS",
    "Classification",
    "Formulation",
    "Novelty",
    "Regression",
    "Sample",
    "Statement",
    "as_formulation",
]

FORMULATIONS: dict[str, type[Formulation]] = {
    kind.name: kind
    for kind in (
        HardMargin,
        SoftMargin,
        EpsilonRegression,
        NuClassification,
        NuRegression,
        SquaredHinge,
        LeastSquares,
        OneClass,
        EnclosingBall,
    )
}


def as_formulation(formulation: Any) -> Formulation:
    """A formulation from an instance or, with its default parameters, from a class or a name."""
    if isinstance(formulation, str):
        if formulation not in FORMULATIONS:
            raise unknown("formulation", formulation, FORMULATIONS)
        formulation = FORMULATIONS[formulation]
    if isinstance(formulation, type) and issubclass(formulation, Formulation):
        formulation = formulation()
    if not isinstance(formulation, Formulation):
        raise InputError(f"Expected a formulation such as SoftMargin(C=1), not {type(formulation).__name__}.")
    return formulation
