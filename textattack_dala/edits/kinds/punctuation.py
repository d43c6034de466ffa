"""Punctuation that differs between writers and keyboards, in any language."""

from textattack_dala.edits.patterned import PatternKind, PatternRule

_SINGLE_MARK = r"(?<![?!.,])([?!])(?=\s|\Z)"


class Punctuation(PatternKind):
    name = "punctuation"
    sort_key = 46
    changes_formality = True
    rules = (
        PatternRule("doubled mark", _SINGLE_MARK, r"\1\1"),
        PatternRule("tripled mark", _SINGLE_MARK, r"\1\1\1"),
        PatternRule("single mark", r"(?<![?!])([?!])\1++(?=\s|\Z)", r"\1"),
        PatternRule("added full stop", r"(?<=[^\W\d_]{2})(?=\s*+\Z)", "."),
        PatternRule("curly apostrophe", r"(?<=[^\W\d_])'(?=[^\W\d_])", "\u2019"),
        PatternRule("straight apostrophe", r"(?<=[^\W\d_])\u2019(?=[^\W\d_])", "'"),
        PatternRule("ellipsis character", r"(?<!\.)\.\.\.(?!\.)", "\N{HORIZONTAL ELLIPSIS}"),
    )
