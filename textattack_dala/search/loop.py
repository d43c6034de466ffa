"""The search loop: a strategy proposes edit sets, and the loop evaluates them."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.edits.editable import EditableSpans
from textattack_dala.search.budget import QueryBudget
from textattack_dala.search.context import SearchContext
from textattack_dala.search.criteria import Assessment, Criterion
from textattack_dala.search.evaluator import TrialEvaluator
from textattack_dala.search.limits import build_edit_limits
from textattack_dala.search.modes import resolve_modes
from textattack_dala.search.pruning import prune_edits
from textattack_dala.search.scheduler import SearchCoroutine
from textattack_dala.search.selection import FindingSelector
from textattack_dala.search.settings import SearchSettings
from textattack_dala.search.stopping import StoppingRule, compute_stall_limit
from textattack_dala.search.strategies import SearchStrategy
from textattack_dala.search.trial import SearchTools, Trial
from textattack_dala.search.trial_cache import TrialCache
from textattack_dala.search.verification import EditVerifier

type StrategyFactory = Callable[[SearchContext], SearchStrategy]


class SearchLoop:
    """Connects the components of one row's search. `clean` assesses the original text."""

    def __init__(
        self,
        spans: EditableSpans,
        label: int,
        clean: Assessment,
        tools: SearchTools,
        settings: SearchSettings,
    ) -> None:
        self._settings, self._word_count = settings, len(spans.visible_indexes)
        self.modes = resolve_modes(settings, tools, spans)
        is_pruned = settings.pruning_criterion is not None
        budget = QueryBudget(
            settings.query_budget or math.inf,
            tools.max_detector_queries,
            reserves_confirmation=self.modes.screening,
            reserves_pruning=is_pruned,
        )
        limits = build_edit_limits(settings.limits, spans.document, self._word_count)
        trials = TrialCache(Trial((), clean, is_exact=True))
        self.evaluator = TrialEvaluator(spans.document.text, label, tools, limits, budget, trials)
        self._verifier = EditVerifier(spans.document, tools)
        self._selector = FindingSelector(self.evaluator, self._verifier, is_pruned)

    def exclude_uncertified_edits(self, edits: Iterable[Edit]) -> None:
        self._verifier.excluded_edits.update(filterfalse(self._verifier.is_certified, edits))

    def collect_findings(self, create_strategy: StrategyFactory) -> SearchCoroutine[list[Trial]]:
        """Return up to `findings_per_row` confirmed flips, no two of which share an edit."""
        findings: list[Trial] = []
        while len(findings) < self._settings.findings_per_row:
            finding = yield from self._search_next_finding(create_strategy, findings)
            if not finding:
                break
            findings.append((yield from self._prune_edits(finding)))
            self._verifier.excluded_edits.update(findings[-1].edits)
        # A flip that a detector flags is still a success.
        if not findings and (flip := (yield from self._selector.select_best_flip())):
            findings.append((yield from self._prune_edits(flip)))
        return findings

    def find_fallback(self, findings: Sequence[Trial]) -> SearchCoroutine[Trial | None]:
        """Return a certified flip, if there are `findings` and the judge can reject them all."""
        if not findings or any(self._verifier.are_certified(trial.edits) for trial in findings):
            return None
        flip = yield from self._selector.select_certified_flip()
        return (yield from self._prune_edits(flip)) if flip else None

    def _search_next_finding(
        self, create_strategy: StrategyFactory, findings: Sequence[Trial]
    ) -> SearchCoroutine[Trial | None]:
        evaluator, settings, modes = self.evaluator, self._settings, self.modes
        select_finding, word_count = self._selector.select_finding, self._word_count
        limit = compute_stall_limit(settings, modes, word_count, evaluator.limits.max_edit_count)
        strategy = create_strategy(
            SearchContext(
                evaluator, self._verifier, modes, findings, word_count, limit, settings.seed
            )
        )
        initial_progress = evaluator.trials.initial_trial.progress
        stopping = StoppingRule(settings.stopping, modes, evaluator.budget, limit, initial_progress)
        while not stopping.should_stop():
            if (edit_sets := (yield from strategy.propose_edit_sets())) is None:
                break
            trials, probes = yield from self._evaluate_round(edit_sets)
            strategy.observe_trials([*trials, *probes])
            if finding := (yield from select_finding(trials, Criterion.COMPLETE)):
                return finding
            stopping.observe_trials(trials)
            if stopping.should_accept_undetected(trials) and (
                finding := (yield from select_finding(evaluator.trials, Criterion.UNDETECTED))
            ):
                return finding
        return None

    def _evaluate_round(
        self, edit_sets: Sequence[Edits]
    ) -> SearchCoroutine[tuple[list[Trial], list[Trial]]]:
        """Return the trials within the edit limits, and the probes beyond them."""
        evaluator = self.evaluator
        allowed = list(filter(evaluator.limits.allows_edits, edit_sets))
        yield from evaluator.evaluate_edit_sets(allowed)
        probes = yield from evaluator.probe_edit_sets([e for e in edit_sets if e not in allowed])
        return list(filter(None, map(evaluator.trials.get_trial, allowed))), probes

    def _prune_edits(self, finding: Trial) -> SearchCoroutine[Trial]:
        return prune_edits(finding, self.evaluator, self._settings, self.modes)
