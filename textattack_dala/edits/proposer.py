"""Every kind's candidates for a batch of rows, with the gain that the adapter predicts for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from textattack_dala.domain.edit import Edits
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.edits.base import Candidate, EditKind, Request, format_full_tag
from textattack_dala.edits.batched import BatchedKind
from textattack_dala.edits.editable import EditableSpans
from textattack_dala.edits.substitution_tags import (
    SUBSTITUTION_KINDS,
    SYNONYM_KIND,
    find_added_word,
    get_substitution_tag,
)
from textattack_dala.edits.tags import check_emitted_tags, check_stored_tags
from textattack_dala.inference.adapter import NO_TAG, AdapterInputs, GainAdapter
from textattack_dala.inference.masked_lm import HiddenStateRequest, MaskedLM


class ProposalRequest(NamedTuple):
    editable_spans: EditableSpans
    indexes: Sequence[int]
    label: int
    applied_edits: Edits = ()


@dataclass(frozen=True)
class Proposal:
    """`gains` is [candidates]. `inputs` is the adapter's input, if the masked LM was run."""

    candidates: list[Candidate]
    gains: Tensor
    inputs: AdapterInputs | None = None


@dataclass
class Proposer:
    """Words are masked over `masked_passes` passes. More passes leave each word more context."""

    kinds: Sequence[EditKind]
    masked_lm: MaskedLM | None = None
    adapter: GainAdapter | None = None
    masked_passes: int = 3
    masked_share: float = 0.5
    fold_spelling: Callable[[str], str] = str
    """The victim's text normalisation. An edit that it undoes is dropped."""

    def __post_init__(self) -> None:
        if self.adapter:
            check_stored_tags(self.adapter.tags)

    @cached_property
    def long_text_proposer(self) -> Proposer | None:
        """The proposer for a long text's first search, or None if that is this one.

        It has no synonyms: they cost vocabulary logits at each word, and then the guard and the
        judge. For one request, each of its candidates is also one of this proposer's.
        """
        kinds = [kind for kind in self.kinds if kind.name != SYNONYM_KIND]
        if not 0 < len(kinds) < len(self.kinds):
            return None
        needs_masked_lm = self.adapter or any(kind.needs_states for kind in kinds)
        return replace(self, kinds=kinds, masked_lm=self.masked_lm if needs_masked_lm else None)

    def find_replaceable_indexes(self, editable_spans: EditableSpans) -> list[int]:
        """Return the indexes of the words that at least one kind may replace."""
        words = editable_spans.document.words
        return [
            index
            for index in editable_spans.indexes
            if any(kind.is_replaceable(words[index].text) for kind in self.kinds)
        ]

    @torch.no_grad()
    def propose_edits(self, proposal_requests: Sequence[ProposalRequest]) -> list[Proposal]:
        requests = [
            Request(row.editable_spans.document, *row[1:], editable_spans=row.editable_spans)
            for row in proposal_requests
        ]
        if self.masked_lm:
            requests = self._attach_states(self.masked_lm, requests)
        editable_spans = [request.editable_spans for request in proposal_requests]
        by_kind = [self._generate_candidates(kind, requests, editable_spans) for kind in self.kinds]
        return [
            self._build_proposal(request, [candidates[row] for candidates in by_kind])
            for row, request in enumerate(requests)
        ]

    def _attach_states(self, model: MaskedLM, requests: list[Request]) -> list[Request]:
        """At a `masked_share` of 0 or 1, one state is computed and fills both positions."""
        share = self.masked_share
        unmasked = self._compute_hidden_states(model, requests, masked=False) if share < 1 else []
        masked = self._compute_hidden_states(model, requests, masked=True) if share > 0 else []
        rows = zip(requests, unmasked or masked, masked or unmasked, strict=True)
        return [replace(request, states=torch.stack(states, dim=1)) for request, *states in rows]

    def _compute_hidden_states(
        self, model: MaskedLM, requests: Sequence[Request], masked: bool
    ) -> list[Tensor]:
        max_pass_count = self.masked_passes if masked else 1
        pass_counts = [min(max_pass_count, len(request.indexes)) for request in requests]
        state_requests = [
            HiddenStateRequest(
                request.document.apply_word_edits(request.made),
                request.indexes[offset::pass_count],
                masked,
            )
            for request, pass_count in zip(requests, pass_counts, strict=True)
            for offset in range(pass_count)
        ]
        pass_states = iter(model.compute_hidden_states(state_requests))
        states = []
        for request, pass_count in zip(requests, pass_counts, strict=True):
            positions = range(len(request.indexes))
            order = [i for offset in range(pass_count) for i in positions[offset::pass_count]]
            concatenated = torch.cat([next(pass_states) for _ in range(pass_count)])
            states.append(concatenated[torch.tensor(order).argsort()])
        return states

    def _generate_candidates(
        self, kind: EditKind, requests: list[Request], editable_spans: list[EditableSpans]
    ) -> list[list[Candidate]]:
        """Call `kind` once. Return each row's candidates that change editable text."""
        if isinstance(kind, BatchedKind) and kind.masked_lm is not self.masked_lm:
            requests = self._attach_states(kind.masked_lm, requests)
        kind_requests = {}
        for row, (request, spans) in enumerate(zip(requests, editable_spans, strict=True)):
            if positions := [
                position
                for position, word in enumerate(request.words)
                if kind.is_replaceable(word.text) and spans.is_editable(word, kind.can_edit_names)
            ]:
                kind_requests[row] = request.select_words(positions)
        generated = kind.generate_candidates(list(kind_requests.values())) if kind_requests else []
        if len(generated) != len(kind_requests):
            raise DalaError(
                f"{type(kind).__name__}.generate_candidates must return one list for each request; "
                f"got {len(generated)} for {len(kind_requests)}."
            )
        accepted: list[list[Candidate]] = [[] for _ in requests]
        fold = self.fold_spelling
        for row, candidates in zip(kind_requests, generated, strict=True):
            text = requests[row].text
            accepted[row] = [
                candidate
                for candidate in candidates
                if fold(candidate.edit.replacement) != fold(candidate.edit.removed(text))
                and kind.is_allowed(candidate.edit, editable_spans[row])
            ]
            check_emitted_tags(kind, accepted[row])
        return accepted

    def _build_proposal(self, request: Request, by_kind: list[list[Candidate]]) -> Proposal:
        """Of two candidates with the same span and replacement, the first is kept, unless it is
        a synonym: the other may have a certificate."""
        unique: dict[tuple[int, int, int, str], Candidate] = {}
        for candidate in chain.from_iterable(by_kind):
            kept = unique.setdefault(candidate.edit[:4], candidate)
            if kept.edit.kind == SYNONYM_KIND != candidate.edit.kind:
                unique[candidate.edit[:4]] = candidate
        candidates = list(unique.values())
        if not (candidates and self.masked_lm):
            return Proposal(candidates, torch.zeros(len(candidates)))
        inputs = _build_adapter_inputs(self.masked_lm, request, candidates)
        if not self.adapter:
            return Proposal(candidates, torch.zeros(len(candidates)), inputs)
        tags = [_find_trained_tag(self.adapter, tag) for tag in inputs.tags]
        return Proposal(candidates, self.adapter.predict_gains(inputs._replace(tags=tags)), inputs)


