"""Get replies from a causal or seq2seq instruction model, with greedy decoding."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from more_itertools import all_equal, ilen
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, DynamicCache, DynamicLayer

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest
from textattack_dala.inference.loading import load_auxiliary_model, load_config
from textattack_dala.paraphrasing.prompt import build_messages
from textattack_dala.victims.chat_replies import strip_reasoning
from textattack_dala.victims.response_cache import ResponseCache

MAX_NEW_TOKENS = 160
CPU_BATCH_SIZE, ACCELERATOR_BATCH_SIZE = 16, 64


class LocalModel:
    """The replies to each batch are cached in `cache_directory`."""

    def __init__(self, name: str, cache_directory: Path) -> None:
        self._is_seq2seq = load_config(name).is_encoder_decoder
        auto_class = AutoModelForSeq2SeqLM if self._is_seq2seq else AutoModelForCausalLM
        self._model, self._tokenizer = load_auxiliary_model(auto_class, name)
        if not (self._is_seq2seq or self._tokenizer.chat_template):
            raise DalaError(f"{name} has no chat template. --model must be an instruction model.")
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._name, self._cache = name, ResponseCache(cache_directory)
        is_cpu = self._model.device.type == "cpu"
        self.chunk_size = CPU_BATCH_SIZE if is_cpu else ACCELERATOR_BATCH_SIZE

    def generate_replies(self, passages: Sequence[str]) -> list[str | DalaError]:
        keys = {
            passage: bytes.fromhex(compute_digest([self._name, passage])) for passage in passages
        }
        replies = self._cache.get_answers(keys.values(), unbatched=False)
        if missing := {key: passage for passage, key in keys.items() if key not in replies}:
            generated = dict(zip(missing, self._generate([*missing.values()]), strict=True))
            self._cache.add_answers(generated, unbatched=False)
            replies |= generated
        return [replies[keys[passage]] for passage in passages]

    def _generate(self, passages: Sequence[str]) -> list[str]:
        inputs = self._tokenizer(
            [self._render_prompt(passage) for passage in passages],
            add_special_tokens=self._is_seq2seq,
            padding=True,
            padding_side="right" if self._is_seq2seq else "left",
            return_tensors="pt",
            return_token_type_ids=False,
        ).to(self._model.device)
        if not self._is_seq2seq:
            inputs.update(self._share_prefix(inputs["input_ids"], inputs["attention_mask"]))
        output_ids = self._model.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=MAX_NEW_TOKENS,
            pad_token_id=self._tokenizer.pad_token_id,
        )
        replies = []
        for ids in output_ids[:, 1 if self._is_seq2seq else inputs["input_ids"].shape[1] :]:
            text = strip_reasoning(self._tokenizer.decode(ids, skip_special_tokens=True))
            is_truncated = ids[-1].item() not in self._tokenizer.all_special_ids
            replies.append(text.rpartition("\n")[0] if is_truncated else text)
        return replies

    @torch.no_grad()
    def _share_prefix(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Any]:
        """Return `generate` arguments with which the prompts' common prefix is computed once.

        The padding moves from the left to between the prefix and the rest of each prompt. Only
        full attention can mask it there, so other models get no arguments.
        """
        prompts = [ids[mask.bool()] for ids, mask in zip(input_ids, attention_mask, strict=True)]
        # `generate` needs at least one token of each prompt that is not in the cache.
        columns = zip(*(prompt[:-1].tolist() for prompt in prompts), strict=False)
        prefix_length = ilen(takewhile(all_equal, columns))
        prefix = prompts[0][None, :prefix_length]
        output = self._model.base_model(input_ids=prefix, use_cache=True)
        cache = output.get("past_key_values")
        if type(cache) is not DynamicCache or set(map(type, cache.layers)) != {DynamicLayer}:
            return {}
        cache.batch_repeat_interleave(len(prompts))
        padding_lengths = (1 - attention_mask).sum(dim=1).tolist()
        input_ids, attention_mask = input_ids.clone(), attention_mask.clone()
        for tensor in input_ids, attention_mask:
            for row, padding_length in zip(tensor, padding_lengths, strict=True):
                head = row[: padding_length + prefix_length]
                head.copy_(head.roll(-padding_length))
        return {"input_ids": input_ids, "attention_mask": attention_mask, "past_key_values": cache}

    def _render_prompt(self, passage: str) -> str:
        if self._is_seq2seq:  # Such models cannot write line breaks, so they cannot write a list.
            return f"Paraphrase this sentence: {passage.strip()}"
        rendered: str = self._tokenizer.apply_chat_template(
            build_messages(passage),
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return rendered
