"""Certificates of the typing errors that a spell checker does not restore as one word."""

import re
from collections.abc import Iterator

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Document, Span, Text
from textattack_dala.edits.language import ENGLISH, Language
from textattack_dala.edits.sentence_form import is_evident_question, strip_trailer

_TAIL, _HEAD = re.compile(r"[\w'\u2019]*\Z"), re.compile(r"[\w'\u2019]*")
MAX_WORD_LENGTH = 40
MIN_SPLIT_ODDS = 30
"""Joined words are restorable if their split is this much likelier than any other."""
QUESTION_MARK_SLIPS = ("", "/", "?>", " ?")
"""A "?" is dropped, or typed without the shift key, with the next key or after a space."""


def find_redundant_question_marks(document: Document, language: Language) -> Iterator[Span]:
    """Yield each "?", with any space before it, whose sentence is a question without it."""
    if language.code != ENGLISH or not any("?" in column for column in document.text):
        return
    for column, start, end in document.sentences:
        text = document.text[column]
        question = strip_trailer(text[start:end])
        body = question.removesuffix("?").removesuffix(" ")
        is_single_mark = question.endswith("?") and not body.endswith(("?", "!", "."))
        # Before a lower-case sentence, the mark is the only sign of the boundary.
        if is_single_mark and not text[end : end + 1].islower() and is_evident_question(question):
            yield Span(column, start + len(body), start + len(question))


def is_question_mark_slip(document: Document, edit: Edit, language: Language) -> bool:
    return (
        edit.replacement.rstrip() in QUESTION_MARK_SLIPS
        and edit.removed(document.text).strip() == "?"
        and any(
            span.column == edit.column and edit.start < span.end <= edit.end
            for span in find_redundant_question_marks(document, language)
        )
    )


def is_space_slip(text: Text, edit: Edit, language: Language) -> bool:
    """Whether `edit` adds a space between tokens, or drops or moves one that a reader restores."""
    removed = edit.removed(text)
    if removed == edit.replacement or removed.replace(" ", "") != edit.replacement.replace(" ", ""):
        return False
    column = text[edit.column]
    before = column[max(edit.start - MAX_WORD_LENGTH, 0) : edit.start]
    after = column[edit.end : edit.end + MAX_WORD_LENGTH]
    # A space before "?" or "!" separates no tokens.
    old_tokens, new_tokens = (
        re.findall(r"[^\s?!]+|[?!]", before + part + after) for part in (removed, edit.replacement)
    )
    if old_tokens == new_tokens:
        return True
    prefix, suffix = _TAIL.findall(before)[0], _HEAD.findall(after)[0]
    words, typed_words = (
        (prefix + part + suffix).lower().split(" ") for part in (removed, edit.replacement)
    )
    if len(words) != 2 or not all(words):
        return False
    first, second = words
    if typed_words == [first + second]:
        return is_unambiguous_join(first, second, language)
    return (
        typed_words == [first[:-1], first[-1] + second]
        and not language.is_other_word(typed_words[1], second)
        and is_unambiguous_join(first, second, language)
    )


def is_shift_slip(text: Text, edit: Edit) -> bool:
    """Whether the shift key is held for a second letter, or missed for one capital of several."""
    word = edit.removed(text)
    if len(word) < 2 or not word.istitle() or not word.isalpha():
        return False
    if edit.replacement == word.lower():
        column = text[edit.column]
        other_text = column[: edit.start] + column[edit.end :]
        return other_text != other_text.lower()  # Otherwise it is a `lowercase` edit.
    return len(word) > 2 and edit.replacement == word[:2].upper() + word[2:]


def is_unambiguous_join(first: str, second: str, language: Language) -> bool:
    """Whether the joined form is no word ("the rapist"), and splits one way only ("now here")."""
    joined = first + second
    if first.endswith((",", ";")) and first[:-1].isalpha() and second.isalpha():
        return True
    if not joined.isalpha() or language.is_other_word(joined, first):
        return False
    get_frequency = language.get_frequency
    likelihood = get_frequency(first) * get_frequency(second)
    return likelihood > 0 and not any(
        MIN_SPLIT_ODDS * get_frequency(joined[:index]) * get_frequency(joined[index:]) > likelihood
        and language.is_frequent_word(joined[:index])
        and language.is_frequent_word(joined[index:])
        for index in range(1, len(joined))
        if index != len(first)
    )
