"""Sends one row's texts to the victim, charges the budget and fills the trial cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from textattack_dala.domain.edit import Edits, apply_edits
from textattack_dala.domain.text import Text
from textattack_dala.inference.gradients import GradientEstimates, GradientRequest
from textattack_dala.search.budget import GRADIENT_QUERY_COUNT, QueryBudget
from textattack_dala.search.criteria import Assessment, Criterion
from textattack_dala.search.limits import EditLimits
from textattack_dala.search.objective import AssessFunction
from textattack_dala.search.scheduler import SearchCoroutine, request_batch
from textattack_dala.search.trial import SearchTools, Trial
from textattack_dala.search.trial_cache import TrialCache


@dataclass(frozen=True)
class TrialEvaluator:
    text: Text
    label: int
    tools: SearchTools
    limits: EditLimits
    budget: QueryBudget
    trials: TrialCache

    def score_texts(
        self, texts: Sequence[Text], edit_count: int = 0, *, is_auxiliary: bool = False
    ) -> SearchCoroutine[list[Assessment]]:
        """Score the prefix of `texts` that the budget allows, with the screen if there is one."""
        count = int(min(self.budget.get_remaining_queries(edit_count), len(texts)))
        assess = self.tools.screen or self.tools.assess
        return (yield from self._assess_texts(assess, texts[:count], is_auxiliary))

    def estimate_gradients(self, request: GradientRequest) -> SearchCoroutine[GradientEstimates]:
        assert self.tools.gradients
        self.budget.charge_queries(GRADIENT_QUERY_COUNT)
        (estimates,) = yield from request_batch(self.tools.gradients, [request])
        return estimates

    def evaluate_edit_sets(self, edit_sets: Sequence[Edits]) -> SearchCoroutine[list[Trial]]:
        """Score and cache the `edit_sets` that are new and satisfy the constraints."""
        uncached = [edits for edits in edit_sets if not self.trials.get_trial(edits)]
        allowed = yield from self._filter_by_constraints(uncached)
        trials = yield from self._score_edit_sets(allowed, max(map(len, allowed), default=0))
        self.trials.add_trials(trials)
        return trials

    def probe_edit_sets(self, edit_sets: Sequence[Edits]) -> SearchCoroutine[list[Trial]]:
        """Score `edit_sets` that exceed the limits. They are not cached, so none is reported."""
        return (yield from self._score_edit_sets(edit_sets, self.limits.max_edit_count))

    def screen_edits(self, edits: Edits, criterion: Criterion) -> SearchCoroutine[bool]:
        """Return whether `edits` meet `criterion`. The screen decides, if there is one."""
        if not self.tools.screen:
            return bool((yield from self.confirm_edits(edits, criterion)))
        if not self.trials.get_trial(edits):
            allowed = yield from self._filter_by_constraints([edits])
            self.trials.add_trials((yield from self._score_edit_sets(allowed, edit_count=0)))
        trial = self.trials.get_trial(edits)
        return bool(trial and criterion.is_met_by(trial.assessment))

    def confirm_edits(self, edits: Edits, criterion: Criterion) -> SearchCoroutine[Trial | None]:
        """Return the exact trial of `edits`, if the budget allows it and it meets `criterion`."""
        trial = self.trials.get_trial(edits)
        if trial and not trial.assessment.flipped:
            return None
        if not (yield from self._filter_by_constraints([edits])):
            return None
        if not (trial and trial.is_exact):
            if self.budget.remaining_text_count < 1:
                return None
            texts = [apply_edits(self.text, edits)]
            (assessment,) = yield from self._assess_texts(self.tools.assess, texts)
            trial = Trial(edits, assessment, is_exact=True)
            self.trials.add_trials([trial])
        return trial if criterion.is_met_by(trial.assessment) else None

    def _score_edit_sets(
        self, edit_sets: Sequence[Edits], edit_count: int
    ) -> SearchCoroutine[list[Trial]]:
        texts = [apply_edits(self.text, edits) for edits in edit_sets]
        assessments = yield from self.score_texts(texts, edit_count)
        return [
            Trial(edits, assessment, is_exact=not self.tools.screen)
            for edits, assessment in zip(edit_sets, assessments, strict=False)
        ]

    def _assess_texts(
        self, assess: AssessFunction, texts: Sequence[Text], is_auxiliary: bool = False
    ) -> SearchCoroutine[list[Assessment]]:
        assessments = yield from request_batch(assess, [(text, self.label) for text in texts])
        total_count = len(texts) + sum(assessment.detector_queries for assessment in assessments)
        primary_count = 0 if is_auxiliary else len(texts)
        self.budget.charge_queries(primary_count, total_count - primary_count)
        return assessments

    def _filter_by_constraints(self, edit_sets: list[Edits]) -> SearchCoroutine[list[Edits]]:
        if not self.tools.check_constraints:
            return edit_sets
        verdicts = yield from request_batch(self.tools.check_constraints, edit_sets)
        return list(compress(edit_sets, verdicts))
