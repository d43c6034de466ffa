"""Format a scan's summary as sentences and tables, for the terminal and the reports."""

from collections.abc import Mapping

from textattack_dala.evaluation.scan.gate import describe_scan_problems
from textattack_dala.report.formatting import TableRows, format_percent
from textattack_dala.storage.scan import FlipRates, PerturbationSummary, ScanSummary, VariantSummary

FLIP_RATE_DEFINITION = (
    "A flip rate is the share of perturbed texts that get another class, on the rows that the "
    "model gets right. Brackets hold its 95% interval."
)
MAX_GROUP_COLUMN_COUNT, MAX_LISTED_GROUP_COUNT = 3, 15
MAX_LISTED_VARIANT_COUNT, MAX_SCORE_COLUMN_COUNT = 40, 3
NOT_MEASURED = "-"

type RatesByGroup = Mapping[str, Mapping[str, FlipRates]]
"""By perturbation, then by class or slice."""


def describe_scan(summary: ScanSummary) -> str:
    """Return the one sentence that opens every report of a scan."""
    has_flips = summary.bugs or any(result.flip_count for result in summary.perturbations.values())
    if not has_flips and (problem := describe_scan_problems(summary)):
        return problem  # A flip is real even then, but the absence of flips shows nothing.
    measured = {
        name: (result.interval[0], result.flip_rate)
        for name, result in summary.perturbations.items()
        if result.flip_rate is not None and result.interval
    }
    answers = "correct answers" if summary.settings.has_labels else "answers"
    if not measured:
        return f"Nothing was measured: no perturbation applies to any of the model's {answers}."
    # The lower bound ranks them, so that one flip among a few rows does not lead.
    name = max(measured, key=measured.__getitem__)
    if rate := measured[name][1]:
        clause = (
            f"The worst perturbation, {name}, flips {format_small_percent(rate)} of the model's "
            f"{answers}"
        )
    else:
        clause = f"No sample flips any of the model's {summary.counts.correct:,} {answers}"
    if not summary.bugs:
        return f"{clause}."
    bug_rate = summary.bugs[0].flip_rate
    return f"{clause}, and the top bug flips {bug_rate:.0%} of the rows that it concerns."


def format_small_percent(rate: float) -> str:
    """Give a rate under 1% a second decimal, so that it is not shown as zero."""
    return f"{rate:.2%}" if 0 < rate < 0.01 else f"{rate:.1%}"


def format_flip_rate(rate: float | None, interval: list[float] | None) -> str:
    if rate is None or not interval:
        return NOT_MEASURED
    low, high = (format_small_percent(bound).removesuffix("%") for bound in interval)
    return f"{format_small_percent(rate)} [{low}, {high}]"


def build_scan_tables(summary: ScanSummary) -> list[TableRows]:
    """Return the table of perturbations, then those of classes, slices and variants."""
    results = {name: result for name, result in summary.perturbations.items() if result.row_count}
    tables = [
        build_perturbation_table(summary),
        build_group_table("class", {name: result.by_class for name, result in results.items()}),
    ]
    tables += (
        build_group_table(
            column, {name: result.by_slice[column] for name, result in results.items()}
        )
        for column in summary.settings.slice_columns
    )
    tables += (build_variant_table(name, result) for name, result in results.items())
    return tables[:1] + [table for table in tables[1:] if len(table) > 1]


def build_perturbation_table(summary: ScanSummary) -> TableRows:
    results = summary.perturbations
    has_abstentions = any(result.abstention_rate for result in results.values())
    header = ["Perturbation", "Rows", "Flip rate"]
    header += ["Abstains"] if has_abstentions else []
    header += ["Accuracy without", "with"] if summary.settings.has_labels else []
    table = [header]
    for name, result in sorted(results.items(), key=lambda item: -(item[1].flip_rate or 0)):
        if not result.applicable_row_count:
            continue
        row = [name, f"{result.row_count:,}", format_flip_rate(result.flip_rate, result.interval)]
        row += [format_percent(result.abstention_rate)] if has_abstentions else []
        if summary.settings.has_labels:
            row += map(format_percent, (result.clean_accuracy, result.perturbed_accuracy))
        table.append(row)
    return table


