"""The base class of the edit kinds that share masked-LM calls across rows."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from textattack_dala.edits.base import Candidate, EditKind, Request
lazy from textattack_dala.inference.masked_lm import MaskedLM

MAX_CHUNK_WORD_COUNT = 256
"""Bounds memory: each word of a chunk has several rows of vocabulary logits."""


class BatchedKind(EditKind):
    needs_states = True
    masked_lm: MaskedLM
    """Its head reads `Request.states`, so they must come from this model."""

    @abstractmethod
    def generate_chunk_candidates(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        """As `generate_candidates`, for a non-empty chunk whose logits fit in memory."""

    def candidates(self, request: Request) -> list[Candidate]:
        return self.generate_candidates([request])[0]

    def generate_candidates(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        return [
            candidates
            for chunk in _split_into_chunks(requests)
            for candidates in self.generate_chunk_candidates(chunk)
        ]


def _split_into_chunks(requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
    """Yield runs of at most `MAX_CHUNK_WORD_COUNT` words. A longer request is a chunk alone."""
    start = word_count = 0
    for index, request in enumerate(requests):
        if word_count and word_count + len(request.indexes) > MAX_CHUNK_WORD_COUNT:
            yield requests[start:index]
            start, word_count = index, 0
        word_count += len(request.indexes)
    if requests:
        yield requests[start:]
