"""Detect that a black box has changed, by resending a sample of a scan's texts."""

import heapq
import random
from collections.abc import Iterator
from typing import NamedTuple

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.pipeline.scan.answers import AnswerTable, query_victim
from textattack_dala.storage.scan_directory import ScanDirectory
from textattack_dala.victims.refusals import TolerantReader

MAX_CHECKED_TEXT_COUNT = 256
SCORE_TOLERANCE = 0.01
"""A server's batching moves probabilities a little, and so may flip a text on the boundary."""


class StoredScanAnswer(NamedTuple):
    """`scores` are the probabilities of `clean_classes` for `text`."""

    row_index: int
    text: Text
    classes: list[int]
    clean_classes: list[int]
    scores: list[float] | None

    def matches_table(self, table: AnswerTable) -> bool:
        scores = table.get_scores(self.text, self.clean_classes)
        if scores and self.scores:
            pairs = zip(scores, self.scores, strict=True)
            return all(abs(new - old) <= SCORE_TOLERANCE for new, old in pairs)
        return table.get_classes(self.text) == self.classes


def check_stored_scan(reader: TolerantReader, directory: ScanDirectory) -> None:
    """Raise `DalaError` if the victim no longer gives the answers that `directory` holds."""
    generator = random.Random(0)
    answers = heapq.nsmallest(
        MAX_CHECKED_TEXT_COUNT, _generate_stored_answers(directory), lambda _: generator.random()
    )
    table = query_victim(reader, [answer.text for answer in answers], "bypass")
    for answer in answers:
        if not answer.matches_table(table):
            raise DalaError(
                f"{reader.victim.name} no longer gives the answers that {directory.path} holds "
                f"(row index {answer.row_index}), so the model has changed. Choose another --out."
            )


def _generate_stored_answers(directory: ScanDirectory) -> Iterator[StoredScanAnswer]:
    for row in directory.read_rows():
        if row.status != "scanned":
            continue
        yield StoredScanAnswer(row.index, row.text, row.predictions, row.predictions, row.scores)
        for samples in row.samples.values():
            for sample in samples.changed:
                text = apply_edits(row.text, sample.get_edits())
                yield StoredScanAnswer(
                    row.index, text, sample.predictions, row.predictions, sample.scores
                )