def _find_trained_tag(adapter: GainAdapter, full_tag: str) -> str:
    """Return `full_tag` or, if the kit predates it, the kind's empty tag, or else `NO_TAG`.

    Both sets of tags have passed the checks in `edits.tags`, so a missing tag is no error.
    """
    if full_tag in adapter.tag_indexes:
        return full_tag
    kind_tag = format_full_tag(full_tag.partition(":")[0], "")
    return kind_tag if kind_tag in adapter.tag_indexes else NO_TAG


def _get_word_and_tag(text: Text, candidate: Candidate) -> tuple[str, str]:
    """Return the text whose last word selects the adapter's word row, and the full tag.

    No kit is trained on a paraphrases file, so its edits share the rows of synonyms.
    """
    edit = candidate.edit
    if edit.kind not in SUBSTITUTION_KINDS:
        return edit.replacement, format_full_tag(edit.kind, candidate.tag)
    sides = edit.removed(text), edit.replacement
    return find_added_word(*sides), format_full_tag(SYNONYM_KIND, get_substitution_tag(*sides))


def _build_adapter_inputs(
    model: MaskedLM, request: Request, candidates: list[Candidate]
) -> AdapterInputs:
    """An edit's state is that of its last editable word, or else the mean over all such words."""
    states = request.get_states().flatten(1).float().cpu()
    document, mean_index = request.document, len(request.indexes)
    positions = {word_index: position for position, word_index in enumerate(request.indexes)}

    @cache
    def get_state_index(column: int, start: int, end: int) -> int:
        first, last = (document.find_word_index(column, offset) for offset in (start, end - 1))
        for word_index in range(last, min(first, last) - 1, -1):
            if word_index in positions and document.words[word_index].end > start:
                return positions[word_index]
        return mean_index

    state_indexes = [
        get_state_index(*candidate.edit[:3]) if candidate.is_local else mean_index
        for candidate in candidates
    ]
    words, tags = zip(*(_get_word_and_tag(request.text, c) for c in candidates), strict=True)
    return AdapterInputs(
        torch.cat([states, states.mean(dim=0, keepdim=True)]),
        torch.tensor(state_indexes),
        torch.tensor(model.find_nearest_word_indexes(words)),
        tags,
        request.label,
    )
