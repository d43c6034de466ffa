"""The lexicon of substitutions in `edits/substitutions/`, and its lookup in a text.

Each file holds one category. A line is `entry: substitute, substitute, ...`, in lower case and in
base forms, best first. The head, which is the word to inflect, is the first word of a verb and the
last word of a noun, unless another has a leading `*`. A trailing `>` marks a substitute that can
only be a predicate.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import lemminflect

from textattack_dala.domain.text import Span, Word
from textattack_dala.edits.grammar import get_lemmas, get_penn_tags

LEXICON_DIRECTORY = Path(__file__).parent / "substitutions"
CATEGORIES = ("idiom", "connective", "adjective", "adverb", "verb", "noun")
LITERAL_TAG = ""
"""The tag of an entry that is never inflected and has no part of speech."""
_BASE_TAGS = {"adjective": "JJ", "adverb": "RB", "verb": "VB", "noun": "NN"}
_INFLECTED_TAGS = {
    "adjective": ("JJR", "JJS"),
    "verb": ("VBD", "VBG", "VBN", "VBZ"),
    "noun": ("NNS",),
}
_DEGREE_ADVERBS = {"JJR": "more", "JJS": "most"}
_IRREGULAR_DEGREES = frozenset({"better", "best", "worse", "worst"})
"""They are entries of their own: "a better title" is not "a more solid title"."""
_WORD_JOINERS = frozenset("-'\N{RIGHT SINGLE QUOTATION MARK}")


class Expression(NamedTuple):
    """One side of a substitution. `prefix` and `suffix` include their spaces."""

    prefix: str
    head: str
    suffix: str
    is_predicate_only: bool = False

    def inflect_head(self, tag: str) -> str | None:
        """Return the expression in the form of the Penn `tag`, or None if it has no such form."""
        if self.head == "be" and tag != "VBZ":
            return None  # The other forms depend on the subject, or give "is being short on".
        if tag == LITERAL_TAG or tag in _BASE_TAGS.values():
            return self.prefix + self.head + self.suffix
        forms = _get_inflected_forms(self.head, tag)
        if tag in _DEGREE_ADVERBS:
            if self.prefix or self.suffix:
                return None
            return forms[0] if forms else f"{_DEGREE_ADVERBS[tag]} {self.head}"
        return self.prefix + forms[0] + self.suffix if forms else None


class Entry(NamedTuple):
    category: str
    expression: Expression
    substitutes: tuple[Expression, ...]


class Match(NamedTuple):
    """An entry at `span` of a text. `tags` are the Penn tags under which its head matches."""

    entry: Entry
    span: Span
    tags: tuple[str, ...]


def parse_expression(source: str, category: str) -> Expression:
    """Split `source` at its head. That of an uninflected expression is its longest word."""
    words = source.removesuffix(">").split()
    marked_indexes = [index for index, word in enumerate(words) if word.startswith("*")]
    longest_index = max(range(len(words)), key=lambda i: (words[i].isalpha(), len(words[i])))
    default_index = {"verb": 0, "noun": len(words) - 1}.get(category, longest_index)
    index = min(marked_indexes, default=default_index)
    return Expression(
        "".join(f"{word} " for word in words[:index]),
        words[index].removeprefix("*"),
        "".join(f" {word}" for word in words[index + 1 :]),
        source.endswith(">"),
    )


def read_lexicon_lines(name: str) -> list[str]:
    """Return the lines of the lexicon's file `name`, without its comments."""
    lines = (LEXICON_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@cache
def _index_lines() -> Mapping[str, list[tuple[str, Expression, str]]]:
    """Map each head to its lines. Their substitutes stay unparsed, because a run uses few."""
    lines_by_head = defaultdict(list)
    for category in CATEGORIES:
        for line in read_lexicon_lines(category):
            source, _, substitutes = line.partition(":")
            expression = parse_expression(source, category)
            lines_by_head[expression.head].append((category, expression, substitutes))
    return dict(lines_by_head)


@lru_cache(maxsize=2**16)
def find_entries(word: str) -> tuple[tuple[Entry, tuple[str, ...]], ...]:
    """Return the entries whose head has the lower-case form `word`, with the tags of that form."""
    entries = []
    for head in sorted(get_lemmas(word)):
        for category, expression, source in _index_lines().get(head, ()):
            tags = [
                tag
                for tag in _INFLECTED_TAGS.get(category, ())
                if word in _get_inflected_forms(head, tag) and tag in get_penn_tags(word)
            ]
            if word in _IRREGULAR_DEGREES:
                tags = []
            if head == word:
                tags.insert(0, _BASE_TAGS.get(category, LITERAL_TAG))
            if tags:
                substitutes = (parse_expression(s.strip(), category) for s in source.split(","))
                entries.append((Entry(category, expression, tuple(substitutes)), tuple(tags)))
    return tuple(entries)


def find_matches(column_text: str, word: Word) -> Iterator[Match]:
    """Yield the entries that occur in `column_text` with `word` as their head."""
    for entry, tags in find_entries(word.text.lower()):
        prefix, _, suffix, _ = entry.expression
        start, end = word.start - len(prefix), word.end + len(suffix)
        if (
            start >= 0
            and column_text[start : word.start].lower() == prefix
            and column_text[word.end : end].lower() == suffix
            and not (prefix and _is_word_character(column_text[max(start - 1, 0) : start]))
            and not (suffix and _is_word_character(column_text[end : end + 1]))
        ):
            yield Match(entry, Span(word.column, start, end), tags)


def _is_word_character(character: str) -> bool:
    return character.isalnum() or character in _WORD_JOINERS


@lru_cache(maxsize=2**16)
def _get_inflected_forms(lemma: str, tag: str) -> tuple[str, ...]:
    """Return the spellings, commonest first. Only adjectives must be in the dictionary."""
    if tag == "NNS" and lemma.endswith("s") and tag in get_penn_tags(lemma):
        return (lemma,)
    forms = lemminflect.getInflection(lemma, tag, inflect_oov=tag not in _DEGREE_ADVERBS)
    return tuple(forms)
