"""The coverage gaps that a search's query count shows."""

from textattack_dala.domain.record import CoverageGap
from textattack_dala.domain.text import Text

MIN_QUERY_BUDGET, WORDS_PER_REQUIRED_QUERY = 16, 2


def find_query_gap(text: Text, query_count: int, query_budget: int | None) -> CoverageGap | None:
    """Return the gap that the query count of a search with no success shows, for any attack.

    `query_count` includes the clean text. A search that used under half of `query_budget` was
    ended by something else.
    """
    word_count = sum(len(part.split()) for part in text)
    required_budget = max(MIN_QUERY_BUDGET, word_count // WORDS_PER_REQUIRED_QUERY)
    if query_budget is not None and query_budget < min(required_budget, 2 * query_count + 1):
        return "query_budget"
    return "no_edits" if query_count == 1 else None
