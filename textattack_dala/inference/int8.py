"""Weight-only int8 quantisation for large auxiliary models, which compute at the auxiliary dtype.

Activations are not quantised: transformers have outlier activations that would dominate the range.
"""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from textattack_dala.inference.packing import apply_linear_weights

MAX_QUANTISED_VALUE = 126
"""Below 127, because the scale is rounded too."""
QUANTISATION_CHUNK_SIZE = 64
"""Rows per chunk, chosen to fit in the CPU cache."""


class _Int8Layer(nn.Module):
    """One scale for each row of `weight`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(weight.shape, dtype=torch.int8), requires_grad=False)
        self.scale = nn.Parameter(torch.empty(len(weight), dtype=dtype), requires_grad=False)
        self.bias = bias
        for rows, quantised_rows, scale in zip(
            *(
                tensor.split(QUANTISATION_CHUNK_SIZE)
                for tensor in (weight, self.weight, self.scale)
            ),
            strict=True,
        ):
            rows = rows.float()
            scale.copy_(rows.abs().amax(dim=1).clamp(min=1e-12) / MAX_QUANTISED_VALUE)
            quantised_rows.copy_((rows * scale.float().reciprocal()[:, None]).round_())


class Int8Linear(_Int8Layer):
    def forward(self, input: Tensor) -> Tensor:
        outputs = apply_linear_weights(input, self.weight.to(input.dtype)).mul_(self.scale)
        return outputs if self.bias is None else outputs.add_(self.bias)


class Int8Embedding(_Int8Layer):
    def forward(self, input: Tensor) -> Tensor:
        return self.weight[input] * self.scale[input, None]


def quantise_layers(model: Any, checkpoint: str | Path | None, dtype: torch.dtype) -> None:
    """Quantise all layers but the head, whose rounding error would bias every output.

    The weights of `model` are memory-mapped from `checkpoint`, and pages stay resident until the
    file is closed. So the file is reopened for each layer.
    """
    stored_keys = set(safe_open(checkpoint, "pt").keys()) if checkpoint else set()
    base_layers = set(model.base_model.modules()) - {model.get_output_embeddings()}
    embedding_weight, quantised_layers = (
        model.get_input_embeddings().weight,
        dict[Tensor, nn.Module](),
    )
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        is_word_embedding = type(layer) is nn.Embedding and layer.weight is embedding_weight
        if layer in base_layers and (type(layer) is nn.Linear or is_word_embedding):
            if (weight := layer.weight) not in quantised_layers:
                if checkpoint and f"{name}.weight" in stored_keys and weight.is_contiguous():
                    weight = safe_open(checkpoint, "pt").get_tensor(f"{name}.weight")
                layer_class = Int8Embedding if is_word_embedding else Int8Linear
                quantised_layers[layer.weight] = layer_class(
                    weight, getattr(layer, "bias", None), dtype
                )
            model.set_submodule(name, quantised_layers[layer.weight])
