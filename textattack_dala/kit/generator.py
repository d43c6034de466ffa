"""Rebuild the generator that a kit's paper adapter was trained on."""

from torch import Tensor

from textattack_dala.defences.normalised import NormalisedVictim
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.generator import load_generator
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.kit.kit import Kit, format_fit_command
from textattack_dala.victims import TransformersVictim, Victim
lazy from textattack_dala.inference.lora import merge_lora_weights


def load_paper_generator(kit: Kit, victim: Victim, adapter: dict[str, Tensor] | None) -> MaskedLM:
    """With `adapter` None, return the generator as it was before training."""
    manifest, classifier = kit.manifest, None
    if manifest.paper_has_victim_encoder:
        victim = victim.inner if isinstance(victim, NormalisedVictim) else victim
        if kit.surrogate_name or not isinstance(victim, TransformersVictim):
            raise DalaError(
                f"This kit's paper adapter is built on the encoder of {manifest.victim}, so it "
                "serves that model alone. For a kit that serves others too, leave out "
                "--victim-encoder:\n"
                f"  {format_fit_command(manifest.victim)} --loss both --out NEW_KIT"
            )
        classifier = victim.classifier
    elif not adapter:
        return MaskedLM.from_pretrained(manifest.masked_lm)
    generator = load_generator(manifest.masked_lm, classifier)
    if not adapter:
        return generator
    return MaskedLM(merge_lora_weights(generator.model, adapter), generator.tokenizer)
