"""Embed whole words with any model, to map between vocabularies."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def compute_word_vectors(tokenizer: Any, embeddings: Any, words: Sequence[str]) -> Tensor:
    """Return [words, hidden]: the mean embedding of each word's tokens."""
    token_id_lists = tokenizer([f" {word}" for word in words], add_special_tokens=False)[
        "input_ids"
    ]
    return compute_mean_embeddings(embeddings, token_id_lists)


def compute_mean_embeddings(embeddings: Any, token_id_lists: Sequence[Sequence[int]]) -> Tensor:
    """Return [lists, hidden]: the mean input embedding of each list, with `embed_scale` applied."""
    weight = embeddings.weight.detach()
    offsets = torch.tensor([0, *map(len, token_id_lists)], device=weight.device).cumsum(dim=0)
    flat_ids = offsets.new_tensor(
        [token_id for token_ids in token_id_lists for token_id in token_ids]
    )
    vectors = torch.nn.functional.embedding_bag(flat_ids, weight, offsets[:-1], mode="mean")
    return vectors * float(getattr(embeddings, "embed_scale", 1.0))
