"""Mask part of a text, and pass the masked LM's predictions to the victim differentiably."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from textattack_dala.domain.text import Document, Text, match_case
from textattack_dala.inference.batching import (
    ModelInputs,
    get_token_range,
    pad_batch,
    tokenise_texts,
)
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.masked_lm import HiddenStateRequest, MaskedLM
from textattack_dala.inference.word_vectors import compute_word_vectors

MASKED_SHARE = 0.3


class FilledBatch(NamedTuple):
    """`inputs` holds the argmax predictions. `embedding_delta` [rows, tokens, hidden] is zero, and
    is the straight-through gradient path from the victim's embeddings to the masked LM's logits.
    """

    inputs: ModelInputs
    embedding_delta: Tensor
    predicted_ids: Tensor


class MaskFiller:
    """Fills tokens if the two models share a vocabulary, and whole words otherwise."""

    def __init__(self, masked_lm: MaskedLM, victim: Classifier) -> None:
        self.masked_lm, self.victim = masked_lm, victim
        self.has_shared_vocabulary = masked_lm.tokenizer.get_vocab() == victim.tokenizer.get_vocab()
        self.vectors = victim.embeddings.weight.detach()
        if not self.has_shared_vocabulary:
            self.vectors = compute_word_vectors(
                victim.tokenizer, victim.embeddings, masked_lm.words
            )

    def __call__(self, texts: Sequence[Text]) -> FilledBatch:
        return (
            self._fill_masked_tokens(texts)
            if self.has_shared_vocabulary
            else self._fill_masked_words(texts)
        )

    def _fill_masked_tokens(self, texts: Sequence[Text]) -> FilledBatch:
        window = min(self.victim.batcher.window, self.masked_lm.batcher.window)
        inputs = self._pad_inputs(tokenise_texts(self.victim.tokenizer, texts, window))
        ids, tokenizer = inputs["input_ids"], self.masked_lm.tokenizer
        is_maskable = ~torch.isin(ids, ids.new_tensor(tokenizer.all_special_ids))
        is_maskable &= inputs["attention_mask"].bool()
        ranks = (
            torch.rand(ids.shape, device=ids.device)
            .masked_fill(~is_maskable, 2)
            .argsort()
            .argsort()
        )
        is_masked = ranks < (MASKED_SHARE * is_maskable.sum(dim=1, keepdim=True)).round().clamp(
            min=1
        )
        is_masked &= is_maskable
        hidden = self.masked_lm.model.base_model(
            ids.masked_fill(is_masked, tokenizer.mask_token_id), inputs["attention_mask"]
        )[0]
        vocabulary_size = len(tokenizer)
        logits = self.masked_lm.head(hidden[is_masked])[:, :vocabulary_size].float()
        inputs["input_ids"] = ids.masked_scatter(is_masked, logits.argmax(dim=1))
        deltas = _compute_straight_through_delta(logits, self.vectors[:vocabulary_size])
        embedding_delta = deltas.new_zeros(*ids.shape, deltas.shape[1]).index_put(
            (is_masked,), deltas
        )
        return FilledBatch(inputs, embedding_delta, logits.argmax(dim=1))

    def _fill_masked_words(self, texts: Sequence[Text]) -> FilledBatch:
        requests = []
        for document in map(Document, texts):
            word_count = len(document.words)
            masked_indexes = torch.randperm(word_count)[: math.ceil(MASKED_SHARE * word_count)]
            requests.append(
                HiddenStateRequest(document, sorted(masked_indexes.tolist()), masked=True)
            )
        logits = self.masked_lm.compute_word_logits(
            torch.cat(self.masked_lm.compute_hidden_states(requests))
        )
        words = (self.masked_lm.words[word_index] for word_index in logits.argmax(dim=1).tolist())
        swaps = [
            [(index, match_case(next(words), document.words[index].text)) for index in indexes]
            for document, indexes, _ in requests
        ]
        encoded = self.victim.encode_texts(
            [
                request.document.replace_words(row_swaps)
                for request, row_swaps in zip(requests, swaps, strict=True)
            ]
        )
        inputs = self._pad_inputs(encoded)
        deltas = _compute_straight_through_delta(logits, self.vectors)
        delta_indexes = torch.full_like(
            inputs["input_ids"], len(deltas)
        )  # Indexes the zero padding row.
        delta_counter = iter(range(len(deltas)))
        for row, request in enumerate(requests):
            located_words = request.document.locate_words_after_swaps(swaps[row])
            for index in request.indexes:
                tokens = get_token_range(encoded[row], located_words[index])
                delta_indexes[row, tokens.start : tokens.stop] = next(delta_counter)
        embedding_delta = torch.nn.functional.pad(deltas, (0, 0, 0, 1))[delta_indexes]
        return FilledBatch(inputs, embedding_delta, logits.argmax(dim=1))

    def _pad_inputs(self, encoded: dict[str, list[list[int]]]) -> ModelInputs:
        rows = range(len(encoded["input_ids"]))
        return pad_batch(encoded, rows, self.victim.batcher.pad_id, self.victim.model.device)


def _compute_straight_through_delta(logits: Tensor, vectors: Tensor) -> Tensor:
    expected = logits.softmax(dim=1).to(vectors.dtype) @ vectors
    return expected - expected.detach()
