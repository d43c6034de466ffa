"""An edit: a span of one column, its replacement, and its kind."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from textattack_dala.domain.text import Span, Text


class Edit(NamedTuple):
    """A replacement of one span of a text.

    Args:
        column: The index of the column.
        start: The span's first character offset in the original column.
        end: The offset after the span. It equals `start` in an insertion.
        replacement: The new text of the span.
        kind: The `name` of the edit's kind.

    Example:
        >>> Edit(0, 2, 6, "fine", "synonym").removed(("a good film",))
        'good'
    """

    column: int
    start: int
    end: int
    replacement: str
    kind: str

    @property
    def span(self) -> Span:
        return Span(self.column, self.start, self.end)

    def removed(self, text: Text) -> str:
        """Return the substring of the original `text` that the edit replaces."""
        return text[self.column][self.start : self.end]

    def count_changed_words(self, text: Text) -> int:
        """Count the removed words or, if there are none, the added ones. At least 1."""
        old, new = self.removed(text).lower().split(), self.replacement.lower().split()
        return sum(word not in new for word in old) or max(len(new) - len(old), 1)


Edits = tuple[Edit, ...]


def has_overlap(first: Span, second: Span) -> bool:
    """Two insertions at one point overlap too, because neither comes first."""
    intersects = first.start < second.end and second.start < first.end
    return first.column == second.column and (intersects or first == second)


def apply_edits(text: Text, edits: Iterable[Edit]) -> Text:
    """Return `text` after `edits`, which must not overlap."""
    parts = list(text)
    for column, start, end, replacement, _ in sorted(edits, reverse=True):
        parts[column] = parts[column][:start] + replacement + parts[column][end:]
    return tuple(parts)


def shift_span(span: Span, edits: Sequence[Edit]) -> Span:
    """Return `span` after `edits`, each of which is disjoint from it or has the same span."""
    start, end = span.start, span.end
    for edit in edits:
        length_change = len(edit.replacement) - (edit.end - edit.start)
        if edit.span == span:
            end += length_change
        elif edit.column == span.column and edit.end <= span.start:
            start, end = start + length_change, end + length_change
    return Span(span.column, start, end)


def split_at_edits(original: str, edits: Iterable[Edit]) -> list[str | list[str]]:
    """Split a column into a string for each unchanged run and [old, new] for each edit."""
    pieces: list[str | list[str]] = []
    offset = 0
    for _, start, end, replacement, _ in sorted(edits):
        pieces += [original[offset:start], [original[start:end], replacement]]
        offset = end
    return [*pieces, original[offset:]]
