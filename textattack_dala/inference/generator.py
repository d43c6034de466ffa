"""The base model of the paper's adapter: a pretrained masked LM, optionally with the victim's
encoder.
"""

from torch import Tensor

from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.masked_lm import MaskedLM


def load_generator(name: str, encoder_source: Classifier | None = None) -> MaskedLM:
    """Load with unpacked layers, for LoRA. The masked-LM head always comes from `name`."""
    generator = MaskedLM.from_pretrained(name, keep_plain_layers=True)
    if encoder_source:
        generator.model.base_model.load_state_dict(
            _get_encoder_weights(encoder_source, generator, name)
        )
    return generator


def _get_encoder_weights(victim: Classifier, generator: MaskedLM, name: str) -> dict[str, Tensor]:
    if victim.is_offloaded:
        raise DalaError("--victim-encoder needs a victim whose weights are all in memory.")
    # Only the classifier has a pooler.
    victim_weights = {
        key: weight
        for key, weight in victim.model.base_model.state_dict().items()
        if "pooler" not in key
    }
    generator_weights = generator.model.base_model.state_dict()
    shapes = [
        {key: weight.shape for key, weight in weights.items()}
        for weights in (generator_weights, victim_weights)
    ]
    matches = {
        "families": generator.model.config.model_type == victim.model.config.model_type,
        "vocabularies": generator.tokenizer.get_vocab() == victim.tokenizer.get_vocab(),
        "sizes": shapes[0] == shapes[1],
    }
    if mismatches := [aspect for aspect, is_equal in matches.items() if not is_equal]:
        raise DalaError(
            f"--victim-encoder puts the head of {name!r} on the encoder of {victim.name!r}, but "
            f"their {mismatches[0]} differ. With --masked-lm, name the model that the victim was "
            "fine-tuned from."
        )
    return victim_weights
