"""The sentences that edits change, before and after."""

import re
from collections.abc import Iterable, Iterator

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Document, Span

PassagePair = tuple[str, str]
_TOKENISER_SPACE = re.compile(r" (?=n't\b|'(?:s|re|ve|ll|d|m)\b|[,.;:!?)%](?: |$))|(?<=[($]) ")


def remove_tokeniser_spaces(passage: str) -> str:
    """Turn "it is n't , though ." into "it isn't, though.", the form that models know."""
    return _TOKENISER_SPACE.sub("", passage)


def extract_changed_passages(
    document: Document, edits: Iterable[Edit], max_merged_length: int = 0
) -> Iterator[PassagePair]:
    """Yield a pair for each edited sentence, or for each run of sentences that an edit spans.

    Adjacent edited sentences form one passage of up to `max_merged_length` characters, because a
    rewrite can move words from one to the other.
    """
    groups: list[tuple[Span, list[Edit]]] = []
    for edit in sorted(edits):
        first, last = (
            document.sentences[document.find_sentence_index(edit.column, position)]
            for position in (edit.start, max(edit.end - 1, edit.start))
        )
        group_edits = list[Edit]()
        if groups and (previous := groups[-1][0]).column == edit.column:
            is_short = last.end - previous.start <= max_merged_length
            if first.start < previous.end or (first.start == previous.end and is_short):
                first, group_edits = groups.pop()
        group_edits.append(edit)
        groups.append((first._replace(end=last.end), group_edits))
    for (column, start, end), group_edits in groups:
        passage = document.text[column][start:end]
        shifted_edits = (
            edit._replace(column=0, start=edit.start - start, end=edit.end - start)
            for edit in group_edits
        )
        yield passage.strip(), apply_edits((passage,), shifted_edits)[0].strip()
