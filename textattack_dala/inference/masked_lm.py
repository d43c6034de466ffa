"""A masked LM, split so that vocabulary logits are computed only where they are needed."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from transformers import AutoModelForMaskedLM

from textattack_dala.domain.defaults import DEFAULT_MASKED_LM
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Document, Text, Word
from textattack_dala.inference.adapter import NO_WORD
from textattack_dala.inference.batching import Batcher, ModelInputs, get_token_range
from textattack_dala.inference.loading import load_auxiliary_model
from textattack_dala.inference.packing import apply_linear_weights, pack_weight
from textattack_dala.inference.word_vectors import compute_word_vectors

PASSAGE_WORDS = 96
_WHOLE_WORD = re.compile(r"[^\W\d_]{2,}|[\u4e00-\u9fff]")


class HiddenStateRequest(NamedTuple):
    """The word indexes of a document to encode, and whether to mask them first."""

    document: Document
    indexes: Sequence[int]
    masked: bool


class MaskedLM:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.batcher = Batcher(model, tokenizer)
        self.head = _get_lm_head(model)

    @staticmethod
    def from_pretrained(
        name: str, keep_plain_layers: bool = False, *, is_approximate: bool = False
    ) -> MaskedLM:
        return MaskedLM(
            *load_auxiliary_model(
                AutoModelForMaskedLM,
                name,
                keep_plain_layers=keep_plain_layers,
                is_approximate=is_approximate,
            )
        )

    @cached_property
    def word_tokens(self) -> dict[str, int]:
        """Maps each whole word of the vocabulary, in lower case, to its token id."""
        backend = self.tokenizer.backend_tokenizer
        vocabulary_size = min(len(self.tokenizer), self.model.config.vocab_size)
        decoded = [
            text.strip()
            for text in backend.decode_batch([[token_id] for token_id in range(vocabulary_size)])
        ]
        token_ids = [
            token_id for token_id, text in enumerate(decoded) if _WHOLE_WORD.fullmatch(text)
        ]
        # Only word-initial tokens survive a round trip with a leading space.
        reencoded = self.tokenizer(
            [f" {decoded[token_id]}" for token_id in token_ids], add_special_tokens=False
        )
        id_by_word: dict[str, int] = {}
        for token_id, ids in zip(token_ids, reencoded["input_ids"], strict=True):
            if ids == [token_id] and (
                decoded[token_id].islower() or decoded[token_id].lower() not in id_by_word
            ):
                id_by_word[decoded[token_id].lower()] = token_id
        return id_by_word

    @cached_property
    def words(self) -> list[str]:
        return list(self.word_tokens)

    @cached_property
    def word_indexes(self) -> dict[str, int]:
        """Maps each word to its index in `words`."""
        return {word: index for index, word in enumerate(self.words)}

    def find_nearest_word_indexes(self, texts: Sequence[str]) -> list[int]:
        """Return the index in `words` of the longest prefix of each text's last word."""
        indexes = []
        for text in texts:
            word = text.rpartition(" ")[2].lower()
            while word and word not in self.word_indexes:
                word = word[:-1]
            indexes.append(self.word_indexes.get(word, NO_WORD))
        return indexes

    @cached_property
    def _word_token_ids(self) -> Tensor:
        return torch.tensor(list(self.word_tokens.values()), device=self.model.device)

    def compute_word_logits(self, states: Tensor) -> Tensor:
        """[..., hidden] -> [..., words]."""
        logits: Tensor = self.head(states.to(self.model.device, self.model.dtype))
        return logits.index_select(-1, self._word_token_ids).float()

    @property
    def unit_word_embeddings(self) -> Tensor:
        """[words, hidden]: the L2-normalised word embeddings."""
        return normalize(self.model.get_input_embeddings().weight[self._word_token_ids])

    def compute_cosine_similarities(self, originals: Sequence[str]) -> Tensor:
        """[originals, words]: the cosine between each pair's embeddings."""
        vectors = compute_word_vectors(self.tokenizer, self.model.get_input_embeddings(), originals)
        return apply_linear_weights(normalize(vectors), self._packed_unit_embeddings).float().cpu()

    @cached_property
    def _packed_unit_embeddings(self) -> Tensor:
        return pack_weight(self.unit_word_embeddings)

    def compute_hidden_states(self, requests: Sequence[HiddenStateRequest]) -> list[Tensor]:
        """Return [indexes, hidden] per request: the mean last-layer state of each word's tokens."""
        passages = [passage for request in requests for passage in self._iter_passages(request)]
        encoded = self.batcher.encode_texts([text for text, _ in passages])

        def process_batch(inputs: ModelInputs, row_indexes: list[int]) -> Iterator[Tensor]:
            for row, hidden in zip(row_indexes, self.model.base_model(**inputs)[0], strict=True):
                token_ranges = [
                    get_token_range(encoded[row], word) or range(1) for word in passages[row][1]
                ]
                yield torch.stack(
                    [hidden[tokens.start : tokens.stop].mean(dim=0) for tokens in token_ranges]
                )

        states = torch.cat(self.batcher.map_batches(encoded, process_batch))
        return list(states.split([len(request.indexes) for request in requests]))

    def _iter_passages(self, request: HiddenStateRequest) -> Iterator[tuple[Text, list[Word]]]:
        """Yield passages of up to `PASSAGE_WORDS` words, so that cost is linear in the length."""
        document, indexes, masked = request
        masks = [(index, self.tokenizer.mask_token) for index in indexes] if masked else []
        text, words = document.replace_words(masks), document.locate_words_after_swaps(masks)
        requested_indexes = set(indexes)
        for column, part in enumerate(text):
            column_indexes = [index for index, word in enumerate(words) if word.column == column]
            for offset in range(0, len(column_indexes), PASSAGE_WORDS):
                next_indexes = column_indexes[offset + PASSAGE_WORDS : offset + PASSAGE_WORDS + 1]
                start = words[column_indexes[offset]].start if offset else 0
                end = words[next_indexes[0]].start if next_indexes else len(part)
                passage_words = [
                    words[i]
                    for i in column_indexes[offset : offset + PASSAGE_WORDS]
                    if i in requested_indexes
                ]
                if passage_words:
                    shifted_words = [
                        Word(w.text, 0, w.start - start, w.end - start) for w in passage_words
                    ]
                    yield (part[start:end],), shifted_words


