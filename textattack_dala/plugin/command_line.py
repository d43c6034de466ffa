"""The arguments of `textattack attack` that TextAttack does not pass to a recipe file."""

import argparse

from transformers import AutoModelForSequenceClassification
from transformers.utils import find_adapter_config_file

from textattack_dala.inference.checkpoints import check_task, check_weights_are_trained
from textattack_dala.inference.loading import load_classifier, load_config
from textattack_dala.inference.weights import load_weights


def get_checkpoint_name() -> str | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--model-from-huggingface")
    name: str | None = parser.parse_known_args()[0].model_from_huggingface
    return name


def check_checkpoint() -> None:
    """Raise `DalaError` for a checkpoint that `dala attack` refuses.

    TextAttack gives one without a trained head random weights. The loaded model does not show
    that, so the checkpoint's keys are matched again on the meta device, which holds no weights.
    """
    if not (name := get_checkpoint_name()):
        return
    if find_adapter_config_file(name):  # The head is in the adapter or in its base model.
        load_classifier(name)
        return
    auto_class = AutoModelForSequenceClassification
    check_task(name, load_config(name).architectures, auto_class.__name__)
    _, untrained_keys = load_weights(auto_class, name, False, device_map="meta")
    check_weights_are_trained(name, untrained_keys, auto_class.__name__)
