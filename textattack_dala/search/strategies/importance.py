"""The paper's strategy: rank the words once, then evaluate every candidate of one word a round."""

from collections.abc import Sequence

from textattack_dala.domain.edit import Edits
from textattack_dala.edits.proposer import ProposalRequest, Proposer
from textattack_dala.search.context import SearchContext
from textattack_dala.search.scheduler import SearchCoroutine, request_batch
from textattack_dala.search.trial import Trial


class WordImportanceStrategy:
    """A word's importance is the progress after `unknown_token` replaces it. Nothing is tuned."""

    def __init__(
        self,
        request: ProposalRequest,
        proposer: Proposer,
        unknown_token: str,
        context: SearchContext,
    ) -> None:
        self._request, self._proposer, self._unknown_token = request, proposer, unknown_token
        self._context, self._best_trial = context, context.trials.initial_trial
        self._latest_trials: Sequence[Trial] = ()
        self._pending_word_indexes: list[int] | None = None

    def propose_edit_sets(self) -> SearchCoroutine[list[Edits] | None]:
        context = self._context
        if self._pending_word_indexes is None:
            self._pending_word_indexes = yield from self._rank_words()
        for trial in sorted(self._latest_trials, key=lambda trial: -trial.progress):
            is_better = trial.progress > self._best_trial.progress
            if is_better and (yield from context.verify_edits(trial.edits)):
                self._best_trial = trial
        applied = self._best_trial.edits
        if not self._pending_word_indexes or len(applied) >= context.limits.max_edit_count:
            return None
        indexes = [self._pending_word_indexes.pop(0)]
        request = self._request._replace(indexes=indexes, applied_edits=applied)
        (proposal,) = yield from request_batch(self._proposer.propose_edits, [request])
        return [
            (*applied, edit)
            for edit in (candidate.edit for candidate in proposal.candidates)
            if edit not in context.excluded_edits and context.limits.can_add_edit(applied, edit)
        ]

    def observe_trials(self, trials: Sequence[Trial]) -> None:
        self._latest_trials = trials

    def _rank_words(self) -> SearchCoroutine[list[int]]:
        indexes, document = self._request.indexes, self._context.document
        texts = [document.replace_words([(index, self._unknown_token)]) for index in indexes]
        assessments = yield from self._context.score_texts(texts)
        ranking = sorted(zip(indexes, assessments, strict=False), key=lambda x: -x[1].progress)
        return [index for index, _ in ranking]