def build_group_table(title: str, rates_by_group: RatesByGroup) -> TableRows:
    """A few groups get a column each. Otherwise the worst are listed, with their worst cause."""
    cells = {
        (group, name): rates
        for name, groups in rates_by_group.items()
        for group, rates in groups.items()
        if rates.row_count
    }
    groups = list(dict.fromkeys(group for group, _ in cells))
    if len(groups) <= MAX_GROUP_COLUMN_COUNT:
        table = [[f"Flip rate by {title}", *groups]]
        for name in dict.fromkeys(name for _, name in cells):
            row = (cells.get((group, name)) for group in groups)
            texts = (
                format_flip_rate(rates.flip_rate, rates.interval) if rates else NOT_MEASURED
                for rates in row
            )
            table.append([name, *texts])
        return table
    worst_by_group: dict[str, list[str]] = {}
    for (group, name), rates in sorted(cells.items(), key=lambda cell: _get_sort_key(cell[1])):
        flip_rate = format_flip_rate(rates.flip_rate, rates.interval)
        cause = name if rates.flip_rate else NOT_MEASURED
        worst_by_group.setdefault(group, [group, cause, f"{rates.row_count:,}", flip_rate])
    rows = list(worst_by_group.values())[:MAX_LISTED_GROUP_COUNT]
    heading = f"By {title}{_describe_truncation(len(rows), len(groups))}"
    return [[heading, "Worst perturbation", "Rows", "Flip rate"], *rows]


def build_variant_table(name: str, result: PerturbationSummary) -> TableRows:
    """List the variants by their largest shift of a score, and then by their flip rate."""
    variants = sorted(
        result.by_variant.items(),
        key=lambda item: (
            -max(_get_shift_sizes(item[1]).values(), default=0),
            *_get_sort_key(item[1]),
        ),
    )[:MAX_LISTED_VARIANT_COUNT]
    max_shifts: dict[str, float] = {}
    for _, variant in variants:
        for score_name, size in _get_shift_sizes(variant).items():
            max_shifts[score_name] = max(size, max_shifts.get(score_name, 0))
    score_names = sorted(max_shifts, key=max_shifts.__getitem__, reverse=True)
    score_names = score_names[:MAX_SCORE_COLUMN_COUNT]
    heading = f"By {name}{_describe_truncation(len(variants), len(result.by_variant))}"
    table = [[heading, "Rows", "Flip rate", *(f"Shift of {score}" for score in score_names)]]
    for variant_name, variant in variants:
        shifts = (variant.score_shifts.get(score_name) for score_name in score_names)
        table.append(
            [
                variant_name,
                f"{variant.row_count:,}",
                format_flip_rate(variant.flip_rate, variant.interval),
                *(f"{shift.mean:+z.3f}" if shift else NOT_MEASURED for shift in shifts),
            ]
        )
    return table


def list_scan_notes(summary: ScanSummary) -> list[str]:
    names = [
        name for name, result in summary.perturbations.items() if not result.applicable_row_count
    ]
    note = f"Not measured, because no row has anything for them to change: {', '.join(names)}."
    return [*summary.notes, note] if names else summary.notes


def _get_sort_key(rates: FlipRates | VariantSummary) -> tuple[float, float, int]:
    return -(rates.interval or [0])[0], -(rates.flip_rate or 0), -rates.row_count


def _get_shift_sizes(variant: VariantSummary) -> dict[str, float]:
    return {name: abs(shift.mean) for name, shift in variant.score_shifts.items()}


def _describe_truncation(listed_count: int, total_count: int) -> str:
    return f" (worst {listed_count} of {total_count:,})" if listed_count < total_count else ""
