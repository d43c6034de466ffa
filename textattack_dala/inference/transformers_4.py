"""Support for transformers 4, which TextAttack requires. Under transformers 5 nothing changes.

Version 4 silently ignores the config keys that version 5 introduced, and uses its own defaults.
"""

import copy
import importlib
import inspect
from collections.abc import Iterator
from typing import Any

import torch
import transformers
lazy from transformers.models.auto.tokenization_auto import get_tokenizer_config

from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.overrides import override_attributes

IS_TRANSFORMERS_4 = transformers.__version__.startswith("4.")
TORCHSCRIPT_FAMILIES = ("deberta", "deberta_v2")


def import_torchscript_families() -> None:
    """Import the models that use the decorator `torch.jit.script`, which torch 2.16 removed."""
    if not IS_TRANSFORMERS_4 or hasattr(torch.jit, "script"):
        return
    with override_attributes(torch.jit, script=lambda function: function):
        for family in TORCHSCRIPT_FAMILIES:
            importlib.import_module(f"transformers.models.{family}.modeling_{family}")


def check_config_is_readable(name: str, config: Any) -> None:
    """Raise `DalaError` if transformers 4 would run another model than `config` describes."""
    if not IS_TRANSFORMERS_4 or str(config.transformers_version or 4).startswith(("2", "3", "4")):
        return
    if ignored_key := next(_find_ignored_keys(config), None):
        raise DalaError(
            f"{name!r} was saved by transformers {config.transformers_version}. This environment "
            f"has transformers {transformers.__version__}, which ignores its `{ignored_key}` and "
            "would give wrong logits. Run `dala` in an environment without TextAttack, which has "
            "transformers 5. The baselines can query the model through a server."
        )


def _find_ignored_keys(config: Any) -> Iterator[str]:
    """Yield each key of version 5 whose value differs from what version 4 uses instead."""
    if (saved := getattr(config, "rope_parameters", None)) and not _is_same_rope(saved, config):
        yield "rope_parameters"
    if config.model_type.startswith("modernbert"):
        period = config.global_attn_every_n_layers
        for index, layer_type in enumerate(getattr(config, "layer_types", ())):
            if (layer_type == "full_attention") != (index % period == 0):
                yield "layer_types"
    is_bidirectional = getattr(config, "use_bidirectional_attention", False)
    if is_bidirectional and config.model_type in ("gemma", "gemma2"):
        yield "use_bidirectional_attention"
    # Version 5 always saves a T5 as tied. Version 4 then scales the input of its language head.
    has_t5_head = "T5ForConditionalGeneration" in str(config.architectures)
    is_scaled = getattr(config, "scale_decoder_outputs", False)
    if has_t5_head and config.tie_word_embeddings != is_scaled:
        yield "scale_decoder_outputs"


def _is_same_rope(saved: dict[str, Any], config: Any) -> bool:
    def build_parameters(theta_key: str) -> dict[str, Any]:
        return {"rope_type": "default", "rope_theta": getattr(config, theta_key, None)}

    if config.model_type.startswith("modernbert"):
        return saved == {
            "full_attention": build_parameters("global_rope_theta"),
            "sliding_attention": build_parameters("local_rope_theta"),
        }
    effective = build_parameters("rope_theta") | (getattr(config, "rope_scaling", None) or {})
    effective["partial_rotary_factor"] = getattr(config, "partial_rotary_factor", 1.0)
    return {"partial_rotary_factor": 1.0} | saved == effective


def resolve_tokenizer_loader(name: str) -> tuple[Any, dict[str, Any]]:
    """Return the class that loads the tokenizer of `name`, and its keyword arguments."""
    if not IS_TRANSFORMERS_4:
        return transformers.AutoTokenizer, {}
    saved, options = get_tokenizer_config(name), dict[str, Any]()
    if isinstance(tokens := saved.get("extra_special_tokens"), list):
        options = {"extra_special_tokens": {}, "additional_special_tokens": tokens}
    if saved.get("tokenizer_class") != "TokenizersBackend":
        return transformers.AutoTokenizer, options
    options["model_input_names"] = saved.get("model_input_names", ["input_ids", "attention_mask"])
    return transformers.PreTrainedTokenizerFast, options


def restrict_tokenizer_inputs(tokenizer: Any, model: Any) -> Any:
    """Return a tokenizer without `token_type_ids` if `model.forward` would reject them.

    Version 5 saves DistilBERT's tokenizer as BERT's, which returns them.
    """
    try:
        inspect.signature(model.forward).bind_partial(token_type_ids=None)
    except TypeError:
        tokenizer = copy.copy(tokenizer)
        tokenizer.model_input_names = [
            name for name in tokenizer.model_input_names if name != "token_type_ids"
        ]
    return tokenizer
