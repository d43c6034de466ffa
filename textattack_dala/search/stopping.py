"""When the search for one finding ends."""

import math
from collections.abc import Sequence

from textattack_dala.edits.substitution_tags import SUBSTITUTION_KINDS
from textattack_dala.search.budget import QueryBudget
from textattack_dala.search.config import StoppingConfig
from textattack_dala.search.modes import SearchModes
from textattack_dala.search.settings import SearchSettings
from textattack_dala.search.trial import Trial


def compute_stall_limit(
    settings: SearchSettings, modes: SearchModes, word_count: int, max_edit_count: int
) -> float:
    """Return the number of consecutive queries without progress that ends the search.

    More edit kinds give more candidates. Synonyms and paraphrases get the full limit, because most
    of their findings combine several edits. A long text's queries are expensive, and with gradients
    one that does not flip early rarely flips later.
    """
    config = settings.stopping
    kind_count = min(len(settings.edits), config.max_kind_count)
    if not set(settings.edits).isdisjoint(SUBSTITUTION_KINDS):
        kind_count = config.max_kind_count
    if config.max_stalled_queries is None:
        return math.inf
    small_count, factor = settings.sampling.small_edit_count, config.extension_factor
    if modes.label_only:
        return config.label_only_queries_per_edit * max(max_edit_count, small_count)
    if not modes.gradients:
        units = max(kind_count, max_edit_count / small_count, factor)
        return factor * config.max_stalled_queries * units
    length_ratio = settings.long_text_word_count / word_count if modes.long_text else 1
    units = kind_count * length_ratio**config.long_text_exponent
    return config.max_stalled_queries * max(units, config.long_text_min_factor)


class StoppingRule:
    """The stall counter, which counts primary queries, and the grace period."""

    def __init__(
        self,
        config: StoppingConfig,
        modes: SearchModes,
        budget: QueryBudget,
        stall_limit: float,
        initial_progress: float,
    ) -> None:
        self._config, self._modes, self._budget = config, modes, budget
        self._base_stall_limit = self._stall_limit = stall_limit
        self._best_progress, self._stall_start = initial_progress, budget.primary_query_count
        self._has_undetected_flip = False

    def should_stop(self) -> bool:
        stalled_count = self._budget.primary_query_count - self._stall_start
        return stalled_count >= self._stall_limit or not self._budget.get_remaining_queries(0)

    def observe_trials(self, trials: Sequence[Trial]) -> None:
        config, query_count = self._config, self._budget.primary_query_count
        for trial in trials:
            if trial.progress > self._best_progress + config.min_progress:
                self._best_progress, self._stall_start = trial.progress, query_count
            if trial.assessment.flipped and self._modes.long_text:
                self._stall_limit = config.extension_factor * self._base_stall_limit

    def should_accept_undetected(self, trials: Sequence[Trial]) -> bool:
        """Return whether to accept an undetected flip after the round that produced `trials`."""
        is_in_grace_period = self._has_undetected_flip
        has_flip = any(trial.assessment.undetected for trial in trials)
        if self._modes.grace_period:
            self._has_undetected_flip = has_flip and not is_in_grace_period
            return is_in_grace_period
        return has_flip and not self._modes.aim_at_middle
