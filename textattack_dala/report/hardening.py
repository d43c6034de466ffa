"""The table that `dala harden` prints."""

from textattack_dala.report.formatting import BUDGET_TITLES, format_percent, format_with_interval
lazy from textattack_dala.training.hardening.comparison import (
    HardeningComparison,
    ModelMetrics,
    Proportion,
)

MAX_LISTED_BUGS = 5
CIRCULARITY_NOTE = (
    "With --correct-typos, After's `typo` rate and its ASR are partly circular: the tokenizer is "
    "built to undo those slips. Judge it by the withheld misspellings, or by a DeepWordBug or "
    "Charmer benchmark."
)


def build_hardening_table(comparison: HardeningComparison) -> list[list[str]]:
    """Return a header row, then one row per metric with one column per model."""
    columns = [
        _format_metrics(metrics)
        for metrics in (comparison.before, comparison.control, comparison.after)
    ]
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    return [["[95% interval]", "Before", "Control", "After"], *rows]


def format_old_bugs(comparison: HardeningComparison) -> list[str]:
    """Return a line for each of the worst old bugs, with its flip rate before and after."""
    bugs = zip(
        comparison.old_bugs,
        comparison.before.old_bug_flip_rates,
        comparison.after.old_bug_flip_rates,
        strict=True,
    )
    lines = [
        f"- {description}: {format_percent(before.value)} → {format_percent(after.value)}"
        for description, before, after in bugs
    ]
    return ["The worst old bugs, before and after:", *lines[:MAX_LISTED_BUGS]] if lines else []


def _format_metrics(metrics: ModelMetrics) -> dict[str, str]:
    cells = {}
    for name, rate in metrics.flip_rates.items():
        cells[f"Flips: {name}"] = _format_rate(rate)
        if withheld_rate := metrics.withheld_flip_rates.get(name):
            cells[f"Flips: {name}, withheld"] = _format_rate(withheld_rate)
    return cells | {
        "Old bugs gone": f"{metrics.old_bugs_gone} of {len(metrics.old_bug_flip_rates)}",
        "Bugs in its own scan": str(metrics.bug_count),
        "Clean accuracy": _format_rate(metrics.clean_accuracy),
        **{
            BUDGET_TITLES[f"valid_asr_edits.{count}"]: _format_rate(rate)
            for count, rate in metrics.valid_asr_edits.items()
        },
        "Valid ASR": _format_rate(metrics.valid_asr),
        "Valid NASR": _format_rate(metrics.valid_nasr),
        "Old findings fixed": _format_rate(metrics.old_findings_fixed),
    }


def _format_rate(rate: Proportion) -> str:
    return format_with_interval(rate.value, rate.interval)
