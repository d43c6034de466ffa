"""One change of punctuation, or the removal of every comma and full stop."""

import re
from dataclasses import dataclass

from textattack_dala.domain.edit import Edit
from textattack_dala.edits.kinds.typo import NO_QUESTION_MARK
from textattack_dala.perturbations.base import Perturbation, Sample
from textattack_dala.perturbations.kinds.style import is_punctuation_sample
lazy from textattack_dala.edits.language import ENGLISH
lazy from textattack_dala.edits.typing_errors import find_redundant_question_marks
lazy from textattack_dala.perturbations.row import PerturbationRow

_REMOVABLE_MARK = re.compile(r" ?(?<![.!?])[,.!](?=\s|\Z)")


@dataclass(frozen=True)
class PunctuationPerturbation(Perturbation):
    name = "punctuation"
    description = "a punctuation mark dropped, added, repeated or exchanged"
    sort_key = 60
    is_default = True

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        spans = row.editable_spans
        samples = row.list_samples(self.name)
        removals = [
            edit
            for column in range(len(row.text))
            if (edit := spans.rewrite_column(column, _remove_marks, self.name))
        ]
        if removals:
            samples.append(Sample(tuple(removals), "no punctuation"))
        if spans.language.code == ENGLISH:
            samples += filter(is_punctuation_sample, row.list_samples("style"))
        samples += [
            Sample((Edit(*span, "", "typo"),), NO_QUESTION_MARK)
            for span in find_redundant_question_marks(spans.document, spans.language)
            if spans.is_editable(span, allow_names=True)
        ]
        return samples


def _remove_marks(text: str) -> str:
    return _REMOVABLE_MARK.sub("", text)
