"""Each kind of edit as a TextAttack transformation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from textattack.transformations import WordSwap

from textattack_dala.domain.defaults import DEFAULT_MASKED_LM
from textattack_dala.domain.edit import apply_edits
from textattack_dala.edits import EditKind, build_certified_kinds
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.kinds.paraphrase import Paraphrase
from textattack_dala.edits.kinds.synonym import Synonym
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.edits.proposer import ProposalRequest, Proposer
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.pipeline.attack import Attack
from textattack_dala.plugin.texts import (
    build_document,
    derive_attacked_text,
    extract_text,
    get_original_attacked_text,
)


class EditTransformation(WordSwap):
    """A transformation that yields the candidates of `kinds`.

    An edit belongs to the last word that it touches. The base class is `WordSwap`, because stock
    searches and constraints accept no other.

    Args:
        *kinds: The edit kinds.

    Example:
        transformation = EditTransformation(MyEditKind())
    """

    def __init__(self, *kinds: EditKind) -> None:
        super().__init__()
        self._kinds, self.editable = kinds, EditPolicy()
        self.edits = [kind.name for kind in kinds]

    @property
    def kinds(self) -> Sequence[EditKind]:
        return self._kinds

    @cached_property
    def proposer(self) -> Proposer:
        models = (getattr(kind, "masked_lm", None) for kind in self.kinds)
        return Proposer(self.kinds, next(filter(None, models), None))

    def _get_label(self, text: Any) -> int:
        return 0  # Only an adapter uses the label.

    def _get_transformations(
        self, current_text: Any, indices_to_modify: Iterable[int]
    ) -> list[Any]:
        document, requested_indexes = build_document(current_text), set(indices_to_modify)
        spans = self.editable.find_editable_spans(document)
        # A phrase or a contraction may belong to a word that cannot itself be replaced.
        replaceable_indexes = self.proposer.find_replaceable_indexes(spans)
        if not replaceable_indexes or not requested_indexes:
            return []
        indexes = sorted(requested_indexes.intersection(replaceable_indexes)) or [
            min(replaceable_indexes, key=lambda i: abs(i - min(requested_indexes)))
        ]
        original = extract_text(get_original_attacked_text(current_text))
        kinds = [
            Paraphrase(kind.paraphrases, original) if isinstance(kind, Paraphrase) else kind
            for kind in self.proposer.kinds
        ]
        (proposal,) = replace(self.proposer, kinds=kinds).propose_edits(
            [ProposalRequest(spans, indexes, self._get_label(current_text))]
        )
        ranked_candidates = sorted(
            zip(proposal.candidates, proposal.gains.tolist(), strict=True),
            key=lambda pair: -pair[0].prior - pair[1],
        )
        return [
            derive_attacked_text(current_text, apply_edits(document.text, [edit]), self, index)
            for edit in (candidate.edit for candidate, _ in ranked_candidates)
            if (index := document.find_word_index(edit.column, max(edit.end - 1, edit.start)))
            in requested_indexes
        ]

    def extra_repr_keys(self) -> list[str]:
        return ["edits"]


class SynonymEdits(EditTransformation):
    """Synonym swaps as a transformation. They are unguarded, so combine it with `LabelGuard`.

    Args:
        masked_lm: The hub name or directory of the model that ranks synonyms.

    Example:
        attack = textattack.Attack(goal, [LabelGuard(victim)], SynonymEdits(), search)
    """

    def __init__(self, masked_lm: str = DEFAULT_MASKED_LM) -> None:
        super().__init__(Synonym(MaskedLM.from_pretrained(masked_lm)))


class ParaphraseEdits(EditTransformation):
    """The substitutions of a paraphrases file as a transformation. They are unguarded.

    Args:
        path: A file from `dala paraphrase`.

    Example:
        attack = textattack.Attack(goal, [], ParaphraseEdits("paraphrases.jsonl"), search)
    """

    def __init__(self, path: str | Path) -> None:
        super().__init__(Paraphrase(Paraphrases.load(path)))


class StyleEdits(EditTransformation):
    """Certified style edits as a transformation: `Attack(goal, [], StyleEdits(), search)`."""

    def __init__(self) -> None:
        super().__init__(build_certified_kinds()["style"])


class PhraseEdits(EditTransformation):
    """Certified phrases as a transformation: `Attack(goal, [], PhraseEdits(), search)`."""

    def __init__(self) -> None:
        super().__init__(build_certified_kinds()["phrase"])


class TypoEdits(EditTransformation):
    """Certified typos as a transformation: `Attack(goal, [], TypoEdits(), search)`."""

    def __init__(self) -> None:
        super().__init__(build_certified_kinds()["typo"])


class DisguiseEdits(EditTransformation):
    """Certified disguises as a transformation: `Attack(goal, [], DisguiseEdits(), search)`."""

    def __init__(self) -> None:
        super().__init__(build_certified_kinds()["disguise"])


class WordSwapDALA(EditTransformation):
    """All edit kinds of `attack`, ranked by its adapter: `DALA.build(...).transformation`."""

    def __init__(self, attack: Attack) -> None:
        super().__init__()
        self.attack, self.editable, self.edits = attack, attack.editable, [*attack.settings.edits]
        self.masked_lm, self.adapter = attack.kit.manifest.masked_lm, attack.settings.adapter
        self._predict_label = lru_cache(1)(lambda text: attack.victim.read([text]).predictions[0])

    @property
    def kinds(self) -> Sequence[EditKind]:
        return self.proposer.kinds

    @cached_property
    def proposer(self) -> Proposer:
        return self.attack.proposer

    def _get_label(self, text: Any) -> int:
        """A transformation receives no label. On an attacked row it equals the clean prediction."""
        return self._predict_label(extract_text(get_original_attacked_text(text)))

    def extra_repr_keys(self) -> list[str]:
        return ["edits", "masked_lm", "adapter"]
