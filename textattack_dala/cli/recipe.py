"""`dala recipe`."""

from pathlib import Path
from typing import Annotated

import typer

from textattack_dala.domain.errors import DalaError
lazy from textattack_dala.data.nltk_data import ensure_stop_words


def recipe(
    name: Annotated[str, typer.Argument(help="dala, baselines or dataset.")] = "dala",
) -> None:
    """Print the path of a file for `textattack attack --attack-from-file`, or its data."""
    package = Path(__file__).parents[1]
    # A wheel has `recipes` inside the package; a checkout has it at the top level.
    directory = (
        package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    )
    if name not in ("dala", "baselines", "dataset"):
        raise DalaError(f"The recipe files are dala, baselines and dataset; got {name!r}.")
    ensure_stop_words(required=False)  # For the `textattack attack` that follows.
    typer.echo(directory / f"{name}.py")
