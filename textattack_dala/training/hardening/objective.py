"""The losses of the two training stages."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from textattack_dala.domain.goal import Untargeted
from textattack_dala.inference.batching import ModelInputs
from textattack_dala.inference.classifier import Classifier
from textattack_dala.training.hardening.alignment import align_tokens
from textattack_dala.training.hardening.examples import TrainingExample
from textattack_dala.training.hardening.layers import (
    capture_layer_outputs,
    compute_first_layer_states,
    compute_logits,
    get_transformer_layers,
    transpose_to_batch_first,
)
from textattack_dala.training.hardening.rows import LabelledRow

TEMPERATURE = 2.0
"""A fine-tuned victim is saturated on its training rows, so its distribution is softened."""
SENSITIVITY_LOSS_WEIGHT, LABEL_WEIGHT, VICTIM_WEIGHT = 12.0, 4.0, 4.0
PHRASE_WEIGHT, EDIT_WEIGHT = 12.0, 1.2
"""A phrase moves the logits far less than several typos do, so it needs a higher weight."""


@dataclass(eq=False)
class HardeningObjective(nn.Module, ABC):
    student: Classifier
    victim: Classifier
    examples: Sequence[TrainingExample]

    def __post_init__(self) -> None:
        super().__init__()
        self.model = self.student.model

    def forward(self, example_indexes: Sequence[int]) -> dict[str, Tensor]:
        losses = self.compute_losses([self.examples[index] for index in example_indexes])
        return {"loss": torch.stack(list(losses.values())).sum(), **losses}

    @abstractmethod
    def compute_losses(self, examples: Sequence[TrainingExample]) -> dict[str, Tensor]:
        """Return the loss terms by name."""

    @contextmanager
    def disable_training(self) -> Iterator[None]:
        """Turn off gradients and autocast, for the victim, which has its own precision."""
        with torch.no_grad(), torch.autocast(self.model.device.type, enabled=False):
            yield


@dataclass(eq=False)
class ConsistencyObjective(HardeningObjective):
    """Ties the student on an edited text to the student on the original text, times `weight`.

    Both sides get gradients, so the student may give up a feature of the victim that edits disturb.
    The labels and the victim's output on the original text keep it accurate.
    """

    weight: float

    def compute_losses(self, examples: Sequence[TrainingExample]) -> dict[str, Tensor]:
        texts = [example.text for example in examples]
        logits = edited_logits = compute_logits(self.student, texts)
        if any(example.edits for example in examples):
            edited_texts = [example.edited_text for example in examples]
            edited_logits = compute_logits(self.student, edited_texts)
        with self.disable_training():
            victim_logits = compute_logits(self.victim, texts)
        divergences = compute_divergences(edited_logits, logits)
        divergences = (divergences + compute_divergences(logits, edited_logits)) / 2
        # Unlike the divergence, this is also large on rows where the student is confident. Dividing
        # by the variance prevents the student from lowering it by shrinking all logits.
        shifts = (edited_logits - logits).var(dim=1) / logits.var(dim=1).mean().clamp(min=1e-6)
        weights = logits.new_tensor(
            [PHRASE_WEIGHT if example.has_only_phrases else EDIT_WEIGHT for example in examples]
        )
        label_losses = [compute_label_loss(side, examples) for side in (logits, edited_logits)]
        return {
            "label": LABEL_WEIGHT * torch.stack(label_losses).mean(),
            "victim": VICTIM_WEIGHT * compute_divergences(logits, victim_logits).mean(),
            "consistency": self.weight * (weights * (divergences + shifts)).mean(),
        }


@dataclass(eq=False)
class SpellingObjective(HardeningObjective):
    """Matches the first-layer state of each token of a typo to that of the original word.

    No other layer runs. Errors have more weight in the directions that affect the prediction.
    """

    sensitivity: Tensor

    def compute_losses(self, examples: Sequence[TrainingExample]) -> dict[str, Tensor]:
        edited_encoding = self.student.encode_texts([example.edited_text for example in examples])
        original_encoding = self.victim.encode_texts([example.text for example in examples])
        alignments = [
            align_tokens(original_encoding[index], edited_encoding[index], example.edits)
            for index, example in enumerate(examples)
        ]
        student_states = compute_first_layer_states(self.student, edited_encoding)
        with self.disable_training():
            victim_states = compute_first_layer_states(self.victim, original_encoding)
        aligned_states, target_states = (
            torch.cat(
                [
                    text_states[[pair[side] for pair in alignment]]
                    for text_states, alignment in zip(states, alignments, strict=True)
                ]
            )
            for side, states in enumerate((student_states, victim_states))
        )
        scale = target_states.square().mean().clamp(min=1.0).sqrt()
        differences = (aligned_states - target_states) / scale
        weighted_error = ((differences @ self.sensitivity) * differences).sum(dim=1).mean()
        return {
            "states": differences.square().mean(),
            "sensitive": SENSITIVITY_LOSS_WEIGHT * weighted_error,
        }


def compute_sensitivity_matrix(classifier: Classifier, rows: Sequence[LabelledRow]) -> Tensor:
    """Return [hidden, hidden], with trace 1: the sum of g g^T, where g is the margin's gradient at
    each token of the first layer. Each row's gradient is normalised.
    """

    def compute_batch_gradients(inputs: ModelInputs, row_indexes: list[int]) -> Sequence[Tensor]:
        labels = torch.tensor(
            [rows[index][1] for index in row_indexes], device=classifier.model.device
        )
        with (
            classifier.transform_embeddings(lambda vectors: vectors.detach().requires_grad_()),
            capture_layer_outputs(get_transformer_layers(classifier.model)[:1]) as outputs,
        ):
            margins = Untargeted().compute_margin(classifier.forward(inputs)[0], labels)
            (gradients,) = torch.autograd.grad(margins.sum(), outputs)
        row_gradients = transpose_to_batch_first(classifier, gradients).float()
        return list(row_gradients / row_gradients.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12))

    gradients = torch.cat(
        classifier.batcher.map_batches(
            classifier.encode_texts([text for text, _ in rows]), compute_batch_gradients
        )
    )
    moments = gradients.T @ gradients
    return moments / moments.trace().clamp(min=1e-12)


def compute_label_loss(logits: Tensor, examples: Sequence[TrainingExample]) -> Tensor:
    """Return the mean cross-entropy, in which an example without a label counts as 0."""
    labels = [-1 if example.label is None else example.label for example in examples]
    targets = torch.tensor(labels, device=logits.device)
    return nn.functional.cross_entropy(logits, targets, ignore_index=-1, reduction="none").mean()


def compute_divergences(logits: Tensor, reference_logits: Tensor) -> Tensor:
    """Return each row's KL(reference || logits) at `TEMPERATURE`, scaled as in distillation."""
    log_probs, reference = (
        (x / TEMPERATURE).log_softmax(dim=1) for x in (logits, reference_logits)
    )
    return TEMPERATURE**2 * (reference.exp() * (reference - log_probs)).sum(dim=1)
