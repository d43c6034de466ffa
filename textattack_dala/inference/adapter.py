"""The gain adapter: a LoRA update of the masked LM's head, conditioned on the label."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from textattack_dala.domain.errors import DalaError

RANK = 16
NO_WORD = -1
NO_TAG = ""
"""Selects the zero row, for an edit that the adapter is known not to be trained on."""


class AdapterInputs(NamedTuple):
    """`states` is [spans, state_size]. The next three fields have one entry for each candidate."""

    states: Tensor
    span_indexes: Tensor
    word_indexes: Tensor
    tags: Sequence[str]
    label: int


class GainAdapter:
    """An edit's predicted gain is (B_word + B_tag) (g_label * A h).

    h is the span's last-layer state, unmasked and masked. B has a row for each word, which adds
    to that word's logit, and one for each tag of each edit kind. g holds one gate per label and
    rank, so the labels share parameters and the adapter stays small.
    """

    def __init__(self, tensors: dict[str, Tensor], tags: Sequence[str]) -> None:
        self.tensors = {name: tensor.detach().float().cpu() for name, tensor in tensors.items()}
        self.tags = list(tags)
        self.tag_indexes = {tag: index for index, tag in enumerate(tags)} | {NO_TAG: -1}
        # The last row of both matrices is zero, for NO_WORD and NO_TAG.
        zeros = torch.zeros(1, len(tensors["lora_A.bias"]))
        tag_weights = self.tensors.get("lora_B_tags", zeros[:0])
        if len(tag_weights) != len(tags):
            raise DalaError(
                f"The kit has {len(tags)} edit_tags for {len(tag_weights)} rows of lora_B_tags. "
                "Refit it with `dala fit`."
            )
        self._word_weights = torch.cat([self.tensors["lora_B"], zeros])
        self._tag_weights = torch.cat([tag_weights, zeros])

    def predict_gains(self, inputs: AdapterInputs) -> Tensor:
        """Return [candidates]. Each of `inputs.tags` must be in `tags` or be `NO_TAG`."""
        if unknown_tags := set(inputs.tags) - self.tag_indexes.keys():
            raise ValueError(f"The adapter has no row for the edit tag {min(unknown_tags)!r}.")
        weight, bias = self.tensors["lora_A.weight"], self.tensors["lora_A.bias"]
        reduced = nn.functional.linear(inputs.states, weight, bias)
        gated = reduced * self.tensors["lora_gates"][inputs.label]
        tag_rows = self._tag_weights[[self.tag_indexes[tag] for tag in inputs.tags]]
        output_rows = self._word_weights[inputs.word_indexes] + tag_rows
        return (output_rows * gated[inputs.span_indexes]).sum(dim=1)
