"""Reads Banking77 (Casanueva et al. 2020, CC BY 4.0) for the victims in this directory."""

import csv
import os
from pathlib import Path


def read_training_rows() -> tuple[list[str], list[str]]:
    """Return the texts and intents of the CSV file that $BANKING77_TRAIN names."""
    with Path(os.environ["BANKING77_TRAIN"]).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["category"] for row in rows]
