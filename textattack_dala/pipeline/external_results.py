"""Read another tool's results: TextAttack's CSV log, or any table of original and edited texts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from textattack_dala.data import DataRow
from textattack_dala.data.checks import LABEL_CHECK_ROW_COUNT
from textattack_dala.data.examples import validate_text
from textattack_dala.data.grid import ParsingHints
from textattack_dala.data.labels import LabelMatcher, normalise_label
from textattack_dala.data.layout import Layout
from textattack_dala.data.names import get_default_columns, normalise_name
from textattack_dala.data.preview import Preview
from textattack_dala.data.sources import open_table
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text

COLUMN_NAMES_BY_ROLE = {
    "original": ("original", "original_text"),
    "adversarial": ("adversarial", "perturbed_text", "adversarial_text"),
    "label": ("label", "ground_truth_output"),
    "queries": ("queries", "num_queries"),
    "status": ("result_type",),
}
_SPLIT_TOKEN = "<SPLIT>"
# TextAttack marks each changed word, and each column name of a pair, in one of three styles.
_MARKER_PATTERN = re.compile(r"\[\[\[\[(\w+)\]\]\]\]|\[\[([^\[\]]+)\]\]")
_PAIR_PATTERN = re.compile(rf"(?s)\[*\w+\]*: .*{_SPLIT_TOKEN}\[*\w+\]*: ")
_COLOUR_CODE_PATTERN = re.compile(r"\x1b\[[\d;]*match|<font color = \w+>|</font>")


class ExternalResult(NamedTuple):
    row: DataRow
    edited_text: Text | None
    query_count: int


class ExternalResultsFile:
    def __init__(self, source: str, layout: Layout) -> None:
        hints = ParsingHints([name for names in COLUMN_NAMES_BY_ROLE.values() for name in names])
        self.source, self._table = source, open_table(source, ("train", "test"), layout, hints)
        self._column_by_role = {
            role: next(
                (column for column in self._table.columns if normalise_name(column) in names), ""
            )
            for role, names in COLUMN_NAMES_BY_ROLE.items()
        }
        for role in ("original", "adversarial", "label"):
            if not self._column_by_role[role]:
                raise DalaError(
                    f"{source} needs a column named {' or '.join(COLUMN_NAMES_BY_ROLE[role])}. "
                    f"Its columns are {', '.join(self._table.columns)}."
                )

    def infer_columns(self) -> Sequence[str]:
        """Infer from the first row whether the input is one text or a pair."""
        first_original = next(self._table.rows(), {}).get(self._column_by_role["original"])
        if isinstance(first_original, Mapping):
            return list(first_original)
        is_logged_pair = self._column_by_role["status"] and _PAIR_PATTERN.match(
            _COLOUR_CODE_PATTERN.sub("", str(first_original))
        )
        return get_default_columns(
            len(first_original) if isinstance(first_original, list) else 1 + bool(is_logged_pair)
        )

    def build_preview(self, label_names: Sequence[str]) -> Preview:
        columns = self.infer_columns()
        texts = [
            result.row.text
            for result in islice(self.read_results(None, columns), LABEL_CHECK_ROW_COUNT)
        ]
        labels = Counter(str(row.get(self._column_by_role["label"])) for row in self._table.rows())
        return Preview(columns, texts, label_names, [labels])

    def read_results(
        self, matcher: LabelMatcher | None, columns: Sequence[str]
    ) -> Iterator[ExternalResult]:
        """With no `matcher`, the rows have no labels."""
        column_by_role = self._column_by_role
        for index, record in enumerate(self._table.rows()):
            location = f"Row {index + 1} of {self.source}"
            values = [record.get(column_by_role[side]) for side in ("original", "adversarial")]
            if column_by_role["status"]:
                values = _parse_textattack_texts(
                    values, str(record[column_by_role["status"]]), len(columns)
                )
            original = _parse_text(values[0], columns, location)
            edited = _parse_text(values[1], columns, location) if values[1] else None
            label = (
                matcher.match_label(record.get(column_by_role["label"]), location)
                if matcher
                else None
            )
            queries = normalise_label(
                record.get(column_by_role["queries"]) if column_by_role["queries"] else None
            )
            yield ExternalResult(
                DataRow(index, original, label), edited, int(queries) if queries.isdecimal() else 0
            )


def _parse_textattack_texts(values: list[Any], result_type: str, column_count: int) -> list[Any]:
    original, edited = (_COLOUR_CODE_PATTERN.sub("", str(value)) for value in values)
    # Brackets that occur identically in both texts are literal, and do not mark a change.
    literal_brackets = {match[0] for match in _MARKER_PATTERN.finditer(original) if match[2]} & {
        match[0] for match in _MARKER_PATTERN.finditer(edited)
    }
    texts = []
    for logged_text in (original, edited):
        unmarked = _MARKER_PATTERN.sub(
            lambda match: match[0] if match[0] in literal_brackets else match[1] or match[2],
            logged_text,
        )
        if column_count == 1:
            texts.append([unmarked.replace(_SPLIT_TOKEN, "\n")])
        else:
            parts = re.split(rf"(?:^|{_SPLIT_TOKEN})\w+: ", unmarked, maxsplit=column_count)[1:]
            texts.append([part.replace(_SPLIT_TOKEN, "\n") for part in parts])
    was_attacked = result_type.strip().lower() in ("successful", "maximized", "failed")
    return [texts[0], texts[1] if was_attacked else None]


def _parse_text(value: Any, columns: Sequence[str], location: str) -> Text:
    if isinstance(value, Mapping):
        value = [value[name] for name in (columns if value.keys() == set(columns) else value)]
    parts = value if isinstance(value, list) else [value]
    if len(parts) != len(columns):
        raise DalaError(f"{location} has {len(parts)} texts, and the victim reads {len(columns)}.")
    return tuple(validate_text(part, location) for part in parts)
