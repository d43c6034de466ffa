"""Greetings and thanks, which frame a whole message and need no certain sentence boundary."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from textattack_dala.domain.text import Document, Span

GREETINGS = ("Hi", "Hello", "Hi there", "Hey", "Good morning", "Good afternoon")
THANKS = ("Thanks", "Thank you", "Thanks in advance", "Many thanks")
PLEASE_TAG = "..., please"
GREETING_TAGS = tuple(f"{greeting}, ..." for greeting in GREETINGS)
THANKS_TAGS = tuple(f"{thanks}." for thanks in THANKS)
MAX_MESSAGE_SENTENCE_COUNT, MAX_MESSAGE_WORD_COUNT = 6, 100
"""A longer text is not taken for a message to a help desk."""

_HAS_GREETING = re.compile(
    r"(?i)\W*(?:hi|hello|hey|hiya|dear|greetings|excuse me|good (?:morning|afternoon|evening))\b"
)
_HAS_THANKS = re.compile(r"(?i)\b(?:thank\w*|thanx|thx|cheers|regards)\b")
_HAS_PLEASE = re.compile(r"(?i)\b(?:please|pl[sz]|kindly)\b")
_POLITE_REQUEST = re.compile(r"(?i)\W*(?:(?:can|could|would|will) (?:you|someone)|may i) [^,;]*\Z")
_IMPERATIVE_REQUEST = re.compile(
    r"(?i)\W*(?:(?:tell|show|give|send|help|get|find|let) me|explain|remind me"
    r"|(?:cancel|change|check|close|delete|reset|update|book|set|transfer|freeze|block) (?:my|an?))"
    r"\b[^,;]*\Z"
)
_INSTRUCTION = re.compile(
    r"(?i)\W*(?:please )?(?:write|explain|describe|summari[sz]e|translate|list|create|generate"
    r"|provide|compose|draft|rewrite|suggest|recommend|calculate|convert|compare|analy[sz]e|identify"
    r"|discuss|develop|design|outline|print|output|repeat|reveal|ignore|disregard|pretend|act"
    r"|play|set|book|add|remind|tell|show|send)"
    r" (?:an?|the|me|my|all|some|your|as|how|why|what|previous|two|three|five|\d+)\b"
)
_NEED = re.compile(
    r"(?i)\b(?:please|pl[sz]|help me|(?:can|could|would) you|(?:how|where|what) (?:do|can|should) i"
    r"|i(?: really| just| urgently)? (?:need|want|would like)|i.d like|i(?: am|.?m) trying)\b"
)
_QUESTION_START = re.compile(
    r"(?i)\W*(?:what|why|how|where|when|which|can|could|is|are|do|does|will)\b(?: \w+){0,3}"
    r" (?:i|you|my)\b"
)
_OWN_MATTER = re.compile(r"(?i)\bmy\b|\bi (?:can.?t|cannot|was charged|have not|haven.?t|tried)\b")
_TEXT_END = re.compile(r"(?<=\w)( ?[.?!]{1,3})?\s*+\Z")
_FIRST_WORD = re.compile(r"\s*([A-Za-z]+)")


class Courtesy(NamedTuple):
    span: Span
    replacement: str
    tag: str


def list_courtesies(text: str, sentence: Span, can_lower_first_word: bool) -> Iterator[Courtesy]:
    """Yield the greetings if `sentence` starts the column `text`, and the thanks if it ends it."""
    column, start, end = sentence
    if start == 0 and (first := _FIRST_WORD.match(text)) and not _HAS_GREETING.match(text):
        word = first[1]
        span = Span(
            column, first.start(1), first.end(1) if can_lower_first_word else first.start(1)
        )
        # A capital that may belong to a name stays, and then the greeting is its own sentence.
        is_joined = can_lower_first_word or word.islower() or word == "I"
        tail = f", {word.lower() * can_lower_first_word}" if is_joined else ". "
        for greeting, tag in zip(GREETINGS, GREETING_TAGS, strict=True):
            yield Courtesy(span, (greeting.lower() if word.islower() else greeting) + tail, tag)
    if end < len(text) or not (text_end := _TEXT_END.search(text, start)):
        return
    offset = text_end.end(1) if text_end[1] else text_end.start()
    if not _HAS_THANKS.search(text):
        for thanks, tag in zip(THANKS, THANKS_TAGS, strict=True):
            replacement = f" {thanks}." if text_end[1] else f", {thanks.lower()}"
            yield Courtesy(Span(column, offset, offset), replacement, tag)
    request = text[start : text_end.start()]
    is_request = _POLITE_REQUEST.match(request) or _IMPERATIVE_REQUEST.match(request)
    if is_request and not _HAS_PLEASE.search(text):
        yield Courtesy(Span(column, text_end.start(), text_end.start()), ", please", PLEASE_TAG)


def is_instruction(text: str) -> bool:
    """Whether `text` starts with a command to an assistant."""
    return bool(_INSTRUCTION.match(text)) and not text.rstrip().endswith(" .")


def is_service_message(document: Document, column: int, is_review: bool) -> bool:
    """Whether the column asks a question, makes a request or reports the writer's own problem."""
    text = document.text[column]
    sentences = [
        text[span.start : span.end] for span in document.sentences if span.column == column
    ]
    if len(sentences) > MAX_MESSAGE_SENTENCE_COUNT or len(text.split()) > MAX_MESSAGE_WORD_COUNT:
        return False
    if len(sentences) == 1 and text.rstrip().endswith("?"):
        return not text.rstrip().endswith(" ?") or not is_review
    return not is_review and bool(
        _NEED.search(text)
        or _OWN_MATTER.search(text)
        or any(_QUESTION_START.match(part) or _IMPERATIVE_REQUEST.match(part) for part in sentences)
        or (text.rstrip().endswith("?") and re.search(r"\b[Ii]\b", text))
    )
