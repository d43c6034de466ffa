"""`dala export`: a run's findings, with their true labels, as training data."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from more_itertools import ilen

from textattack_dala.data.layout import Layout
from textattack_dala.data.table import RawRow
from textattack_dala.data.writing import TableWriter, get_output_suffix, restore_integer
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.record import Record
from textattack_dala.evaluation.reviews import load_reviews, read_successes
from textattack_dala.storage.label_file import LabelCells, read_label_cells
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.settings import RunSettings

logger = logging.getLogger(__name__)


def export_findings(
    run_directory: RunDirectory,
    output_path: Path,
    overwrite: bool = False,
    review_file: Path | None = None,
    accepted_only: bool = False,
) -> int:
    """Write `output_path` in the format that its suffix names, and return the row count."""
    if not get_output_suffix(output_path):
        raise DalaError(f"--out must have a suffix, such as .jsonl or .csv; got {output_path}.")
    if output_path.exists() and not overwrite:
        raise DalaError(f"{output_path} exists. Pass --overwrite to replace it.")
    reviews = load_reviews(run_directory, review_file)
    if accepted_only and not reviews.by_finding:
        raise DalaError(f"--accepted-only needs --reviews: {run_directory.path} holds none.")
    if not reviews.by_finding and any(map(reviews.is_unjudged, read_successes(run_directory))):
        raise DalaError(
            "Not all findings are known: no judge was asked about the meaning. `dala score RUN` "
            "asks one. Or accept findings in the report, and pass its file as --reviews."
        )
    is_selected = reviews.is_accepted if accepted_only else reviews.is_finding

    settings, label_cells = run_directory.settings, read_label_cells(run_directory.path)

    def generate_rows() -> Iterator[RawRow]:
        for success in filter(is_selected, read_successes(run_directory)):
            yield {**(success.adversarial or {}), **_get_label(success, label_cells, settings)}

    if not (row_count := ilen(generate_rows())):
        raise DalaError(f"{run_directory.path} has no findings to export.")
    if settings.has_labels and not label_cells:
        logger.warning(
            "%s does not store its data's label spellings, so the labels are class indexes. Check "
            "that your training file uses the same ones.",
            run_directory.path,
        )
    columns = list(next(generate_rows()))
    label_columns = set(columns).difference(settings.columns)
    writer = TableWriter(output_path, label_columns, Layout("utf-8-sig"), quotes_all_text=True)
    writer.write_rows(columns, generate_rows())
    return row_count


def _get_label(
    success: Record, label_cells: Mapping[int, LabelCells], settings: RunSettings
) -> RawRow:
    """Return the label columns as the data spells them. Unlabelled data gets the class's name."""
    if line := label_cells.get(success.index):
        return {
            column: restore_integer(cell) if line.is_text else cell
            for column, cell in line.cells.items()
        }
    if settings.has_labels or success.label is None:
        return {"label": success.label}
    name = settings.label_names[success.label]
    return {"label": restore_integer(name.removeprefix("LABEL_"))}
