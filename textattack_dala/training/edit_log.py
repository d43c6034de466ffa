"""Runs the search on training rows, and logs the effect of each evaluated edit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import attrgetter

import torch
from torch import Tensor

from textattack_dala.detectors import CalibratedDetector
from textattack_dala.domain.edit import Edits
from textattack_dala.domain.failures import is_row_error
from textattack_dala.domain.text import Document, Text
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.proposer import Proposal, ProposalRequest, Proposer
from textattack_dala.search.config import ThompsonConfig
from textattack_dala.search.context import SearchContext
from textattack_dala.search.loop import SearchLoop
from textattack_dala.search.scheduler import SearchCoroutine, request_batch, run_searches
from textattack_dala.search.settings import PRESETS
from textattack_dala.search.strategies.candidate_pool import CandidatePool
from textattack_dala.search.strategies.prediction import GainPredictor
from textattack_dala.search.trial import SearchTools, Trial

EditLog = dict[str, Tensor]
"""One row for each edit: `states`, `labels`, `words` and `tags` (the adapter's input), and
[before, after] pairs `margin` and `md`."""

# A few wide, noisy rounds: many rows teach more than deep searches of a few. There is no guard,
# because an adapter trained only on edits that a guard accepts proposes edits with no effect.
EXPLORATION_SETTINGS = replace(PRESETS["standard"], pruning_criterion=None, query_budget=25)
EXPLORATION_CONFIG = ThompsonConfig(adapter_weight=1.4)
EXPLORATION_TRIALS_PER_ROUND, EXPLORATION_NOISE_SCALE = 8, 0.4


@dataclass(frozen=True)
class EditLogCollector:
    """Rows rotate through `proposers`, so that no edit kind dominates the log."""

    editable: EditPolicy
    proposers: Sequence[Proposer]
    tools: SearchTools
    md: CalibratedDetector | None
    tags: Sequence[str]

    def collect_edit_log(self, rows: Sequence[tuple[Text, int]], seed: int) -> EditLog:
        jobs = run_searches(
            [
                self._search_row(text, label, self.proposers[index % len(self.proposers)], seed)
                for index, (text, label) in enumerate(rows)
            ]
        )
        # A server may reject an edited text. That drops its row, unless every row fails.
        errors = [job.error for job in jobs if job.error]
        for error in errors:
            if len(errors) == len(jobs) > 1 or not is_row_error(error):
                raise error
        return join_logs([entry for job in jobs for entry in job.result or []])

    def _search_row(
        self, text: Text, label: int, proposer: Proposer, seed: int
    ) -> SearchCoroutine[list[EditLog]]:
        (clean,) = yield from request_batch(self.tools.assess, [(text, label)])
        spans, entries = self.editable.find_editable_spans(Document(text)), list[EditLog]()
        if clean.prediction == label and (indexes := proposer.find_replaceable_indexes(spans)):
            (proposal,) = yield from request_batch(
                proposer.propose_edits, [ProposalRequest(spans, indexes, label)]
            )
            if proposal.candidates:
                settings = replace(EXPLORATION_SETTINGS, seed=seed)
                loop = SearchLoop(spans, label, clean, self.tools, settings)
                yield from loop.collect_findings(
                    partial(_SingleEditStrategy, self, entries, proposal)
                )
        return entries


class _SingleEditStrategy:
    """Adds one edit at a time to the best trial, which isolates that edit's gain."""

    def __init__(
        self,
        collector: EditLogCollector,
        entries: list[EditLog],
        proposal: Proposal,
        context: SearchContext,
    ) -> None:
        self.collector, self.entries, self.inputs = collector, entries, proposal.inputs
        self.context, self.pool = context, CandidatePool(proposal, context)
        self.predictor = GainPredictor(self.pool, EXPLORATION_CONFIG, EXPLORATION_SETTINGS.sampling)
        noise = context.create_rng().gumbel(size=len(proposal.candidates))
        self.predictor.static_gains += EXPLORATION_NOISE_SCALE * noise
        self.parent, self.is_exhausted = context.trials.initial_trial, False

    def propose_edit_sets(self) -> SearchCoroutine[list[Edits] | None]:
        if self.is_exhausted:
            return None
        pool, self.parent = self.pool, max(self.context.trials, key=attrgetter("progress"))
        yield from self.predictor.update_gradient_gains(self.parent)
        gains, edit_sets = self.predictor.predict_gains(), []
        for _ in range(EXPLORATION_TRIALS_PER_ROUND):
            for index in islice(pool.select_compatible_edits(gains, self.parent.edits), 1):
                edit_sets.append((*self.parent.edits, pool.edits[index]))
                gains -= pool.span_indexes == pool.span_indexes[index]
                gains[index] = self.predictor.static_gains[index] = -math.inf
        return edit_sets

    def observe_trials(self, trials: Sequence[Trial]) -> None:
        self.is_exhausted = not trials
        if trials:
            self._record_trials(self.parent, trials)

    def _record_trials(self, parent: Trial, trials: Sequence[Trial]) -> None:
        inputs = self.inputs
        assert inputs
        indexes = self.pool.get_indexes(trial.edits[-1] for trial in trials)
        measured = torch.tensor(
            [[self._measure_trial(parent), self._measure_trial(trial)] for trial in trials]
        )
        self.entries.append(
            {
                "states": inputs.states[inputs.span_indexes[indexes]].bfloat16(),
                "labels": torch.full((len(trials),), inputs.label),
                "words": inputs.word_indexes[indexes],
                "tags": torch.tensor([self.collector.tags.index(inputs.tags[i]) for i in indexes]),
                "margin": measured[:, :, 0].contiguous(),
                "md": measured[:, :, 1].contiguous(),
            }
        )

    def _measure_trial(self, trial: Trial) -> tuple[float, float]:
        md = self.collector.md
        return trial.progress, float(md.compute_scores(trial.assessment.evidence)) if md else 1.0


def join_logs(logs: Sequence[EditLog]) -> EditLog:
    filled = [log for log in logs if log]
    return {name: torch.cat([log[name] for log in filled]) for name in (filled or [{}])[0]}
