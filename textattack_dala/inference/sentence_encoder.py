"""Sentence vectors, for the similarity of an edited text to its original."""

from collections.abc import Sequence
from functools import cache

import torch
from cachetools import FIFOCache
from torch import Tensor
from transformers import AutoModel

from textattack_dala.domain.text import Text
from textattack_dala.inference.batching import Batcher, ModelInputs
from textattack_dala.inference.caching import get_or_compute_values
from textattack_dala.inference.loading import load_auxiliary_model

SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_CACHE_SIZE = 30_000


class SentenceEncoder:
    def __init__(self, name: str) -> None:
        self.model, self.tokenizer = load_auxiliary_model(AutoModel, name)
        self.batcher = Batcher(self.model, self.tokenizer)
        self._vector_cache = FIFOCache[str, Tensor](MAX_CACHE_SIZE)

    def get_cached_vectors(self, sentences: Sequence[str]) -> Tensor:
        """Cached `encode_sentences`, for frequently repeated inputs such as single words."""
        return torch.stack(
            get_or_compute_values(self._vector_cache, sentences, self.encode_sentences)
        )

    @torch.no_grad()
    def encode_sentences(self, sentences: Sequence[str]) -> Tensor:
        """Return [sentences, hidden], L2-normalised. Duplicates are encoded once."""

        def process_batch(inputs: ModelInputs, _: list[int]) -> Tensor:
            summed = (self.model(**inputs)[0].float() * inputs["attention_mask"][..., None]).sum(1)
            return torch.nn.functional.normalize(summed).cpu()

        unique_sentences = list(dict.fromkeys(sentences))
        encoded = self.batcher.encode_texts([(sentence,) for sentence in unique_sentences])
        vectors = dict(
            zip(unique_sentences, self.batcher.map_batches(encoded, process_batch), strict=True)
        )
        return torch.stack([vectors[sentence] for sentence in sentences])


@cache
def get_sentence_encoder(name: str = SENTENCE_ENCODER) -> SentenceEncoder:
    return SentenceEncoder(name)


def compute_similarities(pairs: Sequence[tuple[Text, Text]]) -> list[float]:
    """Return the cosine similarity of each (original, edited) pair."""
    originals, edited_texts = (
        [" ".join(text) for text in texts] for texts in zip(*pairs, strict=True)
    )
    encoder = get_sentence_encoder()
    return (
        (encoder.encode_sentences(originals) * encoder.encode_sentences(edited_texts))
        .sum(dim=1)
        .tolist()
    )
