"""`dala compare` on three or more scans."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from pydantic import BaseModel

from textattack_dala.domain.row_means import RowMean
from textattack_dala.evaluation.scan.gate import (
    list_applicable_names,
    measure_flip_rate,
)
from textattack_dala.evaluation.scan.paired import PairedMeans
from textattack_dala.evaluation.scan.pairing import MEAN_FLIP_RATE, PairedScans
from textattack_dala.storage.checks import GatedResult


class RankedScan(BaseModel):
    """One scan of a ranking.

    Attributes:
        run: The scan's directory.
        model: The victim's name.
        flip_rate: Each row's mean flip rate over the perturbations, averaged over the rows.
        interval: The 95% interval of `flip_rate`.
        flip_rates: The flip rate of each perturbation.
        clean_accuracy: The accuracy on the clean rows. None without labels.
        clearly_better_than: The scans whose `flip_rate` is higher, by the paired 95% interval.
        evidence_problem: Why the scan is no evidence. Such a scan is ranked last.
    """

    run: str
    model: str
    flip_rate: float | None
    interval: list[float] | None
    flip_rates: dict[str, float | None]
    clean_accuracy: float | None
    clearly_better_than: list[str] = []
    evidence_problem: str | None


class ScanRanking(GatedResult):
    """The result of `compare` on three or more scans. `ranking` has the lowest flip rate first.

    Example:
        >>> [scan.model for scan in compare("runs/a", "runs/b", "runs/c").ranking]
    """

    rows: int
    ranking: list[RankedScan]
    notes: list[str]


def rank_scans(paths: Sequence[Path]) -> ScanRanking:
    scans = PairedScans(paths)
    means = [RowMean() for _ in paths]
    pairs = defaultdict[tuple[int, int], PairedMeans](PairedMeans)
    for rows in scans.generate_row_rates():
        rates = [row.flip_rates.get(MEAN_FLIP_RATE) for row in rows]
        for mean, rate in zip(means, rates, strict=True):
            if rate is not None:
                mean.add_value(rate)
        for first, second in combinations(range(len(paths)), 2):
            pairs[first, second].add_values(rates[first], rates[second])
    names = list_applicable_names(scans.summaries)
    entries = []
    for path, summary, mean in zip(paths, scans.summaries, means, strict=True):
        problems = (measure_flip_rate(summary, name, False).evidence_problem for name in names)
        entries.append(
            RankedScan(
                run=str(path),
                model=summary.settings.model,
                flip_rate=mean.mean,
                interval=mean.compute_rate_interval(),
                flip_rates={name: summary.perturbations[name].flip_rate for name in names},
                clean_accuracy=summary.clean_accuracy,
                evidence_problem=next(filter(None, problems), None),
            )
        )
    for (first, second), pair in pairs.items():
        interval = pair.compute_change().interval
        if interval and not (entries[first].evidence_problem or entries[second].evidence_problem):
            if interval[0] > 0:
                entries[first].clearly_better_than.append(entries[second].run)
            elif interval[1] < 0:
                entries[second].clearly_better_than.append(entries[first].run)
    entries.sort(key=lambda entry: (bool(entry.evidence_problem), entry.flip_rate or 0))
    unranked = (
        f"{entry.run}: {entry.evidence_problem}" for entry in entries if entry.evidence_problem
    )
    return ScanRanking(
        rows=scans.summaries[0].rows, ranking=entries, notes=[*scans.notes, *unranked]
    )
