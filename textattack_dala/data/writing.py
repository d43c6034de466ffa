"""Write rows to a file, in the format that its suffix names."""

import csv
import gzip
import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from more_itertools import chunked, spy
lazy import openpyxl
lazy import pyarrow.parquet
lazy from openpyxl.cell import WriteOnlyCell

from textattack_dala.data.layout import Layout
from textattack_dala.data.table import RawRow
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import write_atomically

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")
TEXT_SUFFIXES = (*DELIMITED_SUFFIXES, ".jsonl", ".ndjson", ".json")
FORMULA_PREFIXES = ("=", "+", "-", "@")
PARQUET_GROUP_ROWS = 4096
MAX_WORKBOOK_ROWS, MAX_WORKBOOK_CELL_LENGTH = 1_048_575, 32_767
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")
_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")
_XML_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def get_output_suffix(path: Path) -> str:
    """Return the suffix that selects the format, without ".gz". Raise `DalaError` if none does."""
    is_compressed = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if is_compressed else path).suffix.lower()
    if suffix not in TEXT_SUFFIXES and (is_compressed or suffix not in (".parquet", ".xlsx")):
        raise DalaError(
            f"--out must end in one of .jsonl, .parquet, .csv, .tsv, .json, .xlsx; got {path}."
        )
    return suffix


def restore_integer(cell: object) -> object:
    """Return 7 for "7", because a delimited file's reader infers no types."""
    return int(cell) if isinstance(cell, str) and _INTEGER.fullmatch(cell) else cell


@dataclass
class TableWriter:
    """Writes `path` atomically. No text in a delimited file or a workbook can run as a formula.

    Attributes:
        path: The output file.
        label_columns: The columns whose cells are never escaped, as that would add a class.
        layout: The format of a delimited file. The separator defaults to that of the suffix.
        quotes_all_text: Whether to quote every string, and not only where that is necessary.
        parquet_schema_path: A Parquet file whose column types are reused.
    """

    path: Path
    label_columns: Collection[str] = ()
    layout: Layout = field(default_factory=Layout)
    quotes_all_text: bool = False
    parquet_schema_path: Path | None = None

    def __post_init__(self) -> None:
        self.suffix = get_output_suffix(self.path)
        self.delimiter = self.layout.delimiter or ("," if self.suffix == ".csv" else "\t")

    def can_write(self, text: str) -> bool:
        """Return whether the format and its encoding can hold `text` in one cell."""
        if self.suffix == ".xlsx":
            return len(text) <= MAX_WORKBOOK_CELL_LENGTH and not _XML_CONTROL.search(text)
        if self.suffix not in DELIMITED_SUFFIXES:
            return True
        if self.layout.quotes is False and any(mark in text for mark in (self.delimiter, *"\r\n")):
            return False
        encoding = self.layout.encoding
        return text.encode(encoding, "replace").decode(encoding) == text

    def write_rows(self, columns: Sequence[str], rows: Iterable[RawRow]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(self.path) as temporary_path:
            if self.suffix == ".parquet":
                self._write_parquet(columns, rows, temporary_path)
            elif self.suffix == ".xlsx":
                self._write_workbook(columns, rows, temporary_path)
            else:
                with self._open_text(temporary_path) as file:
                    if self.suffix in DELIMITED_SUFFIXES:
                        self._write_delimited(columns, rows, file)
                    else:
                        _write_json(rows, file, is_array=self.suffix == ".json")

    def _open_text(self, path: Path) -> IO[str]:
        encoding = self.layout.encoding if self.suffix in DELIMITED_SUFFIXES else "utf-8"
        if self.path.suffix.lower() == ".gz":
            return gzip.open(path, "wt", encoding=encoding, newline="")
        return path.open("w", encoding=encoding, newline="")

    def _write_delimited(
        self, columns: Sequence[str], rows: Iterable[RawRow], file: IO[str]
    ) -> None:
        is_unquoted = self.layout.quotes is False
        writer = csv.writer(
            file,
            delimiter=self.delimiter,
            lineterminator="\n",
            quotechar=None if is_unquoted else '"',
            quoting=csv.QUOTE_NONE
            if is_unquoted
            else (csv.QUOTE_NONNUMERIC if self.quotes_all_text else csv.QUOTE_MINIMAL),
        )
        if self.layout.header is not False:
            writer.writerow(map(_escape_formula, columns))
        writer.writerows(
            [
                row.get(column)
                if column in self.label_columns
                else _escape_formula(row.get(column))
                for column in columns
            ]
            for row in rows
        )

    def _write_parquet(self, columns: Sequence[str], rows: Iterable[RawRow], path: Path) -> None:
        records: Iterator[RawRow] = (
            {column: row.get(column) for column in columns} for row in rows
        )
        try:
            if self.parquet_schema_path:
                schema = pyarrow.parquet.read_schema(self.parquet_schema_path)
            else:
                first_records, records = spy(records, PARQUET_GROUP_ROWS)
                schema = pyarrow.Table.from_pylist(first_records).schema
            with pyarrow.parquet.ParquetWriter(path, schema) as writer:
                for group in chunked(records, PARQUET_GROUP_ROWS):
                    writer.write_table(pyarrow.Table.from_pylist(group, schema))
        except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError) as error:
            raise DalaError(
                f"Cannot write {self.path}, because a column has values of several types: {error}. "
                "Choose an --out that ends in .jsonl."
            ) from error

    def _write_workbook(self, columns: Sequence[str], rows: Iterable[RawRow], path: Path) -> None:
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()

        def build_cell(value: Any) -> Any:
            if (value := restore_integer(value)) is None or isinstance(value, int | float):
                return value
            cell = WriteOnlyCell(sheet, _XML_CONTROL.sub(" ", str(value)))
            cell.data_type = "s"  # Otherwise a text that starts with "=" is a formula.
            return cell

        lines: Iterator[Iterable[Any]] = (map(row.get, columns) for row in rows)
        if self.layout.header is not False:
            sheet.append(list(map(build_cell, columns)))
        for line in itertools.islice(lines, MAX_WORKBOOK_ROWS):
            sheet.append(list(map(build_cell, line)))
        if next(lines, None) is not None:
            raise DalaError(
                f"A workbook holds at most {MAX_WORKBOOK_ROWS:,} rows. Choose an --out that ends "
                "in .csv."
            )
        workbook.save(path)


def _write_json(rows: Iterable[RawRow], file: IO[str], is_array: bool) -> None:
    # ASCII only, because some readers treat U+2028 as a line terminator.
    lines = (json.dumps(dict(row), default=str) for row in rows)
    if not is_array:
        file.writelines(f"{line}\n" for line in lines)
        return
    file.write("[")
    file.writelines(f"{',' if index else ''}\n{line}" for index, line in enumerate(lines))
    file.write("\n]\n")


def _escape_formula(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a text as a formula."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    is_formula = cell.lstrip().startswith(FORMULA_PREFIXES) or cell[:1] in ("\t", "\r")
    return f"'{cell}" if is_formula else cell
