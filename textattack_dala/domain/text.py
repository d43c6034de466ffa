"""A text with the offsets of its words and sentences, so that an edit changes nothing else."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

lazy import jieba
lazy import sentencex

Text = tuple[str, ...]
"""One input of a classifier: a sentence, or a pair of them."""

# The same words as TextAttack's `AttackedText`, which keeps no offsets and is slow to import.
_WORD_PATTERN = re.compile(r"[\w˗`×'\-*@]+")  # noqa: RUF001
_WORD_STRIP_CHARACTERS = "'-_*@"
_CHINESE = re.compile("[\u4e00-\u9fff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_LINE_BREAK = re.compile(r"(?i)(?:<br ?/?>|\n)+")
_SPLITTER_WINDOW = re.compile(r"(?s).{1,4000}\Z|.{2000,4000}[a-z] (?=[a-z])|.{4000}")
"""sentencex takes quadratic time on unclosed quotation marks, so its input is bounded.
A window ends between two lower-case words, where no sentence does."""
MAX_SENTENCE_WORD_COUNT = 80
"""A longer sentence is split, so that each part fits a model's window."""


class Span(NamedTuple):
    column: int
    start: int
    end: int


class Word(NamedTuple):
    text: str
    column: int
    start: int
    end: int


@dataclass(frozen=True)
class Document:
    """A text and its words, indexed across its columns."""

    text: Text

    @cached_property
    def words(self) -> list[Word]:
        is_chinese = any(_CHINESE.search(part) for part in self.text)
        return [
            Word(part[start:end], column, start, end)
            for column, part in enumerate(self.text)
            for start, end in _iter_word_spans(part, is_chinese)
        ]

    @cached_property
    def sentences(self) -> list[Span]:
        """The sentence spans, which partition each column."""
        starts = [[0] for _ in self.text]
        breaks = [_find_sentence_starts(part) for part in self.text]
        word_count, previous_column = 0, -1
        for _, column, start, _ in self.words:
            word_count *= column == previous_column
            break_count = bisect_right(breaks[column], start)
            if word_count and break_count and breaks[column][break_count - 1] > starts[column][-1]:
                starts[column].append(breaks[column][break_count - 1])
                word_count = 0
            elif word_count >= MAX_SENTENCE_WORD_COUNT:
                starts[column].append(start)
                word_count = 0
            word_count, previous_column = word_count + 1, column
        return [
            Span(column, start, end)
            for column, part in enumerate(self.text)
            for start, end in pairwise([*starts[column], len(part)])
        ]

    def find_sentence_index(self, column: int, position: int) -> int:
        return bisect_right(self.sentences, (column, position), key=lambda span: span[:2]) - 1

    def find_word_index(self, column: int, position: int) -> int:
        """Return the index of the last word that starts at or before `position`, or else 0."""
        return max(bisect_right(self.words, (column, position), key=lambda word: word[1:3]) - 1, 0)

    def find_word_indexes(self, spans: Sequence[Span]) -> list[int]:
        """The indexes of the words that start in `spans`, which has one span for each column."""
        return [
            index
            for index, (_, column, start, _) in enumerate(self.words)
            if spans[column].start <= start < spans[column].end
        ]

    def replace_words(self, swaps: Iterable[tuple[int, str]]) -> Text:
        parts = list(self.text)
        for index, replacement in sorted(swaps, reverse=True):
            _, column, start, end = self.words[index]
            parts[column] = parts[column][:start] + replacement + parts[column][end:]
        return tuple(parts)

    @staticmethod
    def from_words(text: Text, words: list[Word]) -> Document:
        """Build a document with explicit `words`, bypassing tokenisation."""
        document = Document(text)
        vars(document)["words"] = words
        return document

    def apply_word_edits(self, edits: Iterable[tuple[int, int, int, str, str]]) -> Document:
        """Apply those of `edits` that replace one whole word. Word indexes are preserved."""
        swaps = [
            (index, replacement)
            for column, start, end, replacement, _ in edits
            if self.words[index := self.find_word_index(column, start)][1:] == (column, start, end)
        ]
        return (
            Document.from_words(self.replace_words(swaps), self.locate_words_after_swaps(swaps))
            if swaps
            else self
        )

    def locate_words_after_swaps(self, swaps: Iterable[tuple[int, str]]) -> list[Word]:
        """Return every word with its offsets in `replace_words(swaps)`."""
        replacements = dict(swaps)
        shift = [0] * len(self.text)
        shifted_words = []
        for index, (old, column, start, _) in enumerate(self.words):
            new = replacements.get(index, old)
            new_start = start + shift[column]
            shifted_words.append(Word(new, column, new_start, new_start + len(new)))
            shift[column] += len(new) - len(old)
        return shifted_words


def _find_sentence_starts(text: str) -> list[int]:
    """Sorted offsets after each line break, and after each sentence that white space follows."""
    starts = {match.end() for match in _LINE_BREAK.finditer(text)}
    for window in _SPLITTER_WINDOW.finditer(text):
        encodable = _SURROGATE.sub("_", window[0])  # sentencex requires valid UTF-8.
        for boundary in sentencex.get_sentence_boundaries("en", encodable)[1:]:
            start = window.start() + boundary["start_index"]
            if text[start - 1].isspace() and not text[start].isspace():
                starts.add(start)
    return sorted(starts)


def _iter_word_spans(text: str, is_chinese: bool) -> Iterator[tuple[int, int]]:
    segments: Iterable[tuple[str, int, int]] = [(text, 0, len(text))]
    if is_chinese:
        segments = jieba.tokenize(text)
    for segment, offset, _ in segments:
        for match in _WORD_PATTERN.finditer(segment):
            if word := match.group().strip(_WORD_STRIP_CHARACTERS):
                start = offset + match.start() + match.group().index(word)
                yield start, start + len(word)


def match_case(replacement: str, original: str) -> str:
    """Return `replacement` in the letter case of `original`."""
    if len(original) > 1 and original.isupper():
        return replacement.upper()
    return replacement.capitalize() if original[0].isupper() else replacement.lower()


def is_blank(text: Text) -> bool:
    return not any(part.strip() for part in text)


def get_column_spans(text: Text) -> list[Span]:
    return [Span(column, 0, len(part)) for column, part in enumerate(text)]


def convert_to_text(model_input: str | Iterable[str]) -> Text:
    return (model_input,) if isinstance(model_input, str) else tuple(model_input)
