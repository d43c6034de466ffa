"""Which parts of a text may be edited."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Protocol

from textattack_dala.domain.diff import trim_edit
from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Document, Span, Text, Word, get_column_spans
from textattack_dala.edits.casing import Casing, detect_casing
from textattack_dala.edits.language import DEFAULT_LANGUAGE, Language
from textattack_dala.edits.source_code import find_code_spans

# Each starts only where a run of its characters does, so that a long run is scanned once.
LITERAL = re.compile(
    "|".join(
        [
            r"&lt;/?[A-Za-z][^<>]{0,300}?&gt;",  # Escaped tags.
            r"</?[A-Za-z][^<>]{0,200}>|&#?\w+;|\[(?:MASK|SEP|CLS|UNK|PAD)\]",  # Markup.
            r"(?i:\b(?:[a-z]{2,10}://|www\.|mailto:))\S+",  # URLs.
            r"(?<![\w.+-])[\w.+-]*@\w[\w.-]*",  # Addresses and handles.
            r"(?<![\w.-])[\w-]+(?:\.[\w-]+)*\.(?:[a-z]{2,}|COM|NET|ORG|UK)\b(?:[/?]\S+)?",  # Hosts.
            # Hashtags, code and paths.
            r"#\w+|`[^`\n]{1,200}`|(?<![^\s=(\"'])(?:[~.]{0,2}/|[A-Za-z]:\\)\w\S*",
            r"(?<![\w-])(?=[\w-]*[^\W\d])[\w-]*?(?:[\d_]|[a-z][A-Z])[\w-]*",  # AB-12, 4th, iPad.
            r"[$\u00a3\u20ac+-]?\d+(?:[.,:/-]\d+)+|[$\u00a3\u20ac]\d+",  # Amounts, times, dates.
        ]
    )
)
"""Text that is wrong if one character of it changes."""
_LETTERS = re.compile(r"[^\W\d_]{2,}(?:-[^\W\d_]+)*|[^\W\d_](?:-[^\W\d_]+)+|[\u4e00-\u9fff]")
_APOSTROPHES = ("'", "\N{RIGHT SINGLE QUOTATION MARK}")
_CLITICS = frozenset({"re", "ve", "ll", "em"})
_NAME_CONNECTOR = re.compile(r" (?:(?:and|&|of|the|for) ){1,2}")
_UNPROTECTED_RUN = re.compile(b"\0+")
MIN_TITLE_WORDS = 5
"""A shorter sentence in Title Case, in a text that is not, is taken for a name."""


class TextWindow(Protocol):
    """The members of a victim that limit edits."""

    @property
    def special_tokens(self) -> Sequence[str]: ...

    def get_visible_spans(self, text: Text) -> list[Span]: ...


class EditableSpans:
    """One text's editable words, and a predicate for any other span."""

    def __init__(
        self,
        document: Document,
        visible_spans: Sequence[Span],
        protected_spans: Iterable[Span],
        language: Language,
    ) -> None:
        self.document, self.visible_spans, self.language = document, visible_spans, language
        self.visible_indexes = document.find_word_indexes(visible_spans)
        self._protected_mask = _build_span_mask(document, protected_spans)
        for mask, column_text in zip(self._protected_mask, document.text, strict=True):
            for start, end in find_code_spans(column_text):  # Both ends too, to block insertions.
                mask[2 * start : 2 * end + 1] = b"\1" * (2 * (end - start) + 1)

    @cached_property
    def indexes(self) -> list[int]:
        """The indexes of the visible, unprotected alphabetic words outside contractions."""
        return [
            index
            for index in self.visible_indexes
            if _LETTERS.fullmatch((word := self.document.words[index]).text)
            and not _has_mask_overlap(self._protected_mask, word)
            and not _is_in_contraction(word, self.document.text[word.column])
        ]

    def is_editable(self, span: Span | Word, allow_names: bool = False) -> bool:
        window = self.visible_spans[span.column]
        is_visible = window.start <= span.start <= window.end
        if not is_visible or _has_mask_overlap(self._protected_mask, span):
            return False
        return allow_names or not _has_mask_overlap(self._name_mask, span)

    def has_protected_character(self, span: Span) -> bool:
        return 1 in self._protected_mask[span.column][2 * span.start + 1 : 2 * span.end : 2]

    def rewrite_column(self, column: int, rewrite: Callable[[str], str], kind: str) -> Edit | None:
        """Return one edit that applies `rewrite` to each unprotected run of `column`, names too.

        The edit spans from the first changed token to the last, and repeats the protected text
        between them verbatim. None if nothing changes.
        """
        original = self.document.text[column]
        pieces, offset = [], 0
        for run in _UNPROTECTED_RUN.finditer(self._protected_mask[column][1::2]):
            pieces += [original[offset : run.start()], rewrite(original[run.start() : run.end()])]
            offset = run.end()
        if (rewritten := "".join([*pieces, original[offset:]])) == original:
            return None
        return trim_edit(original, Edit(column, 0, len(original), rewritten, kind))

    @cached_property
    def _name_mask(self) -> list[bytearray]:
        document = self.document
        casings = [self._detect_casing(sentence) for sentence in document.sentences]
        # A dictionary of another language would take every word of a foreign row for a name.
        is_foreign = self.language.is_foreign(document.text)
        is_name = partial(Language.is_name, self.language) if is_foreign else self.language.is_name
        names = []
        for index in self.indexes:
            word = document.words[index]
            casing = casings[document.find_sentence_index(word.column, word.start)]
            if is_name(document, index, casing):
                names.append(word)
        connectors = [  # "Securities and Exchange Commission", "Lord of the Rings".
            Span(left.column, left.end, right.start)
            for left, right in pairwise(names)
            if left.column == right.column
            and _NAME_CONNECTOR.fullmatch(document.text[left.column], left.end, right.start)
        ]
        return _build_span_mask(document, [*names, *connectors])

    def _detect_casing(self, sentence: Span) -> Casing:
        """Return the column's casing, or TITLE for a long `sentence` such as a subject line."""
        column = self.document.text[sentence.column]
        column_text, casing = column[sentence.start : sentence.end], detect_casing(column)
        is_long = casing is Casing.SENTENCE and len(column_text.split()) >= MIN_TITLE_WORDS
        return Casing.TITLE if is_long and detect_casing(column_text) is Casing.TITLE else casing


