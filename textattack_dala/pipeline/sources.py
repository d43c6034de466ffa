"""The sources of a pipeline's rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from textattack_dala.data import DataOptions, DataRow, DataSource, Examples
from textattack_dala.data.checks import LABEL_CHECK_ROW_COUNT
from textattack_dala.data.names import get_default_columns
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.victims.rows import open_examples

logger = logging.getLogger(__name__)


class RowSource(Protocol):
    @property
    def options(self) -> DataOptions:
        """These also apply to the file of --calibrate-on."""

    def build_preview(self, label_names: Sequence[str]) -> Preview:
        """Describe the rows to a victim that does not list its classes."""

    def load_examples(self, context: VictimContext, target_class: int | None) -> Examples:
        """With a `target_class`, `options.count` counts the rows of the other classes."""


@dataclass(frozen=True)
class TableSource:
    """A file, a data set or a sequence of mappings."""

    data: DataSource
    options: DataOptions

    def build_preview(self, label_names: Sequence[str]) -> Preview:
        return Preview.from_data(self.data, self.options, label_names)

    def load_examples(self, context: VictimContext, target_class: int | None) -> Examples:
        manifest, options = context.kit.manifest, self.options
        if not options.label_map and manifest.label_map:
            mapping = ",".join(map("=".join, manifest.label_map.items()))
            logger.info("Using the kit's --label-map %r.", mapping)
            options = replace(options, label_map=manifest.label_map)

        def compute_attackable_mask(rows: Sequence[DataRow], has_labels: bool) -> list[bool]:
            if has_labels:
                return [row.label not in (None, target_class) for row in rows]
            # A row that the victim refuses is selected, and is later recorded as an error.
            predictions = context.reader.predict_classes([row.text for row in rows])
            return [prediction != target_class for prediction in predictions]

        row_filter = None if target_class is None else compute_attackable_mask
        name_variants = context.label_name_variants
        examples = open_examples(
            context.victim, self.data, name_variants, options, manifest.columns, row_filter
        )
        if manifest.columns and len(manifest.columns) != len(examples.columns):
            raise DalaError(
                f"The kit was fitted on {' and '.join(manifest.columns)}, but the data gives "
                f"{' and '.join(examples.columns)}. Name as many columns with --text-columns, or "
                "give --text once for each."
            )
        return examples


@dataclass(frozen=True)
class SingleTextSource:
    """One unlabelled text or pair. It takes the kit's column names if their count matches."""

    text: Text
    options: DataOptions

    def __post_init__(self) -> None:
        if not 0 < len(self.text) <= 2:
            raise DalaError("A classifier reads one text or a pair: give --text once or twice.")

    def build_preview(self, label_names: Sequence[str]) -> Preview:
        return self._build_table_source(()).build_preview(label_names)

    def load_examples(self, context: VictimContext, target_class: int | None) -> Examples:
        source = self._build_table_source(context.kit.manifest.columns)
        return source.load_examples(context, target_class)

    def _build_table_source(self, columns: Sequence[str]) -> TableSource:
        if len(columns) != len(self.text):
            columns = get_default_columns(len(self.text))
        row = dict(zip(columns, self.text, strict=True))
        return TableSource([row], DataOptions(columns, seed=self.options.seed))


@dataclass(frozen=True)
class ExamplesSource:
    """Rows whose labels are already class indexes."""

    examples: Examples
    options: DataOptions
    victim_outputs: Sequence[str] = ()
    """The outputs that an earlier run observed, for a victim that does not list its classes."""

    def build_preview(self, label_names: Sequence[str]) -> Preview:
        # A victim that abstains on the built-in probes shows its answer format only on these.
        rows = self.examples.sample_rows(LABEL_CHECK_ROW_COUNT) if self.victim_outputs else []
        texts = [row.text for row in rows]
        return Preview(self.examples.columns, texts, label_names, classes=self.victim_outputs)

    def load_examples(self, context: VictimContext, target_class: int | None) -> Examples:
        return self.examples
