"""Removes the edits that a finding does not need."""

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.search.config import PruningConfig
from textattack_dala.search.criteria import Criterion
from textattack_dala.search.evaluator import TrialEvaluator
from textattack_dala.search.modes import SearchModes
from textattack_dala.search.scheduler import SearchCoroutine
from textattack_dala.search.settings import SearchSettings
from textattack_dala.search.trial import Trial


def prune_edits(
    finding: Trial, evaluator: TrialEvaluator, settings: SearchSettings, modes: SearchModes
) -> SearchCoroutine[Trial]:
    """Remove edits while `finding` meets the same criterion, and return an exact trial."""
    if not (criterion := _select_criterion(finding, settings.pruning_criterion, modes)):
        return finding
    steps = yield from _bisect_edits(finding.edits, evaluator, criterion, settings.pruning, modes)
    for edits in reversed(steps):
        if pruned := (yield from evaluator.confirm_edits(edits, criterion)):
            return pruned
    return finding


def _bisect_edits(
    edits: Edits,
    evaluator: TrialEvaluator,
    criterion: Criterion,
    config: PruningConfig,
    modes: SearchModes,
) -> SearchCoroutine[list[Edits]]:
    """Remove edits by bisection, from the first on. Return what is left after each removal."""
    steps, pending, group_size = [], list(edits), len(edits)
    while pending:
        min_size = max(len(edits) // config.max_group_count, 1) if modes.long_text else 1
        group_size = max(min(group_size, len(pending) // 2), min_size)
        remaining = remove_edits(edits, *pending[:group_size])
        if (yield from evaluator.screen_edits(remaining, criterion)):
            # An edit that was necessary beside the removed ones may no longer be.
            retried = remaining if len(remaining) <= config.max_group_count else ()
            edits, pending = remaining, list(dict.fromkeys([*pending[group_size:], *retried]))
            steps.append(edits)
        elif group_size > min_size:
            group_size //= 2
        else:
            del pending[:group_size]
    return steps


def _select_criterion(
    finding: Trial, strictest: Criterion | None, modes: SearchModes
) -> Criterion | None:
    """Return the criterion that pruning preserves, or None to leave `finding` as it is."""
    if strictest is None:
        return None
    if modes.aim_at_middle:
        # If the flip is not complete, each removal would move it further from the middle.
        return Criterion.COMPLETE if finding.assessment.complete else None
    return max(c for c in Criterion if c <= strictest and c.is_met_by(finding.assessment))


def remove_edits(edits: Edits, *removed_edits: Edit) -> Edits:
    return tuple(edit for edit in edits if edit not in removed_edits)
