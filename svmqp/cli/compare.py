"""`svmqp compare`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from svmqp.cli.figures import FIGURES, check_figures, write_figures
from svmqp.cli.options import configured
from svmqp.cli.output import print_facts, print_json, width
from svmqp.config.keys import PROBLEM, SOLVING

if TYPE_CHECKING:
    from svmqp.config.experiment import Config


@configured(
    *PROBLEM,
    *SOLVING,
    "output.json",
    *FIGURES,
)
def compare(config: Config) -> None:
    """Solve the primal and the dual with each solver, and measure them against the certified optimum."""
    from svmqp.cli import describe

    check_figures(config)
    comparison = config.compare()
    optimum = comparison.optimum
    facts = describe.data_facts(config) + describe.class_facts(optimum)
    document = {
        "optimum": describe.data_json(config) | describe.solution_json(config, optimum),
        "runs": [run.figures() for run in comparison.runs],
        "agreement": [agreement._asdict() for agreement in comparison.agreement],
        "unique_multipliers": comparison.unique,
    }

    if config["output.json"]:
        print_json(document)
    else:
        print_facts(facts)
        print(comparison.to_text(width()))
    write_figures(config, comparison)
