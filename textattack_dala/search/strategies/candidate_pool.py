"""A row's candidates as arrays, and the greedy selection of compatible edits."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from textattack_dala.domain.edit import Edit, Edits, has_overlap
from textattack_dala.edits.proposer import Proposal
from textattack_dala.search.context import SearchContext

FloatArray = NDArray[np.float64]


class CandidatePool:
    """Each array has one entry for each edit. `span_indexes` points into `spans`."""

    def __init__(self, proposal: Proposal, context: SearchContext) -> None:
        self.context, self.candidates = context, proposal.candidates
        self.edits = [candidate.edit for candidate in self.candidates]
        self._index_by_edit = {edit: index for index, edit in enumerate(self.edits)}
        self.spans = list(dict.fromkeys(edit.span for edit in self.edits))
        index_by_span = {span: index for index, span in enumerate(self.spans)}
        self.span_indexes = np.array([index_by_span[edit.span] for edit in self.edits])
        self.priors: FloatArray = np.array([candidate.prior for candidate in self.candidates])
        self.adapter_gains: FloatArray = proposal.gains.double().numpy()
        self.is_local = np.array([candidate.is_local for candidate in self.candidates])
        self.needs_guard = np.array([context.needs_guard(edit) for edit in self.edits])

    def get_indexes(self, edits: Iterable[Edit]) -> list[int]:
        return [self._index_by_edit[edit] for edit in edits]

    def select_compatible_edits(
        self, gains: FloatArray, applied_edits: Edits = (), within_limits: bool = True
    ) -> Iterator[int]:
        """Yield indexes by descending gain, of edits compatible with each other and those given."""
        limits, gains, selected = self.context.limits, gains.copy(), list[Edit](applied_edits)
        groups = {self.candidates[index].group for index in self.get_indexes(applied_edits)}
        while gains[index := int(gains.argmax())] > -np.inf:
            edit, group = self.edits[index], self.candidates[index].group
            gains[index] = -np.inf
            if edit in self.context.excluded_edits or (group and group in groups):
                continue
            gains[self.span_indexes == self.span_indexes[index]] = -np.inf
            if any(has_overlap(edit.span, other.span) for other in selected):
                continue
            if within_limits and len(selected) >= limits.max_edit_count:
                return
            if not within_limits or limits.allows_edits((*selected, edit)):
                selected.append(edit)
                groups.add(group)
                yield index
