"""Select the flips of a scan that a replay sends to the new model."""

from collections.abc import Iterator, Sequence
from itertools import compress

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.files import compute_digest
from textattack_dala.domain.record import Record, build_stored_edits
from textattack_dala.domain.text import Text
from textattack_dala.evaluation.regression.findings import SourceFindings
from textattack_dala.storage.scan import ScanRow
from textattack_dala.storage.scan_directory import ScanDirectory
from textattack_dala.storage.settings import RunSettings

NO_LABELS = "no label"


def format_label_set(labels: Sequence[str], decisions: Sequence[int]) -> str:
    """Name the answer of a multi-label head, so that a replay treats it as one class."""
    return " + ".join(compress(labels, decisions)) or NO_LABELS


class ScanFindings(SourceFindings):
    """Each distinct flip is a finding, and its perturbation is the kind of its edits.

    On a multi-label head, each set of labels that a correct row has is a class.
    """

    def __init__(self, directory: ScanDirectory) -> None:
        self._directory, summary = directory, directory.summary
        settings = summary.settings
        self.multi_label_names = [head.label or "" for head in settings.heads[1:]]
        class_names = settings.heads[0].class_names
        if self.multi_label_names:
            class_names = sorted(
                {self._get_label_set(row) for row in directory.read_rows() if row.is_correct}
            )
        self._class_indexes = {name: index for index, name in enumerate(class_names)}
        self.path, self.run_id = directory.path, compute_digest(settings.model_dump())[:16]
        self.settings = RunSettings(
            detectors={},
            victim=settings.victim,
            columns=settings.columns,
            label_names=class_names,
            language=settings.sampling["language"],
            edits=settings.perturbation_names,
        )
        self.notes = []
        if self.multi_label_names and summary.counts.wrong:
            self.notes.append("Only the flips of rows that were right on every label are replayed.")
        self._index_findings()

    def group_by_row(self) -> Iterator[list[Record]]:
        return filter(None, map(self._list_flips, self._directory.read_finished_rows()))

    def generate_clean_rows(self) -> Iterator[tuple[Text, int | None]]:
        for row in self._directory.read_rows():
            if row.is_correct:
                yield row.text, self._get_class(row)
            elif row.status == "scanned" and not self.multi_label_names:
                yield row.text, row.labels[0]

    def _get_label_set(self, row: ScanRow) -> str:
        return format_label_set(self.multi_label_names, row.predictions[1:])

    def _get_class(self, row: ScanRow) -> int:
        if self.multi_label_names:
            return self._class_indexes[self._get_label_set(row)]
        return row.predictions[0]

    def _list_flips(self, row: ScanRow) -> list[Record]:
        if not row.is_correct:
            return []
        columns = list(row.original)
        edits_by_flip = {
            (name, apply_edits(row.text, edits)): [edit._replace(kind=name) for edit in edits]
            for name, samples in row.samples.items()
            for sample in samples.changed
            if row.list_flipped_heads(sample.predictions) and (edits := sample.get_edits())
        }
        return [
            Record(
                index=row.index,
                label=self._get_class(row),
                status="succeeded",
                original=row.original,
                adversarial=dict(zip(columns, text, strict=True)),
                edits=build_stored_edits(edits, columns),
            )
            for (_, text), edits in edits_by_flip.items()
        ]
