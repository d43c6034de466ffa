"""A victim and its kit, with the class names, task and language that are resolved from them."""

from dataclasses import dataclass

from textattack_dala.edits.language import Language
from textattack_dala.kit import Kit
from textattack_dala.victims import Victim
from textattack_dala.victims.refusals import TolerantReader


@dataclass(frozen=True)
class VictimContext:
    """The first stage of a pipeline. Every later stage reads it."""

    victim: Victim
    """Adapted to `kit`, and behind the normaliser under --normalise."""
    reader: TolerantReader
    kit: Kit
    task: str | None
    language: Language
    label_names: list[str]

    @property
    def label_name_variants(self) -> list[list[str]]:
        """The lists of class names that a label may match, each in the victim's class order."""
        return [list(self.victim.label_names), self.kit.manifest.label_names, self.label_names]
