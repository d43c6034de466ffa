"""Run tokenised texts through a model in batches of similar length."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from textattack_dala.domain.text import Span, Text, Word
from textattack_dala.inference.integer_linear import IntegerLinear
from textattack_dala.inference.loading import get_context_window

ModelInputs = dict[str, Tensor]

CPU_BATCH_TOKENS = 768
GPU_BATCH_TOKENS = 32768
# The overhead of a forward pass, in tokens. Less padding than this does not justify a new batch.
CPU_PADDING_TOKENS = 24
LENGTH_STEP = 4


def tokenise_texts(tokenizer: Any, texts: Sequence[Text], window: int) -> Any:
    """Tokenise without padding, truncating to `window` tokens."""
    columns = [list(column) for column in zip(*texts, strict=True)]
    return tokenizer(*columns, truncation=True, max_length=window, return_attention_mask=True)


def get_token_range(encoding: Any, word: Word | Span) -> range:
    """Return the token indexes of `word` in one text's encoding; empty if it was truncated."""
    first_index = encoding.char_to_token(word.start, word.column)
    if first_index is None or word.start == word.end:
        return range(0)
    return range(
        first_index, (encoding.char_to_token(word.end - 1, word.column) or first_index) + 1
    )


def pad_batch(
    encoded: Mapping[str, Sequence[Sequence[int]]],
    row_indexes: Sequence[int],
    pad_id: int,
    device: torch.device,
    padded_length: int | None = None,
) -> ModelInputs:
    """Return the rows at `row_indexes` as right-padded [rows, padded_length] tensors."""
    padded_length = padded_length or max(len(encoded["input_ids"][row]) for row in row_indexes)
    inputs = {}
    for name, values in encoded.items():
        padding_value = pad_id if name == "input_ids" else 0
        padded = [
            [*values[row], *[padding_value] * (padded_length - len(values[row]))]
            for row in row_indexes
        ]
        inputs[name] = torch.tensor(padded, dtype=torch.long, device=device)
    return inputs


class Batcher:
    """Batches the inputs of one model. A GPU out-of-memory error permanently halves the batch.

    Texts share a batch only if `get_group_key` returns the same key for their token ids.

    Padding changes the rounding of a reduced-precision model. So on the CPU, such a model's padded
    length depends only on the text's length, and its output is independent of the batch.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        allow_padding: bool = True,
        get_group_key: Callable[[Sequence[int]], int] = lambda _: 0,
    ) -> None:
        self.model, self.tokenizer, self.get_group_key = model, tokenizer, get_group_key
        # Models that pool the last token locate it by `config.pad_token_id`, which is often 0.
        config_pad_id = model.config.pad_token_id
        self.pad_id = (tokenizer.pad_token_id or 0) if config_pad_id is None else config_pad_id
        self.window = get_context_window(model, tokenizer)
        is_cpu = self.device.type == "cpu"
        self.batch_tokens = CPU_BATCH_TOKENS if is_cpu else GPU_BATCH_TOKENS
        self.padding_tokens = CPU_PADDING_TOKENS if is_cpu else GPU_BATCH_TOKENS
        self.length_step = 1
        is_integer = any(isinstance(layer, IntegerLinear) for layer in model.modules())
        if is_cpu and (is_integer or model.base_model.dtype != torch.float32):
            self.padding_tokens, self.length_step = 0, LENGTH_STEP
        if not allow_padding:
            self.padding_tokens, self.length_step = 0, 1
        self._allow_padding = allow_padding

    def copy_for_model(self, model: Any) -> Batcher:
        """Return a batcher with the same options for `model`, a copy at another precision."""
        return Batcher(
            model,
            self.tokenizer,
            allow_padding=self._allow_padding,
            get_group_key=self.get_group_key,
        )

    @property
    def device(self) -> torch.device:
        """The input device. An offloaded model's hooks move the inputs from the CPU."""
        model_device: torch.device = self.model.device
        return torch.device("cpu") if model_device.type == "meta" else model_device

    def map_batches[T](
        self,
        encoded: Mapping[str, Sequence[Sequence[int]]],
        process_batch: Callable[[ModelInputs, list[int]], Iterable[T]],
    ) -> list[T]:
        """Call `process_batch(inputs, row_indexes)` per batch. Return results in input order."""
        lengths = [self._round_length(len(ids)) for ids in encoded["input_ids"]]
        group_keys = list(map(self.get_group_key, encoded["input_ids"]))
        sorted_indexes = sorted(
            range(len(lengths)), key=lambda row: (group_keys[row], -lengths[row])
        )
        results: dict[int, T] = {}
        while len(results) < len(sorted_indexes):
            row_indexes = self._select_next_batch(sorted_indexes, len(results), lengths, group_keys)
            try:
                inputs = pad_batch(
                    encoded, row_indexes, self.pad_id, self.device, lengths[row_indexes[0]]
                )
                results.update(
                    zip(row_indexes, list(process_batch(inputs, row_indexes)), strict=True)
                )
            except torch.cuda.OutOfMemoryError:
                if len(row_indexes) == 1:
                    raise
                self.batch_tokens = len(row_indexes) * lengths[row_indexes[0]] // 2
                torch.cuda.empty_cache()
        return [results[row] for row in range(len(lengths))]

    def encode_texts(self, texts: Sequence[Text]) -> Any:
        return tokenise_texts(self.tokenizer, texts, self.window)

    def _round_length(self, length: int) -> int:
        return max(min(length + -length % self.length_step, self.window), length)

    def _select_next_batch(
        self,
        pending_indexes: list[int],
        start_index: int,
        lengths: list[int],
        group_keys: list[int],
    ) -> list[int]:
        max_length = max(lengths[pending_indexes[start_index]], 1)
        row_indexes, padding_count = [pending_indexes[start_index]], 0
        for row in pending_indexes[start_index + 1 : start_index + self.batch_tokens // max_length]:
            padding_count += max_length - lengths[row]
            if padding_count > self.padding_tokens or group_keys[row] != group_keys[row_indexes[0]]:
                break
            row_indexes.append(row)
        return row_indexes
