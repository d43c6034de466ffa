"""The shared training loop, with accelerate, a progress bar, loss curves and checkpoints."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from more_itertools import map_reduce
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from textattack_dala.domain.files import write_atomically
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.inference.runtime import get_auxiliary_dtype, select_gradient_attention_backend

Curves = dict[str, list[float]]
WARM_UP_SHARE = 0.06


@dataclass(frozen=True)
class TrainingSchedule:
    title: str
    learning_rate: float
    seed: int
    checkpoint: Path | None = None
    anneal: bool = True
    weight_decay: float = 0.01
    mixed_precision: bool = True
    checkpoint_count: int = 10
    learning_rate_overrides: Mapping[Tensor, float] = field(default_factory=dict)
    """Per-parameter learning rates, which replace `learning_rate`."""
    split_batch: Callable[[Sequence[int]], Sequence[Sequence[int]]] = lambda rows: [rows]
    """Splits a batch into parts whose gradients are accumulated."""


def run_training_loop(
    objective: nn.Module, batches: Sequence[Sequence[int]], schedule: TrainingSchedule
) -> Curves:
    """Take one optimiser step per batch of row indexes, and return the metrics of every step.

    `objective(row_indexes)` returns named scalars, each a mean over the rows, of which "loss" is
    minimised. Each batch is sharded across processes.
    """
    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    weights = {name: value for name, value in objective.named_parameters() if value.requires_grad}
    optimizer = _build_optimizer(weights, schedule)
    curves = _restore_checkpoint(schedule.checkpoint, weights, optimizer)
    distributed_objective = accelerator.prepare_model(objective)
    start_step, step_count = len(curves.get("loss", [])), len(batches)
    use_autocast = schedule.mixed_precision and get_auxiliary_dtype() != torch.float32
    with (
        create_progress_bar(schedule.title, step_count, start_step) as bar,
        select_gradient_attention_backend(),
    ):
        for step in range(start_step, step_count):
            # Seed per step, so that a resumed run matches an uninterrupted one.
            torch.manual_seed(hash((schedule.seed, step, accelerator.process_index)))
            shard = batches[step][accelerator.process_index :: accelerator.num_processes]
            metrics = _accumulate_gradients(
                accelerator,
                distributed_objective,
                schedule.split_batch(shard or batches[step]),
                use_autocast,
            )
            nn.utils.clip_grad_norm_(weights.values(), 1.0)
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * (
                    _compute_learning_rate_factor(step, step_count) if schedule.anneal else 1
                )
            optimizer.step()
            optimizer.zero_grad()
            for name, value in metrics.items():
                mean = accelerator.reduce(value, "mean")
                curves.setdefault(name, []).append(round(mean.item(), 5))
            is_checkpoint_due = (step + 1) % max(
                step_count // schedule.checkpoint_count, 1
            ) == 0 or step + 1 == step_count
            if is_checkpoint_due and schedule.checkpoint and accelerator.is_main_process:
                _save_checkpoint(schedule.checkpoint, weights, optimizer, curves)
            bar.set_postfix(loss=curves["loss"][-1], refresh=False)
            bar.update()
    return curves


def _accumulate_gradients(
    accelerator: Accelerator,
    objective: nn.Module,
    micro_batches: Sequence[Sequence[int]],
    use_autocast: bool,
) -> dict[str, Tensor]:
    """Accumulate the gradient of the mean loss over all rows, and return the mean metrics."""
    means: dict[str, Tensor] = {}
    for index, rows in enumerate(micro_batches):
        weight = len(rows) / sum(map(len, micro_batches))
        # Processes may have different micro-batch counts, so synchronise only on the last.
        is_last = index == len(micro_batches) - 1
        with nullcontext() if is_last else accelerator.no_sync(objective):
            with torch.autocast(accelerator.device.type, torch.bfloat16, enabled=use_autocast):
                metrics = objective(rows)
            accelerator.backward(weight * metrics["loss"])
        for name, value in metrics.items():
            means[name] = means.get(name, 0) + weight * value.detach().float()
    return means


def _build_optimizer(
    weights: dict[str, nn.Parameter], schedule: TrainingSchedule
) -> torch.optim.AdamW:
    """Weight decay applies only to matrices."""

    def get_group_key(weight: Tensor) -> tuple[float, float]:
        rate = schedule.learning_rate_overrides.get(weight, schedule.learning_rate)
        return rate, schedule.weight_decay * (weight.ndim > 1)

    groups = [
        {"params": parameters, "peak": rate, "weight_decay": decay}
        for (rate, decay), parameters in map_reduce(weights.values(), get_group_key).items()
    ]
    return torch.optim.AdamW(groups, fused=torch.__version__ >= "2.4")


def _compute_learning_rate_factor(step: int, step_count: int) -> float:
    return min((step + 1) / (WARM_UP_SHARE * step_count), 1 - step / step_count)


def _save_checkpoint(
    path: Path, weights: dict[str, nn.Parameter], optimizer: Any, curves: Curves
) -> None:
    # Accelerate's own checkpoints are pickles.
    tensors = {name: value.detach() for name, value in weights.items()}
    for name, value in weights.items():
        tensors |= {f"{name}/{key}": state for key, state in optimizer.state[value].items()}
    with write_atomically(path) as temporary_path:
        save_file(tensors, temporary_path, {"curves": json.dumps(curves)})


def _restore_checkpoint(
    path: Path | None, weights: dict[str, nn.Parameter], optimizer: Any
) -> Curves:
    if path is None or not path.exists():
        return {}
    with safe_open(path, "pt") as checkpoint:
        for key in checkpoint.keys():  # noqa: SIM118
            name, _, state_key = key.partition("/")
            tensor = checkpoint.get_tensor(key).to(weights[name].device)
            if state_key:
                optimizer.state[weights[name]][state_key] = tensor
            else:
                weights[name].data.copy_(tensor)
        curves: Curves = json.loads(checkpoint.metadata()["curves"])
    return curves
