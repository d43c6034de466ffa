"""Remove credentials from a victim's output before it is stored or printed."""

import html
import re
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import unquote

from textattack_dala.victims.credentials import (
    KEY_NAME_PATTERN,
    MIN_KEY_LENGTH,
    NamedValue,
    is_random_string,
)

MIN_SECRET_LENGTH = 4
FRAGMENT_LENGTH = 6
"""Any substring of a secret with this length is redacted, because servers echo truncated keys."""
MAX_QUOTE_LENGTH = 300
MAX_SCANNED_LENGTH = 20_000
MAX_ESCAPE_DEPTH = 3
_BACKSLASH_ESCAPE = re.compile(
    r"\\+(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrt]))?"
)


class Redactor:
    """Removes `values`, each with the name of its field, from a victim's output."""

    def __init__(self, values: Iterable[NamedValue]) -> None:
        values = [(name, _unescape(value)) for name, value in values]
        self._keys = {
            value
            for name, value in values
            if len(value) >= MIN_KEY_LENGTH
            and (KEY_NAME_PATTERN.search(name) or is_random_string(value))
        }
        self._fragments = {
            value[start : start + FRAGMENT_LENGTH]
            for _, value in values
            if len(value) >= MIN_SECRET_LENGTH
            for start in range(max(len(value) - FRAGMENT_LENGTH, 0) + 1)
        }

    def quote_text(self, text: str) -> str:
        """Return the start of `text` on one line, unescaped and redacted."""
        text = _unescape(text[:MAX_SCANNED_LENGTH])
        is_secret = [False] * len(text)
        for length in range(MIN_SECRET_LENGTH, FRAGMENT_LENGTH + 1):
            for start in range(len(text) - length + 1):
                if text[start : start + length] in self._fragments:
                    is_secret[start : start + length] = [True] * length
        runs = groupby(range(len(text)), is_secret.__getitem__)
        parts = (
            "[hidden]" if is_hidden else "".join(text[i] for i in run) for is_hidden, run in runs
        )
        return "".join(parts)[:MAX_QUOTE_LENGTH]

    def contains_fragment(self, text: str) -> bool:
        text = _unescape(text) if self._fragments else ""
        return any(fragment in text for fragment in self._fragments)

    def contains_key(self, text: str) -> bool:
        text = _unescape(text) if self._keys else ""
        return any(key in text for key in self._keys)


def _unescape(text: str) -> str:
    """Decode JSON, Python, URL and HTML escapes, nested ones too, and collapse whitespace."""

    def decode_escape(match: re.Match[str]) -> str:
        code = match[1] or match[2]
        return chr(int(code, 16)) if code else " " if match[3] else ""

    for _ in range(MAX_ESCAPE_DEPTH):
        text = unquote(_BACKSLASH_ESCAPE.sub(decode_escape, text))
        text = re.sub(r"&#?\w{1,8};", lambda match: html.unescape(match[0]), text)
    return " ".join(text.split())
