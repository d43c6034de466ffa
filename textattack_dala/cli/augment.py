"""`dala augment`."""

from pathlib import Path
from typing import Annotated

import typer

from textattack_dala.cli import options as o
from textattack_dala.cli.options import define_option
from textattack_dala.cli.terminal import print_lines, show_notes
lazy from textattack_dala import api


def augment(
    run: Annotated[Path, typer.Argument(help="The directory of a scan or an attack.", exists=True)],
    train: Annotated[str, define_option("The model's training rows.")],
    out: Annotated[Path, define_option("The file for the new rows, such as extra.csv.")],
    copies: Annotated[
        int, define_option("The maximum number of edited copies of each training row.", min=1)
    ] = 9,
    overwrite: o.Overwrite = False,
    *,
    rows: o.Rows,
) -> None:
    """Write training rows, for any model, that aim at a run's bugs."""

    counts = api.augment(run, train, out, copies=copies, overwrite=overwrite, rows=rows)
    print_lines(
        f"Wrote {counts.row_count:,} rows to {out}, from {counts.training_row_count:,} training "
        f"rows: {counts.rule_row_count:,} with the run's rules, and {counts.spelling_row_count:,} "
        "with spelling errors in the words that decide the class.",
        f"Retrain on {train} and {out} together. Then scan rows that this run did not use.",
    )
    notes = {
        "training rows were skipped, because the run tested the same text.": counts.test_row_count,
        "new rows were dropped, because the training file's encoding or lack of quotation marks "
        "cannot hold them. An --out that ends in .jsonl can.": counts.unwritable_row_count,
    }
    show_notes(f"{count:,} {note}" for note, count in notes.items() if count)
