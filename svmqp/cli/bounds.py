"""`svmqp bounds`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from svmqp.cli.options import configured
from svmqp.cli.output import print_facts, print_json
from svmqp.config.keys import PROBLEM, SOLVING

if TYPE_CHECKING:
    from svmqp.config.experiment import Config


@configured(*PROBLEM, *SOLVING, "output.json")
def bounds(
    config: Config,
    delta: Annotated[float, typer.Option(metavar="NUMBER", help="The chance δ that a bound may fail.")] = 0.05,
    error: Annotated[float, typer.Option(metavar="NUMBER", help="The true error ε that PAC sizes aim for.")] = 0.1,
    hypotheses: Annotated[
        int | None, typer.Option(metavar="N", help="A finite class's size, for its PAC size.")
    ] = None,
) -> None:
    """Solve a classifier, and give its margin, radius, and VC, risk, leave-one-out and PAC bounds."""
    from svmqp import summary
    from svmqp.arrays import check_number
    from svmqp.cli import describe
    from svmqp.teaching import learning_theory

    check_number("--error", error, above=0, most=1)
    learning_theory.check_request(config.formulation, delta, error, hypotheses)
    solution = config.solve()
    found = learning_theory.bounds(solution, delta=delta, epsilon=error, hypotheses=hypotheses)
    if config["output.json"]:
        print_json(describe.data_json(config) | {"bounds": {name: bound._asdict() for name, bound in found.items()}})
    else:
        print_facts([*describe.data_facts(config), *summary.problem_facts(solution), *found.facts()])
