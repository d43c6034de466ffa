"""The register of a text, which decides the edits that its writer could have made."""

import re
from enum import Enum, auto
from functools import lru_cache

from textattack_dala.domain.text import Text
from textattack_dala.edits.casing import Casing, detect_casing, remove_casing

_QUOTED = re.compile(r'"[^"]*"|\u201c[^\u201c\u201d]*\u201d')
FIRST_PERSON = re.compile(r"(?i)\b(?:i|im|me|my|myself)\b(?!\.\w|-)")
_ADVERT = re.compile(
    r"(?is)\b(?:call|te?xt|reply|send|claim|dial|ring)\b.{0,60}?(?<![\d#$])\d{5}|\bt ?& ?c"
    r"|\b\d+p(?:pm)?\b|\bunsub|\bopt.?out\b|\bclick (?:here|the link)|\b(?:reply|te?xt|send) stop\b"
)
_NEWS = re.compile(
    r"\((?i:Reuters|AP|AFP)\)|(?<!&)(?:#\d+|\bquot);"  # An agency, or a feed's broken entities.
    r"|^.{0,150}?\b[A-Z]{4,}(?:, [A-Z][\w. ]{1,20})? ?(?:--?|\u2014|:) [A-Z][a-z]"  # A dateline.
)
_REPORT = re.compile(
    r"(?i:\b(?:said|announced|reported(?:ly)?|according to|officials?|spokes\w+)\b)"
    r"|\b(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Inc|Corp|Ltd|Reuters|AP|AFP)\b"
    r"|[$£€]\s?\d|\d ?(?:%|percent|per cent|[mb]illion)|\d{5}|\d,\d{3}|www\.|https?:"
)
_HEADLINE = re.compile(
    r"\W*(?:[A-Z0-9][^ ]* (?:(?:of|to|in|for|on|at|with|the|and|a) ){0,2}){3}"
    # A headline in sentence case, with no full stop before the article's first word.
    r"|[^.!?]{10,120}?[\w)] +"
    r"(?:The|An?|In|It|If|As|For|When|After|With|This|There|[A-Z]{3,}) \w"
)
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]")
MIN_NAMES_IN_REPORT = 3
_OPINION_WORDS = frozenset(
    """good great best better bad worse worst awful terrible horrible dreadful poor dull boring
    stupid silly dumb lame weak bland fine nice lovely excellent amazing wonderful brilliant superb
    fantastic perfect beautiful funny hilarious fun enjoyable entertaining interesting impressive
    disappointing disappointed annoying ridiculous pathetic pointless predictable mediocre decent
    awesome outstanding delicious tasty disgusting rude useless unwatchable laughable charming
    masterpiece mess waste garbage rubbish crap junk gem loved hated enjoyed liked
    recommend overrated underrated atrocious tedious unfunny""".split()  # noqa: SIM905
)
_REVIEWED_THING = re.compile(
    r"(?i)\b(?:(?:film|movie|flick|plot|script|screenplay|actor|director|character|performance"
    r"|scene|sequel|remake|thriller|drama|episode|novel|book(?! (?:an?|me|my|the)\b)|album|joke"
    r"|meal|restaurant|waiter)s?|acting|actress|cast|story|storyline|ending|dialogue|comedy|pacing"
    r"|documentary|soundtrack|cinematography|food|staff)\b"
)
_UNLESS_IDIOM = re.compile(
    r"\b(?<!for )[a-z]++"
    r"(?! (?:guys?|old|luck|morning|afternoon|evening|night|day|friends?|deal|of)\b)"
)
"""A word, unless it is the "bad" of "bad guy", the "best" of "award for best", or the like."""


class Register(Enum):
    PERSONAL = auto()
    """A message, a question or a review."""
    REPORT = auto()
    """News, or a pair of statements such as a premise and a hypothesis."""
    ADVERT = auto()


@lru_cache(maxsize=256)
def detect_register(text: Text) -> Register:
    if any(map(_ADVERT.search, text)):
        return Register.ADVERT
    if any(map(is_news, text)):
        return Register.REPORT
    if any(FIRST_PERSON.search(_QUOTED.sub("", column_text)) for column_text in text):
        return Register.PERSONAL
    are_statements = len(text) > 1 and not all("?" in column_text for column_text in text)
    is_report = are_statements or any(map(_has_report_marks, text))
    return Register.REPORT if is_report else Register.PERSONAL


def _has_report_marks(text: str) -> bool:
    has_names = len(_NAME.findall(remove_casing(text))) >= MIN_NAMES_IN_REPORT
    return bool(_REPORT.search(text)) or has_headline(text) or (has_names and not has_opinion(text))


def has_headline(text: str) -> bool:
    """Whether `text` starts with a headline, or is one."""
    if detect_casing(text) is Casing.TITLE:
        return not text.rstrip().endswith((".", "!", "?")) and not FIRST_PERSON.search(text)
    return bool(_HEADLINE.match(remove_casing(text)) or is_news(text))


def is_news(text: str) -> bool:
    """Whether `text` has an agency's name, a dateline or a news feed's entities."""
    return bool(_NEWS.search(text))


def has_review_topic(text: str) -> bool:
    """Whether `text` names something that reviews judge, such as a plot or a meal."""
    return bool(_REVIEWED_THING.search(text))


def has_opinion(sentence: str) -> bool:
    """Whether `sentence` has a common word of praise or blame."""
    return not _OPINION_WORDS.isdisjoint(_UNLESS_IDIOM.findall(sentence.lower()))