def _get_lm_head(model: Any) -> nn.Module:
    if model.config.model_type == "distilbert":
        return nn.Sequential(
            model.vocab_transform, model.activation, model.vocab_layer_norm, model.vocab_projector
        )
    for name in ("cls", "lm_head"):
        if hasattr(model, name):
            head: nn.Module = getattr(model, name)
            return head
    raise DalaError(
        f"{model.name_or_path!r} cannot propose words. Name a masked LM of the BERT, DistilBERT, "
        "RoBERTa or XLM-R family with --masked-lm."
    )


def select_masked_lm(victim_config: Any, victim_tokenizer: Any) -> str:
    """Return the smallest masked LM for the victim's language, with its vocabulary if any."""
    if victim_config.model_type == "xlm-roberta" or len(victim_tokenizer) > 200_000:
        return "FacebookAI/xlm-roberta-base"
    if victim_config.model_type in {"bert", "distilbert"}:
        if len(victim_tokenizer) > 100_000:
            return "google-bert/bert-base-multilingual-cased"
        is_cased = victim_tokenizer.tokenize("A") != victim_tokenizer.tokenize("a")
        return f"distilbert/distilbert-base-{'cased' if is_cased else 'uncased'}"
    if victim_config.model_type == "roberta":
        return "distilbert/distilroberta-base"
    return DEFAULT_MASKED_LM
