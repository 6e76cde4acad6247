"""Figures. Each function draws on the Matplotlib axes `ax`, or on a new figure, and returns the axes."""

from svmqp.plots.geometry import hulls
from svmqp.plots.history import convergence, objectives
from svmqp.plots.models import boundary, slackness, tube
from svmqp.plots.paths import Path, margin_path, multiplier_path, path, support_path

__all__ = [
    "Path",
    "boundary",
    "convergence",
    "hulls",
    "margin_path",
    "multiplier_path",
    "objectives",
    "path",
    "slackness",
    "support_path",
    "tube",
]
