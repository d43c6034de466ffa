"""White space that typing, pasting or line wrapping adds. No word is split or joined."""

from textattack_dala.edits.patterned import TEXT_START, PatternKind, PatternRule

_WORD_GAP = r"(?<=\S) (?=\S)"


class Whitespace(PatternKind):
    name = "whitespace"
    sort_key = 47
    is_misspelling = True
    rules = (
        PatternRule("double space", _WORD_GAP, "  "),
        PatternRule("no-break space", _WORD_GAP, "\N{NO-BREAK SPACE}"),
        PatternRule("line break", _WORD_GAP, "\n"),
        PatternRule("tab", _WORD_GAP, "\t"),
        PatternRule("leading space", TEXT_START, " "),
        PatternRule("trailing space", r"\Z", " "),
        PatternRule("trailing line break", r"\Z", "\n"),
    )
