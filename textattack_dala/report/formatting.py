"""Format a summary as titles and table cells, for the terminal, the report and TextAttack."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from textattack_dala.evaluation.metric_definitions import (
    ABSTENTION,
    CLEAN_ABSTENTION,
    EDIT_METRICS,
    QUERY_METRICS,
)
from textattack_dala.storage.settings import AttackSettings
from textattack_dala.storage.summary import RatesWithIntervals, Summary
lazy from textattack_dala.storage.transfer import TransferSummary

UNDEFINED = "undefined"
DETECTOR_TITLES = {
    "msp": "MSP",
    "md": "MD",
    "class_md": "Class MD",
    "relative_md": "Relative MD",
    "knn": "kNN",
    "energy": "Energy",
    "perplexity": "Perplexity",
    "rde": "RDE",
    "masking": "Masking",
    "misspellings": "Misspellings",
}
METRIC_TITLES = {
    "valid_asr": "Valid ASR",
    "valid_nasr": "Valid NASR",
    "nasr.both": "NASR-both",
    "nasr.aimed": "NASR-aimed",
    "asr": "ASR",
}
BUDGET_TITLES = {
    **{name: f"Valid ASR within {name.partition('.')[2]} edits" for name in EDIT_METRICS},
    **{name: f"Valid ASR within {name.partition('.')[2]} queries" for name in QUERY_METRICS},
    EDIT_METRICS[0]: "Valid ASR within 1 edit",
}
ABSTENTION_TITLES = {ABSTENTION: "Driven to abstain", CLEAN_ABSTENTION: "Abstains when clean"}
VALIDITY_LABELS = {True: "meaning kept", False: "meaning changed", None: "not judged"}


def format_percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.1%}"


def format_with_interval(value: float | None, bounds: list[float] | None) -> str:
    return format_percent(value) + (
        f" [{100 * bounds[0]:.0f}, {100 * bounds[1]:.0f}]" if bounds else ""
    )


def build_rate_formatter(name: str, key: str | None = None) -> Callable[[RatesWithIntervals], str]:
    """Return a function that formats the rate `name` with its 95% interval."""

    def format_rate(rates: RatesWithIntervals) -> str:
        value, bounds = (getattr(source, name) for source in (rates, rates.intervals))
        if key is not None:
            value, bounds = value[key], bounds[key]
        return format_with_interval(value, bounds)

    return format_rate


def format_metric(rates: RatesWithIntervals, metric: str) -> str:
    """Format a rate and its interval, by the name that --fail-metric takes."""
    return format_with_interval(rates.get_rate(metric), rates.intervals.get_rate(metric))


def format_number(value: float | None, format_spec: str) -> str:
    return "-" if value is None else format(value, format_spec)


HEADLINE_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "Clean accuracy": build_rate_formatter("clean_accuracy"),
    "Accuracy after attack": build_rate_formatter("accuracy_under_attack"),
    "ASR": build_rate_formatter("asr"),
    "NASR-MSP": build_rate_formatter("nasr", "msp"),
    "NASR-MD": build_rate_formatter("nasr", "md"),
    "NASR-both": build_rate_formatter("nasr", "both"),
    "Valid ASR": build_rate_formatter("valid_asr"),
    "Valid ASR, spelled": build_rate_formatter("valid_asr_spelled"),
    "Valid NASR": build_rate_formatter("valid_nasr"),
    "Valid NASR, spelled": build_rate_formatter("valid_nasr_spelled"),
    "Coverage": lambda summary: format_percent(summary.coverage.rate),
    "DR-MSP": build_rate_formatter("dr", "msp"),
    "DR-MD": build_rate_formatter("dr", "md"),
    "DR-both": build_rate_formatter("dr", "both"),
    "False alarms, MSP": build_rate_formatter("false_alarm_rate", "msp"),
    "False alarms, MD": build_rate_formatter("false_alarm_rate", "md"),
    "Similarity": lambda summary: format_number(summary.similarity, ".3f"),
    "Perplexity ratio": lambda summary: format_number(summary.perplexity_ratio, ".2f"),
    "Words changed": lambda summary: format_number(summary.words_changed, ".1f"),
    "Queries": lambda summary: format_number(summary.queries, ".1f"),
}
RUN_FORMATTERS: dict[str, Callable[[Any], str]] = {
    **HEADLINE_FORMATTERS,
    **{
        title: partial(format_metric, metric=name)
        for name, title in (BUDGET_TITLES | ABSTENTION_TITLES).items()
    },
    "Seconds a row": lambda summary: f"{summary.seconds / max(summary.rows, 1):.2f}",
}
COMPARISON_COLUMNS = (
    *(
        "ASR",
        "NASR-MSP",
        "NASR-MD",
        "NASR-both",
        "Valid ASR",
        "Valid ASR within 1 edit",
        "Valid NASR",
    ),
    *("Valid NASR, spelled", "Coverage", "Similarity", "Queries", "Seconds a row"),
)
TableRows = list[list[str]]
"""The first row is the header."""


def format_attack_title(run: AttackSettings | TransferSummary) -> str:
    return run.attack + (" (adapted)" if run.adapted else "")


def build_comparison_table(summaries: Sequence[Summary]) -> TableRows:
    rows = [
        [
            format_attack_title(summary.settings),
            *(RUN_FORMATTERS[name](summary) for name in COMPARISON_COLUMNS),
        ]
        for summary in summaries
    ]
    return [["Attack", *COMPARISON_COLUMNS], *rows]


def build_detector_table(summary: Summary) -> TableRows:
    table = [["Detector", "NASR", "DR", "AUROC", "False alarms on clean rows"]]
    for name, detector in summary.settings.detectors.items():
        title = DETECTOR_TITLES.get(name, name) + (" (stand-in's)" if detector.of_stand_in else "")
        nasr, dr, false_alarms = (
            build_rate_formatter(key, name)(summary) for key in ("nasr", "dr", "false_alarm_rate")
        )
        table.append([title, nasr, dr, format_number(summary.auroc[name], ".2f"), false_alarms])
    return table
