"""`svmqp exercise`"""

from pathlib import Path
from typing import Annotated

import typer

from svmqp.cli.output import print_facts

KINDS_HELP = "hard-margin, soft-margin, no-free-support-vector, xor, epsilon-regression or nu-classification."


def exercise(
    kind: Annotated[str, typer.Option("--kind", metavar="KIND", help=KINDS_HELP)],
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same sheets.")] = 0,
    count: Annotated[int, typer.Option(metavar="N", help="The number of different sheets.")] = 1,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Gets handout/ and solutions/.")] = Path("exercises"),
    notation: Annotated[str, typer.Option(metavar="NAME", help="bishop (a, t) or common (α, y).")] = "bishop",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that have other content.")] = False,
) -> None:
    """Write exercise sheets, answer files and worked solutions, in Markdown and LaTeX."""
    from svmqp.teaching.exercises.setting import exercise_set, write_exercises

    exercises = exercise_set(kind, seed, count)
    paths = write_exercises(exercises, out, notation=notation.lower(), overwrite=overwrite)
    flags = f"--kind {exercises[0].kind} --seed {seed}" + f" --count {count}" * (count > 1)
    print_facts(
        [
            ("Sheets", " to ".join(dict.fromkeys([exercises[0].name, exercises[-1].name]))),
            ("Hand out", f"{paths[0].parent}: each sheet as .md and .tex, and its answer file as .txt"),
            ("Keep", f"{paths[-1].parent}: the worked solutions and the right answers"),
            ("Mark with", f"svmqp check ANSWERS {flags}"),
        ]
    )
