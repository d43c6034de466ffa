"""Split a text into the passages for which substitutions are requested."""

from more_itertools import constrained_batches

from textattack_dala.domain.text import Document, Span

MAX_PASSAGE_CHARACTERS = 300
"""Whole sentences are joined up to this length. A longer sentence is one passage."""
MAX_TEXT_CHARACTERS = 6000
"""The rest of a text is not sent: it is beyond the context window of most classifiers."""


def split_passages(text: str) -> list[Span]:
    document = Document((text[:MAX_TEXT_CHARACTERS],))
    groups = constrained_batches(
        document.sentences,
        MAX_PASSAGE_CHARACTERS,
        get_len=lambda sentence: sentence.end - sentence.start,
        strict=False,
    )
    return [Span(0, group[0].start, group[-1].end) for group in groups]
