"""The bugs of a scan or an attack as plain text."""

from collections.abc import Sequence

from rapidfuzz.distance import Postfix, Prefix

from textattack_dala.storage.bugs import Bug, BugExample, BugSearch

MAX_DETAILED_BUGS, MAX_LISTED_BUGS = 3, 8
CONTEXT_LENGTH, MAX_CHANGE_LENGTH = 60, 100


def format_bug_rate(bug: Bug) -> str:
    """Return how often `bug` occurs, as in "55% of 201 rows (95% interval 48% to 62%)"."""
    lower, upper = bug.interval
    return (
        f"{bug.flip_rate:.0%} of {bug.row_count:,} rows (95% interval {lower:.0%} to {upper:.0%})"
    )


def format_bug_lines(bugs: Sequence[Bug], bug_search: BugSearch | None) -> list[str]:
    """Return the terminal's lines: the worst bugs as tickets, and the next ones in a line each."""
    if bug_search is None:
        return []
    lines = ["Bugs, worst first:" if bugs else describe_no_bugs(bug_search)]
    for rank, bug in enumerate(bugs[:MAX_LISTED_BUGS], start=1):
        lines.append(f"{rank}. {bug.description}: {format_bug_rate(bug)}.")
        if rank <= MAX_DETAILED_BUGS:
            lines += [f"   {line}" for line in _format_details(bug)]
    if len(bugs) > MAX_LISTED_BUGS:
        lines.append(f"The report has {len(bugs) - MAX_LISTED_BUGS} more.")
    if bug_search.query_count:
        lines.append(
            f"Measuring {bug_search.rule_count:,} rules took {bug_search.query_count:,} extra "
            f"queries, of at most {bug_search.config.max_query_count:,}."
        )
    return lines


def describe_no_bugs(bug_search: BugSearch) -> str:
    return (
        "No bugs: no rule was shown to flip more than "
        f"{bug_search.config.min_flip_rate:.0%} of the rows that it applies to."
    )


def _format_details(bug: Bug) -> list[str]:
    lines = [f"- {_format_example(example)}" for example in bug.examples]
    if merged_rules := bug.merged_rules:
        others = f", and {len(merged_rules) - 1} more" if merged_rules[1:] else ""
        lines.append(f"Mostly the same rows: {merged_rules[0].description}{others}.")
    return [*lines, f"To try: {' '.join(bug.advice)}"]


def _format_example(example: BugExample) -> str:
    texts = map(_shorten_text, example.original.values(), example.adversarial.values(), strict=True)
    scores = ""
    if example.score is not None and example.adversarial_score is not None:
        scores = f"; its score {example.score:.2f} → {example.adversarial_score:.2f}"
    return f"{' / '.join(texts)} ({example.prediction} → {example.adversarial_prediction}{scores})"


def _shorten_text(original: str, edited: str) -> str:
    """Return `edited`, with an ellipsis in place of text that is far from the change."""
    start = Prefix.similarity(original, edited)
    end = len(edited) - Postfix.similarity(original[start:], edited[start:])
    before, change, after = edited[:start], edited[start:end], edited[end:]
    if len(before) > CONTEXT_LENGTH:
        before = f"…{before[-CONTEXT_LENGTH:]}"
    if len(change) > MAX_CHANGE_LENGTH:
        change = f"{change[: MAX_CHANGE_LENGTH // 2]}…{change[-MAX_CHANGE_LENGTH // 2 :]}"
    if len(after) > CONTEXT_LENGTH:
        after = f"{after[:CONTEXT_LENGTH]}…"
    return f'"{before}{change}{after}"'
