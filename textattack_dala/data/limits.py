"""Limits that bound the time and memory of reading an input file."""

import gzip
from pathlib import Path

from textattack_dala.domain.errors import DalaError

MAX_ROW_CHARACTERS = 16_000_000
MAX_COLUMN_COUNT = 100_000
MAX_BLANK_LINE_COUNT = 1_100_000
"""Beyond two for each non-blank line. A spreadsheet export can end with 1,048,575 empty rows."""
MAX_COMPRESSION_RATIO = 100
MIN_CHECKED_SIZE = 256 * 2**20
"""`MAX_COMPRESSION_RATIO` applies only to files that decompress to more bytes than this."""


class InputLimitError(DalaError):
    """The input exceeds a limit, so no other separator or quoting mode is tried."""


def check_row_length(name: str, line_number: int, character_count: int) -> None:
    if character_count > MAX_ROW_CHARACTERS:
        raise InputLimitError(
            f"{name}, line {line_number}: the row exceeds {MAX_ROW_CHARACTERS:,} characters."
        )


def check_column_count(name: str, column_count: int) -> None:
    if column_count > MAX_COLUMN_COUNT:
        raise InputLimitError(f"{name} has more than {MAX_COLUMN_COUNT:,} columns.")


def check_blank_line_count(name: str, line_number: int, blank_count: int) -> None:
    """`blank_count` of the first `line_number` lines are blank."""
    if blank_count > MAX_BLANK_LINE_COUNT + 2 * (line_number - blank_count):
        raise InputLimitError(
            f"{name}, line {line_number}: more than {MAX_BLANK_LINE_COUNT:,} blank lines. "
            "Remove them."
        )


def check_decompressed_size(name: str, compressed_size: int, decompressed_size: int) -> None:
    if decompressed_size > max(MIN_CHECKED_SIZE, MAX_COMPRESSION_RATIO * compressed_size):
        raise InputLimitError(
            f"{name} decompresses to more than {MIN_CHECKED_SIZE // 2**20} MiB and more than "
            f"{MAX_COMPRESSION_RATIO} times its size. If that is expected, save it as "
            "uncompressed CSV or JSON Lines."
        )


def check_gzip_size(name: str, path: Path) -> None:
    """Decompress in constant memory, because the size in a gzip trailer is modulo 2**32."""
    compressed_size = path.stat().st_size
    with gzip.open(path) as file:
        while file.read(2**20):
            check_decompressed_size(name, compressed_size, file.tell())
