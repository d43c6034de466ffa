"""Time the matrix products of three DistilBERT layers in each runtime, on one CPU thread.

pip install onnx onnxruntime openvino
python benchmarks/runtimes.py

It prints GFLOP/s for several batch sizes, and the relative error when one input feature is 30
times as large as the rest, like the outlier features of a transformer.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
import openvino
import torch
from onnx import helper
from openvino import opset13

from textattack_dala.inference.int8 import Int8Linear
from textattack_dala.inference.packing import apply_linear_weights, pack_weight

SHAPES = 3 * [*4 * [(768, 768)], (3072, 768), (768, 3072)]
TOKEN_COUNTS, BLOCK_SIZE = (25, 100, 800), 128
CORE = openvino.Core()


def quantise_to_uint8(blocks):
    scales = blocks.abs().amax(dim=-1, keepdim=True) / 127
    return ((blocks / scales).round() + 128).to(torch.uint8).numpy(), scales.numpy()


def build_packed_layer(weight, dtype=torch.float32):
    packed_weight = pack_weight(weight.to(dtype))
    return lambda inputs: apply_linear_weights(inputs.to(dtype), packed_weight)


def build_torch_dynamic_layer(weight):
    layer = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    layer.weight.data, quantization = weight, torch.ao.quantization
    return quantization.quantize_dynamic(
        torch.nn.Sequential(layer), {torch.nn.Linear: quantization.per_channel_dynamic_qconfig}
    )


def build_onnx_layer(weight, int8=False):
    output_size, input_size = weight.shape
    weights, node = {"w": weight.T.numpy()}, helper.make_node("MatMul", ["x", "w"], ["y"])
    if int8:
        quantised, scales = quantise_to_uint8(weight.view(output_size, -1, BLOCK_SIZE))
        weights, attributes = (
            {"w": quantised, "s": scales.ravel()},
            {"K": input_size, "N": output_size},
        )
        attributes |= {
            "bits": 8,
            "block_size": BLOCK_SIZE,
            "accuracy_level": 4,
            "domain": "com.microsoft",
        }
        node = helper.make_node("MatMulNBits", ["x", "w", "s"], ["y"], **attributes)
    graph_io = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, None])] for name in "xy"
    ]
    tensors = [onnx.numpy_helper.from_array(value, name) for name, value in weights.items()]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "layer", *graph_io, tensors)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
    session = onnxruntime.InferenceSession(model, options)
    return lambda inputs: torch.from_numpy(session.run(None, {"x": inputs.numpy()})[0])


def build_openvino_layer(weight, precision="f32", int8=False):
    parameter, weights = opset13.parameter([-1, weight.shape[1]], np.float32), weight.numpy()
    if int8:
        quantised, scales = quantise_to_uint8(weight)
        operands = (
            opset13.convert(array, np.float32)
            for array in (quantised, np.full_like(scales, 128, np.uint8))
        )
        weights = opset13.multiply(opset13.subtract(*operands), scales)
    model = openvino.Model([opset13.matmul(parameter, weights, False, True)], [parameter])
    options = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": 1}
    options["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = BLOCK_SIZE
    request = CORE.compile_model(model, "CPU", options).create_infer_request()
    return lambda inputs: torch.from_numpy(request.infer([inputs.numpy()], share_inputs=True)[0])


RUNTIMES: dict[str, Callable[..., Any]] = {
    "torch, float32": lambda weight: partial(torch.nn.functional.linear, weight=weight),
    "ours, float32": build_packed_layer,
    "ONNX Runtime, float32": build_onnx_layer,
    "OpenVINO, float32": build_openvino_layer,
    "ours, bfloat16": partial(build_packed_layer, dtype=torch.bfloat16),
    "OpenVINO, bfloat16": partial(build_openvino_layer, precision="bf16"),
    "ours, int8 weights": lambda weight: Int8Linear(weight, None, torch.float32),
    "torch, dynamic int8": build_torch_dynamic_layer,
    "ONNX Runtime, int8": partial(build_onnx_layer, int8=True),
    "OpenVINO, int8": partial(build_openvino_layer, int8=True),
}


@torch.no_grad()
def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    weights = [0.05 * torch.randn(shape) for shape in SHAPES]
    print(f"{'tokens':24}", *(f"{token_count:5}" for token_count in TOKEN_COUNTS), " error")
    for name, build_layer in RUNTIMES.items():
        layers, rates = list(map(build_layer, weights)), []
        for token_count in TOKEN_COUNTS:
            inputs, durations = {size: torch.randn(token_count, size) for size in (768, 3072)}, []
            inputs[3072][:, 0] *= 30
            for _ in range(4):
                start_time = time.perf_counter()
                for layer, weight in zip(layers, weights, strict=True):
                    outputs = layer(inputs[weight.shape[1]])
                durations.append(time.perf_counter() - start_time)
            rates.append(2 * token_count * sum(map(torch.numel, weights)) / min(durations) / 1e9)
        expected = inputs[3072] @ weights[-1].T
        error = (outputs - expected).norm() / expected.norm()
        print(f"{name:24}", *(f"{rate:5.0f}" for rate in rates), f"{error:6.1%}", flush=True)


if __name__ == "__main__":
    main()
