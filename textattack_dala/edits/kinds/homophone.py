"""Homophones that people confuse. The certificate is that they are listed here.

Grammar or sense rules out the replacement wherever the original stood, so a reader restores it.
Pairs that can change an answer are left out: know and no, week and weak, great and grate.
"""

import re
from collections.abc import Iterator

from textattack_dala.domain.edit import Edit
from textattack_dala.domain.text import Span, Text, match_case
from textattack_dala.edits.base import Candidate, Request
from textattack_dala.edits.misspelling import Misspelling
lazy from textattack_dala.edits.grammar import get_penn_tags

_TABLE = """
    their>there,they're there>their they're>their,there your>you're you're>your its>it's it's>its
    too>to,two to>too than>then whose>who's who's>whose lose>loose losing>loosing affect>effect
    affects>effects affected>effected effect>affect effects>affects whether>weather accept>except
    accepted>excepted advice>advise advise>advice hear>here write>right knew>new piece>peace
    waste>waist bored>board role>roll allowed>aloud passed>past principle>principal quite>quiet
    principal>principle sight>site whole>hole through>threw buy>by wait>weight break>brake
    breaks>brakes breathe>breath bear>bare course>coarse led>lead paid>payed pique>peak
    piqued>peaked compliment>complement complement>compliment stationery>stationary due>do
"""
_HOMOPHONES = {
    word: replacements.split(",")
    for word, replacements in (entry.split(">") for entry in _TABLE.split())
}
_WORD = re.compile(r"(?<![\w'\u2019-])[A-Za-z]+(?:['\u2019][A-Za-z]+)?(?![\w'\u2019-])")
_NEXT_WORD = re.compile(r" ([a-z]+)")
CONTEXT_LENGTH = 40
_REQUIRED_NEXT_WORDS = {
    "there": frozenset({"is", "are", "was", "were"}),
    "due": frozenset({"to"}),
    "hear": frozenset({"from", "about", "back", "that", "the", "it"}),
}
PRIOR = -0.2


class Homophone(Misspelling):
    name = "homophone"
    sort_key = 42
    is_english_only = True

    def candidates(self, request: Request) -> Iterator[Candidate]:
        if self.language.is_foreign(request.text):
            return
        for column, start, end in request.sentences:
            text = request.text[column]
            for match in _WORD.finditer(text, start, end):
                for replacement in _list_homophones(text, *match.span()):
                    edit = self.edit(Span(column, *match.span()), replacement)
                    yield Candidate(edit, PRIOR, group=replacement.lower())

    def certifies(self, text: Text, edit: Edit) -> bool:
        column = text[edit.column]
        match = _WORD.match(column, edit.start)
        return (
            match is not None
            and match.end() == edit.end
            and edit.replacement.replace("\u2019", "'") in _list_homophones(column, *match.span())
            and self.is_editable(text, edit)
        )


def _list_homophones(text: str, start: int, end: int) -> list[str]:
    original = text[start:end]
    word = original.lower().replace("\u2019", "'")
    if word not in _HOMOPHONES:
        return []
    following = _NEXT_WORD.match(text[end : end + CONTEXT_LENGTH].lower())
    if not _is_restorable(word, following[1] if following else ""):
        return []
    return [match_case(replacement, original) for replacement in _HOMOPHONES[word]]


def _is_restorable(word: str, next_word: str) -> bool:
    tags = get_penn_tags(next_word) if next_word else frozenset()
    if word == "too":  # Of degree only: "buy two" is not "buy too".
        return next_word in ("much", "many") or bool(tags & {"JJ", "RB"} and "NNS" not in tags)
    if word == "to":  # "Too close" and "too much" would be read as a degree.
        return bool(next_word) and next_word not in ("much", "many") and not tags & {"JJ", "RB"}
    return word not in _REQUIRED_NEXT_WORDS or next_word in _REQUIRED_NEXT_WORDS[word]
