"""`svmqp solve`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from svmqp.cli.figures import FIGURES, check_figures, write_figures
from svmqp.cli.options import configured
from svmqp.cli.output import print_facts, print_json
from svmqp.config.keys import PROBLEM, SOLVING

if TYPE_CHECKING:
    from svmqp.config.experiment import Config


@configured(
    *PROBLEM,
    *SOLVING,
    "output.json",
    *FIGURES,
)
def solve(config: Config) -> None:
    """Solve one SVM, and certify the answer."""
    from svmqp import summary
    from svmqp.cli import describe

    check_figures(config)
    solution = config.solve()
    unused = len(config.solvers) > 1
    route = f"{solution.solver} on the {solution.side}" + " (the first solver listed)" * unused
    document = describe.data_json(config) | describe.solution_json(config, solution)
    facts = [
        *describe.data_facts(config),
        *describe.class_facts(solution),
        *summary.problem_facts(solution),
        ("Solver", route + ("" if config["polish"] else f", not polished; its status is {solution.raw.status}")),
        *summary.solution_facts(solution),
        *describe.weight_facts(config, solution),
    ]

    if config["output.json"]:
        print_json(document)
    else:
        print_facts(facts)
    write_figures(config, solution)
