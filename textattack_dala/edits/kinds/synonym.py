"""Substitutions from the lexicon that the masked LM finds to fit. They need the guard."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

lazy import torch

from textattack_dala.domain.defaults import DEFAULT_MIN_SYNONYM_LOG_ODDS
from textattack_dala.domain.text import Word
from textattack_dala.edits.base import Candidate, KindContext, Request
from textattack_dala.edits.batched import BatchedKind
from textattack_dala.edits.substitution_tags import (
    SUBSTITUTION_TAGS,
    find_added_word,
    get_substitution_tag,
)
lazy from textattack_dala.edits.constructions import find_constructions, get_gradable_adjectives
lazy from textattack_dala.edits.language import DEFAULT_LANGUAGE
lazy from textattack_dala.edits.substitution_syntax import SpanContext
lazy from textattack_dala.edits.tagging import estimate_tag_probabilities
lazy from textattack_dala.edits.thesaurus import LITERAL_TAG, Match, find_entries, find_matches
lazy from textattack_dala.inference.masked_lm import MaskedLM

LIKELIEST_WORD_COUNT = 48
"""The masked LM's predictions from which a word's part of speech is estimated."""
MIN_TAG_PROBABILITY = 0.5
# A logistic regression on model-labelled substitutions: the log-odds that a reader accepts one.
MASKED_WEIGHT, UNMASKED_WEIGHT, INTERCEPT = 0.39, 0.14, 5.3
UNSCORED_LOG_ODDS = 0.8
"""For a substitute that is not one token of the masked LM."""
PRIOR_WEIGHT, MAX_PRIOR_LOG_ODDS = 0.3, 2.0


class WordPredictions(NamedTuple):
    """The masked LM's log-probabilities at one word, each of shape [words]."""

    unmasked: Sequence[float]
    masked: Sequence[float]
    tag_probabilities: Mapping[str, float]


