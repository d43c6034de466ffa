"""The spans of a text that fit a model's context window."""

from typing import Any

from textattack_dala.domain.text import Span, Text, get_column_spans


def find_visible_spans(text: Text, encoding: Any, window: int) -> list[Span]:
    """Return the span of each column that `encoding`, truncated to `window` tokens, covers."""
    if len(encoding.ids) < window:
        return get_column_spans(text)
    tokens = list(zip(encoding.sequence_ids, encoding.offsets, strict=True))
    column_offsets = [
        [span for sequence_id, span in tokens if sequence_id == column]
        for column in range(len(text))
    ]
    return [
        Span(column, spans[0][0], spans[-1][1]) if spans else Span(column, 0, 0)
        for column, spans in enumerate(column_offsets)
    ]
