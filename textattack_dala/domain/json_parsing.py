"""Parse JSON with limits on size and nesting depth."""

import gc
import json
from collections.abc import Iterable
from typing import Any

MAX_JSON_DEPTH = 100
MAX_JSON_CHARACTERS = 500_000_000
MAX_JSON_DELIMITERS = 20_000_000
"""Commas and opening brackets: an upper bound on the number of objects that parsing allocates."""
CHUNK_SIZE = 2**20


def check_json_size(chunks: Iterable[str]) -> None:
    """Raise `ValueError` if the document in `chunks` is too large to parse in memory."""
    character_count = delimiter_count = 0
    for chunk in chunks:
        character_count += len(chunk)
        delimiter_count += sum(map(chunk.count, ",[{"))
        if character_count > MAX_JSON_CHARACTERS:
            raise ValueError(f"JSON document exceeds {MAX_JSON_CHARACTERS:,} characters")
        if delimiter_count > MAX_JSON_DELIMITERS:
            raise ValueError(
                f"JSON document exceeds {MAX_JSON_DELIMITERS:,} commas and opening brackets"
            )


def parse_json(text: str | bytes) -> Any:
    """`json.loads`, but raise `ValueError` for a value nested deeper than `MAX_JSON_DEPTH`.

    The parser accepts depths at which later recursive calls, such as `repr`, overflow the stack.
    """
    try:
        value = json.loads(text)
    except RecursionError:
        pass
    else:
        level = [value]
        for _ in range(MAX_JSON_DEPTH + 1):
            # One breadth-first step in C: the items of every list and dict in `level`.
            if not (level := gc.get_referents(*level)):
                return value
    raise ValueError(f"JSON nesting depth exceeds {MAX_JSON_DEPTH}")
