"""Token alignment between an edited text and its original."""

from collections.abc import Sequence
from typing import Any

from textattack_dala.domain.edit import Edit


def align_tokens(original: Any, edited: Any, edits: Sequence[Edit]) -> list[tuple[int, int]]:
    """Return (index in `edited`, index in `original`) for two encodings, omitting insertions."""
    original_special_indexes, edited_special_indexes = (
        [token for token, column in enumerate(encoding.sequence_ids) if column is None]
        for encoding in (original, edited)
    )
    pairs, sorted_edits = (
        list(zip(edited_special_indexes, original_special_indexes, strict=False)),
        sorted(edits),
    )
    for token, (column, span) in enumerate(zip(edited.sequence_ids, edited.offsets, strict=True)):
        # Use the last character, because the first may be the space before a word.
        if (
            column is not None
            and (offset := _map_to_original_offset(sorted_edits, column, span[1] - 1)) is not None
        ):
            original_token = original.char_to_token(offset, column)
            pairs += [] if original_token is None else [(token, original_token)]
    return pairs


def _map_to_original_offset(edits: Sequence[Edit], column: int, offset: int) -> int | None:
    """Return the offset before `edits`. A replacement maps linearly onto its original span."""
    for edit_column, start, end, replacement, kind in edits:
        if edit_column != column or offset < start:
            continue
        if offset < start + len(replacement):
            is_inserted = start == end or kind == "phrase"
            return (
                None
                if is_inserted
                else start + (offset - start) * (end - start) // len(replacement)
            )
        offset -= len(replacement) - (end - start)
    return offset if offset >= 0 else None
