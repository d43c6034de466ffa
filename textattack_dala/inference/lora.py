"""peft LoRA on an encoder's query and value projections, as in the paper."""

import warnings
from typing import Any

import torch
from torch import Tensor

with warnings.catch_warnings():
    # Under TextAttack's transformers 4, peft warns that its next major version requires 5.
    warnings.simplefilter("ignore", FutureWarning)
    import peft as peft

QUERY_VALUE_MODULE_PATTERN = r".*\.(query|value|q_lin|v_lin|q|v|query_proj|value_proj)"
RANK, ALPHA, DROPOUT = 8, 32, 0.1  # Section 6.3 of the paper.


def add_lora(model: Any, seed: int = 0, *, all_linear_layers: bool = False) -> Any:
    """Add LoRA to `model` in place, and freeze the rest. `all_linear_layers` suits any family."""
    config = peft.LoraConfig(
        r=RANK,
        lora_alpha=ALPHA,
        lora_dropout=DROPOUT,
        target_modules="all-linear" if all_linear_layers else QUERY_VALUE_MODULE_PATTERN,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        peft_model = peft.get_peft_model(model, config).eval()
    for name, module in peft_model.named_modules():
        if "lora_dropout" in name:
            module.train()
    for weight in get_trainable_parameters(peft_model).values():
        weight.data = weight.data.float()
    return peft_model


def get_trainable_parameters(model: Any) -> dict[str, Tensor]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def merge_lora_weights(model: Any, weights: dict[str, Tensor]) -> Any:
    """Return `model` with the LoRA `weights` merged, so that inference has no overhead."""
    peft_model = add_lora(model)
    for name, weight in get_trainable_parameters(peft_model).items():
        weight.data.copy_(weights[name])
    return peft_model.merge_and_unload().eval().requires_grad_(False)
