"""labels.jsonl: each attacked row's label as its file spells it, which `export` writes back."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from textattack_dala.data import Examples
from textattack_dala.domain.files import wrap_parse_errors, write_atomically

LABELS_FILENAME = "labels.jsonl"


class LabelCells(BaseModel):
    """The label columns of the row `index`. `is_text` is whether its file has only strings."""

    index: int
    cells: dict[str, Any]
    is_text: bool


def write_label_cells(run_directory: Path, examples: Examples) -> None:
    """Write nothing unless the labels of `examples` come from columns of the user's data."""
    columns = [column for column in (examples.label_column, *examples.label_columns) if column]
    if not examples.has_labels or not all(map(str.isprintable, columns)):
        return
    is_text = examples.table.layout is not None
    with (
        write_atomically(run_directory / LABELS_FILENAME) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="\n") as file,
    ):
        for row, record in examples.iterate_records():
            cells = {column: record.get(column) for column in columns}
            if row.label is not None:
                line = {"index": row.source_index, "cells": cells, "is_text": is_text}
                file.write(json.dumps(line, default=str) + "\n")


def read_label_cells(run_directory: Path) -> dict[int, LabelCells]:
    """Return the cells by row index. Empty for a run that did not store them."""
    if not (path := run_directory / LABELS_FILENAME).exists():
        return {}
    with wrap_parse_errors(path), path.open("rb") as lines:
        return {line.index: line for line in map(LabelCells.model_validate_json, lines)}
