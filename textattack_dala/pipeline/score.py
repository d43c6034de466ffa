"""`dala score FILE`: present another tool's results as a row source and an attacker."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from more_itertools import peekable

from textattack_dala.data import DataOptions, DataRow, Examples
from textattack_dala.data.labels import LabelMatcher
from textattack_dala.data.preview import Preview
from textattack_dala.domain.diff import diff_texts
from textattack_dala.domain.record import CoverageGap, Status
from textattack_dala.inference.readings import NO_ANSWER
from textattack_dala.pipeline.attackers import ProgressCallback
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.pipeline.external_results import ExternalResult, ExternalResultsFile
from textattack_dala.pipeline.outcome import AttackOutcome
from textattack_dala.storage.settings import AttackSettings


@dataclass(frozen=True)
class ExternalResultsSource:
    """The original texts of `file`."""

    file: ExternalResultsFile
    options: DataOptions

    def build_preview(self, label_names: Sequence[str]) -> Preview:
        return self.file.build_preview(label_names)

    def load_examples(self, context: VictimContext, target_class: int | None) -> Examples:
        return Examples.from_rows(
            self.file.source,
            self._resolve_columns(context),
            len(context.label_names),
            lambda: (result.row for result in self.read_results(context)),
        )

    def read_results(self, context: VictimContext) -> Iterator[ExternalResult]:
        aliases = decision.aliases if (decision := context.victim.decision) else {}
        matcher = LabelMatcher(context.label_name_variants, aliases | dict(self.options.label_map))
        return self.file.read_results(matcher, self._resolve_columns(context))

    def _resolve_columns(self, context: VictimContext) -> Sequence[str]:
        return context.kit.manifest.columns or self.file.infer_columns()


class ExternalResultsAttacker:
    """Replays the edited texts of `source`. The victim, not the file, determines each status."""

    expected_query_count = 50.0  # The cost of judging a row, in victim queries.

    def __init__(self, source: ExternalResultsSource, context: VictimContext) -> None:
        self.source, self.context = source, context
        self._has_edits = any(
            result.edited_text not in (None, result.row.text)
            for result in source.read_results(context)
        )
        self._pending_results = peekable(source.read_results(context))
        self._buffered_results: dict[int, ExternalResult] = {}

    def get_settings(self) -> AttackSettings:
        digest = hashlib.sha256()
        for result in self.source.read_results(self.context):
            digest.update(json.dumps(result).encode())
        name = Path(self.source.file.source).stem
        return AttackSettings.model_validate(
            {"attack": name, "results_digest": digest.hexdigest()[:32]}
        )

    def attack_rows(self, rows: Sequence[DataRow], on_end: ProgressCallback) -> list[AttackOutcome]:
        if not rows:
            return []
        results, victim = self._fetch_results(rows), self.context.victim
        edited_texts = [result.edited_text or result.row.text for result in results]
        original_readings = victim.read([row.text for row in rows]).require_finite()
        edited_predictions = victim.read(edited_texts).require_finite().predictions
        outcomes = []
        for index, row in enumerate(rows):
            is_correct = original_readings.predictions[index] == row.label
            is_edited = edited_texts[index] != row.text
            is_flipped = edited_predictions[index] not in (row.label, NO_ANSWER)
            is_success = is_correct and is_edited and is_flipped
            status: Status = "succeeded" if is_success else "failed" if is_correct else "skipped"
            successes = [diff_texts(row.text, edited_texts[index])] if is_success else []
            query_count = results[index].query_count
            # A table may omit the edited text of a failed row, so that alone is no coverage gap.
            is_untried = query_count == 1 or not (query_count or self._has_edits)
            gap: CoverageGap | None = "no_edits" if is_untried and not is_edited else None
            readings = [original_readings.select_rows([index])]
            is_abstention = is_correct and is_edited and edited_predictions[index] == NO_ANSWER
            abstentions = [diff_texts(row.text, edited_texts[index])] if is_abstention else []
            outcomes.append(
                AttackOutcome(
                    status,
                    row.label,
                    successes,
                    query_count,
                    readings=readings,
                    gap=gap,
                    abstentions=abstentions,
                )
            )
            on_end()
        return outcomes

    def _fetch_results(self, rows: Sequence[DataRow]) -> list[ExternalResult]:
        """Rows arrive in order. The buffer serves the per-row retries of a failed chunk."""
        first_index, last_index = rows[0].source_index, rows[-1].source_index
        buffer = self._buffered_results = {
            index: result
            for index, result in self._buffered_results.items()
            if index >= first_index
        }
        pending = self._pending_results
        while pending and pending.peek().row.source_index <= last_index:
            if (result := next(pending)).row.source_index >= first_index:
                buffer[result.row.source_index] = result
        return [buffer[row.source_index] for row in rows]
