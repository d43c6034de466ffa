"""Read JSON Lines, and JSON documents in the common layouts, including those of pandas."""

import itertools
import json
from collections.abc import Hashable, Iterator
from functools import partial
from typing import IO, Any

from textattack_dala.data.delimited import Opener
from textattack_dala.data.limits import (
    MAX_ROW_CHARACTERS,
    InputLimitError,
    check_blank_line_count,
    check_row_length,
)
from textattack_dala.data.spool import get_spool
from textattack_dala.data.table import RawRow, Table
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.json_parsing import (
    CHUNK_SIZE,
    MAX_JSON_DELIMITERS,
    check_json_size,
    parse_json,
)


def open_json(name: str, opener: Opener, cache_key: Hashable) -> Table:
    return Table.from_records(name, get_spool(cache_key, lambda: read_json_records(name, opener)))


def read_json_records(name: str, opener: Opener) -> Iterator[RawRow]:
    with opener() as file:
        is_json_lines = _detect_json_lines(name, file)
    if not is_json_lines:
        with opener() as file:
            _check_document_size(name, file)
    with opener() as file:
        values = _parse_lines(name, file) if is_json_lines else _parse_document(name, file)
        for row_number, record in enumerate(values, start=1):
            if not isinstance(record, dict):
                raise DalaError(f'{name}: row {row_number} is not an object like {{"text": ...}}.')
            yield record


def _read_lines(name: str, file: IO[str]) -> Iterator[tuple[int, str]]:
    """Yield non-blank lines with their numbers, splitting any above `MAX_ROW_CHARACTERS`."""
    blank_count = 0
    lines = iter(partial(file.readline, MAX_ROW_CHARACTERS + 1), "")
    for line_number, line in enumerate(lines, start=1):
        if line.isspace():
            blank_count += 1
            check_blank_line_count(name, line_number, blank_count)
        else:
            yield line_number, line


def _detect_json_lines(name: str, file: IO[str]) -> bool:
    lines = [line for _, line in itertools.islice(_read_lines(name, file), 2)]
    if len(lines) < 2 or len(lines[0]) > MAX_ROW_CHARACTERS:
        return not lines
    return lines[0].rstrip().endswith("}") and lines[1].lstrip()[0] not in ",]"


def _check_document_size(name: str, file: IO[str]) -> None:
    try:
        check_json_size(iter(partial(file.read, CHUNK_SIZE), ""))
    except UnicodeError:
        raise
    except ValueError as error:
        raise InputLimitError(f"{name}: {error}. Save it as JSON Lines.") from error


def _parse_lines(name: str, file: IO[str]) -> Iterator[Any]:
    for line_number, line in _read_lines(name, file):
        check_row_length(name, line_number, len(line))
        yield _parse_value(line, name, line_number)


def _parse_document(name: str, file: IO[str]) -> Iterator[Any]:
    document = _parse_value(file.read(), name, 1)
    return iter(
        _extract_rows(document, name) if isinstance(document, dict) else _ensure_list(document)
    )


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _extract_rows(document: dict[str, Any], name: str) -> list[Any]:
    parts = list(document.values())
    tables = [part for part in parts if isinstance(part, list) and part and type(part[0]) is dict]
    if len(tables) == 1:
        return tables[0]
    if tables:
        raise DalaError(
            f"{name} holds several lists of rows ({', '.join(document)}). Keep only one."
        )
    try:
        if {"columns", "data"} <= document.keys():
            return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
        if parts and all(isinstance(part, list) for part in parts):
            return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    except (ValueError, TypeError) as error:
        raise DalaError(f"The columns of {name} must all have one length.") from error
    if not (parts and all(isinstance(part, dict) for part in parts)):
        return [document]
    # Keyed by row and then by column or, as pandas does by default, by column and then by index.
    if not all(key.isdecimal() for part in parts for key in part):
        return parts
    row_keys = {key: None for part in parts for key in part}
    if len(row_keys) * len(parts) > MAX_JSON_DELIMITERS:
        raise InputLimitError(f"{name} has more than {MAX_JSON_DELIMITERS:,} cells.")
    return [{column: part.get(key) for column, part in document.items()} for key in row_keys]


def _parse_value(text: str, name: str, first_line: int) -> Any:
    try:
        return parse_json(text.rstrip())
    except json.JSONDecodeError as error:
        raise DalaError(f"{name}, line {first_line + error.lineno - 1}: {error.msg}.") from error
    except ValueError as error:
        raise InputLimitError(f"{name}, line {first_line}: {error}.") from error