@dataclass(frozen=True)
class EditPolicy:
    """Allows visible text, except literals, code, special tokens and `protected` phrases.

    `columns` holds the indexes of the columns that may change, or None for all.
    """

    victim: TextWindow | None = None
    protected: frozenset[str] = frozenset()
    columns: frozenset[int] | None = None
    language: Language = DEFAULT_LANGUAGE

    def find_editable_spans(self, document: Document) -> EditableSpans:
        text = document.text
        protected_spans = [
            Span(column, *match.span())
            for column, column_text in enumerate(text)
            for pattern in self._patterns
            for match in pattern.finditer(column_text)
        ]
        if self.columns is not None:
            protected_spans += [
                span for span in get_column_spans(text) if span.column not in self.columns
            ]
        visible_spans = (
            self.victim.get_visible_spans(text) if self.victim else get_column_spans(text)
        )
        return EditableSpans(document, visible_spans, protected_spans, self.language)

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        special_tokens = map(re.escape, self.victim.special_tokens if self.victim else ())
        longest_first = sorted(self.protected, key=lambda phrase: (-len(phrase), phrase))
        protected = (rf"(?i:(?<!\w){re.escape(phrase)}(?!\w))" for phrase in longest_first)
        extra_pattern = "|".join([*special_tokens, *protected])
        return [LITERAL, re.compile(extra_pattern)] if extra_pattern else [LITERAL]


@lru_cache(maxsize=256)
def get_default_editable_spans(text: Text, language: Language) -> EditableSpans:
    """Return the spans with no victim or option. A certificate holds only inside them."""
    return EditPolicy(language=language).find_editable_spans(Document(text))


def _build_span_mask(document: Document, spans: Iterable[Span | Word]) -> list[bytearray]:
    """Return a mask for each column: 1 at each character and each gap inside one of `spans`."""
    masks = [bytearray(2 * len(column_text) + 1) for column_text in document.text]
    for span in spans:
        # A whole column covers its two ends as well, so that nothing is added there either.
        inset = span.end - span.start < len(document.text[span.column])
        first, last = 2 * span.start + inset, 2 * span.end - inset
        masks[span.column][first : last + 1] = b"\1" * (last + 1 - first)
    return masks


def _has_mask_overlap(masks: list[bytearray], span: Span | Word) -> bool:
    return masks[span.column].find(1, 2 * span.start, 2 * span.end + 1) >= 0


def _is_in_contraction(word: Word, text: str) -> bool:
    """The "ll" of "we 'll", or the "doesn" of "doesn 't" and of its curly spelling."""
    right_context = text[word.end : word.end + 4].lstrip().lower()
    is_negated = (
        right_context.startswith(tuple(f"{mark}t" for mark in _APOSTROPHES))
        and not right_context[2:3].isalpha()
    )
    return is_negated or (
        word.text.lower() in _CLITICS and text.endswith(_APOSTROPHES, 0, word.start)
    )
