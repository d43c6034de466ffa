"""The interface between the runner and an attack, and its implementation for the DALA search."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from heapq import nlargest
from math import inf
from typing import NamedTuple, Protocol

from textattack_dala.data import DataRow
from textattack_dala.domain.edit import Edit
from textattack_dala.domain.record import Record
from textattack_dala.edits.proposer import Proposer
from textattack_dala.edits.registry import get_kind_class
from textattack_dala.inference.predictions import NO_ANSWER
from textattack_dala.pipeline.attack import Attack
from textattack_dala.pipeline.outcome import AttackOutcome
from textattack_dala.search.memory import EditMemory, RememberedRow
from textattack_dala.search.row import search_row
from textattack_dala.search.scheduler import SearchCoroutine, request_batch, run_searches
from textattack_dala.search.schema import serialize_search_settings
from textattack_dala.search.settings import SearchSettings
from textattack_dala.storage.settings import AttackSettings

STORED_ATTEMPT_COUNT = 4
ProgressCallback = Callable[[], object]


class Refusal(NamedTuple):
    """A row whose successes the verdict refused, with its queries so far and their edits."""

    row: DataRow
    query_count: int
    edits: Sequence[Edit]


class Attacker(Protocol):
    expected_query_count: float
    """Per row. Infinite if batching rows together has no benefit."""

    def get_settings(self) -> AttackSettings:
        """Return the settings that a resumed run must match."""

    def attack_rows(self, rows: Sequence[DataRow], on_end: ProgressCallback) -> list[AttackOutcome]:
        """Return one outcome per labelled row. Call `on_end` whenever a row finishes."""


class BatchedAttacker:
    """Runs the searches of many rows as coroutines that share batches."""

    def __init__(self, attack: Attack) -> None:
        self.attack, settings = attack, attack.settings
        # Built now, so that a failure is not a row's error and no worker thread loads a model.
        _ = attack.proposer, attack.tools
        self._memory = EditMemory()
        self.expected_query_count: float = min(
            settings.usual_queries * settings.findings_per_row, settings.query_budget or inf
        )

    def get_settings(self) -> AttackSettings:
        attack, notes = self.attack, []
        settings, manifest = attack.settings, attack.kit.manifest
        is_word_only = all(get_kind_class(name).is_paper_edit for name in settings.edits)
        if settings.adapter == "paper" and manifest.paper_collapse_step:
            notes.append(
                f"The paper's adapter collapsed at step {manifest.paper_collapse_step} of its "
                "training: it fills most masks with the same two tokens."
            )
        if settings.adapter and not attack.kit.parts:
            notes.append(
                "There is no kit, so the search had no adapter. With --train FILE it finds more in "
                "fewer queries."
            )
        elif settings.adapter == "aligned" and not manifest.edit_tags and not is_word_only:
            notes.append(
                "This kit's adapter knows only word swaps. One from a new `dala fit` finds more in "
                "fewer queries."
            )
        return AttackSettings(
            attack=settings.name + ("" if settings.adapter else "+no-adapter"),
            edits=list(settings.edits),
            preset=serialize_search_settings(settings),
            guard=attack.guard.model if settings.guarded else None,
            query_budget=settings.query_budget,
            notes=notes,
        )

    def copy_with_memory(self, records: Sequence[Record]) -> BatchedAttacker:
        """Return an attacker that first evaluates the edits that flipped `records`."""
        attacker = copy(self)
        attacker._memory = EditMemory(
            RememberedRow(
                record.get_text("original"),
                record.label,
                () if record.valid is False else record.get_edits(),
            )
            for record in sorted(records, key=lambda record: record.index)
            if record.label is not None and record.status not in ("skipped", "error")
        )
        return attacker

    def attack_rows(self, rows: Sequence[DataRow], on_end: ProgressCallback) -> list[AttackOutcome]:
        return self._collect_outcomes(rows, [self._attack_row(row) for row in rows], on_end)

    def can_search_again(self, record: Record, is_certified_only: bool) -> bool:
        """Return whether queries remain, and whether certified kinds alone would be a change."""
        kind_names = {kind.name for kind in self.attack.certified_proposer.kinds}
        if is_certified_only and (not kind_names or kind_names.issuperset(record.kinds)):
            return False
        remaining_count = self._get_remaining_queries(record.queries)
        return remaining_count is None or remaining_count > 1

    def search_again(
        self, refusals: Sequence[Refusal], is_certified_only: bool
    ) -> list[AttackOutcome]:
        """Seek one finding for each row, without the uncertified edits that were refused."""
        attack, searches = self.attack, []
        proposer = attack.certified_proposer if is_certified_only else attack.proposer
        for row, query_count, edits in refusals:
            budget = self._get_remaining_queries(query_count)
            settings = replace(attack.settings, query_budget=budget, findings_per_row=1)
            searches.append(self._search_row(row, proposer, settings, edits))
        return self._collect_outcomes([refusal.row for refusal in refusals], searches, lambda: None)

    def _get_remaining_queries(self, query_count: int) -> int | None:
        """One query is reserved for confirming the original text a second time."""
        budget = self.attack.settings.query_budget
        return None if budget is None else budget - query_count - 1

    def _collect_outcomes(
        self,
        rows: Sequence[DataRow],
        searches: Sequence[SearchCoroutine[AttackOutcome]],
        on_end: ProgressCallback,
    ) -> list[AttackOutcome]:
        jobs = run_searches(searches, on_end)
        return [
            replace(job.result, seconds=job.seconds)
            if job.result
            else AttackOutcome.from_error(job.error or RuntimeError(), row.label, job.seconds)
            for row, job in zip(rows, jobs, strict=True)
        ]

    def _attack_row(self, row: DataRow) -> SearchCoroutine[AttackOutcome]:
        return self._search_row(row, self.attack.proposer, self.attack.settings)

    def _search_row(
        self,
        row: DataRow,
        proposer: Proposer,
        settings: SearchSettings,
        refused_edits: Sequence[Edit] = (),
    ) -> SearchCoroutine[AttackOutcome]:
        assert row.label is not None
        attack = self.attack
        (clean,) = yield from request_batch(attack.assess, [(row.text, row.label)])
        if attack.objective.goal.should_skip_row(clean.prediction, row.label):
            return AttackOutcome("skipped", row.label, queries=1, readings=[clean.evidence])
        (spans,) = yield from request_batch(attack.find_editable_spans, [row.text])
        result = yield from search_row(
            *(spans, row.label, clean, proposer, attack.tools, settings),
            find_fallback=not attack.must_evade,
            memory=self._memory,
            refused_edits=refused_edits,
        )
        attempts = []
        if attack.victim.is_black_box and not result.successes:
            # The trials nearest to a flip are the most sensitive to a change in the model.
            trials = [trial for trial in reversed(result.trials) if trial.edits]
            attempts = nlargest(
                STORED_ATTEMPT_COUNT, trials, lambda trial: (trial.progress, len(trial.edits))
            )
        return AttackOutcome(
            "succeeded" if result.successes else "failed",
            row.label,
            [success.edits for success in result.successes],
            result.query_count,
            readings=[trial.assessment.evidence for trial in (result.initial_trial, *attempts)],
            gap=result.gap,
            fallback=result.fallback.edits if result.fallback else (),
            attempts=[trial.edits for trial in attempts],
            abstentions=[
                trial.edits for trial in result.trials if trial.assessment.prediction == NO_ANSWER
            ],
        )
