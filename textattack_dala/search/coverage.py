"""Why a search without a success is no evidence that its row is robust."""

from textattack_dala.domain.gaps import find_query_gap
from textattack_dala.domain.record import CoverageGap
from textattack_dala.edits.editable import EditableSpans
from textattack_dala.edits.registry import get_kind_class
from textattack_dala.search.budget import QueryBudget
from textattack_dala.search.settings import SearchSettings


def find_coverage_gap(
    spans: EditableSpans, settings: SearchSettings, budget: QueryBudget, is_invariant: bool
) -> CoverageGap | None:
    """`is_invariant`: candidates exist, but the victim's preprocessing undoes all of them."""
    text, words = spans.document.text, spans.document.words
    kinds = [get_kind_class(name) for name in settings.edits]
    needs_language = any(kind.is_language_dependent for kind in kinds)
    has_word_swaps = any(kind.is_paper_edit for kind in kinds)
    if needs_language and not has_word_swaps and spans.language.is_foreign(text):
        return "foreign_language"
    if text_limit := settings.query_budget:
        text_limit = max(text_limit // (1 + budget.max_detector_queries), 1)
    if not is_invariant and (gap := find_query_gap(text, budget.query_count, text_limit)):
        return gap
    columns = range(len(text)) if settings.columns is None else settings.columns
    visible_count = sum(words[index].column in columns for index in spans.visible_indexes)
    editable_count = sum(spans.is_editable(words[index]) for index in spans.indexes)
    is_too_few = editable_count < settings.min_editable_share * visible_count
    return "few_editable_words" if is_too_few else None
