"""Perplexity under a small causal language model."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

from textattack_dala.domain.text import Text
from textattack_dala.inference.batching import Batcher, ModelInputs
from textattack_dala.inference.loading import load_auxiliary_model
from textattack_dala.inference.packing import pack_linear_layers

FLUENCY_MODEL = "distilbert/distilgpt2"
BATCH_TOKENS = 256  # Each token produces about 50,000 logits.


class FluencyModel:
    def __init__(self, name: str) -> None:
        self.model, self.tokenizer = load_auxiliary_model(
            # Only the default model's error under int8 arithmetic has been measured.
            AutoModelForCausalLM,
            name,
            int8=True,
            is_approximate=name == FLUENCY_MODEL,
            keep_float_head=True,  # In int8 on AVX2, it adds 0.06 nats to each token's surprisal.
        )
        pack_linear_layers(self.model, keep_plain=False)  # The head is half of the compute.
        self.batcher = Batcher(self.model, self.tokenizer)
        if self.model.device.type == "cpu":
            self.batcher.batch_tokens = BATCH_TOKENS

    def compute_log_perplexities(self, texts: Sequence[Text]) -> Tensor:
        """Return [texts]: the mean surprisal per token, or zero for an empty text."""
        surprisal, token_counts = self.compute_surprisals(texts).unbind(dim=1)
        return surprisal / token_counts.clamp(min=1)

    @torch.no_grad()
    def compute_surprisals(self, texts: Sequence[Text]) -> Tensor:
        """Return [texts, 2]: the surprisal in nats given a BOS token, and the token count."""

        def process_batch(inputs: ModelInputs, _: list[int]) -> Tensor:
            logits = self.model(**inputs, use_cache=False).logits[:, :-1].float()
            target_logits = logits.gather(2, inputs["input_ids"][:, 1:, None])[..., 0]
            target_mask = inputs["attention_mask"][:, 1:]
            log_normalisers = torch.cat(
                [chunk.logsumexp(dim=2) for chunk in logits.split(32, dim=1)], dim=1
            )
            surprisal = ((log_normalisers - target_logits) * target_mask).sum(dim=1)
            return torch.stack([surprisal, target_mask.sum(dim=1)], dim=1).cpu()

        prefixed_texts = [(self.tokenizer.bos_token + " ".join(text).strip(),) for text in texts]
        return torch.stack(
            self.batcher.map_batches(self.batcher.encode_texts(prefixed_texts), process_batch)
        )


@cache
def get_fluency_model(name: str = FLUENCY_MODEL) -> FluencyModel:
    return FluencyModel(name)
