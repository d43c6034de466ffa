"""Device and precision selection."""

import os
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from functools import cache

import torch
from accelerate import PartialState
from accelerate.utils import gather, pad_across_processes
lazy from torch.nn.attention import SDPBackend, sdpa_kernel

from textattack_dala.domain.errors import DalaError

DISTRIBUTED_TIMEOUT = timedelta(days=7)
"""For waiting on another process's chunk. The torch default is 10 minutes on GPUs and 30 on CPUs. A
crash needs no timeout, because the launcher then stops the other processes.
"""


def get_process_state() -> PartialState:
    """Return this process's state under `accelerate launch`."""
    return PartialState(cpu=not torch.cuda.is_available(), timeout=DISTRIBUTED_TIMEOUT)


def get_device() -> torch.device:
    device: torch.device = get_process_state().device
    return torch.device("cpu") if device.type == "cpu" else device


@cache
def get_auxiliary_dtype() -> torch.dtype:
    """Return bfloat16 if the hardware supports it natively. Emulated, it is slower than float32."""
    if (precision := os.environ.get("DALA_PRECISION") or "auto") not in ("auto", "float32"):
        raise DalaError(f"$DALA_PRECISION must be auto or float32; got {precision!r}.")
    if precision == "float32":
        return torch.float32
    if torch.cuda.is_available():
        has_native_bfloat16 = torch.cuda.get_device_capability() >= (8, 0)
    else:
        capabilities = torch.cpu.get_capabilities()
        has_native_bfloat16 = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.bfloat16 if has_native_bfloat16 else torch.float32


def describe_hardware() -> str:
    """Return a sentence that names the device and the auxiliary precision."""
    is_gpu = get_device().type != "cpu"
    device_name = f"the GPU ({torch.cuda.get_device_name(get_device())})" if is_gpu else "the CPU"
    precision = str(get_auxiliary_dtype()).removeprefix("torch.")
    mps_note = " Apple's GPU is not used." if torch.backends.mps.is_available() else ""
    return f"Running on {device_name}, with helper models in {precision}.{mps_note}"


def select_gradient_attention_backend() -> AbstractContextManager[object]:
    """Select math attention for bfloat16 on the CPU, where the backward pass of fused attention
    takes as long as all matrix multiplications together.
    """
    if torch.cuda.is_available() or get_auxiliary_dtype() != torch.bfloat16:
        return nullcontext()

    return sdpa_kernel(SDPBackend.MATH)


def gather_bytes(local_bytes: bytes) -> list[bytes]:
    """Return the bytes of every process, by rank. Accelerate's `gather_object` would use pickle."""
    if get_process_state().num_processes == 1:
        return [local_bytes]
    sizes = gather(torch.tensor([len(local_bytes)], device=get_device())).tolist()
    payload = torch.frombuffer(bytearray(local_bytes + b"\0"), dtype=torch.uint8).to(get_device())
    parts = gather(pad_across_processes(payload)).view(len(sizes), -1).cpu()
    return [part[:size].numpy().tobytes() for part, size in zip(parts, sizes, strict=True)]
