"""The entry point of the search: attack one row and return a plain result."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.record import CoverageGap
from textattack_dala.edits.editable import EditableSpans
from textattack_dala.edits.proposer import Proposal, ProposalRequest, Proposer
from textattack_dala.search.coverage import find_coverage_gap
from textattack_dala.search.criteria import Assessment
from textattack_dala.search.loop import SearchLoop, StrategyFactory
from textattack_dala.search.memory import EditMemory
from textattack_dala.search.scheduler import SearchCoroutine, request_batch
from textattack_dala.search.settings import SearchSettings
from textattack_dala.search.strategies.importance import WordImportanceStrategy
from textattack_dala.search.strategies.label_only import LabelOnlyStrategy
from textattack_dala.search.strategies.thompson import ThompsonSamplingStrategy
from textattack_dala.search.trial import SearchTools, Trial

_EMPTY_MEMORY = EditMemory()


@dataclass(frozen=True)
class SearchResult:
    initial_trial: Trial
    """The original text."""
    successes: list[Trial]
    """Flips that the victim has confirmed. No two share an edit."""
    fallback: Trial | None
    """A certified flip, to report if the judge rejects every success."""
    trials: list[Trial]
    """Every evaluated edit set, oldest first, starting with `initial_trial`."""
    query_count: int
    """Includes the query that assessed the original text."""
    gap: CoverageGap | None
    """Why a row without a success counts as unmeasured."""


def search_row(
    spans: EditableSpans,
    label: int,
    clean: Assessment,
    proposer: Proposer,
    tools: SearchTools,
    settings: SearchSettings,
    *,
    find_fallback: bool = False,
    memory: EditMemory = _EMPTY_MEMORY,
    refused_edits: Iterable[Edit] = (),
) -> SearchCoroutine[SearchResult]:
    """Attack a row that the victim classifies as `label`. `clean` assesses its original text.

    Of `refused_edits`, the search uses only those that have a certificate.
    """
    loop = SearchLoop(spans, label, clean, tools, settings)
    loop.exclude_uncertified_edits(refused_edits)
    request = ProposalRequest(spans, proposer.find_replaceable_indexes(spans), label)
    successes, is_invariant = list[Trial](), False
    if request.indexes:
        factory, budget = None, loop.evaluator.budget
        deferring_proposer = proposer.long_text_proposer if loop.modes.long_text else None
        for stage in filter(None, (deferring_proposer, proposer)):
            factory = yield from _build_strategy_factory(request, stage, tools, settings, memory)
            successes = (yield from loop.collect_findings(factory)) if factory else []
            if successes or (factory and not budget.get_remaining_queries(1)):
                break
        if not factory:
            unfolded = yield from _request_proposal(request, replace(proposer, fold_spelling=str))
            is_invariant = bool(unfolded.candidates)
    fallback = (yield from loop.find_fallback(successes)) if find_fallback else None
    trials, budget = loop.evaluator.trials, loop.evaluator.budget
    gap = None if successes else find_coverage_gap(spans, settings, budget, is_invariant)
    return SearchResult(
        trials.initial_trial, successes, fallback, list(trials), budget.query_count, gap
    )


def _request_proposal(request: ProposalRequest, proposer: Proposer) -> SearchCoroutine[Proposal]:
    (proposal,) = yield from request_batch(proposer.propose_edits, [request], is_model_call=False)
    return proposal


def _build_strategy_factory(
    request: ProposalRequest,
    proposer: Proposer,
    tools: SearchTools,
    settings: SearchSettings,
    memory: EditMemory,
) -> SearchCoroutine[StrategyFactory | None]:
    """Return None if `proposer` has no candidate for the row."""
    if settings.order == "importance":
        return partial(WordImportanceStrategy, request, proposer, tools.unknown_token)
    proposal = yield from _request_proposal(request, proposer)
    if not proposal.candidates:
        return None
    proposal = _add_memory_gains(proposal, request, memory, settings)
    if settings.order == "flips":
        return partial(LabelOnlyStrategy, proposal, settings.label_only, settings.sampling)
    return partial(ThompsonSamplingStrategy, proposal, settings.thompson, settings.sampling)


def _add_memory_gains(
    proposal: Proposal, request: ProposalRequest, memory: EditMemory, settings: SearchSettings
) -> Proposal:
    """Return `proposal` with each candidate's prior raised by its record on earlier rows."""
    text, candidates = request.editable_spans.document.text, proposal.candidates
    edits = [candidate.edit for candidate in candidates]
    bonuses = memory.predict_gains(text, request.label, edits, settings.memory).tolist()
    raised = [
        candidate._replace(prior=candidate.prior + bonus) if bonus else candidate
        for candidate, bonus in zip(candidates, bonuses, strict=True)
    ]
    return replace(proposal, candidates=raised)
