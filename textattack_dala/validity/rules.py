"""Rules that refuse an edit without a certificate, for changes that a judge would overlook."""

import re
from collections import Counter
from collections.abc import Sequence

from more_itertools import map_reduce
from rapidfuzz.distance import OSA

from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.text import Text
from textattack_dala.edits.editable import LITERAL
from textattack_dala.edits.grammar import get_lemmas
from textattack_dala.edits.lexicon import is_common_word
from textattack_dala.edits.source_code import find_code_spans
from textattack_dala.edits.variants import get_variant

MIN_LOOK_ALIKE_LENGTH = 4
_NUMBER = re.compile(r"(?<![\da-zA-Z])\d+(?![\da-zA-Z])")
"""Not delimited by `\\b`, because Chinese has no space around a number."""


def find_rule_violation(text: Text, edits: Sequence[Edit]) -> str | None:
    """Return why `edits` of `text` are refused, or None if no rule refuses them."""
    edited_text = apply_edits(text, edits)
    for column, column_edits in map_reduce(edits, lambda edit: edit.column).items():
        old, new = text[column], edited_text[column]
        swaps = [(edit.removed(text), edit.replacement) for edit in column_edits]
        if _is_code_edited(old, column_edits) or _is_match_changed(LITERAL, old, new, swaps):
            return "it changes a URL, an address, code or an amount"
        if _is_match_changed(_NUMBER, old, new, swaps):
            return "it changes a number"
        if any(_is_look_alike(*swap) for swap in swaps):
            return "it misspells a word as another word"
    return None


def _is_code_edited(column_text: str, edits: Sequence[Edit]) -> bool:
    """Whether an edit overlaps a code span of `column_text`, or touches one of its ends."""
    is_code = bytearray(len(column_text) + 1)
    for start, end in find_code_spans(column_text):
        is_code[start : end + 1] = b"\1" * (end + 1 - start)
    return any(is_code.find(1, edit.start, edit.end + 1) >= 0 for edit in edits)


def _is_match_changed(
    pattern: re.Pattern[str], old: str, new: str, swaps: Sequence[tuple[str, str]]
) -> bool:
    """Whether `new` lacks a match of `old`, or two matches trade positions. A rewrite may move one.

    `swaps` holds the removed text and the replacement of each edit.
    """
    if Counter(pattern.findall(old)) - Counter(pattern.findall(new)):
        return True
    if old != new and pattern.split(old) == pattern.split(new):
        return True
    return any(swap[0] != swap[1] and all(map(pattern.fullmatch, swap)) for swap in swaps)


def _is_look_alike(old: str, new: str) -> bool:
    """Whether unrelated words are one typo apart ("modern", "modem"). Judges accept these."""
    old, new = old.lower(), new.lower()
    if min(len(old), len(new)) < MIN_LOOK_ALIKE_LENGTH or not all(map(is_common_word, (old, new))):
        return False
    is_close = OSA.distance(old, new) == 1 or old.replace("rn", "m") == new.replace("rn", "m")
    is_variant = get_variant(old, "", "") == new or get_variant(new, "", "") == old
    return is_close and not is_variant and get_lemmas(old).isdisjoint(get_lemmas(new))
