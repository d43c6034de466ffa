"""`dala normaliser`."""

from pathlib import Path
from typing import Annotated

from textattack_dala.cli import options as o
from textattack_dala.cli.terminal import print_lines
lazy from textattack_dala import api


def normaliser(
    out: Annotated[Path, o.define_option("The directory for normaliser.py and words.txt.")],
    language: o.Language = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write the normaliser of --normalise as standalone files, which require only symspellpy."""

    api.normaliser(out, language=language, overwrite=overwrite)
    print_lines(f"Wrote the normaliser to {out}. The top of normaliser.py shows how to use it.")
