"""The edit sets that one row's search has evaluated."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.search.trial import Trial


class TrialHistory(Protocol):
    """The read-only interface of `TrialCache`."""

    @property
    def initial_trial(self) -> Trial: ...

    def get_trial(self, edits: Edits) -> Trial | None: ...

    def __iter__(self) -> Iterator[Trial]: ...

    def __reversed__(self) -> Iterator[Trial]: ...

    def __len__(self) -> int: ...


class TrialCache:
    """Trials in order of first evaluation, keyed by their edits in any order."""

    def __init__(self, initial_trial: Trial) -> None:
        self.initial_trial = initial_trial
        self._trials = {frozenset[Edit](): initial_trial}

    def add_trials(self, trials: Sequence[Trial]) -> None:
        self._trials |= {frozenset(trial.edits): trial for trial in trials}

    def get_trial(self, edits: Edits) -> Trial | None:
        return self._trials.get(frozenset(edits))

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._trials.values())

    def __reversed__(self) -> Iterator[Trial]:
        return reversed(self._trials.values())

    def __len__(self) -> int:
        return len(self._trials)
