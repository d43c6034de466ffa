"""Attack and grade the rows of one chunk. Every use of a model goes through `call_model`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from textattack_dala.data import DataRow
from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.failures import is_row_error
from textattack_dala.domain.record import Record
from textattack_dala.domain.text import is_blank
from textattack_dala.inference.model_thread import call_model
from textattack_dala.inference.readings import NO_ANSWER
from textattack_dala.pipeline.attackers import Attacker, BatchedAttacker, ProgressCallback, Refusal
from textattack_dala.pipeline.grading import Grader
from textattack_dala.pipeline.outcome import AttackOutcome
from textattack_dala.pipeline.stored_answers import store_answers


@dataclass(frozen=True)
class ChunkProcessor:
    """Without `has_labels`, each row's label is the victim's prediction."""

    attacker: Attacker
    grader: Grader
    columns: Sequence[str]
    has_labels: bool
    on_end: ProgressCallback

    def process_chunk(self, rows: Sequence[DataRow]) -> list[Record]:
        """After a row error, retry each row alone to isolate it."""
        try:
            return self._attack_and_grade_rows(rows) if rows else []
        except Exception as error:
            if len(rows) > 1 and is_row_error(error):
                return [record for row in rows for record in self.process_chunk([row])]
            outcome = AttackOutcome.from_error(error, rows[0].label)
            return [outcome.to_record(rows[0], self.columns)]

    def _attack_and_grade_rows(self, rows: Sequence[DataRow]) -> list[Record]:
        if not self.has_labels:
            readings = call_model(lambda: self.grader.victim.read([row.text for row in rows]))
            predictions = readings.require_finite().predictions
            labels = (None if prediction == NO_ANSWER else prediction for prediction in predictions)
            rows = [row._replace(label=label) for row, label in zip(rows, labels, strict=True)]
        attackable_rows = [row for row in rows if row.label is not None and not is_blank(row.text)]
        outcomes = dict(
            zip(
                attackable_rows,
                self.attacker.attack_rows(attackable_rows, self.on_end),
                strict=True,
            )
        )
        pairs = [(row, outcomes.get(row, AttackOutcome("skipped", row.label))) for row in rows]
        records = self._grade_outcomes(pairs)
        if isinstance(self.attacker, BatchedAttacker):
            # Certified edits come first, because they do not depend on the judge.
            for is_certified_only in (True, False):
                self._replace_refused_successes(self.attacker, pairs, records, is_certified_only)
        return records

    def _grade_outcomes(self, pairs: Sequence[tuple[DataRow, AttackOutcome]]) -> list[Record]:
        records = [outcome.to_record(row, self.columns) for row, outcome in pairs]
        cached_readings = [reading for _, outcome in pairs for reading in outcome.readings]
        readings = call_model(lambda: self.grader.grade_records(records, cached_readings))
        for record, (row, outcome) in zip(records, pairs, strict=True):
            if outcome.fallback and record.is_finding:
                fallback_text = apply_edits(row.text, outcome.fallback)
                record.alternatives = [
                    alternative
                    for alternative in record.alternatives
                    if alternative.get_text("adversarial") != fallback_text
                ]
            if self.grader.victim.is_black_box:
                store_answers(record, outcome.attempts, readings)
        return records

    def _replace_refused_successes(
        self,
        attacker: BatchedAttacker,
        pairs: Sequence[tuple[DataRow, AttackOutcome]],
        records: Sequence[Record],
        is_certified_only: bool,
    ) -> None:
        """Search once more in each row that the verdict has left without a finding."""
        refused = [
            (Refusal(row, record.queries, [*chain(*outcome.successes)]), record)
            for (row, outcome), record in zip(pairs, records, strict=True)
            if record.valid is False and attacker.can_search_again(record, is_certified_only)
        ]
        if not refused:
            return
        refusals = [refusal for refusal, _ in refused]
        outcomes = attacker.search_again(refusals, is_certified_only)
        retries = self._grade_outcomes(
            [(refusal.row, outcome) for refusal, outcome in zip(refusals, outcomes, strict=True)]
        )
        for (_, record), retry in zip(refused, retries, strict=True):
            record.queries += retry.queries
            record.confirmation_queries += retry.confirmation_queries
            record.seconds = round(record.seconds + retry.seconds, 4)
            if retry.is_finding:
                record.answers += [answer for answer in retry.answers if answer.edits]
                record.set_successes([retry, *record.all_records])
