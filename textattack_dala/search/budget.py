"""Query accounting for one row."""

import math
from dataclasses import dataclass

GRADIENT_QUERY_COUNT = 2
"""A forward pass and a backward pass."""


@dataclass
class QueryBudget:
    """`query_count` includes the query that assessed the original text."""

    limit: float = math.inf
    max_detector_queries: int = 0
    """The queries that the detectors can send to the victim about one flipped text."""
    reserves_confirmation: bool = False
    reserves_pruning: bool = False
    query_count: int = 1
    auxiliary_query_count: int = 0
    """Queries for detectors and excerpts. They do not advance the stall counter."""

    @property
    def primary_query_count(self) -> int:
        return self.query_count - self.auxiliary_query_count

    @property
    def remaining_text_count(self) -> float:
        """Any text can flip, so each one reserves `max_detector_queries`."""
        remaining = self.limit - self.query_count
        return remaining if math.isinf(remaining) else remaining // (1 + self.max_detector_queries)

    def get_remaining_queries(self, edit_count: int) -> float:
        """Return how many texts of `edit_count` edits fit, with a reserve to finalise one."""
        pruning_reserve = max(edit_count - 1, 0) if self.reserves_pruning else 0
        return max(self.remaining_text_count - self.reserves_confirmation - pruning_reserve, 0)

    def charge_queries(self, primary_count: int = 0, auxiliary_count: int = 0) -> None:
        self.query_count += primary_count + auxiliary_count
        self.auxiliary_query_count += auxiliary_count
