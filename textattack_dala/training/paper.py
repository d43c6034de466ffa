"""Train the paper's adapter: the masked LM refills masks, and the frozen victim scores them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from textattack_dala.detectors.mahalanobis import Mahalanobis
from textattack_dala.domain.sampling import build_shuffled_batches, build_token_limited_batches
from textattack_dala.domain.text import Text
from textattack_dala.inference.batching import ModelInputs
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.lora import add_lora, get_trainable_parameters
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.training.collapse import TOP_TOKEN_SHARE_KEY
from textattack_dala.training.loop import Curves, TrainingSchedule, run_training_loop
from textattack_dala.training.mask_filling import MaskFiller
from textattack_dala.training.paper_loss import compute_md_loss, compute_msp_loss
from textattack_dala.training.settings import FitSettings

# Larger batches use gradient accumulation. On a CPU, small micro-batches minimise padding.
CPU_MICRO_BATCH_TOKENS, GPU_MICRO_BATCH_TOKENS = 384, 8192


class DataAlignmentLoss(nn.Module):
    """DAL = L_MSP + L_MD over a batch of rows. It adds LoRA to `masked_lm`, in place."""

    def __init__(
        self,
        masked_lm: MaskedLM,
        victim: Classifier,
        gaussian: Mahalanobis,
        rows: Sequence[tuple[Text, int]],
        settings: FitSettings,
    ) -> None:
        super().__init__()
        self.peft_model = add_lora(masked_lm.model, settings.seed)
        self.mask_filler = MaskFiller(masked_lm, victim)
        self.victim, self.gaussian, self.rows, self.settings = victim, gaussian, rows, settings

    def forward(self, batch: Sequence[int]) -> dict[str, Tensor]:
        texts, labels = zip(*(self.rows[row] for row in batch), strict=True)
        inputs, embedding_delta, predicted_ids = self.mask_filler(texts)
        logits, features = self._run_victim(inputs, embedding_delta)
        msp = compute_msp_loss(logits, torch.tensor(labels, device=logits.device)).mean()
        md = compute_md_loss(features, self.gaussian.means, self.gaussian.whitening).mean()
        top_token_count = (
            predicted_ids.bincount(minlength=1)
            .topk(min(2, len(predicted_ids.unique())))
            .values.sum()
        )
        return {
            "loss": self.settings.msp_term * msp + self.settings.md_term * md,
            "msp": msp,
            "md": md,
            TOP_TOKEN_SHARE_KEY: top_token_count / max(len(predicted_ids), 1),
        }

    def split_batch(self, batch: Sequence[int]) -> Sequence[Sequence[int]]:
        encoded = self.victim.encode_texts([self.rows[row][0] for row in batch])
        lengths = [len(ids) for ids in encoded["input_ids"]]
        max_token_count = (
            CPU_MICRO_BATCH_TOKENS
            if self.victim.batcher.device.type == "cpu"
            else GPU_MICRO_BATCH_TOKENS
        )
        if sum(lengths) <= max_token_count:
            return [batch]
        return [
            [batch[index] for index in micro_batch]
            for micro_batch in build_token_limited_batches(lengths, max_token_count, 1, 0)
        ]

    def _run_victim(self, inputs: ModelInputs, embedding_delta: Tensor) -> tuple[Tensor, Tensor]:
        if self.victim.supports_mixed_batches or len(embedding_delta) == 1:
            with self.victim.transform_embeddings(
                lambda vectors: vectors + embedding_delta.to(vectors.dtype)
            ):
                return self.victim.forward(inputs)
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        row_slices = [(slice(row, row + 1), slice(length)) for row, length in enumerate(lengths)]
        row_outputs = [
            self._run_victim(
                {name: tensor[row] for name, tensor in inputs.items()}, embedding_delta[row]
            )
            for row in row_slices
        ]
        logits, features = map(torch.cat, zip(*row_outputs, strict=True))
        return logits, features


def train_paper_adapter(
    objective: DataAlignmentLoss, step_count: int, batch_size: int, checkpoint: Path | None
) -> tuple[dict[str, Tensor], Curves]:
    """Return the weights after the last step, even if they collapsed, and the loss curves."""
    settings = objective.settings
    batches = build_shuffled_batches(len(objective.rows), batch_size, step_count, settings.seed)
    schedule = TrainingSchedule(
        "Paper adapter",
        settings.learning_rate,
        settings.seed,
        checkpoint,
        anneal=False,
        split_batch=objective.split_batch,
    )
    curves = run_training_loop(objective, batches, schedule)
    return get_trainable_parameters(objective.peft_model), curves
