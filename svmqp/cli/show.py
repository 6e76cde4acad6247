"""`svmqp show`"""

from typing import Annotated

import typer

from svmqp.errors import unknown

_FORMATS = ("text", "latex", "markdown")


def show(
    formulation: Annotated[str, typer.Argument(help="Such as hard-margin or nu-regression.")] = "soft-margin",
    format: Annotated[str, typer.Option(help="text, latex (a whole document) or markdown.")] = "text",
    notation: Annotated[str, typer.Option(help="bishop (a, t) or common (α, y).")] = "bishop",
    weights: Annotated[bool, typer.Option("--weights", help="Show the sample weights.")] = False,
) -> None:
    """Print a formulation's primal, Lagrangian, dual, KKT conditions and recovery rule."""
    if (format := format.lower()) not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    from svmqp.teaching.derivation import derive

    found = derive(formulation.lower(), notation.lower(), weights)
    print(found.latex(document=True) if format == "latex" else getattr(found, format)())
