"""Classifiers that were tuned with peft, as plain models."""

import copy
from typing import Any

from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.utils import cached_file

from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.checkpoints import check_task, check_weights_are_trained
from textattack_dala.inference.lora import peft
from textattack_dala.inference.weights import load_weights

_AUTO_CLASS = AutoModelForSequenceClassification
_HEAD_WEIGHT_SUFFIXES = ("classifier.weight", "out_proj.weight", "score.weight")


def load_peft_classifier(name: str, trust_remote_code: bool) -> tuple[Any, str]:
    """Return the merged model, and the name or directory of its tokenizer."""
    peft_config = peft.PeftConfig.from_pretrained(name)
    if peft_config.is_prompt_learning:
        raise DalaError(f"{name!r} is prompt-tuned, so it cannot be merged. Use it score-only.")
    if peft_config.task_type == "TOKEN_CLS":
        raise DalaError(
            f"The adapter {name!r} has task_type {peft_config.task_type}, "
            "and a victim needs SEQ_CLS."
        )
    base_name = peft_config.base_model_name_or_path
    adapter_weights = peft.load_peft_weights(name, device="cpu")
    # An adapter does not record its classes. Use a config.json beside it, and its head's shape.
    config = AutoConfig.from_pretrained(
        _resolve_file_source(name, "config.json", base_name), trust_remote_code=trust_remote_code
    )
    for key, weight in adapter_weights.items():
        if (
            key.endswith(_HEAD_WEIGHT_SUFFIXES)
            and "pre_classifier" not in key
            and len(weight) != config.num_labels
        ):
            config.num_labels = len(weight)
    has_head = any(key.endswith(_HEAD_WEIGHT_SUFFIXES) for key in adapter_weights)
    if not has_head:
        check_task(base_name, config.architectures, _AUTO_CLASS.__name__)
    model, missing_keys = load_weights(_AUTO_CLASS, base_name, trust_remote_code, config=config)
    untrained_keys = [
        key
        for key in missing_keys
        if not any(saved_key.endswith(key) for saved_key in adapter_weights)
    ]
    check_weights_are_trained(name, untrained_keys, _AUTO_CLASS.__name__)
    model = peft.PeftModel.from_pretrained(model, name).merge_and_unload()
    return model, _resolve_file_source(name, "tokenizer_config.json", base_name)


def merge_injected_adapters(model: Any) -> Any:
    """Return a copy of `model` with its injected peft layers merged."""
    model = copy.deepcopy(model)
    for path, module in list(model.named_modules()):
        if isinstance(module, peft.utils.ModulesToSaveWrapper):
            model.set_submodule(path, module.modules_to_save[module.active_adapters[0]])
    for path, module in list(model.named_modules()):
        if isinstance(module, peft.tuners.tuners_utils.BaseTunerLayer):
            module.merge()
            model.set_submodule(path, module.get_base_layer())
    return model


def _resolve_file_source(name: str, file_name: str, fallback: str) -> str:
    return (
        name
        if cached_file(name, file_name, _raise_exceptions_for_missing_entries=False)
        else fallback
    )
