"""Apply the victim options that hold for every kind of victim."""

from collections.abc import Sequence

from textattack_dala.defences.normalised import NormalisedVictim
from textattack_dala.edits.language import Language
from textattack_dala.victims.abstention import AbstainingVictim
from textattack_dala.victims.base import Victim
from textattack_dala.victims.options import VictimOptions


def wrap_victim(
    victim: Victim, options: VictimOptions, language: Language, label_names: Sequence[str] = ()
) -> Victim:
    """Apply --abstain and --normalise to the result of `open_victim`, which is not modified.

    `label_names` are the resolved class names, by which --abstain may name a class.
    """
    if options.abstain is not None:
        victim = AbstainingVictim(victim, options.abstain, label_names)
    return NormalisedVictim(victim, language) if options.normalise else victim
