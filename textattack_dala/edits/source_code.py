"""Spans of source code in a text, fenced or bare. No edit is harmless there."""

import re
from collections.abc import Iterator

MAX_LINE_LENGTH = 400
"""Only this prefix of a line is classified, which bounds the cost of `_CODE_LINE`."""
# An unclosed block runs to the end of the text.
_BLOCK = re.compile(
    r"(?s)(```|\"\"\"(?=\w|\n)|'''|(?<![^\n])~~~(?=\w*\n)).*?(?:\1|\Z)"
    r"|<(pre|code|script|style)\b.*?(?:</\2>|\Z)|/\*\s.*?(?:\*/|\Z)"
)
_NAME = r"[A-Za-z_$][\w.$]*"
_SQL = (
    r"select (?:distinct )?(?:\*|[\w.()*]+(?:, ?[\w.()*]+)*) from \w+(?:;|$| (?:where|join|order))"
    r"|insert into \w+ ?(?:\(|values)|update \w+ set \w+ ?=|delete from \w+(?:;| where)"
    r"|(?:create|drop|alter) table \w+(?: ?[(;]| add)"
)
_CODE_LINE = re.compile(
    "|".join(
        [
            # Imports and directives.
            rf"^(?:lazy )?import {_NAME}(?: as \w+|(?:, {_NAME})*)\s*(?:;|$|#)",
            r"^import .* from ['\"]",
            rf"^(?:lazy )?from [\w.]+ import [\w*(]|^(?:package|using|use) {_NAME};|^package main$",
            r"^#(?:include\b|define\b|!/)|^<\?|^@[\w.]+(?:\(.*)?$",
            # Definitions and block headers.
            r"^(?:(?:async|pub|export) )?(?:def|function|func|fn) \w+ ?[(\[<]",
            r"^class \w+(?:[(\[].*)?:|^(?:else|try|finally|except(?: [\w.]+)?(?: as \w+)?):$",
            rf"^(?:if|elif|while|with) (?:not )?{_NAME}(?:[(\[].*|(?: [<>=!]=?| in| is| as) .*)?:",
            rf"^(?:async )?for \w+(?:, \w+)* in (?:{_NAME}(?:[(\[].*)?:|.*; do)",
            r"^(?:if|while|for|switch) ?\(.*[=<>;]|(?:^|[\w)] ?)\{$|^\}[)\]]?[;,]?$",
            # Statements.
            rf"^(?:(?:const|let|var|int|export) )?{_NAME}(?:\[.*\]|(?:, \w+)*)(?:: \S+)?"
            r"(?: [-+*/|:]?= \S+(?:$|[,;]| [-+*/%|&=]| if | for | and | or )| = .*[(\[{\"']|=\S+$)",
            rf"^(?:(?:return|await|raise|assert|new) )?{_NAME}\((?:.*\)[;:]?|.*,|)$",
            r"^(?:return|del) \w+(?:, \w+)*;?$",
            r"\w\(.*\) ?(?:;$|\{)|^[^=].*\w (?:===?|!==?|\+=|&&|\|\|) [\w\"'(!]",
            r"^[\[{]+ ?\"[^\"]+\" ?:|^\"[\w-]+\": |^Traceback \(most|^File \".*\", line \d",
            # Shell and SQL.
            r"^(?:\$|>>>) [a-z]|^(?:sudo|chmod|curl|wget|grep|mkdir|kubectl) \S",
            r"^(?:pip3?|npm|apt(?:-get)?|brew|docker|git|cargo) (?:install|run|add|build|clone"
            r"|commit|push|pull|checkout|merge|reset|update|remove|status)\b",
            r"^[a-z][\w-]*(?: [a-z]+)? --?[a-z][\w-]*(?:$|=| [-/.~\"'*])|^echo [\"'$]",
            rf"(?i:^(?:{_SQL}))|^SELECT .* FROM [a-z]|^(?:SELECT|FROM|WHERE|JOIN|\w+ BY) [a-z*]",
        ]
    )
)
_CONTINUATION = re.compile(r"\s|$|#|//|--|[\"'})\]]|(?:end|done|fi|else|pass|break)$")
_COMMENT = re.compile(r"\s*(?:#|//|--)")
_INLINE = re.compile(
    r"(?<![\w.$])[a-z_$][\w.$]*\((?!s\))"
    r"(?:[\"'][^()\n]{0,200}[\"']|[^()\n=_]{0,200}[=_][^()\n]{0,200}|[a-z][\w.]*|)\)"
    r"|\b(?:while|if) (?:True|False|None)\b:?|\bfrom [\w.]+ import \w+(?![\w ]* [a-z]+\.)"
    r"|(?<=: )import [\w.]+|\bSELECT [^\n]{1,200}? FROM [a-z]\w*(?: WHERE [^\n?]{1,200})?"
)


def find_code_spans(text: str) -> Iterator[tuple[int, int]]:
    """(start, end) offsets, which may overlap."""
    for pattern in (_BLOCK, _INLINE):
        yield from (match.span() for match in pattern.finditer(text))
    lines = text.splitlines(keepends=True)
    start, comment_start, in_code = 0, None, False
    for line, next_line in zip(lines, [*lines[1:], ""], strict=False):
        content = line.rstrip()
        is_code = _is_code_line(content, next_line)
        in_code = is_code or (in_code and bool(_CONTINUATION.match(content)))
        if in_code and content:
            yield start if comment_start is None else comment_start, start + len(content)
        if in_code or (content and not _COMMENT.match(content)):
            comment_start = None
        elif content and comment_start is None:
            comment_start = start
        start += len(line)


def _is_code_line(line: str, next_line: str) -> bool:
    statement = line.lstrip()[:MAX_LINE_LENGTH]
    opens_block = line.endswith(":") and statement[0].islower() and next_line[:1] in (" ", "\t")
    return opens_block or bool(_CODE_LINE.search(statement))
