"""Select the findings of a run that a replay sends to the new model."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.record import Record
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.reviews import compute_finding_id, load_reviews
from textattack_dala.evaluation.separation import compute_class_quota
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.settings import ControlRow, RunSettings

MAX_PREVIEW_TEXT_COUNT = 32


class SourceFindings(ABC):
    """The findings of an attack or a scan. A subclass's constructor calls `_index_findings`."""

    path: Path
    run_id: str
    settings: RunSettings
    notes: list[str]
    multi_label_names: Sequence[str] = ()

    @abstractmethod
    def group_by_row(self) -> Iterator[list[Record]]:
        """Yield the findings of each row that has any."""

    @abstractmethod
    def generate_clean_rows(self) -> Iterator[tuple[Text, int | None]]:
        """Yield the text and the label of each row that the run's victim answered."""

    def sample_clean_rows(self) -> list[tuple[Text, int]]:
        """Return (text, label) for the first rows of each class."""
        quota = compute_class_quota(len(self.settings.label_names))
        rows, counts = [], Counter[int]()
        for text, label in self.generate_clean_rows():
            if label is not None and label >= 0 and counts[label] < quota:
                counts[label] += 1
                rows.append((text, label))
        return rows

    def _index_findings(self) -> None:
        self.kinds, self.labels = set[str](), set[int]()
        self.preview_texts: list[Text] = []
        self.row_count, digest = 0, hashlib.sha256()
        for findings in self.group_by_row():
            self.row_count += 1
            self.labels.add(findings[0].label or 0)
            self.kinds.update(kind for success in findings for kind in success.kinds)
            if len(self.preview_texts) < MAX_PREVIEW_TEXT_COUNT:
                self.preview_texts.append(findings[0].get_text("original"))
            digest.update("".join(map(compute_finding_id, findings)).encode())
        self.digest = digest.hexdigest()[:32]


class AttackFindings(SourceFindings):
    """A run's findings, as corrected by reviews. `include_unjudged` adds unjudged successes."""

    def __init__(self, run: RunDirectory, review_file: Path | None, include_unjudged: bool) -> None:
        self._run, self._include_unjudged = run, include_unjudged
        self._reviews = load_reviews(run, review_file)
        self.path, self.run_id, self.settings = run.path, self._reviews.run_id, run.settings
        unjudged_count = record_count = 0
        for record in run.read_records():
            record_count += 1
            unjudged_count += sum(map(self._reviews.is_unjudged, record.all_records))
        if record_count < self.settings.rows:
            raise DalaError(f"{run.path} is unfinished. Run its attack again first.")
        self.notes = [self._describe_unjudged(unjudged_count)] if unjudged_count else []
        self._index_findings()

    def group_by_row(self) -> Iterator[list[Record]]:
        return filter(None, map(self._select_findings, self._run.read_records()))

    def generate_clean_rows(self) -> Iterator[tuple[Text, int | None]]:
        """Control rows are included."""
        for row in chain[Record | ControlRow](self._run.read_records(), self.settings.control_rows):
            if row.original and row.prediction is not None:
                label = row.label if self.settings.has_labels else row.prediction
                yield tuple(row.original.values()), label

    def _select_findings(self, row: Record) -> list[Record]:
        return [
            success
            for success in row.all_records
            if success.adversarial
            and (
                self._reviews.is_finding(success)
                or (self._include_unjudged and self._reviews.is_unjudged(success))
            )
        ]

    def _describe_unjudged(self, unjudged_count: int) -> str:
        note = f"Successes whose meaning no judge has read: {unjudged_count:,}."
        if self._include_unjudged:
            return f"{note} They count as findings here."
        return (
            f"{note} They are left out. `dala score` judges them, and --unjudged asks them as they "
            "are."
        )
