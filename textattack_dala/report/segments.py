"""Build and format segments: a string for each unchanged run, and [old, new] for each edit."""

import re
from collections.abc import Iterable, Iterator, Mapping

from textattack_dala.domain.diff import UNKNOWN_KIND, diff_texts, trim_edit
from textattack_dala.domain.edit import Edit, split_at_edits

CONTEXT_CHARACTERS = 160
MAX_UNSPLIT_WORD_COUNT = 8
"""A longer edit, such as a change of the whole text's case, is split at its changed words."""
Segment = str | list[str]


def diff_columns(original: Mapping[str, str], edited: Mapping[str, str]) -> list[list[Segment]]:
    return [diff_column(text, edited[name]) for name, text in original.items()]


def diff_column(old: str, new: str) -> list[Segment]:
    """Mark the changed words or, if they are most of the changed passage, that whole passage."""
    if old == new:
        return [old]
    if new.startswith(old):
        return [old, ["", new.removeprefix(old)]]
    if new.endswith(old):
        return [["", new.removesuffix(old)], old]
    passage = trim_edit(old, Edit(0, 0, len(old), new, UNKNOWN_KIND))
    edits = _diff_lower_case(old) if new == old.lower() else diff_texts((old,), (new,))
    changed_length = sum(edit.end - edit.start for edit in edits)
    return split_at_edits(
        old, [passage] if 2 * changed_length >= passage.end - passage.start else edits
    )


def _diff_lower_case(text: str) -> list[Edit]:
    """`diff_texts` gives one edit for the whole text, which would hide the few changed words."""
    return [
        Edit(0, *word.span(), word[0].lower(), UNKNOWN_KIND)
        for word in re.finditer(r"\S+", text)
        if word[0] != word[0].lower()
    ]


def split_long_edits(segments: Iterable[Segment]) -> Iterator[Segment]:
    for segment in segments:
        if isinstance(segment, list) and len(segment[0].split()) > MAX_UNSPLIT_WORD_COUNT:
            yield from diff_column(*segment)
        else:
            yield segment


def limit_segments(segments: list[Segment], max_length: int) -> list[Segment]:
    """Above `max_length` characters, keep the start and the end of each of the first segments."""
    if sum(map(_measure_segment, segments)) <= max_length:
        return segments
    kept: list[Segment] = []
    length = 0
    for segment in segments:
        if length > max_length:
            return [*kept, " [...]"]
        is_unchanged = isinstance(segment, str)
        kept.append(truncate_segment(segment) if is_unchanged else [*map(_truncate_text, segment)])
        length += _measure_segment(kept[-1])
    return kept


def _measure_segment(segment: Segment) -> int:
    return len("".join(segment))


def truncate_segment(segment: Segment) -> Segment:
    return segment if isinstance(segment, list) else _truncate_text(segment)


def _truncate_text(text: str) -> str:
    if len(text) <= 2 * CONTEXT_CHARACTERS:
        return text
    return f"{text[:CONTEXT_CHARACTERS]} [...] {text[-CONTEXT_CHARACTERS:]}"


def format_edit_prefix(original_text: str) -> str:
    return f"[{original_text} -> " if original_text else "[+ "


def format_inline_diff(columns: Iterable[Iterable[Segment]]) -> str:
    return " / ".join(
        "".join(
            segment
            if isinstance(segment, str)
            else f"{format_edit_prefix(segment[0])}{segment[1]}]"
            for segment in map(truncate_segment, segments)
        )
        for segments in columns
    )
