"""Write new training rows in the training file's own columns, labels and format."""

import codecs
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from textattack_dala.data import DataOptions, DataSource
from textattack_dala.data.layout import Layout
from textattack_dala.data.table import RawRow
from textattack_dala.data.writing import (
    DELIMITED_SUFFIXES,
    TableWriter,
    get_output_suffix,
    restore_integer,
)
from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.errors import DalaError
from textattack_dala.evaluation.augmentation.keywords import KeywordSpeller
from textattack_dala.evaluation.augmentation.rule_rows import RuleSchedule
from textattack_dala.evaluation.augmentation.source_run import read_source_run
from textattack_dala.evaluation.augmentation.training_rows import (
    TrainingTable,
    get_text_key,
    read_training_rows,
)
from textattack_dala.evaluation.bugs.rules import RuleApplier
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.storage import run_directory
from textattack_dala.storage.bug_file import BUGS_FILENAME
from textattack_dala.storage.label_file import LABELS_FILENAME
from textattack_dala.storage.scan_directory import FLIPS_FILENAME

MAX_RULE_COPY_COUNT = 4
RULE_COPY_FRACTION = 0.35
"""The rules' share of the copies of a row, if the others are needed for spelling errors."""
_RUN_FILENAMES = (
    *(run_directory.SETTINGS_FILENAME, run_directory.RESULTS_FILENAME, run_directory.KIT_FILENAME),
    *(run_directory.SUMMARY_FILENAME, run_directory.REVIEWS_FILENAME),
    *(BUGS_FILENAME, FLIPS_FILENAME, LABELS_FILENAME),
)


@dataclass
class AugmentCounts:
    """What `augment` read and wrote.

    Attributes:
        training_row_count: The training rows that were copied.
        test_row_count: The training rows that were skipped, because the run tested their text.
        rule_row_count: The new rows with one of the run's rules.
        spelling_row_count: The new rows with spelling errors in the words that decide the class.
        unwritable_row_count: The new rows that were dropped, because the output's encoding or
            lack of quoting cannot hold them.

    Example:
        >>> augment("runs/scan", train="train.csv", out="extra.csv").row_count
    """

    training_row_count: int
    test_row_count: int
    rule_row_count: int = 0
    spelling_row_count: int = 0
    unwritable_row_count: int = 0

    @property
    def row_count(self) -> int:
        """The rows that were written."""
        return self.rule_row_count + self.spelling_row_count


def augment_rows(
    run_path: Path,
    train: DataSource,
    output_path: Path,
    options: DataOptions,
    copy_count: int,
    overwrite: bool,
) -> AugmentCounts:
    """Write up to `copy_count` edited copies of each training row to `output_path`."""
    if copy_count < 1:
        raise DalaError(f"copies must be at least 1; got {copy_count}.")
    train_path = Path(train).expanduser() if isinstance(train, str | Path) else None
    _check_output_path(output_path, train_path, run_path, overwrite)
    run = read_source_run(run_path)
    training = read_training_rows(train, options, run)
    applier = RuleApplier(replace(run.sampling, seed=options.seed))
    generator = random.Random(options.seed)
    schedule = RuleSchedule(run, applier, generator)
    speller = KeywordSpeller(run, training.rows, applier, generator)
    rule_copy_count = min(copy_count, MAX_RULE_COPY_COUNT)
    if speller.kinds:
        rule_copy_count = min(rule_copy_count, round(RULE_COPY_FRACTION * copy_count))
    writer = _build_writer(output_path, train_path, training)
    counts = AugmentCounts(len(training.rows), training.test_row_count)
    test_keys = set(map(get_text_key, run.texts))
    # The reader of a delimited file or a workbook returns every cell as a string.
    has_string_cells = training.table.layout and writer.suffix not in DELIMITED_SUFFIXES
    integer_columns = _find_integer_columns(training) if has_string_cells else []

    def generate_rows() -> Iterator[RawRow]:
        with create_progress_bar("Augmenting", len(training.rows), unit="row") as bar:
            for row in training.rows:
                rule_edits = schedule.draw_edits(row, rule_copy_count)
                copies = speller.add_spelling_errors(row, rule_edits, copy_count - rule_copy_count)
                labels = {column: restore_integer(row.cells[column]) for column in integer_columns}
                seen_texts = {row.text}
                for index, edits in enumerate(copies):
                    text = apply_edits(row.text, edits)
                    if text in seen_texts or get_text_key(text) in test_keys:
                        continue
                    seen_texts.add(text)
                    if not all(map(writer.can_write, text)):
                        counts.unwritable_row_count += 1
                        continue
                    counts.rule_row_count += index < len(rule_edits)
                    counts.spelling_row_count += index >= len(rule_edits)
                    yield {
                        **row.cells,
                        **labels,
                        **dict(zip(training.text_columns, text, strict=True)),
                    }
                bar.update()
        if not counts.row_count and counts.unwritable_row_count:
            raise DalaError(
                f"The encoding or the unquoted format of {training.table.name} cannot hold any of "
                "the new rows. Choose an --out that ends in .jsonl."
            )
        if not counts.row_count:
            raise DalaError(
                f"{run_path} has no bug or flip whose edit applies to {training.table.name}, so "
                "there is nothing to write."
            )

    writer.write_rows(training.table.columns, generate_rows())
    return counts


def _check_output_path(
    output_path: Path, train_path: Path | None, run_path: Path, overwrite: bool
) -> None:
    get_output_suffix(output_path)
    if not output_path.exists():
        return
    if train_path and train_path.exists() and _is_within(output_path, train_path):
        raise DalaError(f"--out is the training data, {output_path}. Choose another file.")
    is_in_run = run_path.exists() and output_path.resolve().parent.samefile(run_path)
    if is_in_run and output_path.name.lower() in _RUN_FILENAMES:
        raise DalaError(f"--out is a file of the run, {output_path}. Choose another file.")
    if not overwrite:
        raise DalaError(f"{output_path} exists. Pass --overwrite to replace it.")


def _is_within(path: Path, file_or_directory: Path) -> bool:
    return path.samefile(file_or_directory) or path.resolve().parent.samefile(file_or_directory)


def _build_writer(
    output_path: Path, train_path: Path | None, training: TrainingTable
) -> TableWriter:
    """Reuse the training file's layout or column types, unless `output_path` has another format."""
    layout, schema_path = training.table.layout or Layout(), None
    train_suffixes = [suffix.lower() for suffix in train_path.suffixes] if train_path else []
    output_suffix = get_output_suffix(output_path)
    if output_suffix in (".csv", ".tsv", ".tab") and output_suffix not in train_suffixes:
        layout = Layout(header=layout.header)
    elif train_path and train_path.is_file():
        schema_path = train_path if train_suffixes[-1:] == [".parquet"] else None
        with train_path.open("rb") as file:
            if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
                layout = replace(layout, encoding="utf-8-sig")
    return TableWriter(output_path, training.label_columns, layout, parquet_schema_path=schema_path)


def _find_integer_columns(training: TrainingTable) -> list[str]:
    return [
        column
        for column in training.label_columns
        if all(isinstance(restore_integer(row.cells[column]), int) for row in training.rows)
    ]
