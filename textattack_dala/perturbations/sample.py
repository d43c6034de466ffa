"""One perturbed version of a text."""

from typing import NamedTuple

from textattack_dala.domain.edit import Edits, apply_edits
from textattack_dala.domain.text import Text


class Sample(NamedTuple):
    """The edits of one draw, and their subtype.

    Args:
        edits: Disjoint edits in text order. Empty if the draw left the text unchanged, as a
            retyped text often is: such a sample counts, and cannot flip.
        variant: The phrase, the identity term, the disguise or another subtype.

    Example:
        >>> from textattack_dala.domain.edit import Edit
        >>> Sample((Edit(0, 0, 2, "HI", "uppercase"),), "").apply(("hi",))
        ('HI',)
    """

    edits: Edits
    variant: str = ""

    def apply(self, text: Text) -> Text:
        """Return the original `text` after the edits."""
        return apply_edits(text, self.edits)
