"""`--plot` and `--report`, for any command that has a result to show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from svmqp.io.files import checked_output

if TYPE_CHECKING:
    from svmqp.config.experiment import Config

FIGURES = ("output.plot", "output.report")


def check_figures(config: Config) -> None:
    """Before the work, so that none is lost to a bad path."""
    if config["output.plot"]:
        from svmqp.plots.overview import SUFFIXES

        checked_output(config["output.plot"], SUFFIXES)
    if config["output.report"]:
        from svmqp import reports

        checked_output(config["output.report"], reports.SUFFIXES)


def write_figures(config: Config, result: Any) -> None:
    if config["output.plot"]:
        from svmqp.plots.overview import feature_labels, save

        save(result, config["output.plot"], features=feature_labels(config), target=config.table.target)
    if config["output.report"]:
        from svmqp.reports import report

        report(result, config["output.report"], config=config)
