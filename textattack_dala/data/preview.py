"""Sample rows, for a victim whose classes must be inferred from its answers."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from textattack_dala.data.checks import FALLBACK_CALIBRATION_ROW_COUNT, LABEL_CHECK_ROW_COUNT
from textattack_dala.data.columns import NO_LABEL_COLUMN
from textattack_dala.data.examples import TEST_SPLITS, DataOptions, DataSource, Examples
from textattack_dala.data.grid import AmbiguousHeaderError
from textattack_dala.data.labels import NO_LABEL, normalise_label
from textattack_dala.domain.text import Text, is_blank

MAX_CLASS_COUNT = 2000
MIN_ROWS_PER_OBSERVED_LABEL = 10
"""A label that is never predicted on this many of its rows is not one of the victim's classes."""


@dataclass(frozen=True)
class Preview:
    """`label_names` is --label-names. `value_counts` has a counter for each non-text column."""

    columns: Sequence[str]
    texts: Sequence[Text] = ()
    label_names: Sequence[str] = ()
    value_counts: Sequence[Counter[str]] = field(default_factory=list)
    classes: Sequence[str] = ()
    """The victim's classes, as stored by an earlier run."""

    @staticmethod
    def from_data(
        data: DataSource,
        options: DataOptions,
        label_names: Sequence[str] = (),
        splits: Sequence[str] = TEST_SPLITS,
    ) -> Preview:
        sampling = replace(options, count=FALLBACK_CALIBRATION_ROW_COUNT, shuffle=True, seed=0)
        rows = open_unlabelled_examples(data, sampling, label_names, splits)
        value_counts = {
            name: Counter[str]() for name in rows.table.columns if name not in rows.columns
        }
        for record in rows.table.rows() if value_counts else ():
            for name, counts in value_counts.items():
                if len(counts) <= MAX_CLASS_COUNT:
                    value = record.get(name)
                    counts["" if value is None else str(value).strip()] += 1
        mapped = set(map(normalise_label, options.label_map))
        for counts in value_counts.values():
            for value in [value for value in counts if normalise_label(value) in mapped]:
                del counts[value]
        texts = [
            row.text
            for row in rows.sample_rows(FALLBACK_CALIBRATION_ROW_COUNT)
            if not is_blank(row.text)
        ]
        label_like_counts = [
            counts for counts in value_counts.values() if len(counts) <= MAX_CLASS_COUNT
        ]
        return Preview(rows.columns, texts[:LABEL_CHECK_ROW_COUNT], label_names, label_like_counts)

    def find_rare_labels(self, predicted_labels: Sequence[str]) -> list[str]:
        """Return the rare, unpredicted labels of the column that best fits `predicted_labels`."""
        keys = set(map(normalise_label, predicted_labels))

        def count_matching_rows(counts: Counter[str]) -> int:
            return sum(count for value, count in counts.items() if normalise_label(value) in keys)

        counts = max(self.value_counts, key=count_matching_rows, default=Counter[str]())
        # A punctuation or Unicode variant of a label is excluded, so that its row raises an error.
        rare_labels = {
            _strip_non_alphanumeric(value): value
            for value, count in reversed(counts.most_common())
            if count * len(self.texts) < MIN_ROWS_PER_OBSERVED_LABEL * counts.total()
            and normalise_label(value) not in NO_LABEL
        }
        is_label_column = count_matching_rows(counts) > counts.total() / 4
        return (
            [
                rare_labels[key]
                for key in rare_labels.keys() - map(_strip_non_alphanumeric, predicted_labels)
            ]
            if is_label_column
            else []
        )


def open_unlabelled_examples(
    data: DataSource,
    options: DataOptions,
    label_names: Sequence[str] = (),
    splits: Sequence[str] = TEST_SPLITS,
    *,
    log_description: bool = False,
) -> Examples:
    """Open the texts of `data` where the victim's classes are unknown, and ignore its labels."""
    unlabelled = replace(options, label_column=NO_LABEL_COLUMN, label_map={})
    expected_labels = [*label_names, *options.label_map, "0", "1"]
    open_examples = partial(
        Examples.open_source,
        data,
        [expected_labels],
        splits=splits,
        log_description=log_description,
    )
    try:
        return open_examples(unlabelled)
    except AmbiguousHeaderError:
        # The victim's classes may resolve the header later. Losing one row here is harmless.
        return open_examples(replace(unlabelled, layout=replace(options.layout, header=True)))


def _strip_non_alphanumeric(label: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", normalise_label(label))))
