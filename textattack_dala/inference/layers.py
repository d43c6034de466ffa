"""Faster layers that compute the same outputs."""

from functools import partial
from typing import Any

from torch import nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D


def fuse_layers(model: nn.Module) -> None:
    """Replace the Python GELU and `Conv1D` layers of T5 and GPT-2 with native torch layers."""
    for path, layer in list(model.named_modules()):
        if isinstance(layer, NewGELUActivation):
            model.set_submodule(path, nn.GELU("tanh"))
        elif isinstance(layer, Conv1D):
            linear = nn.Linear(layer.nx, layer.nf, device="meta")
            linear.weight = nn.Parameter(layer.weight.T, requires_grad=False)
            linear.bias = layer.bias
            model.set_submodule(path, linear)


def skip_unused_relative_positions(model: Any) -> None:
    """Restrict DeBERTa's attention to the relative positions that occur in its input.

    Each layer otherwise projects and scores all 512, which is a quarter of a sentence's time.
    """
    if model.config.model_type == "deberta-v2" and model.config.relative_attention:
        for layer in model.base_model.encoder.layer:
            attention = layer.attention.self
            hook = partial(_slice_relative_embeddings, attention.pos_ebd_size)
            attention.register_forward_pre_hook(hook, with_kwargs=True)


def _slice_relative_embeddings(
    max_distance: int, attention: Any, arguments: tuple[Any, ...], options: dict[str, Any]
) -> None:
    """Row `max_distance` of the embeddings is for distance 0."""
    distance = attention.pos_ebd_size = min(arguments[0].shape[1], max_distance)
    rows = slice(max_distance - distance, max_distance + distance)
    options["rel_embeddings"] = options["rel_embeddings"][rows]
