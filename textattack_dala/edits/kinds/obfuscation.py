"""A disguise of the whole text. The certificate is that undoing it restores the text."""

import re
from typing import ClassVar

from textattack_dala.edits.kinds.disguise import LOOK_ALIKES
from textattack_dala.edits.whole_text import WholeTextKind

_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])(?=[^\W\d_])")
_HOMOGLYPHS = str.maketrans(LOOK_ALIKES["Cyrillic"])
_LEETSPEAK = str.maketrans(LOOK_ALIKES["digit or sign"])


class Obfuscation(WholeTextKind):
    name = "obfuscation"
    sort_key = 53
    is_misspelling = changes_formality = True
    rewrites: ClassVar = {
        "homoglyphs": lambda text: text.translate(_HOMOGLYPHS),
        "leetspeak": lambda text: text.translate(_LEETSPEAK),
        "zero-width": lambda text: _BETWEEN_LETTERS.sub("\N{ZERO WIDTH SPACE}", text),
        # Wider gaps between words keep them readable.
        "spacing": lambda text: _BETWEEN_LETTERS.sub(" ", text.replace(" ", "   ")),
    }
    tags = tuple(rewrites)
