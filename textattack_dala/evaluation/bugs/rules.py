"""Apply a rule to a text, with the same perturbations and protected text as the run."""

import random
import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache

from cachetools import LRUCache, cached

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.domain.text import Document, Span, Text, match_case
from textattack_dala.edits.editable import EditableSpans, EditPolicy
from textattack_dala.edits.language import get_language
from textattack_dala.edits.substitution_tags import PARAPHRASE_KIND
from textattack_dala.evaluation.bugs.insertions import build_insertion
from textattack_dala.perturbations import (
    PerturbationConfig,
    PerturbationSampler,
    Sample,
    get_perturbation_classes,
)
from textattack_dala.perturbations.kinds.typo import TypoPerturbation
from textattack_dala.storage.bugs import Rule

WORD_KINDS = frozenset({"typo", "misspelling", "ocr", "disguise", "lowercase", "uppercase"})
"""The perturbations whose effect on a word does not depend on its context."""
MAX_CACHED_CHARACTERS, MAX_CACHED_SAMPLES = 1_000_000, 300_000


def has_sampler(kind: str) -> bool:
    """Return whether `kind` is a perturbation that can be sampled on any text."""
    return kind in get_perturbation_classes() and kind != PARAPHRASE_KIND


class RuleApplier:
    """Turns a rule into edits of a text.

    Args:
        sampling: The language, the protected phrases, the editable columns and the perturbations'
            parameters. A rule's kind need not be in `sampling.names`.

    Example:
        >>> from textattack_dala.domain.edit import apply_edits
        >>> rule, text = Rule(operation="append", kind="phrase", new=", frankly"), ("It is dull.",)
        >>> edits = RuleApplier(PerturbationConfig(())).draw_edits(rule, text, random.Random(0))
        >>> apply_edits(text, edits)
        ('It is dull, frankly.',)
    """

    def __init__(self, sampling: PerturbationConfig) -> None:
        self.sampling = sampling
        columns = None if sampling.columns is None else frozenset(sampling.columns)
        language = get_language(sampling.language)
        self._policy = EditPolicy(None, frozenset(sampling.protected), columns, language)
        self.get_sampler = cache(self._build_sampler)
        self.get_editable_spans = cached(
            LRUCache(MAX_CACHED_CHARACTERS, lambda spans: sum(map(len, spans.document.text)) + 50)
        )(self._find_editable_spans)
        self.list_samples = cached(LRUCache(MAX_CACHED_SAMPLES, lambda samples: len(samples) + 1))(
            self._list_samples
        )
        self._get_word_sampler = cache(
            lambda kind: PerturbationSampler(replace(sampling, names=(kind,), columns=None))
        )
        self.list_spellings = cached(LRUCache(MAX_CACHED_SAMPLES, lambda words: len(words) + 1))(
            self._list_spellings
        )

    def draw_edits(self, rule: Rule, text: Text, generator: random.Random) -> Edits | None:
        """Draw one application of a rule.

        Args:
            rule: The rule.
            text: The row's columns.
            generator: Chooses among the occurrences of `rule.old` and among the samples.

        Returns:
            The edits, or None if `rule` does not apply to `text`. They are empty if the sample
            leaves the text unchanged, as `typo` often does.
        """
        if rule.column is not None and rule.column >= len(text):
            return None
        options = self._list_options(rule, text, generator)
        return generator.choice(options) if options else None

    def _list_options(self, rule: Rule, text: Text, generator: random.Random) -> list[Edits]:
        if rule.operation in ("prepend", "append"):
            spans = self.get_editable_spans(text)
            edits = [
                build_insertion(rule, text, column)
                for column, part in enumerate(text)
                if rule.column in (None, column) and part.strip()
            ]
            return [(edit,) for edit in edits if spans.is_editable(edit.span, allow_names=True)]
        if rule.old and (rule.kind in WORD_KINDS or not has_sampler(rule.kind)):
            return self._list_replacements(rule, text, generator)
        if not has_sampler(rule.kind):
            return []
        if not rule.old and not rule.variant:
            samples = self.get_sampler(rule.kind).generate_samples(text)[rule.kind]
            return [sample.edits for sample in samples]
        return [
            sample.edits
            for sample in self.list_samples(text, rule.kind)
            if _matches_sample(rule, text, sample)
        ]

    def _list_replacements(self, rule: Rule, text: Text, generator: random.Random) -> list[Edits]:
        options: list[Edits] = []
        for span in self._find_occurrences(rule, text):
            old = text[span.column][span.start : span.end]
            if rule.operation == "substitute":
                frequencies = {match_case(rule.new, old): 1.0}
            else:
                frequencies = self.list_spellings(old, rule.kind)
            if frequencies:
                (new,) = generator.choices(list(frequencies), list(frequencies.values()))
                options.append((Edit(*span, new, rule.kind),))
        return options

    def _find_occurrences(self, rule: Rule, text: Text) -> list[Span]:
        spans = self.get_editable_spans(text)
        if rule.operation == "perturb":
            words = spans.document.words
            occurrences = [Span(*word[1:]) for word in words if word.text.lower() == rule.old]
        else:
            pattern = re.compile(rf"(?i)(?<![\w'\u2019-]){re.escape(rule.old)}(?![\w'\u2019-])")
            occurrences = [
                Span(column, *match.span())
                for column, part in enumerate(text)
                for match in pattern.finditer(part)
            ]
        return [
            span
            for span in occurrences
            if rule.column in (None, span.column)
            and spans.is_editable(span, allow_names=rule.kind in WORD_KINDS)
        ]

    def _build_sampler(self, kind: str) -> PerturbationSampler:
        return PerturbationSampler(replace(self.sampling, names=(kind,)))

    def _find_editable_spans(self, text: Text) -> EditableSpans:
        return self._policy.find_editable_spans(Document(text))

    def _list_samples(self, text: Text, kind: str) -> list[Sample]:
        return self.get_sampler(kind).list_samples(text, kind)

    def _list_spellings(self, word: str, kind: str) -> dict[str, float]:
        """Map every form of `word` under `kind`, one of `WORD_KINDS`, to its relative frequency."""
        sampler = self._get_word_sampler(kind)
        samples, perturbation = sampler.list_samples((word,), kind), sampler.perturbations[kind]
        weights = perturbation.shape_weights if isinstance(perturbation, TypoPerturbation) else {}
        variant_counts = Counter(sample.variant for sample in samples)
        frequencies: dict[str, float] = defaultdict(float)
        for sample in samples:
            weight = weights.get(sample.variant, 1) / variant_counts[sample.variant]
            frequencies[sample.apply((word,))[0]] += weight
        return dict(frequencies)


def _matches_sample(rule: Rule, text: Text, sample: Sample) -> bool:
    if rule.variant not in ("", sample.variant):
        return False
    return any(
        rule.column in (None, edit.column)
        and rule.old in ("", edit.removed(text).strip().lower())
        and (rule.operation == "perturb" or rule.new == edit.replacement.strip().lower())
        for edit in sample.edits
    )
