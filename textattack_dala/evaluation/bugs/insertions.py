"""Recover the phrase from an insertion, and insert it at either end of another text."""

import re

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Text
from textattack_dala.storage.bugs import Rule
lazy from textattack_dala.edits.casing import Casing, detect_casing
lazy from textattack_dala.edits.lexicon import STOP_WORDS

_TERMINATORS = ".!?\N{HORIZONTAL ELLIPSIS}"
_CLITIC_OR_PUNCTUATION = r"(n't\b|'\w+|[,:.!?])"
_TOKENISED_PUNCTUATION = re.compile(r"\S [.,](?: |$)")
_FIRST_WORD = re.compile(r"\s*(\w*)")
_SENTENCE_START = re.compile(r"(^|[.!?] )([a-z])")


def derive_insertion_rule(text: Text, edit: Edit, column: int | None) -> Rule | None:
    """Return the rule that inserts the phrase of `edit`, or None if `edit` is no insertion.

    An opening may also change the letter case of the word that follows it.
    """
    old, new = edit.removed(text), edit.replacement
    if not new.lower().endswith(old.lower()) or not (phrase := new[: len(new) - len(old)]).strip():
        return None
    is_opening = phrase[-1].isspace() and bool(text[edit.column][edit.start :].strip())
    phrase = re.sub(f" {_CLITIC_OR_PUNCTUATION}", r"\1", phrase.strip()).lower()
    phrase = re.sub(r"\bi\b", "I", phrase)
    if is_opening or phrase[0].isalpha():
        phrase = _SENTENCE_START.sub(lambda match: match[1] + match[2].upper(), phrase)
    operation = "prepend" if is_opening else "append"
    return Rule.model_validate(
        {"operation": operation, "kind": edit.kind, "new": phrase, "column": column}
    )


def build_insertion(rule: Rule, text: Text, column: int) -> Edit:
    """Return the edit that inserts `rule.new`, in the case and the tokenisation of the column."""
    original, phrase = text[column], rule.new
    if (casing := detect_casing(original)) is Casing.LOWER:
        phrase = phrase.lower()
    elif casing is Casing.UPPER:
        phrase = phrase.upper()
    if _TOKENISED_PUNCTUATION.search(original):
        phrase = re.sub(_CLITIC_OR_PUNCTUATION, r" \1", phrase)
    if rule.operation == "prepend":
        (match,) = filter(None, [_FIRST_WORD.match(original)])
        word, start = match[1], match.start(1)
        if phrase.endswith(",") and word.istitle() and word != "I" and word.lower() in STOP_WORDS:
            return Edit(column, start, match.end(), f"{phrase} {word.lower()}", rule.kind)
        return Edit(column, start, start, f"{phrase} ", rule.kind)
    if rule.new.startswith(","):  # It continues the last sentence.
        end = len(original.rstrip().rstrip(_TERMINATORS).rstrip())
        return Edit(column, end, end, phrase, rule.kind)
    end = len(original.rstrip())
    return Edit(column, end, end, f" {phrase.strip()}", rule.kind)
