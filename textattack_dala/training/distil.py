"""Train the aligned adapter to predict how much an edit reduces the Data Alignment Loss.

The distribution that minimises a loss L under a KL penalty towards the base model is the base
distribution times exp(-L / temperature). So a logit update that predicts -L is that minimiser. It
is learned by regression on evaluated edits, with no gradient through a sampled word.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from textattack_dala.domain.sampling import build_shuffled_batches
from textattack_dala.edits.grammar import get_penn_tags
from textattack_dala.inference.adapter import RANK, GainAdapter
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.inference.runtime import get_device
from textattack_dala.training.edit_log import EditLog
from textattack_dala.training.loop import Curves, TrainingSchedule, run_training_loop

STEPS, EPOCHS = 300, 5
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 3e-3, 2.0, 0.2
TYPICAL_GAIN = 0.5
"""The scale of the training target, in logits. Stored adapters depend on it."""
WORD_FEATURES = 384
STATE_SCALE = 0.3
EMBEDDING_SCALE, PROBE_SCALE, PROBE_FEATURES = 0.5, 3.0, 8


@dataclass(frozen=True)
class LossTerms:
    """The terms of the loss. Each can be disabled for ablation."""

    msp: bool = True
    md: bool = True
    logit_margin: bool = True
    """False is the paper's sigmoid of a difference of probabilities."""
    by_label: bool = True


def compute_target_gains(log: EditLog, terms: LossTerms) -> Tensor:
    """Return [edits]: the reduction in DAL, compressed by asinh."""
    # With two classes, P(y_adv) - P(y_orig) is tanh(margin / 2).
    confidence = log["margin"] if terms.logit_margin else (log["margin"] / 2).tanh().sigmoid()
    loss = -(terms.msp * confidence) + terms.md * log["md"].log()
    reduction = loss[:, 0] - loss[:, 1]
    return (reduction / TYPICAL_GAIN).asinh()


def compute_word_features(
    masked_lm: MaskedLM, victim: Classifier | None, column_count: int
) -> Tensor:
    """Return [words, features]: each word's embedding, and the victim's outputs for that word.

    The outputs capture victim-specific behaviour that pretrained embeddings lack. They cost one
    query per word, so they are omitted if `victim` is None.
    """
    embeddings = _project_onto_principal_axes(
        masked_lm.unit_word_embeddings.float().cpu(), WORD_FEATURES
    )
    embeddings = EMBEDDING_SCALE * embeddings / embeddings.std()
    if not victim:
        return embeddings
    word_indexes = [index for index, word in enumerate(masked_lm.words) if get_penn_tags(word)]
    readings = victim.classify_texts(
        [(masked_lm.words[index],) * column_count for index in word_indexes]
    )
    victim_outputs = torch.cat(
        [
            _project_onto_principal_axes(part, PROBE_FEATURES)
            for part in (readings.logits, readings.features)
        ],
        dim=1,
    )
    probes = torch.zeros(len(embeddings), victim_outputs.shape[1])
    probes[word_indexes] = victim_outputs / (victim_outputs.std(dim=0) + 1e-3)
    return torch.cat([embeddings, PROBE_SCALE * probes], dim=1)


def _project_onto_principal_axes(values: Tensor, axis_count: int) -> Tensor:
    centred = values - values.mean(dim=0)
    projected: Tensor = centred @ torch.linalg.eigh(centred.T @ centred)[1][:, -axis_count:]
    return projected


