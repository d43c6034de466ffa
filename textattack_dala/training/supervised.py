"""Fine-tune a classifier on labelled rows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from textattack_dala.domain.sampling import build_length_grouped_batches
from textattack_dala.domain.text import Text
from textattack_dala.inference.batching import pad_batch, tokenise_texts
from textattack_dala.inference.loading import get_context_window
from textattack_dala.training.loop import Curves, TrainingSchedule, run_training_loop

BATCH_TOKENS = 640


class _CrossEntropy(nn.Module):
    def __init__(self, model: Any, encoded: Any, labels: Sequence[int], pad_id: int) -> None:
        super().__init__()
        self.model, self.encoded, self.labels, self.pad_id = model, encoded, labels, pad_id

    def forward(self, rows: Sequence[int]) -> dict[str, Tensor]:
        logits = self.model(**pad_batch(self.encoded, rows, self.pad_id, self.model.device)).logits
        labels = torch.tensor([self.labels[row] for row in rows], device=logits.device)
        loss = nn.functional.cross_entropy(logits.float(), labels)
        return {"loss": loss}


def fine_tune_classifier(
    model: Any,
    tokenizer: Any,
    texts: Sequence[Text],
    labels: Sequence[int],
    schedule: TrainingSchedule,
    *,
    token_budget: float,
    max_epochs: int,
) -> Curves:
    """Train the unfrozen weights of `model` until `max_epochs` or `token_budget` is reached."""
    encoded = tokenise_texts(tokenizer, texts, get_context_window(model, tokenizer))
    lengths = [len(ids) for ids in encoded["input_ids"]]
    batch_size = min(max(BATCH_TOKENS * len(lengths) // sum(lengths), 8), 32)
    batches = build_length_grouped_batches(
        lengths, batch_size, token_budget, max_epochs, schedule.seed
    )
    objective = _CrossEntropy(model, encoded, labels, tokenizer.pad_token_id or 0)
    return run_training_loop(objective, batches, schedule)
