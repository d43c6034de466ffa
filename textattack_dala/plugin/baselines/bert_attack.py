"""BERT-Attack's transformation, without fixed-length padding or exponential enumeration."""

from typing import Any

import torch
from textattack.shared.utils import device, is_one_word
from textattack.transformations import WordSwapMaskedLM
from torch import Tensor

MASKED_LM = "google-bert/bert-base-uncased"


class UnpaddedMaskedLM(WordSwapMaskedLM):
    def _encode_text(self, text: Any) -> Any:
        return self._lm_tokenizer(
            text, max_length=self.max_length, truncation=True, padding=True, return_tensors="pt"
        ).to(device)

    def _bert_attack_replacement_words(
        self, current_text: Any, index: int, id_preds: Tensor, masked_lm_logits: Tensor
    ) -> Any:
        tokenizer = self._lm_tokenizer
        token_count = len(tokenizer.tokenize(current_text.words[index]))
        start_index = 1 + len(tokenizer.tokenize(current_text.text_until_word_index(index)))
        if start_index + token_count > len(id_preds):
            return []
        if token_count == 1:
            return super()._bert_attack_replacement_words(
                current_text, index, id_preds, masked_lm_logits
            )
        # The stock code enumerates all K ** token_count spellings. Scores are additive over tokens,
        # so a beam of width K finds the same top K.
        scores = torch.zeros(1)
        spellings: list[list[int]] = [[]]
        for position in range(start_index, start_index + token_count):
            ids = id_preds[position]
            scores, top_indexes = (
                (scores[:, None] + masked_lm_logits[position, ids]).flatten().topk(len(ids))
            )
            spellings = [
                [*spellings[flat_index // len(ids)], int(ids[flat_index % len(ids)])]
                for flat_index in top_indexes.tolist()
            ]
        words = (
            "".join(tokenizer.convert_ids_to_tokens(ids)).replace("##", "") for ids in spellings
        )
        return [word for word in words if is_one_word(word)]
