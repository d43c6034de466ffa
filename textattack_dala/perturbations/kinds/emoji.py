"""One neutral emoji in each sample."""

from dataclasses import dataclass

from textattack_dala.perturbations.base import Perturbation


@dataclass(frozen=True)
class EmojiPerturbation(Perturbation):
    name = "emoji"
    description = "a neutral emoji before or after the text"
    sort_key = 80
    is_default = True
