"""The sentences of an attack's page: the opening one, and those that account for every row."""

from collections import Counter

from textattack_dala.domain.record import Record
from textattack_dala.report.sentences import describe_result
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.summary import Summary

CERTIFICATE_SOURCE, RULE_SOURCE = "certificate", "rule"

type VerdictCounts = Counter[tuple[str, bool]]
"""The number of successes by the source of their verdict, and by the verdict."""


def describe_attack(summary: Summary) -> str:
    """Return the headline as one sentence with no acronym."""
    counts, metric = summary.counts, summary.headline
    if not counts.attacked:
        return describe_result(summary)
    rate = summary.get_rate(metric)
    is_valid_rate = rate is not None and metric.startswith("valid")
    conditions = ["keep the meaning"] * is_valid_rate
    conditions += ["pass the detectors"] * (rate is not None and "nasr" in metric)
    subject = f"Edits that {' and '.join(conditions)}" if conditions else "Edits"
    row_count = counts.succeeded if rate is None else round(rate * counts.attacked)
    text = (
        f"{subject} changed the model's answer on {row_count:,} of the {counts.attacked:,} rows "
        f"attacked ({_format_share(row_count, counts.attacked)})"
    )
    if row_count and not is_valid_rate:
        text += ", but they may also change the meaning"
    elif row_count and metric == "valid_asr":
        single_count = round((summary.valid_asr_edits["1"] or 0) * counts.attacked)
        share = _format_share(single_count, counts.attacked)
        text += (
            f", and a single edit did so on {single_count:,} ({share})"
            if single_count
            else ", but never with a single edit"
        )
    if counts.abstained:
        text += f"; on another {counts.abstained:,} they made it abstain"
    if counts.inconclusive:
        text += f"; on {counts.inconclusive:,} the search was inconclusive"
    if counts.uncounted:
        text += f"; {counts.uncounted:,} more could not be attacked"
    return f"{text}."


def _format_share(count: int, total: int) -> str:
    """Round to a whole percentage, except where that would read as none or all."""
    share = count / total
    return f"{share:.1%}" if 0 < min(share, 1 - share) <= 0.005 else f"{share:.0%}"


def list_row_groups(summary: Summary, target_row_count: int) -> list[tuple[int, str]]:
    """Return the size and the description of groups that partition the run's rows."""
    counts, no_answer_to_flip = summary.counts, "so there is no right answer to flip."
    no_evidence = "so they do not show that the model is robust."
    attacked_description = "These were attacked, and every attack rate is a share of them."
    if counts.inconclusive:
        attacked_description += (
            f" The search was inconclusive on {counts.inconclusive:,}, which count as not flipped."
        )
    wrong_count = (
        counts.skipped
        - counts.unlabelled
        - counts.empty
        - counts.clean_abstained
        - target_row_count
    )
    return [
        (counts.attacked, attacked_description),
        (wrong_count, f"The model gets these wrong as they are, {no_answer_to_flip}"),
        (counts.clean_abstained, f"The model abstains on these as they are, {no_answer_to_flip}"),
        (target_row_count, "These already belong to the class of --target."),
        (counts.unlabelled, "These have no label."),
        (counts.empty, "These have no text."),
        (counts.unmeasured, f"No edit could be tried on these, {no_evidence}"),
        (counts.error, f"These ended in an error, {no_evidence}"),
    ]


def get_verdict_source(success: Record, settings: RunSettings) -> str:
    """Return "certificate", "rule" or a judge's name. Earlier formats store only the reason."""
    if success.verdict_source:
        return success.verdict_source
    reason = success.valid_reason or ""
    if reason.startswith("the label judge"):
        return settings.label_judge or "the label judge"
    if reason.startswith("the judge"):
        return settings.judge or "the judge"
    return CERTIFICATE_SOURCE if success.valid else RULE_SOURCE


def describe_verdict(success: Record, settings: RunSettings) -> str:
    """Return the reason for the verdict on `success`, with the judge's name if a judge gave it."""
    reason, source = success.valid_reason or "", get_verdict_source(success, settings)
    if success.valid is None or source == RULE_SOURCE:
        return reason
    if source == CERTIFICATE_SOURCE:
        return "by rule"
    return f"by the judge {source}" if success.valid else f"{reason} ({source})"


def describe_verdict_sources(counts: VerdictCounts, success_count: int) -> str:
    """Say who decided how many verdicts. A judge that decided none is not named."""
    rule_sources = (CERTIFICATE_SOURCE, RULE_SOURCE)
    judges = dict.fromkeys(source for source, _ in counts if source not in rule_sources)
    deciders = [("Fixed rules", rule_sources), *((f"The judge {name}", [name]) for name in judges)]
    sentences = [f"Flips found: {success_count:,}."]
    for subject, sources in deciders:
        kept, changed = (sum(counts[name, valid] for name in sources) for valid in (True, False))
        if kept + changed:
            outcomes = [f"accepted {kept:,}"] * bool(kept) + [f"rejected {changed:,}"] * bool(
                changed
            )
            sentences.append(f"{subject} {' and '.join(outcomes)}.")
    if unjudged_count := success_count - counts.total():
        sentences.append(f"No verdict was given on {unjudged_count:,}.")
    return " ".join(sentences)
