"""Select the flips that a scan's page lists. The page's size does not grow with the scan."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import TypedDict

from textattack_dala.domain.edit import Edit, split_at_edits
from textattack_dala.report.segments import Segment, limit_segments, split_long_edits
from textattack_dala.storage.scan import ScanFlip
from textattack_dala.storage.scan_directory import ScanDirectory

MAX_FLIP_COUNT, MAX_FLIP_LENGTH = 3_000, 800


class ListedFlip(TypedDict):
    """A flip, as the page's scripts read it."""

    row: int
    perturbation: str
    before: str
    after: str
    scores: list[float] | None
    """The probability of the class `before`, for the original and for the perturbed text."""
    columns: list[list[Segment]]


def select_flips(scan: ScanDirectory) -> tuple[list[ListedFlip], int]:
    """Return up to `MAX_FLIP_COUNT` flips, drawn at random, and the number of all flips."""
    counts = Counter(flip.perturbation for flip in scan.read_flips())
    generator = random.Random(0)
    selected_indexes = {
        name: set(generator.sample(range(counts[name]), quota))
        for name, quota in _allocate_quotas(counts).items()
    }
    class_names = {head.label: head.class_names for head in scan.settings.heads}
    flips, read_counts = [], Counter[str]()
    for flip in scan.read_flips():
        if read_counts[flip.perturbation] in selected_indexes[flip.perturbation]:
            flips.append(_build_listed_flip(flip, class_names[flip.head]))
        read_counts[flip.perturbation] += 1
    # In file order, the first page would repeat one row.
    generator.shuffle(flips)
    return flips, counts.total()


def _allocate_quotas(counts: Mapping[str, int]) -> dict[str, int]:
    """Divide `MAX_FLIP_COUNT` equally, so that a rare perturbation keeps all of its flips."""
    quotas: dict[str, int] = {}
    for name in sorted(counts, key=counts.__getitem__):
        equal_share = (MAX_FLIP_COUNT - sum(quotas.values())) // (len(counts) - len(quotas))
        quotas[name] = min(counts[name], equal_share)
    return quotas


def _build_listed_flip(flip: ScanFlip, class_names: list[str]) -> ListedFlip:
    columns = []
    for name, text in flip.original.items():
        edits = [
            Edit(0, edit.start, edit.end, edit.replacement, edit.kind)
            for edit in flip.edits
            if edit.column == name
        ]
        segments = list(split_long_edits(split_at_edits(text, edits)))
        columns.append(limit_segments(segments, MAX_FLIP_LENGTH))
    scores = [score for score in (flip.score, flip.adversarial_score) if score is not None]
    return ListedFlip(
        row=flip.index,
        perturbation=flip.perturbation,
        before=class_names[flip.prediction],
        after=class_names[flip.adversarial_prediction],
        scores=scores if len(scores) == 2 else None,
        columns=columns,
    )
