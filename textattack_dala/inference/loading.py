"""Load models from the hub or a directory. Pickled weights go through torch's `weights_only`."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.utils import SAFE_WEIGHTS_NAME, cached_file, find_adapter_config_file

from textattack_dala.inference.checkpoints import check_task, check_weights_are_trained
from textattack_dala.inference.int8 import quantise_layers
from textattack_dala.inference.integer_linear import (
    convert_to_integer_layers,
    supports_integer_layers,
)
from textattack_dala.inference.layers import fuse_layers, skip_unused_relative_positions
from textattack_dala.inference.packing import pack_linear_layers
from textattack_dala.inference.runtime import get_auxiliary_dtype, get_device
from textattack_dala.inference.transformers_4 import (
    import_torchscript_families,
    resolve_tokenizer_loader,
    restrict_tokenizer_inputs,
)
from textattack_dala.inference.weights import load_weights, wrap_load_errors
lazy from textattack_dala.inference.peft_classifier import load_peft_classifier

NO_WINDOW = 10**6

import_torchscript_families()


def load_config(name: str, trust_remote_code: bool = False) -> Any:
    with wrap_load_errors(name):
        return AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)


def is_classifier(name: str) -> bool:
    with wrap_load_errors(name):
        if find_adapter_config_file(name):
            return True
    return any(
        "Classification" in architecture for architecture in load_config(name).architectures or ()
    )


def load_tokenizer(name: str, trust_remote_code: bool = False) -> Any:
    with wrap_load_errors(name):
        loader, options = resolve_tokenizer_loader(name)
        return loader.from_pretrained(name, trust_remote_code=trust_remote_code, **options)


def load_trained_model(
    auto_class: Any, name: str, trust_remote_code: bool = False, dtype: Any = "auto"
) -> Any:
    """Raise `DalaError` unless the checkpoint holds every weight, trained for this task."""
    check_task(name, load_config(name, trust_remote_code).architectures, auto_class.__name__)
    model, untrained_keys = load_weights(auto_class, name, trust_remote_code, dtype)
    check_weights_are_trained(name, untrained_keys, auto_class.__name__)
    return model


def load_auxiliary_model(
    auto_class: Any,
    name: str,
    *,
    keep_plain_layers: bool = False,
    int8: bool = False,
    is_approximate: bool = False,
    keep_float_head: bool = False,
) -> tuple[Any, Any]:
    """Return a frozen (model, tokenizer) at the auxiliary precision.

    `keep_plain_layers` skips fusing and packing, for LoRA. On the CPU, `int8` is about 10% slower
    and uses a quarter of the memory. `is_approximate` also allows int8 arithmetic in place of
    float32, which is over twice as fast. `keep_float_head` restricts that to the base model.
    """
    int8 = int8 and get_device().type == "cpu"
    model = load_trained_model(auto_class, name, dtype="auto" if int8 else get_auxiliary_dtype())
    model.to(get_device()).eval().requires_grad_(False)
    tokenizer = restrict_tokenizer_inputs(load_tokenizer(name), model)
    if keep_plain_layers:
        return model, tokenizer
    fuse_layers(model)
    skip_unused_relative_positions(model)
    if is_approximate and get_auxiliary_dtype() == torch.float32 and supports_integer_layers(model):
        convert_to_integer_layers(
            model.base_model if keep_float_head else model,
            lambda text: model(**tokenizer(text, return_tensors="pt")),
            keep_plain=False,
        )
    elif not int8:
        pack_linear_layers(model, keep_plain=False)
    if int8:  # This skips the head, and any layer that is already an integer layer.
        checkpoint_path = cached_file(
            name, SAFE_WEIGHTS_NAME, _raise_exceptions_for_missing_entries=False
        )
        quantise_layers(model, checkpoint_path, get_auxiliary_dtype())
        model.to(get_auxiliary_dtype())
    for weight in model.parameters():  # Any memory-mapped weight keeps the file open.
        if weight.is_cpu and weight.is_floating_point():
            weight.data = weight.data.clone()
    return model, tokenizer


def load_classifier(name: str, trust_remote_code: bool = False) -> tuple[Any, Any]:
    """Return a trained sequence classifier and its tokenizer. A peft adapter is merged."""
    with wrap_load_errors(name):
        if find_adapter_config_file(name):
            model, tokenizer_name = load_peft_classifier(name, trust_remote_code)
        else:
            model = load_trained_model(AutoModelForSequenceClassification, name, trust_remote_code)
            tokenizer_name = name
    model.name_or_path = name
    tokenizer = restrict_tokenizer_inputs(load_tokenizer(tokenizer_name, trust_remote_code), model)
    return _upcast_emulated_dtype(model).to(get_device()).eval().requires_grad_(False), tokenizer


def load_exact_model(auto_class: Any, name: str, trust_remote_code: bool) -> tuple[Any, Any]:
    """Return a frozen (model, tokenizer) at the checkpoint's precision, as victims require."""
    model = load_trained_model(auto_class, name, trust_remote_code)
    model = _upcast_emulated_dtype(model).to(get_device()).eval().requires_grad_(False)
    if model.dtype == torch.float32:
        pack_linear_layers(model)
    return model, load_tokenizer(name, trust_remote_code)


def _upcast_emulated_dtype(model: Any) -> Any:
    """Where the CPU only emulates half precision, float32 is many times faster."""
    is_emulated = get_device().type == "cpu" and model.dtype not in (
        torch.float64,
        get_auxiliary_dtype(),
    )
    return model.float() if is_emulated else model


def get_context_window(model: Any, tokenizer: Any) -> int:
    """Return the maximum input length in tokens."""
    position_count = getattr(model.config, "max_position_embeddings", None) or 0
    embeddings = getattr(model.base_model, "embeddings", None)
    padding_index = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    if padding_index is not None:  # RoBERTa's positions start after the padding index.
        position_count -= padding_index + 1
    limits = [
        limit for limit in (position_count, tokenizer.model_max_length) if 0 < limit < NO_WINDOW
    ]
    return int(min(limits, default=NO_WINDOW))
