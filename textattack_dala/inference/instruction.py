"""Classify with a causal or seq2seq language model, by the likelihood of each label."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, DynamicCache

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.inference.batching import Batcher, ModelInputs
from textattack_dala.inference.loading import load_auxiliary_model, load_config, load_exact_model
from textattack_dala.inference.prompts import Prompt

RESERVED_TOKEN_COUNT, MIN_TEXT_TOKEN_BUDGET = 16, 32
ContinuationFunction = Callable[[Tensor], Any]
"""Maps an answer prefix [batch, tokens] to the next-token logits at each position."""


class InstructionModel:
    """With `exact`, runs at the checkpoint's precision; otherwise at the auxiliary precision."""

    def __init__(
        self,
        name: str,
        prompt: Prompt,
        *,
        exact: bool = False,
        int8: bool = False,
        trust_remote_code: bool = False,
    ) -> None:
        self.name, self.prompt = name, prompt
        self.is_seq2seq = load_config(name, trust_remote_code).is_encoder_decoder
        auto_class = AutoModelForSeq2SeqLM if self.is_seq2seq else AutoModelForCausalLM
        self.model, self.tokenizer = (
            load_exact_model(auto_class, name, trust_remote_code)
            if exact
            else load_auxiliary_model(auto_class, name, int8=int8)
        )
        self.uses_chat_template = bool(self.tokenizer.chat_template) and not self.is_seq2seq
        self.batcher = Batcher(self.model, self.tokenizer)
        answer_prefix = "" if self.uses_chat_template or self.is_seq2seq else " "
        self.answer_token_ids: list[list[int]] = self._tokenise_texts(
            [answer_prefix + name for name in prompt.answers]
        )
        special_tokens = {*self.tokenizer.all_special_tokens, *self.tokenizer.get_added_vocab()}
        self._special_token_pattern = re.compile(
            "|".join(re.escape(token) for token in sorted(special_tokens))
        )
        (template_ids,) = self._tokenise_texts([self._apply_chat_template(prompt.template)])
        prompt_length = len(template_ids) + max(map(len, self.answer_token_ids))
        self._text_token_budget = self.batcher.window - prompt_length - RESERVED_TOKEN_COUNT
        if self._text_token_budget < MIN_TEXT_TOKEN_BUDGET:
            raise DalaError(
                f"The prompt takes {prompt_length} of the {self.batcher.window} tokens in the "
                f"context window of {name}, which leaves fewer than {MIN_TEXT_TOKEN_BUDGET} for "
                "the text. Pass a shorter --prompt."
            )

    @torch.no_grad()
    def compute_logits(self, texts: Sequence[Text]) -> Tensor:
        """Return [texts, labels]: the log-likelihood of each answer, or of only its first token if
        that already ranks it below the top two.
        """
        prompts = [
            self._apply_chat_template(self.prompt.render_template(self._sanitise_text(text)))
            for text in texts
        ]
        encoded = self.tokenizer(
            prompts,
            add_special_tokens=not self.uses_chat_template,
            return_token_type_ids=False,
            verbose=False,
        )
        return torch.stack(
            self.batcher.map_batches(encoded, lambda inputs, _: self._score_answers(inputs).cpu())
        )

    def _score_answers(self, inputs: ModelInputs) -> Tensor:
        """Score all answers with a single prefill of the prompt."""
        prefill = self._prefill_seq2seq_model if self.is_seq2seq else self._prefill_causal_model
        first_logits, continue_answer = prefill(
            inputs, any(len(answer) > 1 for answer in self.answer_token_ids)
        )
        first_log_probs = first_logits.float().log_softmax(dim=1)
        upper_bounds = first_log_probs[:, [answer[0] for answer in self.answer_token_ids]]
        scores = torch.full_like(upper_bounds, -torch.inf)
        # An answer's first token bounds its likelihood, so most answers can be skipped.
        for index in upper_bounds.amax(dim=0).argsort(descending=True).tolist():
            answer, upper_bound = self.answer_token_ids[index], upper_bounds[:, index]
            if len(answer) == 1:
                scores[:, index] = upper_bound
            elif (upper_bound >= _get_second_highest_score(scores)[:, 0]).any():
                prefix = inputs["input_ids"].new_tensor(answer[:-1]).expand(len(first_logits), -1)
                log_probs = continue_answer(prefix).float().log_softmax(dim=2)
                suffix_log_probs = log_probs[:, range(len(prefix[0])), answer[1:]]
                scores[:, index] = upper_bound + suffix_log_probs.sum(dim=1)
        return torch.where(upper_bounds < _get_second_highest_score(scores), upper_bounds, scores)

    def _prefill_seq2seq_model(
        self, inputs: ModelInputs, use_cache: bool
    ) -> tuple[Tensor, ContinuationFunction]:
        ids = inputs["input_ids"]
        encoder_arguments = {
            "encoder_outputs": self.model.get_encoder()(**inputs),
            "attention_mask": inputs["attention_mask"],
        }
        start_ids = ids.new_full((len(ids), 1), self.model.config.decoder_start_token_id)
        prefill = self.model(**encoder_arguments, decoder_input_ids=start_ids, use_cache=use_cache)

        def compute_continuation_logits(prefix: Tensor) -> Any:
            _crop_cache(prefill.past_key_values, 1)
            return self.model(
                **encoder_arguments,
                decoder_input_ids=prefix,
                past_key_values=prefill.past_key_values,
            ).logits

        return prefill.logits[:, 0], compute_continuation_logits

    def _prefill_causal_model(
        self, inputs: ModelInputs, use_cache: bool
    ) -> tuple[Tensor, ContinuationFunction]:
        ids, mask = inputs["input_ids"], inputs["attention_mask"]
        lengths, row_indexes = mask.sum(dim=1), torch.arange(len(ids), device=ids.device)
        head = self.model.get_output_embeddings()
        # Without a config, the cache keeps tokens beyond a sliding window, so it can be cropped.
        cache = DynamicCache() if use_cache else None
        # Attention is causal, so padding on the right needs no mask.
        with head.register_forward_pre_hook(
            lambda _, states: (states[0][row_indexes, lengths - 1, None],)
        ):
            prefill = self.model(input_ids=ids, past_key_values=cache, use_cache=use_cache)

        def compute_continuation_logits(prefix: Tensor) -> Any:
            _crop_cache(prefill.past_key_values, ids.shape[1])
            return self.model(
                input_ids=prefix,
                attention_mask=torch.cat([mask, torch.ones_like(prefix)], dim=1),
                position_ids=lengths[:, None] + torch.arange(prefix.shape[1], device=ids.device),
                past_key_values=prefill.past_key_values,
            ).logits

        return prefill.logits[:, 0], compute_continuation_logits

    def _sanitise_text(self, text: Text) -> Text:
        """Escape special tokens, and truncate `text` to the token budget."""
        parts = [
            self._special_token_pattern.sub(lambda match: f"{match[0][0]} {match[0][1:]}", part)
            for part in text
        ]
        token_budget = self._text_token_budget
        if sum(len(part.encode()) for part in parts) <= token_budget:
            return tuple(parts)
        offset_lists = self.tokenizer(
            parts, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )["offset_mapping"]
        max_length = max(
            token_budget - sum(map(len, offset_lists)) + max(map(len, offset_lists)),
            token_budget // len(parts),
            1,
        )
        return tuple(
            part[: offsets[max_length - 1][1]] if len(offsets) > max_length else part
            for part, offsets in zip(parts, offset_lists, strict=True)
        )

    def _apply_chat_template(self, prompt: str) -> str:
        if not self.uses_chat_template:
            return prompt
        messages = [{"role": "user", "content": prompt}]
        rendered: str = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        # The next tokens are scored as the answer, so close an open reasoning block.
        return rendered + "</think>\n\n" * rendered.rstrip().endswith("<think>")

    def _tokenise_texts(self, texts: list[str]) -> Any:
        return self.tokenizer(texts, add_special_tokens=False)["input_ids"]


def _crop_cache(cache: Any, length: int) -> None:
    """Keep the first `length` tokens. `crop(0)` would empty the cache in transformers 4."""
    if excess := cache.get_seq_length() - length:
        cache.crop(-excess)


def _get_second_highest_score(scores: Tensor) -> Tensor:
    """[texts, answers] -> [texts, 1]."""
    return scores.topk(2).values[:, 1:]
