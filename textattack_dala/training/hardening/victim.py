"""Load a victim for hardening, which requires trainable weights."""

from pathlib import Path

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.user_code import is_code_spec
from textattack_dala.inference.classifier import Classifier, infer_head_type
from textattack_dala.inference.loading import load_classifier
from textattack_dala.training.hardening.layers import get_transformer_layers
from textattack_dala.victims.factory import is_server_url

MANUAL_RETRAINING_HINT = "Scan it, and retrain it yourself on what `dala augment` writes."


def load_trainable_victim(model: object, trust_remote_code: bool) -> Classifier:
    name = str(model)
    is_external = is_server_url(name) or name.endswith(".py")
    if not isinstance(model, str | Path) or is_external or is_code_spec(name):
        raise DalaError(
            "`harden` trains a model's weights, so it needs a transformers classifier: a hub name "
            f"or a directory, not a function or a server. {MANUAL_RETRAINING_HINT}"
        )
    loaded_model, tokenizer = load_classifier(name, trust_remote_code)
    if infer_head_type(loaded_model.config) != "softmax":
        raise DalaError(
            f"`harden` needs a head that picks one class of two or more, and {name!r} has a "
            f"multi-label or one-score head. {MANUAL_RETRAINING_HINT}"
        )
    get_transformer_layers(loaded_model)
    return Classifier(loaded_model, tokenizer)
