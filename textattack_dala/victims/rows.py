"""Open a data source with the victim's classes and decision rule."""

from collections.abc import Sequence
from dataclasses import replace

from textattack_dala.data import DataOptions, DataSource, Examples
from textattack_dala.data.examples import TEST_SPLITS, LabelHints, RowFilter
from textattack_dala.victims.base import Victim


def open_examples(
    victim: Victim,
    data: DataSource,
    spellings: Sequence[Sequence[str]],
    options: DataOptions,
    default_columns: Sequence[str] = (),
    row_filter: RowFilter | None = None,
    splits: Sequence[str] = TEST_SPLITS,
) -> Examples:
    """Under --positive, the label column defaults to that name, and other classes are negative."""
    decision, multi_label_names = victim.decision, victim.multi_label_names
    if decision:
        options = replace(options, label_map=decision.aliases | dict(options.label_map))
    default_column = decision.label if decision and not multi_label_names else None
    hints = LabelHints(default_column, victim.abstain_label, multi_label_names)
    return Examples.open_source(
        data, spellings, options, default_columns, splits, label_hints=hints, row_filter=row_filter
    )
