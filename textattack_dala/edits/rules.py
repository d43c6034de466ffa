"""A style rule: a pattern within one sentence, and a function that rewrites its match."""

import re
from collections.abc import Callable
from typing import NamedTuple

type Match = re.Match[str]
type Rewrite = Callable[[Match], str | None]
"""A match's replacement, or None where the rule does not hold."""


class RewriteRule(NamedTuple):
    tag: str
    pattern: str
    rewrite: Rewrite
    is_informal: bool = False
    """Whether its edits are withheld from news and other reports."""


def build_template_rewrite(template: str) -> Rewrite:
    return lambda match: match.expand(template)


def get_left_context(match: Match, length: int = 40) -> str:
    """At most `length` characters of the sentence before `match`."""
    return match.string[max(match.start() - length, match.pos) : match.start()]


def get_right_context(match: Match, length: int = 60) -> str:
    """At most `length` characters of the sentence after `match`."""
    return match.string[match.end() : min(match.end() + length, match.endpos)]
