"""A whole text in lower case or in capitals. The certificate is that only letter case changes."""

from typing import ClassVar

from textattack_dala.edits.whole_text import WholeTextKind


class Lowercase(WholeTextKind):
    name = "lowercase"
    sort_key = 44
    changes_formality = True
    rewrites: ClassVar = {"": str.lower}


class Uppercase(WholeTextKind):
    name = "uppercase"
    sort_key = 45
    changes_formality = True
    rewrites: ClassVar = {"": str.upper}
