"""Escape users' text for terminals and CI logs."""

import re

CONTINUATION_PREFIX = "  | "
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# GitHub's runner parses `::command::` after leading whitespace, and `##[command]` anywhere in a
# line. Azure's agent (`##vso[`) and TeamCity (`##teamcity[`) also match anywhere in a line.
_LEADING_COMMAND = re.compile(r"((?:\A|[\r\n])[^\S\r\n]*)::")
_INLINE_COMMAND = re.compile(r"(##(?:vso|teamcity)?)\[", re.IGNORECASE)


def escape_control_characters(text: str) -> str:
    """Escape control characters, except tab and newline."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_workflow_commands(text: str) -> str:
    """Hex-escape one character of each CI workflow command prefix in `text`."""
    return _INLINE_COMMAND.sub(r"\1\\x5b", _LEADING_COMMAND.sub(r"\1\\x3a:", text))


def escape_line(text: str) -> str:
    """Return `text` as a single line with no control character or workflow command."""
    return escape_workflow_commands(escape_control_characters(text).replace("\n", r"\n"))


def escape_message(message: str) -> str:
    """Escape a multi-line `message`, and prefix each line after the first.

    A newline of ours is indistinguishable from one in an interpolated value. With
    `CONTINUATION_PREFIX`, both stay readable and neither lets that value start a line.
    """
    lines = message.rstrip("\n").split("\n")
    return f"\n{CONTINUATION_PREFIX}".join(map(escape_line, lines))
