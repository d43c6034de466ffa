"""An emoji before or after the text. None expresses a feeling, a verdict or a topic."""

from textattack_dala.edits.patterned import TEXT_END, TEXT_START, PatternKind, PatternRule

_LEADING = "\N{WHITE RIGHT POINTING BACKHAND INDEX}\N{SMALL BLUE DIAMOND}\N{PUSHPIN}"
_TRAILING = (
    "\N{SPEECH BALLOON}\N{THOUGHT BALLOON}\N{MEMO}\N{EYES}\N{WHITE UP POINTING BACKHAND INDEX}"
)


class Emoji(PatternKind):
    name = "emoji"
    sort_key = 48
    changes_formality = True
    rules = (
        *(PatternRule(emoji, TEXT_START, f"{emoji} ") for emoji in _LEADING),
        *(PatternRule(emoji, TEXT_END, f" {emoji}") for emoji in _TRAILING),
    )
