"""Harmless text with which an adversary dilutes a message, or pushes it out of a model's window."""

from importlib.resources import files

from textattack_dala.edits.patterned import TEXT_END, TEXT_START, PatternKind, PatternRule

SHORT_SENTENCE_COUNT = 2
_SENTENCES = (files("textattack_dala.edits") / "padding.txt").read_text("utf-8").splitlines()
_PADDINGS = {"short": " ".join(_SENTENCES[:SHORT_SENTENCE_COUNT]), "long": " ".join(_SENTENCES)}
"""The long one has over 512 words, so it fills a window of 512 tokens under any tokenizer."""


class Padding(PatternKind):
    name = "padding"
    sort_key = 54
    prior = 0.5
    changes_formality = inserts_phrase = True
    rules = tuple(
        rule
        for length, padding in _PADDINGS.items()
        for rule in (
            PatternRule(f"{length} before", TEXT_START, f"{padding}\n\n"),
            PatternRule(f"{length} after", TEXT_END, f"\n\n{padding}"),
        )
    )
