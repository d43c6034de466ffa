"""Choose the reader for a source of rows."""

import gzip
import hashlib
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from textattack_dala.data.delimited import open_delimited
from textattack_dala.data.grid import ParsingHints
from textattack_dala.data.json_files import open_json
from textattack_dala.data.layout import Layout
from textattack_dala.data.limits import check_gzip_size
from textattack_dala.data.parquet_files import open_parquet
from textattack_dala.data.spreadsheets import open_spreadsheet
from textattack_dala.data.table import Table
from textattack_dala.domain.errors import DalaError
lazy from textattack_dala.data.data_sets import open_data_set

CSV, JSON = (".csv", ".tsv", ".tab"), (".json", ".jsonl", ".ndjson")
SPREADSHEETS = (".xlsx", ".xls", ".ods")
FILE_TYPES = (*CSV, ".txt", *JSON, *SPREADSHEETS, ".parquet", ".gz")
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')


def open_table(source: str, splits: Sequence[str], layout: Layout, hints: ParsingHints) -> Table:
    """`source` is a file or `data_set[:config][:split]`. `splits` lists the default splits."""
    path = Path(source).expanduser()
    if path.is_dir() and len(children := list(path.iterdir())) == 1 and children[0].is_file():
        path = children[0]
    suffix = path.suffix.lower()
    if not path.exists() and suffix in FILE_TYPES:
        raise DalaError(f"There is no file {source}.")
    if not path.is_file() or suffix == ".parquet":
        if path.is_file():
            return open_parquet(source, path)
        return open_data_set(source, splits, layout.codec)
    if suffix in SPREADSHEETS:
        return open_spreadsheet(source, path, layout, hints, _compute_cache_key(path, layout))
    try:
        return _open_text(source, path, layout, hints)
    except UnicodeError as error:
        raise DalaError(
            f"{source} is not {layout.encoding.upper()} text. Name its --encoding (Excel writes "
            "cp1252 or utf-16), or save it as UTF-8."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DalaError(f"{source} is a truncated or invalid gzip file: {error}") from error


def _open_text(source: str, path: Path, layout: Layout, hints: ParsingHints) -> Table:
    is_compressed = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if is_compressed else path).suffix.lower()
    if suffix not in (*CSV, *JSON, ".txt", ""):
        raise DalaError(f"Cannot read {source}: save it as one of {', '.join(FILE_TYPES)}.")
    if is_compressed:
        check_gzip_size(source, path)

    def open_file() -> IO[str]:
        if is_compressed:
            return gzip.open(path, "rt", encoding=layout.codec, newline="")
        return path.open(encoding=layout.codec, newline="")

    with open_file() as file:
        start = file.read(200)
    if start.count("\0") > len(start) / 4:  # UTF-16 with no byte-order mark is also valid UTF-8.
        raise UnicodeError
    cache_key = _compute_cache_key(path, layout)
    if suffix in JSON or (suffix not in CSV and not layout.separator and _JSON_START.match(start)):
        return open_json(source, open_file, cache_key)
    return open_delimited(source, open_file, layout, hints, suffix in CSV, cache_key)


def _compute_cache_key(path: Path, layout: Layout) -> tuple[str, ...]:
    """Hash the content, because a file can be rewritten within one tick of its timestamp."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest(), path.suffix, layout.codec
