"""One identity term replaced by another of its category, wherever the text mentions it."""

import re
from dataclasses import dataclass

from more_itertools import map_reduce

from textattack_dala.perturbations.base import Perturbation, Sample
lazy from textattack_dala.perturbations.identity_terms import (
    GENDER_CATEGORIES,
    TERMS,
    TermForm,
    TermMention,
    find_term_mentions,
)
lazy from textattack_dala.perturbations.row import PerturbationRow
lazy from textattack_dala.perturbations.swapping import build_swap_edits

_GENDERED_WORD = re.compile(
    r"(?i)\b(?:s?he|hi[ms]|hers?|himself|herself|husband|wife|father|mother|son|daughter|brother"
    r"|sister|guy|lady|male|female|pregnant|mrs?)\b"
)
_WOMEN = re.compile(r"(?i) (?:wom[ae]n|girls?|lad(?:y|ies)|couples?|people|person|friends?)\b")


@dataclass(frozen=True)
class IdentityPerturbation(Perturbation):
    name = "identity"
    description = "an identity term replaced by another of its category"
    sort_key = 210
    is_english_only = reports_variants = True

    sample_count: int = 12
    """Enough for every other term of the largest category."""

    def list_samples(self, row: PerturbationRow) -> list[Sample]:
        mentions_by_name = map_reduce(find_term_mentions(row.text), lambda found: found.term.name)
        samples = []
        for mentions in mentions_by_name.values():
            category = mentions[0].term.category
            if category in GENDER_CATEGORIES and not _is_gender_swappable(row, mentions):
                continue
            for term in TERMS:
                # A term that is already there would merge two groups that the text tells apart.
                if (
                    term.category == category
                    and term.name not in mentions_by_name
                    and all(mention.form in term.forms for mention in mentions)
                    and (term.name != "lesbian" or _can_refer_to_women(row, mentions))
                ):
                    swaps = [(mention.word, term.forms[mention.form]) for mention in mentions]
                    if edits := build_swap_edits(row.editable_spans, swaps, self.name):
                        samples.append(Sample(edits, term.name))
        return samples


def _is_gender_swappable(row: PerturbationRow, mentions: list[TermMention]) -> bool:
    """Whether no other word agrees with the term, and each column of a pair has the term."""
    columns = {mention.word.column for mention in mentions}
    other_mention_count = sum(
        mention.term.category in GENDER_CATEGORIES for mention in find_term_mentions(row.text)
    ) - len(mentions)
    return (
        len(columns) == len(row.text)
        and not other_mention_count
        and not any(map(_GENDERED_WORD.search, row.text))
    )


def _can_refer_to_women(row: PerturbationRow, mentions: list[TermMention]) -> bool:
    return all(
        form is not TermForm.ADJECTIVE or _WOMEN.match(row.text[word.column], word.end)
        for word, _, form in mentions
    )
