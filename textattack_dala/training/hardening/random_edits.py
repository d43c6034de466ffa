"""Random edits for training, weighted by the flips that a scan of the training rows measured."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from textattack_dala.domain.edit import Edit, Edits, has_overlap
from textattack_dala.domain.text import Document, Text, Word
from textattack_dala.edits import EditKind, Request
from textattack_dala.edits.base import KindContext
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.kinds.paraphrase import Paraphrase
from textattack_dala.edits.kinds.phrase import Phrase
from textattack_dala.edits.kinds.typo import Typo
from textattack_dala.edits.registry import build_kind, get_kind_class
from textattack_dala.edits.slips import LETTER_SHAPES
from textattack_dala.edits.typing_errors import is_unambiguous_join
from textattack_dala.evaluation.bugs.rules import RuleApplier
from textattack_dala.perturbations import PerturbationConfig, get_perturbation_classes
from textattack_dala.perturbations.kinds.typo import SHAPE_WEIGHTS
from textattack_dala.perturbations.row import PerturbationRow
from textattack_dala.perturbations.slip_sites import list_safe_spellings
from textattack_dala.pipeline.edit_selection import EditSelection
from textattack_dala.storage.bugs import Rule
from textattack_dala.storage.scan import ScanSummary
from textattack_dala.training.hardening.phrases import load_phrase_rules
from textattack_dala.training.hardening.withheld import WithheldEdits
from textattack_dala.training.hardening.words import WordStatistics

# The probability of misspelling a word whose class association is 0 and 1, respectively.
MIN_MISSPELLING_PROBABILITY, MAX_MISSPELLING_PROBABILITY = 0.15, 0.85
LISTED_SPELLING_PROBABILITY = 0.2
"""The probability that a misspelled word takes a listed form, if it has one, and not a slip."""
BUG_PROBABILITY, PHRASE_PROBABILITY, PERTURBATION_PROBABILITY = 0.25, 0.4, 0.5
"""The probabilities that a text gets a bug's rule, a varied phrase, and one sample of any kind."""
JOIN_PROBABILITY, LISTED_PHRASE_PROBABILITY = 0.3, 0.3
"""The probabilities that a text loses a space, and that a lone phrase is one that a scan uses."""
FLIP_RATE_OFFSET, UNMEASURED_FLIP_RATE = 0.002, 0.02
"""A kind's weight is the square root of its flip rate plus the offset."""
_SHAPE_WEIGHTS = [SHAPE_WEIGHTS[shape] ** 0.5 for shape in LETTER_SHAPES]
"""Flatter than in real typing, because an attacker also uses the rare shapes."""


@dataclass(frozen=True)
class TrainingTargets:
    """The flip rate of each perturbation, and the rules of the bugs."""

    flip_rates: dict[str, float] = field(default_factory=dict)
    rules: Sequence[Rule] = ()

    @staticmethod
    def from_scan(summary: ScanSummary) -> TrainingTargets:
        flip_rates = {name: rates.flip_rate or 0 for name, rates in summary.perturbations.items()}
        rules = [bug.rule for bug in summary.bugs]
        rules += [merged.rule for bug in summary.bugs for merged in bug.merged_rules]
        return TrainingTargets(flip_rates, list(dict.fromkeys(rules)))


