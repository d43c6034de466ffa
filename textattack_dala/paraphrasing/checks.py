"""Check a language model's substitutions against their text. The guard checks their meaning."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Span
from textattack_dala.edits.editable import LITERAL, EditableSpans
from textattack_dala.edits.paraphrase_file import (
    Substitution,
    find_occurrences,
    find_whole_words,
    locate_substitution,
)

MAX_OLD_CHARACTERS, MAX_ADDED_CHARACTERS = 48, 32
_SYMBOL = re.compile(r"\d+|[^\w\s'\u2019,\u3001\uff0c-]")
"""Numbers, and punctuation other than that inside a clause."""
_REPETITION = re.compile(r"(?i)(?<![\w'\u2019-])(?=(\w+(?: +\w+){0,2}) +\1(?![\w-]))")
_CONTEXT_CHARACTERS = 64


def select_substitutions(
    spans: EditableSpans, passage: Span, substitutions: Iterable[Substitution]
) -> Iterator[Substitution]:
    """Yield the small `substitutions` that change only editable words of `passage`."""
    (text,) = spans.document.text
    for old, new in substitutions:
        if text.islower():
            old, new = old.lower(), new.lower()
        elif old[:1].isupper():
            new = new[:1].upper() + new[1:]
        if not _is_small_rewording(old, new):
            continue
        offsets = find_whole_words(text, old)
        inside = [start for start in offsets if passage.start <= start < passage.end]
        pairs = [(old, new)]
        if inside != offsets or not inside:  # The model did not see the other occurrences.
            pairs = [_add_context(text, start, old, new) for start in inside]
        for pair in pairs:
            edits = locate_substitution(text, 0, pair)
            if all(
                spans.is_editable(edit.span) and not _repeats_word(text, edit) for edit in edits
            ):
                yield pair


def _repeats_word(text: str, edit: Edit) -> bool:
    """Whether `edit` puts a word, or a run of words, twice in a row, as in "the the"."""
    before = text[max(edit.start - _CONTEXT_CHARACTERS, 0) : edit.start]
    after = text[edit.end : edit.end + _CONTEXT_CHARACTERS]
    old_count, new_count = (
        len(_REPETITION.findall(before + words + after))
        for words in (text[edit.start : edit.end], edit.replacement)
    )
    return new_count > old_count


def _is_small_rewording(old: str, new: str) -> bool:
    """Reject what a malformed reply, or an instruction inside the text, would produce."""
    return (
        0 < len(old) <= MAX_OLD_CHARACTERS
        and 0 < len(new) <= len(old) + MAX_ADDED_CHARACTERS
        and old.casefold() != new.casefold()
        and new.isprintable()
        and _list_symbols(old) == _list_symbols(new)
        and LITERAL.findall(old) == LITERAL.findall(new)
        and _has_latin_letter(old) == _has_latin_letter(new)
    )


def _list_symbols(words: str) -> list[str]:
    """A combining mark, such as a Hindi vowel sign, is part of its word."""
    symbols = _SYMBOL.findall(words)
    return [symbol for symbol in symbols if not unicodedata.category(symbol[0]).startswith("M")]


def _has_latin_letter(words: str) -> bool:
    return any(unicodedata.name(character, "").startswith("LATIN") for character in words)


def _add_context(text: str, start: int, old: str, new: str) -> Substitution:
    """Add words on both sides until the substitution matches only the occurrence at `start`."""
    prefixes = re.findall(r"\w+\W*|\W+", text[:start])
    suffixes = re.findall(r"\W*\w+|\W+", text[start + len(old) :])[::-1]
    while len(find_occurrences(text, old)) > 1:
        prefix, suffix = (parts.pop() if parts else "" for parts in (prefixes, suffixes))
        old, new = prefix + old + suffix, prefix + new + suffix
    return old, new
