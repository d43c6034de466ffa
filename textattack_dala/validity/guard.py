"""The check, during the search, that an edit without a certificate reads well and keeps the
meaning.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from textattack_dala.domain.defaults import DEFAULT_GUARD
from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Document
from textattack_dala.edits.language import DEFAULT_LANGUAGE
from textattack_dala.edits.substitution_tags import PARAPHRASE_KIND, SYNONYM_KIND
from textattack_dala.inference.fluency import get_fluency_model
from textattack_dala.validity.certificates import Certificates
from textattack_dala.validity.guard_config import GuardConfig
from textattack_dala.validity.meaning import load_meaning_model
from textattack_dala.validity.passages import (
    PassagePair,
    extract_changed_passages,
    remove_tokeniser_spaces,
)

LEFT_WORD_COUNT, RIGHT_WORD_COUNT = 10, 6
"""The context in which surprisal is measured."""
_INNER_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")
GuardCase = tuple[Document, Edit]


@dataclass(frozen=True, eq=False)
class Guard:
    """Checks each edit alone, within its sentence, independently of the task.

    The lexicon vouches for the meaning of a synonym, so `model` is loaded only for other edits.
    """

    model: str = DEFAULT_GUARD
    certificates: Certificates = field(default_factory=Certificates)
    config: GuardConfig = field(default_factory=GuardConfig)

    def check_edits(self, cases: Sequence[GuardCase]) -> list[bool]:
        """Return whether each edit is certified, or passes the checks of fluency and meaning."""
        certified_flags = [
            self.certificates.is_certified(document.text, edit) for document, edit in cases
        ]
        pending = [
            case
            for case, is_certified in zip(cases, certified_flags, strict=True)
            if not is_certified
        ]
        fluent = list(compress(pending, _check_fluency(pending, self.config)))
        doubtful = [case for case in fluent if self._needs_meaning_check(*case)]
        accepted = {(document.text, edit) for document, edit in fluent} - {
            (document.text, edit)
            for (document, edit), is_same in zip(
                doubtful, self._check_meaning(doubtful), strict=True
            )
            if not is_same
        }
        return [
            is_certified or (document.text, edit) in accepted
            for (document, edit), is_certified in zip(cases, certified_flags, strict=True)
        ]

    def _needs_meaning_check(self, document: Document, edit: Edit) -> bool:
        """The default model reads only English, and would refuse good foreign paraphrases."""
        if edit.kind == PARAPHRASE_KIND and self.model == DEFAULT_GUARD:
            return not DEFAULT_LANGUAGE.is_foreign(document.text)
        return edit.kind != SYNONYM_KIND

    def _check_meaning(self, cases: Sequence[GuardCase]) -> list[bool]:
        if not cases:
            return []
        model = load_meaning_model(self.model)
        margins = model.compute_margins(
            [next(extract_changed_passages(document, [edit])) for document, edit in cases]
        )
        paraphrase_margin = self.config.min_paraphrase_margin
        return [
            margin >= (paraphrase_margin if edit.kind == PARAPHRASE_KIND else model.min_margin)
            for margin, (_, edit) in zip(margins, cases, strict=True)
        ]


def _check_fluency(cases: Sequence[GuardCase], config: GuardConfig) -> list[bool]:
    """The fluency model knows only English, so an edit in another language passes."""
    is_english = [not DEFAULT_LANGUAGE.is_foreign(document.text) for document, _ in cases]
    surprisals = iter(compute_added_surprisals(list(compress(cases, is_english)), config))
    limits = (
        config.max_synonym_surprisal if edit.kind == SYNONYM_KIND else config.max_added_surprisal
        for _, edit in cases
    )
    return [
        not is_checked or next(surprisals) <= limit
        for limit, is_checked in zip(limits, is_english, strict=True)
    ]


def compute_added_surprisals(cases: Sequence[GuardCase], config: GuardConfig) -> list[float]:
    """Return the nats by which each edit makes its context less likely, discounted for rarity."""
    if not cases:
        return []
    context_pairs = [_extract_context_pair(*case) for case in cases]
    bare_pairs = [
        (
            _normalise_text(f"and {edit.removed(document.text)}"),
            _normalise_text(f"and {edit.replacement}"),
        )
        for document, edit in cases
    ]
    texts = list(dict.fromkeys(text for pair in context_pairs + bare_pairs for text in pair))
    surprisals = get_fluency_model().compute_surprisals([(text,) for text in texts])
    by_text = dict(zip(texts, surprisals[:, 0].tolist(), strict=True))
    return [
        by_text[new]
        - by_text[old]
        - _select_discount(bare_old, bare_new, config) * (by_text[bare_new] - by_text[bare_old])
        for (old, new), (bare_old, bare_new) in zip(context_pairs, bare_pairs, strict=True)
    ]


def _select_discount(old: str, new: str, config: GuardConfig) -> float:
    is_longer = len(new.split()) > len(old.split())
    return config.phrase_rarity_discount if is_longer else config.rarity_discount


def _extract_context_pair(document: Document, edit: Edit) -> PassagePair:
    """Return the words around `edit`, before and after it."""
    text = document.text[edit.column]
    left = " ".join(text[: edit.start].rsplit(" ", LEFT_WORD_COUNT + 1)[-LEFT_WORD_COUNT - 1 :])
    right = " ".join(text[edit.end :].split(" ", RIGHT_WORD_COUNT + 1)[: RIGHT_WORD_COUNT + 1])
    old, new = (
        _normalise_text(left + middle + right)
        for middle in (edit.removed(document.text), edit.replacement)
    )
    return old, new


def _normalise_text(text: str) -> str:
    """Remove what surprises the model but no reader: a tokeniser's spaces, and hyphens."""
    return _INNER_HYPHEN.sub(" ", remove_tokeniser_spaces(text))
