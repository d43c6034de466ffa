"""The mood of an English sentence, and whether its boundaries are unambiguous.

Each predicate errs towards "unknown", because a wrong answer certifies a broken sentence.
"""

import re
from enum import Enum, auto

lazy from textattack_dala.edits.grammar import get_penn_tags
lazy from textattack_dala.edits.lexicon import is_common_word

SUBJECT_PRONOUN = r"(?:i|you|u|he|she|it|we|they|there|that|this)"
WH_WORD = r"(?:what|why|how|where|when|who|which|whose|wat|y)"
_AUXILIARY = (
    r"(?:(?:do|does|did|is|are|was|were|has|have|had|would|should|could)(?: ?n['\u2019]?t)?"
    r"|am|will|shall|may|might|must|can|(?:ca|wo) ?n['\u2019]?t|r)"
)
_INVERSION = rf"{_AUXILIARY} (?:{SUBJECT_PRONOUN}|my|your|ur|someone|anyone)\b"
_WH_QUESTION = (
    rf"(?:{WH_WORD}|(?:what|which|how|whose)(?: (?!(?:{SUBJECT_PRONOUN}|an?|the|my)\b)\w+){{1,3}})"
    rf"(?: ?['\u2019]s| {_AUXILIARY})\b"
)
_DIRECT_QUESTION = re.compile(rf"(?i)\W*(?:{_WH_QUESTION}|{_INVERSION})")
_WH_START = re.compile(
    r"(?i)\W*(?:(?:in|on|at|to|for|by|from|of|with|during) )?(?:who|what|which|how|why)"
    rf" (?!(?:an?|{SUBJECT_PRONOUN})\b)\w+ \w"
)
_INNER_QUESTION = re.compile(
    rf"(?i)(?:[,;:.]|\b(?:and|but|so)) (?!who|which|(?:is|was) that)(?:{_WH_QUESTION}|{_INVERSION})"
    r"|\b(?:in|on|at|to|for|by|from|of|with|as) (?:what|whom) ?\?"
    r"|\b(?:can|could|would|will) you\b"
)
_NOUN_INVERSION = re.compile(r"(?i)\W*(?:is|are|was|were|does|did|has|can|could|would|should) \w")
_INTERROGATIVE_START = re.compile(rf"(?i)\W*(?:{WH_WORD}|{_AUXILIARY})s?\b")
_FALSE_INTERROGATIVE = re.compile(
    r"(?i)\W*(?:(?:has|does|is|will|may|might|would|could) (?:all the|little|no|more|never)"
    r"|what (?!(?:is|are|was|were) (?:the|an?|my|your|this|that|it)\b)(?:\S+ ){2,8}is an?)"
    r"\b[^?]*\.\Z"
)
"""A statement whose subject is left out, or is a clause: "Has all the depth of a puddle."."""
_RARELY_VERBS = frozenset({"while", "people", "film", "plot", "cast", "except", "time", "service"})
_NOT_DECLARATIVE = re.compile(
    rf"(?i)\?|\b(?:please|pl[sz]|thanks|thank you|let ?['\u2019]?s|let me)\b"
    rf"|(?:[,;:.-]|\b(?:and|but|so|or)) ?(?!who|which|(?:is|was) that)"
    rf"(?:{_WH_QUESTION}|{_INVERSION})"
    rf"|\b{_AUXILIARY} (?:i|we|u|they|he|she)\b|\b(?:can|could|would|will|are) you\b"
)
_NOT_IMPERATIVE_AFTER = re.compile(rf"(?i)(?:of|and|{_AUXILIARY})\b|\W")
_FIRST_WORD = re.compile(r"\W*([A-Za-z]+) ?")
_SENTENCE_END = re.compile(r"(?<![\w.'\u2019&#;/-])([A-Za-z][\w'\u2019-]{0,40})( ?)([.!?]?)\Z")
_TRAILER = re.compile(r"(?:\s|<br ?/?>)*+")
_ABBREVIATIONS = frozenset(
    {"approx", "etc", "inc", "co", "corp", "ltd", "vs", "dept", "est", "fig", "gen", "gov", "ie"}
    | {"eg", "max", "min", "misc", "no", "prof", "rep", "rev", "sec", "sept", "mar", "messrs"}
)
MAX_ABBREVIATION_LENGTH = 5


