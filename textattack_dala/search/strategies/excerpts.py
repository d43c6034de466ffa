"""Measures edits in excerpts of a long text, where a query costs about a fortieth as much.

Among hundreds of words, one edit is visible in neither the victim's output nor its gradient.
"""

from collections import Counter

import numpy as np

from textattack_dala.domain.edit import Edit, Edits, apply_edits, has_overlap
from textattack_dala.domain.text import Document, Text
from textattack_dala.search.config import ExcerptConfig
from textattack_dala.search.scheduler import SearchCoroutine
from textattack_dala.search.strategies.candidate_pool import CandidatePool, FloatArray


def measure_excerpt_gains(
    pool: CandidatePool,
    predictions: FloatArray,
    applied_edits: Edits,
    config: ExcerptConfig,
    max_candidates_per_span: int,
) -> SearchCoroutine[dict[int, float]]:
    """Return gains in logits, by index, for `applied_edits` and the highest `predictions`."""
    context, max_edit_count = pool.context, pool.context.limits.max_edit_count
    ranks = np.where(pool.is_local & ~pool.needs_guard, predictions, -np.inf)
    ranks[[index for index in pool.get_indexes(applied_edits) if ranks[index] > -np.inf]] = np.inf
    query_count = config.budget_share * context.get_remaining_queries(max_edit_count)
    # A candidate costs up to two queries: the excerpt without it and with it.
    candidate_count = int(min(config.candidates_per_edit * max_edit_count, query_count / 2))
    pairs, span_counts = dict[int, tuple[Text, Text]](), Counter[int]()
    for index in np.argsort(-ranks, kind="stable").tolist():
        if len(pairs) >= candidate_count or ranks[index] == -np.inf:
            break
        span_index = int(pool.span_indexes[index])
        if span_counts[span_index] < max_candidates_per_span:  # One word's typos gain alike.
            span_counts[span_index] += 1
            pairs[index] = _build_excerpt_pair(
                context.document, pool.edits[index], applied_edits, config.context_word_count
            )
    texts = list(dict.fromkeys(text for pair in pairs.values() for text in pair))
    assessments = yield from context.score_texts(texts, is_auxiliary=True)
    margins = {text: result.margin for text, result in zip(texts, assessments, strict=True)}
    return {index: margins[after] - margins[before] for index, (before, after) in pairs.items()}


def _build_excerpt_pair(
    document: Document, edit: Edit, applied_edits: Edits, context_word_count: int
) -> tuple[Text, Text]:
    """Return the excerpt around `edit`, with `applied_edits` in it, before and after `edit`."""
    words, word_index = document.words, document.find_word_index(0, edit.start)
    sentence = document.sentences[document.find_sentence_index(0, edit.start)]
    first_word = words[max(word_index - context_word_count, 0)]
    last_word = words[min(word_index + context_word_count, len(words) - 1)]
    start = min(max(sentence.start, first_word.start), edit.start)
    end = max(min(sentence.end, last_word.end), edit.end)
    neighbours = [
        other
        for other in applied_edits
        if start <= other.start and other.end <= end and not has_overlap(other.span, edit.span)
    ]
    shifted = [e._replace(start=e.start - start, end=e.end - start) for e in (*neighbours, edit)]
    excerpt = (document.text[0][start:end],)
    return apply_edits(excerpt, shifted[:-1]), apply_edits(excerpt, shifted)