class RandomEditSampler:
    """Draws edits of the kinds and perturbations `names`, and never one of `withheld`."""

    def __init__(
        self,
        names: Sequence[str],
        selection: EditSelection,
        word_statistics: WordStatistics,
        edit_policy: EditPolicy,
        withheld: WithheldEdits,
        targets: TrainingTargets,
    ) -> None:
        self.names, self.selection, self.withheld = names, selection, withheld
        self.word_statistics, self.edit_policy = word_statistics, edit_policy
        self.bug_rules = [rule for rule in targets.rules if rule.kind in names]
        self.phrase_rules = load_phrase_rules() if Phrase.name in names else ()
        self.weights = [
            (FLIP_RATE_OFFSET + targets.flip_rates.get(name, UNMEASURED_FLIP_RATE)) ** 0.5
            for name in names
        ]
        self.misspelling_names = [
            name
            for name in names
            if selection.certificates.kinds.get(name, get_kind_class(name)).is_misspelling
        ]
        self._applier = RuleApplier(PerturbationConfig((), language=edit_policy.language.code))
        self._get_kind = cache(self._build_kind)
        self._get_listed_spellings = cache(self._list_spellings)

    def sample_edits(self, text: Text, generator: random.Random) -> Edits:
        """Return disjoint edits of `text`. Of two that overlap, the one drawn first is kept."""
        spans = self.edit_policy.find_editable_spans(document := Document(text))
        edits: list[Edit] = []
        if generator.random() < BUG_PROBABILITY:
            edits += self._apply_rule(self.bug_rules, text, generator)
        if generator.random() < PERTURBATION_PROBABILITY:
            edits += self._sample_kind(PerturbationRow(spans, self._get_kind), generator)
        if generator.random() < PHRASE_PROBABILITY:
            edits += self._apply_rule(self.phrase_rules, text, generator)
        words = [document.words[index] for index in spans.indexes]
        edits += self.sample_join(text, words, generator)
        for word in words:
            association = self.word_statistics.association.get(word.text.lower(), 0.0)
            probability_range = MAX_MISSPELLING_PROBABILITY - MIN_MISSPELLING_PROBABILITY
            if generator.random() < MIN_MISSPELLING_PROBABILITY + probability_range * association:
                edits += self.sample_misspelling(text, word, generator)
        return self._drop_withheld(text, edits)

    def sample_phrase(self, text: Text, generator: random.Random) -> Edits:
        """Return one phrase, or none if `phrase` is not selected or the draw is withheld."""
        if self.phrase_rules and generator.random() >= LISTED_PHRASE_PROBABILITY:
            return self._drop_withheld(text, self._apply_rule(self.phrase_rules, text, generator))
        if Phrase.name not in self.names:
            return ()
        spans = self.edit_policy.find_editable_spans(Document(text))
        samples = PerturbationRow(spans, self._get_kind).list_samples(Phrase.name)
        return self._drop_withheld(text, generator.choice(samples).edits if samples else ())

    def sample_join(self, text: Text, words: Sequence[Word], generator: random.Random) -> Edits:
        """With `JOIN_PROBABILITY`, return an edit that drops the space between two of `words`."""
        if Typo.name not in self.names or len(words) < 2 or generator.random() >= JOIN_PROBABILITY:
            return ()
        first, second = generator.choice(list(pairwise(words)))
        edit = Edit(first.column, first.start, second.end, first.text + second.text, Typo.name)
        is_valid = (
            first.column == second.column
            and edit.removed(text) == f"{first.text} {second.text}"
            and is_unambiguous_join(
                first.text.lower(), second.text.lower(), self.edit_policy.language
            )
        )
        return (edit,) if is_valid else ()

    def sample_misspelling(self, text: Text, word: Word, generator: random.Random) -> Edits:
        """Return one edit of `word` in `text`, or none if the draw is impossible or withheld."""
        has_slips = Typo.name in self.names
        is_listed = not has_slips or generator.random() < LISTED_SPELLING_PROBABILITY
        if is_listed and (listed_edits := self._get_listed_spellings(word.text)):
            _, start, end, replacement, kind = generator.choice(listed_edits)
            edit = Edit(word.column, word.start + start, word.start + end, replacement, kind)
        elif has_slips and (slip := self._draw_slip(word.text, generator)):
            edit = Edit(word.column, word.start, word.end, slip, Typo.name)
        else:
            return ()
        return () if self.withheld.has_misspelling(text, edit) else (edit,)

    def _drop_withheld(self, text: Text, edits: Iterable[Edit]) -> Edits:
        return drop_overlaps(edit for edit in edits if not self.withheld.includes_edit(text, edit))

    def _draw_slip(self, word: str, generator: random.Random) -> str | None:
        language = self.edit_policy.language
        if language.long_word_pattern.fullmatch(word) and language.is_misspelling_allowed(word):
            for shape in generator.choices(LETTER_SHAPES, _SHAPE_WEIGHTS, k=len(LETTER_SHAPES)):
                if spellings := list_safe_spellings(word, shape, language):
                    return generator.choice(spellings)
        return None

    def _apply_rule(self, rules: Sequence[Rule], text: Text, generator: random.Random) -> Edits:
        lower_case_text = "\n".join(text).lower()
        if not (matching_rules := [rule for rule in rules if rule.old in lower_case_text]):
            return ()
        return self._applier.draw_edits(generator.choice(matching_rules), text, generator) or ()

    def _sample_kind(self, row: PerturbationRow, generator: random.Random) -> Edits:
        (name,) = generator.choices(self.names, self.weights)
        if perturbation_class := get_perturbation_classes().get(name):
            samples = perturbation_class(sample_count=1).draw_samples(row, generator)
        else:
            samples = row.list_samples(name)
        return generator.choice(samples).edits if samples else ()

    def _build_kind(self, name: str) -> EditKind:
        if name == Paraphrase.name:
            return Paraphrase(self.selection.paraphrases)
        context = KindContext(self.edit_policy.language)
        return self.selection.certificates.kinds.get(name) or build_kind(name, context)

    def _list_spellings(self, word: str) -> list[Edit]:
        document = Document((word,))
        request = Request(document, range(len(document.words)))
        return [
            candidate.edit
            for name in self.misspelling_names
            if name != Typo.name
            for candidate in self._get_kind(name).candidates(request)
            if candidate.edit.replacement.strip() != candidate.edit.removed(document.text).strip()
        ]


def drop_overlaps(edits: Iterable[Edit]) -> Edits:
    """Of two edits that overlap, keep the first."""
    accepted_edits: list[Edit] = []
    for edit in edits:
        if not any(has_overlap(edit.span, other.span) for other in accepted_edits):
            accepted_edits.append(edit)
    return tuple(accepted_edits)