class Mood(Enum):
    STATEMENT = auto()
    QUESTION = auto()
    UNKNOWN = auto()
    """A command, a request, a greeting, or a statement and a question in one."""


def detect_mood(sentence: str) -> Mood:
    """A question needs interrogative word order, and no "?" if that order is unambiguous."""
    sentence = strip_trailer(sentence)
    if _INTERROGATIVE_START.match(sentence) and not _FALSE_INTERROGATIVE.match(sentence):
        is_unterminated = sentence[-1].isalnum() and not re.search(r"[,.;:!]", sentence)
        is_question = sentence.endswith("?") or (is_unterminated and is_direct_question(sentence))
        return Mood.QUESTION if is_question else Mood.UNKNOWN
    first_word = _FIRST_WORD.match(sentence)
    if not first_word or _NOT_DECLARATIVE.search(sentence):
        return Mood.UNKNOWN
    tags = get_penn_tags(first_word[1].lower())
    is_verb = "VB" in tags and "JJ" not in tags and first_word[1].lower() not in _RARELY_VERBS
    is_imperative = is_verb and not _NOT_IMPERATIVE_AFTER.match(sentence, first_word.end())
    return Mood.UNKNOWN if is_imperative else Mood.STATEMENT


def is_direct_question(sentence: str) -> bool:
    """Whether word order alone marks `sentence` as a question. "Do it" is a command."""
    is_command = re.match(r"(?i)\W*(?:do|don.?t|have|had) (?:it|this|that|my|your|ur)\b", sentence)
    is_relative = re.match(r"(?i)\W*which (?:is|was)\b", sentence)
    return bool(_DIRECT_QUESTION.match(sentence)) and not (is_command or is_relative)


def is_evident_question(question: str) -> bool:
    """Whether `question` is still one without its "?". "You paid?" is not."""
    if is_direct_question(question) or _WH_START.match(question):
        return True
    return bool(_INNER_QUESTION.search(question) or _NOUN_INVERSION.match(question))


def strip_trailer(sentence: str) -> str:
    """Remove trailing white space and <br> tags."""
    head, tag, rest = sentence.partition("<br")
    return (head if _TRAILER.fullmatch(tag + rest) else sentence).rstrip()


def match_sentence_end(text: str, start: int, end: int) -> re.Match[str] | None:
    """Groups (last word, space, terminator) of `text[start:end]`, with offsets into `text`.

    None if the full stop may belong to an abbreviation, or if the sentence may continue.
    """
    content_end = start + len(strip_trailer(text[start:end]))
    if not (match := _SENTENCE_END.search(text, max(start, content_end - 44), content_end)):
        return None
    word, space, terminator = match.groups()
    is_dictionary_word = word.islower() and len(word) > 1 and is_common_word(word)
    is_long = len(word) > MAX_ABBREVIATION_LENGTH and terminator != "!"
    is_tokenised_end = bool(space) and terminator == "." and end == len(text)
    is_unabbreviated = is_dictionary_word or is_long or is_tokenised_end
    if terminator in (".", "!") and (not is_unabbreviated or word.lower() in _ABBREVIATIONS):
        return None
    if end == len(text):
        return match
    continues = text[end].isdigit() or (text[end].islower() and not is_dictionary_word)
    return match if terminator and not continues else None


def is_sentence_start(text: str, start: int) -> bool:
    """Whether offset `start` follows a certain end of sentence, a paragraph break or nothing."""
    before = text[max(start - 80, 0) : start]
    if not before.strip() or before.endswith(("\n\n", "\r\n\r\n", "/>", "<br>")):
        return True
    return bool(match_sentence_end(text, start - len(before), start))
