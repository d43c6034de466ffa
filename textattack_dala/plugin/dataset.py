"""Any file that `dala attack` reads, as a TextAttack data set."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textattack.datasets import Dataset

from textattack_dala.data import DataOptions, Examples
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import is_blank
from textattack_dala.inference.loading import load_config
from textattack_dala.plugin.command_line import get_checkpoint_name

logger = logging.getLogger(__name__)
LABEL_NAMES_VARIABLE = "DALA_LABEL_NAMES"


def load_dataset(
    source: str | Path, label_names: Sequence[str], rows: DataOptions | None = None
) -> Any:
    """Load a data source as a TextAttack data set, without blank or unlabelled rows.

    Args:
        source: Any source that `dala attack --data` accepts.
        label_names: The victim's class names, in its order.
        rows: Options for the columns, the label map and the layout.

    Returns:
        A `textattack.datasets.Dataset`.

    Example:
        dataset = load_dataset("reviews.csv", ["negative", "positive"])
    """
    examples = Examples.open_source(str(source), [label_names], rows)
    examples.check_unlabelled_marker()
    labelled_rows = [
        (row.text, row.label)
        for row in examples
        if row.label is not None and not is_blank(row.text)
    ]
    if not labelled_rows:
        raise DalaError(f"{source} has no row with a text and a label.")
    if skipped_count := len(examples) - len(labelled_rows):
        logger.warning("Skipped %d rows that are empty or unlabelled.", skipped_count)
    return Dataset(labelled_rows, list(examples.columns), label_names=list(label_names))


def load_command_line_dataset(source: str) -> Any:
    """TextAttack loads its data before its model, so the classes come from the command line."""
    if names := os.environ.get(LABEL_NAMES_VARIABLE):
        return load_dataset(source, [name.strip() for name in names.split(",")])
    if model := get_checkpoint_name():
        return load_dataset(
            source, [name for _, name in sorted(load_config(model).id2label.items())]
        )
    raise DalaError(f"Set {LABEL_NAMES_VARIABLE} to the model's classes, as in negative,positive.")
