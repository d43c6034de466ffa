"""Linear layers that multiply in 8-bit integers on x86 processors, for approximate results.

The weights have one scale for each output, and the inputs have one for each token, so a text's
result does not depend on the other texts of its batch.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from textattack_dala.inference.int8 import QUANTISATION_CHUNK_SIZE
from textattack_dala.inference.packing import (
    MAX_DUPLICATED_PARAMETER_COUNT,
    TYPICAL_TOKEN_COUNT,
    is_onednn_compatible,
)

MIN_HIDDEN_SIZE = 256
"""In a narrower model, quantising the inputs costs as much as the integer product saves."""
MAX_INPUT_VALUE, INPUT_ZERO_POINT = 127, 128
MIN_SCALE = 1e-30
MIN_CHANNEL_MAGNITUDE = 0.3
"""A channel that is smaller in the calibration text may be larger in another."""
CALIBRATION_TEXT = (
    "I wasn't sure what to expect, but the service was quick and the price (about $25) was fair. "
    "Why has nobody answered? Officials said on Monday that the plan is a terrible, costly mess!"
)


def _compute_magnitudes(values: Tensor, dim: int) -> Tensor:
    """Return the positive maximum absolute values along `dim`, without a copy of `values`."""
    return torch.maximum(values.amax(dim), -values.amin(dim)).clamp_(min=MIN_SCALE)


class _IntegerMatrix:
    """A weight matrix of shape [outputs, inputs], quantised and packed for oneDNN."""

    def __init__(self, weight: Tensor, column_divisors: Tensor | None = None) -> None:
        # Without VNNI, oneDNN adds pairs of products in 16 bits, which 8-bit weights overflow.
        capabilities = torch.cpu.get_capabilities()
        max_value = 127 if capabilities.get("avx512_vnni") or capabilities.get("avx_vnni") else 63
        self.scales = torch.empty(len(weight))
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        quantised = torch.empty(weight.shape, dtype=torch.int8)
        for start in range(0, len(weight), QUANTISATION_CHUNK_SIZE):
            chunk = slice(start, start + QUANTISATION_CHUNK_SIZE)
            rows = weight[chunk].contiguous() / (
                1.0 if column_divisors is None else column_divisors
            )
            self.scales[chunk] = _compute_magnitudes(rows, dim=1) / max_value
            quantised[chunk] = rows.div_(self.scales[chunk, None]).round_()
        input_shape = [TYPICAL_TOKEN_COUNT, weight.shape[1]]
        self.packed = torch.ops.onednn.qlinear_prepack(quantised, input_shape)

    def multiply_inputs(self, inputs: Tensor, bias: Tensor | None = None) -> Tensor:
        """[..., inputs] -> [..., outputs], in float32."""
        scales = _compute_magnitudes(inputs, dim=-1).div_(MAX_INPUT_VALUE)[..., None]
        # A cast to int8 is four times as fast as one to uint8. Inverting its top bit adds 128.
        signed = inputs.mul(scales.reciprocal()).round_().to(torch.int8)
        quantised = signed.view(torch.uint8).bitwise_xor_(INPUT_ZERO_POINT)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(quantised.contiguous(), 1.0, INPUT_ZERO_POINT),
            *(self.packed, self.scales, self.zero_points),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        )
        if bias is None:
            return outputs.mul_(scales)
        return torch.addcmul(bias.detach(), outputs, scales, out=outputs)


class IntegerLinear(nn.Linear):
    """Differentiable with respect to its input only. Its weights must not change."""

    channel_factors: Tensor | None = None
    """Multiplies the input's channels, and divides the weight's columns."""

    @cached_property
    def forward_matrix(self) -> _IntegerMatrix:
        return _IntegerMatrix(self.weight.detach(), self.channel_factors)

    @cached_property
    def backward_matrix(self) -> _IntegerMatrix:
        return _IntegerMatrix(self.weight.detach().T)

    def forward(self, input: Tensor) -> Tensor:
        if not input.numel():
            return input.new_empty(*input.shape[:-1], self.out_features)
        if not input.requires_grad:
            scaled = input if self.channel_factors is None else input * self.channel_factors
            return self.forward_matrix.multiply_inputs(scaled, self.bias)
        outputs: Tensor = _IntegerLinearFunction.apply(input, self)
        return outputs


class _IntegerLinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: IntegerLinear) -> Tensor:
        context.layer = layer
        return layer.forward(inputs.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.backward_matrix.multiply_inputs(gradient), None


def supports_integer_layers(model: Any) -> bool:
    """Return whether `convert_to_integer_layers` makes the transformers `model` faster."""
    weight = next(model.base_model.parameters())
    return (
        weight.dtype == torch.float32
        and is_onednn_compatible(weight)
        and getattr(model.config, "hidden_size", 0) >= MIN_HIDDEN_SIZE
        and model.num_parameters() <= MAX_DUPLICATED_PARAMETER_COUNT
        and bool(_list_linear_layers(model.base_model))
    )


@torch.no_grad()
def convert_to_integer_layers(
    module: Any, run_model: Callable[[str], object], *, keep_plain: bool = True
) -> None:
    """Convert a transformers `module` in place. `run_model` passes one text through it.

    `keep_plain` keeps the float weights, which gradients require.

    A few channels of a transformer's hidden state are far larger than the others in every text.
    Half of that difference is moved into the weights (SmoothQuant, arXiv 2211.10438). The inner
    channels of a feed-forward block depend on the text, so they are left as they are.
    """

    def record_channel_factors(layer: Any, arguments: tuple[Tensor, ...]) -> None:
        magnitudes = _compute_magnitudes(arguments[0].flatten(end_dim=-2), dim=0)
        weights = _compute_magnitudes(layer.weight, dim=0)
        layer.channel_factors = (weights / magnitudes.clamp(min=MIN_CHANNEL_MAGNITUDE)).sqrt()

    layers = _list_linear_layers(module)
    with ExitStack() as hooks:
        for layer in layers:
            if layer.in_features == module.config.hidden_size:
                hooks.enter_context(layer.register_forward_pre_hook(record_channel_factors))
        run_model(CALIBRATION_TEXT)
    for layer in layers:
        layer.__class__ = IntegerLinear
        assert isinstance(layer, IntegerLinear)
        if not keep_plain:
            _ = layer.forward_matrix
            layer.weight = nn.Parameter(layer.weight.new_empty(0), requires_grad=False)


def _list_linear_layers(module: nn.Module) -> list[nn.Linear]:
    return [layer for layer in module.modules() if type(layer) is nn.Linear]
