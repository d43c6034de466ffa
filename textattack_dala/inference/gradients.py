"""First-order estimates of the effect of candidate edits on a classifier."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import torch
from cachetools import FIFOCache
from torch import Tensor

from textattack_dala.domain.text import Span, Text
from textattack_dala.inference.batching import ModelInputs, get_token_range
from textattack_dala.inference.caching import get_or_compute_values
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.readings import Readings
from textattack_dala.inference.word_vectors import compute_mean_embeddings, compute_word_vectors

MAX_CACHE_SIZE = 30_000
MASK_INTERPOLATION_WEIGHT = 0.4
"""The fraction by which embeddings are interpolated towards the mask token before differentiation.
At the original text a confident victim is saturated, and its gradient predicts edits poorly.
"""


class GradientRequest(NamedTuple):
    """Edit n replaces `spans[span_indexes[n]]` with `replacements[n]`."""

    text: Text
    label: int
    spans: Sequence[Span]
    span_indexes: Sequence[int]
    replacements: Sequence[str]


class GradientEstimates(NamedTuple):
    """Both tensors are [edits], and zero for a pure insertion or deletion."""

    changes: Tensor
    sensitivity: Tensor
    """The gradient norm at the edit's span."""


class GradientEstimator:
    """Ranks every edit of a text with one backward pass."""

    def __init__(
        self,
        classifier: Classifier,
        compute_objective: Callable[[Readings, Tensor], Tensor],
        interpolation_weight: float = MASK_INTERPOLATION_WEIGHT,
    ) -> None:
        self.classifier, self.compute_objective = classifier, compute_objective
        self.interpolation_weight = interpolation_weight
        self._vector_cache = FIFOCache[str, Tensor](MAX_CACHE_SIZE)

    def __call__(self, requests: Sequence[GradientRequest]) -> list[GradientEstimates]:
        """Return the estimated changes in `compute_objective` for each request."""
        encoded = self.classifier.encode_texts([request.text for request in requests])

        def process_batch(
            inputs: ModelInputs, row_indexes: list[int]
        ) -> Iterator[GradientEstimates]:
            embeddings, gradients = self._compute_gradients(
                inputs, [requests[row] for row in row_indexes]
            )
            for row, vectors, gradient in zip(row_indexes, embeddings, gradients, strict=True):
                yield self._estimate_changes(requests[row], encoded[row], vectors, gradient)

        return self.classifier.batcher.map_batches(encoded, process_batch)

    def _compute_gradients(
        self, inputs: ModelInputs, batch: list[GradientRequest]
    ) -> tuple[Tensor, Tensor]:
        leaf_tensors: list[Tensor] = []
        ids = inputs["input_ids"]
        is_special = torch.isin(ids, ids.new_tensor(self.classifier.tokenizer.all_special_ids))
        weights = self.interpolation_weight * ~is_special[..., None]

        def interpolate_embeddings(vectors: Tensor) -> Tensor:
            leaf_tensors.append(vectors.detach().requires_grad_())
            return torch.lerp(
                leaf_tensors[-1], self._baseline_embedding.to(vectors), weights.to(vectors)
            )

        with self.classifier.transform_embeddings(interpolate_embeddings):
            logits, features = self.classifier.forward(inputs)
            readings = Readings([request.text for request in batch], logits, features)
            labels = torch.tensor([request.label for request in batch], device=logits.device)
            objective = self.compute_objective(readings, labels).sum()
            (gradients,) = torch.autograd.grad(objective, leaf_tensors[0])
        return leaf_tensors[0].detach().float(), gradients.float()

    @cached_property
    def _baseline_embedding(self) -> Tensor:
        """[hidden]: the mask token's embedding, or else the mean of the first 2,000 tokens."""
        model = self.classifier
        mask_id = model.tokenizer.mask_token_id
        token_ids = range(min(len(model.tokenizer), 2000)) if mask_id is None else [mask_id]
        return compute_mean_embeddings(model.embeddings, [token_ids])[0]

    def _estimate_changes(
        self, request: GradientRequest, encoding: object, vectors: Tensor, gradient: Tensor
    ) -> GradientEstimates:
        span_masks = torch.zeros(len(request.spans), len(vectors))
        for row, span in enumerate(request.spans):
            token_range = get_token_range(encoding, span)
            span_masks[row, token_range.start : token_range.stop] = 1
        span_masks = span_masks.to(gradient.device)
        index_by_word = {
            word: index for index, word in enumerate(dict.fromkeys(request.replacements))
        }
        word_indexes = torch.tensor([index_by_word[word] for word in request.replacements])
        span_indexes, new_vectors = (
            torch.tensor(request.span_indexes),
            self._get_word_vectors(list(index_by_word)),
        )
        added_terms = ((span_masks @ gradient)[span_indexes] * new_vectors[word_indexes]).sum(dim=1)
        removed_terms = (span_masks @ (gradient * vectors).sum(dim=1))[span_indexes]
        # The estimate is valid for replacing words, not for inserting additional ones.
        span_word_counts = [
            len(request.text[column][start:end].split()) for column, start, end in request.spans
        ]
        word_counts = [len(word.split()) for word in index_by_word]
        new_word_counts = torch.tensor(word_counts)[word_indexes]
        is_replacement = (new_word_counts > 0) & (
            new_word_counts <= torch.tensor(span_word_counts)[span_indexes]
        )
        norms = (span_masks @ gradient.square().sum(dim=1)).sqrt()
        return GradientEstimates(
            (added_terms - removed_terms).cpu() * is_replacement,
            norms.cpu()[span_indexes] * is_replacement,
        )

    def _get_word_vectors(self, words: list[str]) -> Tensor:
        embed_words = partial(
            compute_word_vectors, self.classifier.tokenizer, self.classifier.embeddings
        )
        return torch.stack(get_or_compute_values(self._vector_cache, words, embed_words)).float()
