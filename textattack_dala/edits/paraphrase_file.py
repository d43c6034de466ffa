"""A paraphrases file: for each text, the substitutions that a language model wrote for it."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeGuard

from textattack_dala.domain.diff import trim_edit
from textattack_dala.domain.edit import Edit
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest, wrap_parse_errors
from textattack_dala.domain.text import Text
from textattack_dala.edits.substitution_tags import PARAPHRASE_KIND
lazy from textattack_dala.data.json_files import read_json_records

logger = logging.getLogger(__name__)

type Substitution = tuple[str, str]
"""A substring of a text, and its replacement."""

MAX_SUBSTITUTION_COUNT = 10_000
"""For one text."""
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, kana and Han, in which a word may end after any character."""
_WORD_INTERIOR = re.compile(rf"[^\W{_UNSPACED_SCRIPTS}]{{2}}")


@dataclass(frozen=True)
class Paraphrases:
    """`substitutions` is keyed by `get_text_key` of one column's text."""

    substitutions: Mapping[str, Sequence[Substitution]] = field(default_factory=dict)

    @staticmethod
    def load(path: str | Path) -> Paraphrases:
        return Paraphrases.from_rows(read_paraphrase_rows(Path(path).expanduser()), path)

    @staticmethod
    def from_rows(rows: Iterable[Mapping[str, Any]], path: str | Path) -> Paraphrases:
        """Validate the `rows` of the file `path`. Rows with the same text are merged."""
        merged: dict[str, dict[Substitution, None]] = {}
        for row_number, row in enumerate(rows, start=1):
            columns, pairs = _parse_row(row, f"{path}, row {row_number}")
            for column in columns:
                unique_pairs = merged.setdefault(get_text_key(column), {})
                unique_pairs |= dict.fromkeys(pairs)
                if len(unique_pairs) > MAX_SUBSTITUTION_COUNT:
                    raise DalaError(
                        f"{path}, row {row_number}: the text has more than "
                        f"{MAX_SUBSTITUTION_COUNT:,} substitutions."
                    )
        return Paraphrases({key: list(pairs) for key, pairs in merged.items()})

    @cached_property
    def digest(self) -> str:
        return compute_digest(sorted(self.substitutions.items()))

    def __contains__(self, column_text: str) -> bool:
        return get_text_key(column_text) in self.substitutions

    def check_coverage(self, texts: Iterable[Text], path: str | Path) -> None:
        """Warn if the file `path` has no line for some of `texts`, and raise if it has none."""
        counts = Counter(any(column in self for column in text) for text in texts)
        advice = "Run `dala paraphrase` on the same data to add them."
        if not counts[True]:
            raise DalaError(f"{path} has no line for any of these rows. {advice}")
        if counts[False]:
            logger.warning(
                f"{path} has no line for {counts[False]:,} of {counts.total():,} rows. {advice}"
            )

    def list_edits(self, text: Text, original: Text | None = None) -> list[Edit]:
        """Return an edit for each occurrence in `text` of each substitution of `original`.

        `original` defaults to `text`.
        """
        edits = (
            edit
            for column, original_text in enumerate(original or text)
            for substitution in self.substitutions.get(get_text_key(original_text), ())
            for edit in locate_substitution(text[column], column, substitution)
        )
        return list(dict.fromkeys(edits))


def get_text_key(column_text: str) -> str:
    """Return the same key for texts that differ only in white space or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", column_text).split())


def find_whole_words(text: str, words: str) -> list[int]:
    """Return the offsets at which `words` occurs in `text` without splitting a word."""
    return [
        match.start()
        for match in re.finditer(re.escape(words), text)
        if not any(offset and _WORD_INTERIOR.match(text, offset - 1) for offset in match.span())
    ]


def find_occurrences(text: str, old: str) -> list[int]:
    """Return the offsets of `old` as whole words or, for a part of a word, its only offset."""
    return find_whole_words(text, old) or ([text.index(old)] if text.count(old) == 1 else [])


def locate_substitution(column_text: str, column: int, substitution: Substitution) -> list[Edit]:
    """Return an edit for each occurrence, without the unchanged words at either end."""
    old, new = substitution
    return [
        _trim_context(column_text, Edit(column, start, start + len(old), new, PARAPHRASE_KIND))
        for start in find_occurrences(column_text, old)
        if old != new
    ]


def _trim_context(column_text: str, edit: Edit) -> Edit:
    """An insertion or a deletion keeps its context, so that no other edit replaces that word."""
    trimmed = trim_edit(column_text, edit)
    is_replacement = (
        column_text[trimmed.start : trimmed.end].strip() and trimmed.replacement.strip()
    )
    return trimmed if is_replacement else edit


def read_paraphrase_rows(path: Path) -> Iterator[Mapping[str, Any]]:
    if not path.is_file():
        raise DalaError(f"There is no paraphrases file {path}. `dala paraphrase` writes one.")
    with wrap_parse_errors(path):
        yield from read_json_records(str(path), lambda: path.open(encoding="utf-8-sig"))


def _parse_row(row: Mapping[str, Any], location: str) -> tuple[list[str], list[Substitution]]:
    """`text` is one column or a list of them."""
    values = {key.strip().lower(): value for key, value in row.items()}
    text, pairs = values.get("text"), values.get("substitutions")
    columns = text if isinstance(text, list) else [text]
    if not (_is_string_list(columns) and isinstance(pairs, list)):
        raise DalaError(
            f'{location}: expected {{"text": TEXT, "substitutions": [[OLD, NEW], ...]}}.'
        )
    for pair in pairs:
        if not (_is_string_list(pair) and len(pair) == 2 and pair[0]):
            raise DalaError(
                f"{location}: a substitution must be [OLD, NEW], two strings of which OLD is not "
                f"empty; got {pair!r:.80}."
            )
    return columns, [(old, new) for old, new in pairs]


def _is_string_list(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
