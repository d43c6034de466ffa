"""Faster linear layers for frozen models on x86 processors, through oneDNN.

`nn.Linear` reorders its weights for every batch, which takes a third of its time on a search's
small batches. In float32 it also uses MKL, which is half as fast on AMD processors. Torch has no
public API to avoid either, so this module calls the operators that its compiler emits.
docs/results.md compares ONNX Runtime and OpenVINO.
"""

import copy
import os
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

TYPICAL_TOKEN_COUNT = 128
MAX_DUPLICATED_PARAMETER_COUNT = 400_000_000
"""A larger model does not keep a second copy of its weights in oneDNN's layout."""

# oneDNN and torch each cache kernels for the last 1,024 shapes, which takes over 0.5 GB, and a
# search seldom repeats a shape. Both libraries read these variables on first use.
for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(variable, "128")


def is_onednn_compatible(tensor: Tensor) -> bool:
    return (
        tensor.is_cpu
        and tensor.dtype in (torch.float32, torch.bfloat16)
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and bool(torch.backends.mkldnn.is_available())
    )


def apply_linear_weights(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`, with no gradient. `weight` may be packed."""
    if not is_onednn_compatible(inputs) or not inputs.numel():
        return nn.functional.linear(inputs, weight.to_dense(), bias)
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs


def pack_weight(weight: Tensor) -> Tensor:
    if not is_onednn_compatible(weight):
        return weight
    packed_weight: Tensor = torch.ops.mkldnn._reorder_linear_weight(
        weight.detach().contiguous(), TYPICAL_TOKEN_COUNT
    )
    return packed_weight


class PackedLinear(nn.Linear):
    """Differentiable with respect to its input only. Its weights must not change."""

    uses_packed_weight = True

    @cached_property
    def forward_weight(self) -> Tensor:
        return pack_weight(self.weight) if self.uses_packed_weight else self.weight.detach()

    @cached_property
    def backward_weight(self) -> Tensor:
        return pack_weight(self.weight.T)

    def forward(self, input: Tensor) -> Tensor:
        if input.dtype != self.weight.dtype:  # Under autocast.
            return super().forward(input)
        if input.requires_grad:
            outputs: Tensor = _PackedLinearFunction.apply(input, self)
            return outputs
        return apply_linear_weights(
            input, self.forward_weight, None if self.bias is None else self.bias.detach()
        )


class _PackedLinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: PackedLinear) -> Tensor:
        context.layer = layer
        return layer.forward(inputs.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        layer = context.layer
        if layer.uses_packed_weight:
            return apply_linear_weights(gradient.contiguous(), layer.backward_weight), None
        return gradient @ layer.weight.detach(), None


def pack_linear_layers(model: nn.Module, *, keep_plain: bool = True) -> None:
    """Pack `model` in place. `keep_plain` is required for gradients and for shared weights."""
    is_small = (
        sum(weight.numel() for weight in model.parameters()) <= MAX_DUPLICATED_PARAMETER_COUNT
    )
    for layer in model.modules():
        if type(layer) is nn.Linear and is_onednn_compatible(layer.weight):
            layer.__class__ = PackedLinear
            assert isinstance(layer, PackedLinear)
            layer.uses_packed_weight = is_small or not keep_plain
            if not keep_plain:
                _ = layer.forward_weight
                layer.weight = nn.Parameter(layer.weight.new_empty(0), requires_grad=False)


def copy_modules(model: Any) -> Any:
    """Return a copy of `model` that shares its weights and its config."""
    shared_by_id = {id(shared): shared for shared in (*model.parameters(), model.config)}
    return copy.deepcopy(model, shared_by_id)


def build_packed_copy(model: Any) -> Any:
    """Return a copy with packed layers that shares the weights. `model` is not modified."""
    packed_model = copy_modules(model)
    pack_linear_layers(packed_model)
    return packed_model