class _AdapterRegression(nn.Module):
    """The trainable form of `GainAdapter`.

    B is a linear map of the word features plus a per-word residual, so it generalises to similar
    words. Likewise a tag's row is its kind's row plus a residual. `kind_indexes` is [tags].
    """

    def __init__(
        self,
        log: EditLog,
        features: Tensor,
        kind_indexes: Tensor,
        class_count: int,
        terms: LossTerms,
    ) -> None:
        super().__init__()
        self.targets = compute_target_gains(log, terms).to(get_device())
        self.words = log["words"].to(get_device())
        self.labels = (log["labels"] * terms.by_label).to(get_device())
        self.states, self.by_label = log["states"].to(get_device()), terms.by_label
        self.state_mean = self.states.float().mean(dim=0)
        self.state_std = (self.states.float().std(dim=0, correction=0) + 1e-3) / STATE_SCALE
        self.features, self.tags = features.to(get_device()), log["tags"].to(get_device())
        self.tag_residuals = nn.Parameter(torch.zeros(len(kind_indexes), RANK))
        self.kind_embeddings = nn.Parameter(torch.zeros(int(kind_indexes.max()) + 1, RANK))
        self.kind_indexes = kind_indexes.to(get_device())
        self.state_projection = nn.Linear(self.states.shape[1], RANK)
        self.state_projection.bias.data += 0.5
        self.feature_projection = nn.Linear(self.features.shape[1], RANK)
        self.feature_projection.weight.data *= 0.1
        self.word_residuals = nn.Parameter(torch.zeros(len(features), RANK))
        # Initially, half of the rank is shared by all labels and half is label-specific.
        ranks = torch.arange(RANK)
        is_negated = (ranks >= RANK // 2) & (
            ranks % class_count != torch.arange(class_count)[:, None]
        )
        self.gates = nn.Parameter((1.0 - 2.0 * is_negated).flatten())

    def forward(self, batch: Sequence[int]) -> dict[str, Tensor]:
        row_indexes = torch.tensor(batch, device=self.words.device)
        states = nn.functional.dropout(
            (self.states[row_indexes] - self.state_mean) / self.state_std, DROPOUT
        )
        words, gates = self.words[row_indexes], self.gates.view(-1, RANK)[self.labels[row_indexes]]
        # Unlike indexing, `embedding` sums its gradient in a fixed order.
        word_indexes = words.clamp(min=0)
        outputs = self.feature_projection(self.features[word_indexes]) + nn.functional.embedding(
            word_indexes, self.word_residuals
        )
        outputs = outputs * (words >= 0)[:, None]
        outputs += nn.functional.embedding(self.tags[row_indexes], self._compute_tag_embeddings())
        predicted = (self.state_projection(states) * gates * outputs).sum(dim=1)
        return {"loss": nn.functional.mse_loss(predicted, self.targets[row_indexes])}

    def _compute_tag_embeddings(self) -> Tensor:
        return self.tag_residuals + nn.functional.embedding(self.kind_indexes, self.kind_embeddings)

    @torch.no_grad()
    def export_tensors(self) -> dict[str, Tensor]:
        weight, gates = self.state_projection.weight / self.state_std, self.gates.view(-1, RANK)
        return {
            "lora_A.weight": weight,
            "lora_A.bias": self.state_projection.bias - weight @ self.state_mean,
            "lora_gates": gates if self.by_label else gates[:1].expand_as(gates),
            "lora_B": self.feature_projection(self.features) + self.word_residuals,
            "lora_B_tags": self._compute_tag_embeddings(),
        }


def distil_adapter(
    log: EditLog,
    features: Tensor,
    tags: Sequence[str],
    class_count: int,
    terms: LossTerms,
    seed: int,
) -> tuple[GainAdapter, Curves]:
    torch.manual_seed(seed)
    kinds = [tag.partition(":")[0] for tag in tags]
    kind_indexes = torch.tensor([sorted(set(kinds)).index(kind) for kind in kinds])
    regression = _AdapterRegression(log, features, kind_indexes, class_count, terms).to(
        get_device()
    )
    edit_count = len(log["words"])
    batches = build_shuffled_batches(edit_count, max(EPOCHS * edit_count // STEPS, 32), STEPS, seed)
    schedule = TrainingSchedule(
        "Distilling", LEARNING_RATE, seed, weight_decay=WEIGHT_DECAY, mixed_precision=False
    )
    curves = run_training_loop(regression, batches, schedule)
    return GainAdapter(regression.export_tensors(), tags), curves
