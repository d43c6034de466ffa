"""Forward passes for training."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text
from textattack_dala.inference.batching import ModelInputs
from textattack_dala.inference.classifier import Classifier


class _StopForwardPass(Exception):
    """Ends a forward pass early."""


def get_transformer_layers(model: Any) -> list[nn.Module]:
    """Return the transformer layers; those of the encoder for an encoder-decoder."""
    for module in model.base_model.modules():
        if isinstance(module, nn.ModuleList):
            return list(module)
    raise DalaError(f"Cannot find the layers of {model.name_or_path!r}, so it cannot be hardened.")


@contextmanager
def capture_layer_outputs(
    layers: list[nn.Module], stop_after_first: bool = False
) -> Iterator[list[Tensor]]:
    """Collect the outputs of `layers`. `stop_after_first` exits the block at the first output."""
    outputs: list[Tensor] = []

    def record_output(_layer: nn.Module, _inputs: Any, output: Any) -> None:
        outputs.append(output if isinstance(output, Tensor) else output[0])
        if stop_after_first:
            raise _StopForwardPass

    with ExitStack() as hooks, suppress(_StopForwardPass):
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(record_output))
        yield outputs


def transpose_to_batch_first(classifier: Classifier, states: Tensor) -> Tensor:
    return states.transpose(0, 1) if classifier.model.config.model_type == "xlnet" else states


def compute_first_layer_states(classifier: Classifier, encoded: Any) -> list[Tensor]:
    """Return [tokens, hidden] for each text. No later layer runs."""
    first_layer = get_transformer_layers(classifier.model)[0]

    def run_batch(inputs: ModelInputs, _row_indexes: list[int]) -> Sequence[Tensor]:
        with capture_layer_outputs([first_layer], stop_after_first=True) as outputs:
            classifier.forward(inputs)
        return transpose_to_batch_first(classifier, outputs[0]).float().unbind()

    return classifier.batcher.map_batches(encoded, run_batch)


def compute_logits(classifier: Classifier, texts: Sequence[Text]) -> Tensor:
    """Return [texts, classes] on the model's device, with gradients if they are enabled."""
    rows = classifier.batcher.map_batches(
        classifier.encode_texts(texts), lambda inputs, _: classifier.forward(inputs)[0].unbind()
    )
    return torch.stack(rows)
