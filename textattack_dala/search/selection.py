"""Chooses which flip to report, and confirms it with the guard and the victim."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textattack_dala.domain.edit import apply_edits
from textattack_dala.search.criteria import Criterion
from textattack_dala.search.evaluator import TrialEvaluator
from textattack_dala.search.pruning import remove_edits
from textattack_dala.search.scheduler import SearchCoroutine, request_batch
from textattack_dala.search.trial import Trial
from textattack_dala.search.verification import EditVerifier


@dataclass(frozen=True)
class FindingSelector:
    evaluator: TrialEvaluator
    verifier: EditVerifier
    can_remove_edits: bool

    def select_finding(
        self, trials: Iterable[Trial], criterion: Criterion
    ) -> SearchCoroutine[Trial | None]:
        """Return the best of `trials` that meets `criterion`: fewest unverified edits first."""
        evaluator, get_unverified = self.evaluator, self.verifier.get_unverified_edits
        flips = [
            trial
            for trial in trials
            if criterion.is_met_by(trial.assessment) and self.verifier.are_allowed(trial.edits)
        ]
        if self.can_remove_edits and flips and all(get_unverified(t.edits) for t in flips):
            # A query is far cheaper than the guard, and can show that the guard is unnecessary.
            edits = max(flips, key=lambda trial: trial.progress).edits
            verified_edits = remove_edits(edits, *get_unverified(edits))
            reduced = yield from evaluator.evaluate_edit_sets([verified_edits])
            flips += [trial for trial in reduced if criterion.is_met_by(trial.assessment)]
        flips.sort(key=lambda trial: (len(get_unverified(trial.edits)), -trial.progress))
        if len(flips) > 1 and evaluator.tools.similarity:
            pairs = [(evaluator.text, apply_edits(evaluator.text, t.edits)) for t in flips]
            similarities = yield from request_batch(evaluator.tools.similarity, pairs)
            flips = [flips[similarities.index(max(similarities))]]
        return (yield from self._confirm_first_trial(flips, criterion))

    def select_best_flip(self) -> SearchCoroutine[Trial | None]:
        """Return any flip: undetected ones first, then certified ones, which need no judge."""
        flips = sorted(
            self._list_flips(),
            key=lambda trial: (
                not trial.assessment.undetected,
                not self.verifier.are_certified(trial.edits),
                -trial.progress,
            ),
        )
        return (yield from self._confirm_first_trial(flips, Criterion.FLIPPED))

    def select_certified_flip(self) -> SearchCoroutine[Trial | None]:
        """Return the certified flip with the fewest edits."""
        flips = [trial for trial in self._list_flips() if self.verifier.are_certified(trial.edits)]
        for trial in sorted(flips, key=lambda trial: len(trial.edits)):
            if flip := (yield from self.evaluator.confirm_edits(trial.edits, Criterion.FLIPPED)):
                return flip
        return None

    def _list_flips(self) -> list[Trial]:
        return [trial for trial in self.evaluator.trials if trial.assessment.flipped]

    def _confirm_first_trial(
        self, trials: Sequence[Trial], criterion: Criterion
    ) -> SearchCoroutine[Trial | None]:
        for trial in trials:
            if (yield from self.verifier.verify_edits(trial.edits)) and (
                confirmed := (yield from self.evaluator.confirm_edits(trial.edits, criterion))
            ):
                return confirmed
        return None
