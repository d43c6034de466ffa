"""The models of the files that `dala replay` writes. docs/regression.md documents the keys."""

from collections import Counter
from typing import Literal, get_args

from pydantic import BaseModel

from textattack_dala.domain.record import Record, ResultLine, StoredEdit
from textattack_dala.storage.checks import GatedResult

ReplayOutcome = Literal["fixed", "still_wrong", "newly_wrong", "unanswered"]
REPLAY_OUTCOMES: tuple[ReplayOutcome, ...] = get_args(ReplayOutcome)


class ReplaySettings(BaseModel):
    format: Literal[1] = 1
    run: str
    findings_digest: str
    model: str
    fingerprint: str
    classes: dict[str, str]
    """The new model's name for each class of the run that has a finding."""


class ReplayedFinding(BaseModel):
    id: str
    adversarial: dict[str, str]
    edits: list[StoredEdit]
    answer: str | None
    outcome: ReplayOutcome

    @property
    def kinds(self) -> list[str]:
        return sorted({edit.kind for edit in self.edits})


class ReplayedRow(ResultLine):
    """One line of results.jsonl, with the new model's class names. None means no answer."""

    label: str
    original: dict[str, str]
    clean_answer: str | None
    findings: list[ReplayedFinding]

    @property
    def is_wrong_when_clean(self) -> bool:
        return self.clean_answer != self.label

    def mark_edits(self, finding: ReplayedFinding) -> dict[str, list[str | list[str]]]:
        fields = {"index": self.index, "label": None, "status": "succeeded", "edits": finding.edits}
        return Record.model_validate(fields | {"original": self.original}).split_columns_at_edits()


class OutcomeCounts(BaseModel):
    """The number of findings with each outcome."""

    fixed: int = 0
    still_wrong: int = 0
    newly_wrong: int = 0
    """The original text is misclassified too, so the effect of the edit is unknown."""
    unanswered: int = 0

    @staticmethod
    def from_counter(outcomes: Counter[ReplayOutcome]) -> OutcomeCounts:
        return OutcomeCounts(**{outcome: outcomes[outcome] for outcome in REPLAY_OUTCOMES})

    @property
    def total(self) -> int:
        return self.fixed + self.unfixed

    @property
    def unfixed(self) -> int:
        return self.still_wrong + self.newly_wrong + self.unanswered


class ReplaySummary(GatedResult):
    """The outcome counts and the gate checks of a replay, as stored in summary.json.

    Example:
        >>> replayed.counts.fixed, replayed.by_kind["typo"].unfixed, replayed.gate_failure
    """

    run: str
    counts: OutcomeCounts
    by_kind: dict[str, OutcomeCounts]
    separation_problem: str | None = None
    """Why the run's clean rows do not show that the new model separates the classes."""
    notes: list[str]
    settings: ReplaySettings
    versions: dict[str, str]
