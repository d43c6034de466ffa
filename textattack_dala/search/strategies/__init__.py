"""Strategies choose which edit sets the search evaluates."""

from collections.abc import Sequence
from typing import Protocol

from textattack_dala.domain.edit import Edits
from textattack_dala.search.scheduler import SearchCoroutine
from textattack_dala.search.trial import Trial


class SearchStrategy(Protocol):
    """Reads the search through a `SearchContext`. One instance seeks one finding."""

    def propose_edit_sets(self) -> SearchCoroutine[list[Edits] | None]:
        """Return the next round's edit sets, or None when the strategy is exhausted."""

    def observe_trials(self, trials: Sequence[Trial]) -> None:
        """Receive the round's trials. The budget and the constraints can drop edit sets."""