class Synonym(BatchedKind):
    name = "synonym"
    tags = SUBSTITUTION_TAGS
    sort_key = 10
    is_language_dependent = is_english_only = True

    def __init__(
        self, masked_lm: MaskedLM, min_log_odds: float = DEFAULT_MIN_SYNONYM_LOG_ODDS
    ) -> None:
        self.masked_lm, self._min_log_odds = masked_lm, min_log_odds

    @classmethod
    def from_context(cls, context: KindContext) -> Self:
        return cls(context.get_masked_lm(), context.min_synonym_log_odds)

    def is_replaceable(self, word: str) -> bool:
        word = word.lower()
        return bool(find_entries(word)) or word in get_gradable_adjectives()

    def generate_chunk_candidates(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        candidates: list[list[Candidate]] = [[] for _ in requests]
        english_requests = {
            row: request
            for row, request in enumerate(requests)
            if request.indexes and not DEFAULT_LANGUAGE.is_foreign(request.text)
        }
        if not english_requests:
            return candidates
        predictions = self._predict_words(list(english_requests.values()))
        for row, request in english_requests.items():
            row_predictions = dict(zip(request.words, predictions, strict=False))
            for word, match in _find_outermost_matches(request):
                context = SpanContext.from_span(request.text[word.column], match.span)
                candidates[row] += self._build_candidates(
                    word, match, context, row_predictions[word]
                )
            candidates[row] += self._build_construction_candidates(request)
        return candidates

    def _build_construction_candidates(self, request: Request) -> Iterator[Candidate]:
        for sentence in request.sentences:
            column_text = request.text[sentence.column]
            for span, forms, group in find_constructions(column_text, sentence):
                context = SpanContext.from_span(column_text, span)
                for form in forms:
                    yield self._build_candidate(context, form, UNSCORED_LOG_ODDS)._replace(
                        group=group and f"{group} {sentence}"
                    )

    def _build_candidate(self, context: SpanContext, form: str, log_odds: float) -> Candidate:
        """Its group keeps two edits of a text from adding the same word."""
        edit = self.edit(*context.build_replacement(form))
        original = context.column_text[edit.start : edit.end]
        return Candidate(
            edit,
            PRIOR_WEIGHT * min(log_odds - MAX_PRIOR_LOG_ODDS, 0.0),
            get_substitution_tag(original, edit.replacement),
            f"{self.name} {find_added_word(original, form)}",
        )

    def _predict_words(self, requests: Sequence[Request]) -> Iterator[WordPredictions]:
        states = torch.cat([request.get_states() for request in requests])
        log_probabilities = self.masked_lm.compute_word_logits(states).cpu().log_softmax(dim=2)
        vocabulary = self.masked_lm.words
        likeliest = log_probabilities.sum(dim=1).topk(min(LIKELIEST_WORD_COUNT, len(vocabulary)))
        words = (word for request in requests for word in request.words)
        for word, (unmasked, masked), indexes in zip(
            words, log_probabilities.numpy(), likeliest.indices.tolist(), strict=True
        ):
            likeliest_words = [vocabulary[index] for index in indexes]
            tag_probabilities = estimate_tag_probabilities(word.text.lower(), likeliest_words)
            yield WordPredictions(unmasked, masked, tag_probabilities)

    def _build_candidates(
        self, word: Word, match: Match, context: SpanContext, predictions: WordPredictions
    ) -> Iterator[Candidate]:
        category = match.entry.category
        tag = _select_tag(match, context, predictions.tag_probabilities)
        if tag is None or not context.allows_entry(category):
            return
        forms = [
            form
            for substitute in match.entry.substitutes
            if (form := context.adapt_substitute(category, substitute, tag))
        ]
        for form, log_odds in zip(forms, self._estimate_log_odds(forms, predictions), strict=True):
            if log_odds >= self._min_log_odds:
                yield self._build_candidate(context, form, log_odds)

    def _estimate_log_odds(self, forms: list[str], predictions: WordPredictions) -> list[float]:
        """Return the log-odds that a reader accepts each of one entry's `forms`.

        A form that is not one token has no logit. It fits no better than the best form that has
        one, which shows whether the word has the entry's sense here.
        """
        word_indexes = self.masked_lm.word_indexes
        scored = {
            form: float(
                MASKED_WEIGHT * predictions.masked[word_indexes[form]]
                + UNMASKED_WEIGHT * predictions.unmasked[word_indexes[form]]
                + INTERCEPT
            )
            for form in forms
            if form in word_indexes
        }
        unscored = min(UNSCORED_LOG_ODDS, max(scored.values(), default=UNSCORED_LOG_ODDS))
        return [scored.get(form, unscored) for form in forms]


def _find_outermost_matches(request: Request) -> list[tuple[Word, Match]]:
    """A word inside a longer entry lacks its usual sense there, as "deal" in "a great deal"."""
    matches = [
        (word, match)
        for word in request.words
        for match in find_matches(request.text[word.column], word)
    ]
    inner_spans = {
        (match.span.column, start, end)
        for _, match in matches
        if match.entry.expression.prefix or match.entry.expression.suffix
        for start in range(match.span.start, match.span.end)
        for end in range(start, match.span.end + 1)
        if (start, end) != match.span[1:]
    }
    return [(word, match) for word, match in matches if match.span not in inner_spans]


def _select_tag(
    match: Match, context: SpanContext, tag_probabilities: Mapping[str, float]
) -> str | None:
    """Return the Penn tag of the match's head, or None if it has another part of speech here."""
    tags, (prefix, _, suffix, _) = match.tags, match.entry.expression
    if "VBN" in tags and context.follows_auxiliary:
        tags = ("VBN",)
    probability = sum(tag_probabilities.get(tag, 0.0) for tag in match.tags)
    is_unambiguous = prefix or suffix or not tag_probabilities or tags == (LITERAL_TAG,)
    if not is_unambiguous and probability < MIN_TAG_PROBABILITY:
        return None
    return max(tags, key=lambda tag: tag_probabilities.get(tag, 0.0))
