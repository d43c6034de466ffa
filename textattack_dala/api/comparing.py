"""`compare`."""

from pathlib import Path
from typing import overload

from textattack_dala.domain.errors import DalaError
from textattack_dala.evaluation.gate import Limits
from textattack_dala.evaluation.regression import compare as run_comparison
from textattack_dala.evaluation.regression.compare import RunComparison
from textattack_dala.evaluation.scan.compare import compare_scans
from textattack_dala.evaluation.scan.ranking import ScanRanking, rank_scans
from textattack_dala.storage.scan_directory import ScanDirectory


@overload
def compare(
    before: str | Path, after: str | Path, *, fail_above: Limits = None, beyond_noise: bool = False
) -> RunComparison: ...
@overload
def compare(
    before: str | Path,
    after: str | Path,
    *others: str | Path,
    fail_above: Limits = None,
    beyond_noise: bool = False,
) -> RunComparison | ScanRanking: ...
def compare(
    before: str | Path,
    after: str | Path,
    *others: str | Path,
    fail_above: Limits = None,
    beyond_noise: bool = False,
) -> RunComparison | ScanRanking:
    """Pair two scans, attacks or replays by row, or rank three or more scans.

    Args:
        before: The directory of the earlier scan, run or replay.
        after: The directory of the later one.
        others: More scans. With any, the result is a ranking, which has no gate.
        fail_above: The maximum increase of an attack's headline or of each perturbation's flip
            rate, or a mapping from a metric, an edit kind or a perturbation to its maximum
            increase. A significant increase of "clean_error" also fails the gate, unless that
            metric has a limit.
        beyond_noise: Fail a limit only if the whole interval is above it.

    Returns:
        The change of each metric with its 95% interval, and the outcome of the gate in
        `gate_failure`. For three or more scans, the scans in order of their mean flip rate.

    Example:
        >>> compare("runs/before", "runs/after", fail_above={"typo": 0.02}).gate_failure
    """
    paths = [Path(path) for path in (before, after, *others)]
    if others:
        if fail_above not in (None, {}):
            raise DalaError(f"--fail-above needs exactly two runs; got {len(paths)}.")
        return rank_scans(paths)
    if any(ScanDirectory(path).exists for path in paths):
        return compare_scans(paths[0], paths[1], fail_above, beyond_noise)
    return run_comparison.compare(before, after, fail_above=fail_above, beyond_noise=beyond_noise)
