"""The result of attacking one row, before it is graded."""

from collections.abc import Sequence
from dataclasses import dataclass

from textattack_dala.data import DataRow
from textattack_dala.domain.edit import Edit, apply_edits
from textattack_dala.domain.failures import describe_error, format_traceback, is_row_error
from textattack_dala.domain.record import CoverageGap, Record, Status, build_stored_edits
from textattack_dala.inference.readings import Readings


@dataclass(frozen=True)
class AttackOutcome:
    """`successes` holds one edit set per success. `readings` saves the grader repeated queries."""

    status: Status
    label: int | None = None
    successes: Sequence[Sequence[Edit]] = ()
    queries: int = 0
    seconds: float = 0.0
    error: str | None = None
    readings: Sequence[Readings] = ()
    traceback: str | None = None
    gap: CoverageGap | None = None
    """Why the row is no evidence of robustness if it has no success."""
    fallback: Sequence[Edit] = ()
    """A success with certified edits only, which counts if the judge rejects the others."""
    attempts: Sequence[Sequence[Edit]] = ()
    """A few edit sets that did not flip. Their readings are among `readings`."""
    abstentions: Sequence[Sequence[Edit]] = ()
    """The edit sets on which the victim abstained."""

    @staticmethod
    def from_error(error: Exception, label: int | None, seconds: float = 0.0) -> AttackOutcome:
        """Re-raise `error` unless it is due to the row, the victim or the user's code."""
        if not is_row_error(error):
            raise error
        message, traceback = describe_error(error), format_traceback(error)
        return AttackOutcome("error", label, seconds=seconds, error=message, traceback=traceback)

    def to_record(self, row: DataRow, columns: Sequence[str]) -> Record:
        record, *alternatives = [
            Record(
                index=row.source_index,
                label=self.label,
                status=self.status,
                original=dict(zip(columns, row.text, strict=True)),
                adversarial=dict(zip(columns, apply_edits(row.text, edits), strict=True))
                if edits
                else None,
                edits=build_stored_edits(edits, columns),
            )
            for edits in [*self.successes, *filter(None, [self.fallback])] or [()]
        ]
        record.queries, record.seconds = self.queries, round(self.seconds, 4)
        record.error, record.traceback, record.alternatives = (
            self.error,
            self.traceback,
            alternatives,
        )
        smallest_abstention = min(self.abstentions, key=len, default=())
        record.abstention_edits = build_stored_edits(smallest_abstention, columns)
        record.set_gap(self.gap)
        return record
