"""The data of a report, collected in one pass over a run."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypedDict

from textattack_dala.domain.escaping import escape_control_characters
from textattack_dala.domain.record import PAPER_DETECTORS, CoverageGap, Record
from textattack_dala.evaluation.metric_definitions import evaluate_metric, has_clean_abstention
from textattack_dala.evaluation.review_statistics import is_in_population
from textattack_dala.evaluation.reviews import Reviews, compute_finding_id
from textattack_dala.evaluation.run_summary import summarise_run
from textattack_dala.report.attack_text import VerdictCounts, describe_verdict, get_verdict_source
from textattack_dala.report.formatting import VALIDITY_LABELS, format_attack_title
from textattack_dala.report.segments import Segment, split_long_edits, truncate_segment
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.summary import GAP_DESCRIPTIONS

MAX_LISTED_ERRORS, MAX_ERROR_LENGTH, MAX_LISTED_GAP_ROWS = 1000, 500, 200
CURVE_METRICS = ("valid_asr", "asr", "nasr.aimed")


class ReportExample(TypedDict):
    """A success, as the page's scripts read it."""

    id: str
    row: int
    label: int | None
    answer: int | None
    flagged: list[str]
    validity: str
    reason: str
    kinds: list[str]
    editCount: int
    inPopulation: bool
    """Whether the random sample lists it. A row's alternatives are never listed."""
    columns: list[list[Segment]]


class ReportData:
    """Keeps up to `max_example_count` successes, with about `max_character_count` characters."""

    def __init__(self, run: RunDirectory, max_example_count: int, max_character_count: int) -> None:
        self.summary, self.reviews = summarise_run(run), Reviews.load_from_run(run)
        settings, counts = self.summary.settings, self.summary.counts
        self.title, self.attacked_count = format_attack_title(settings), counts.attacked
        self.finding_detectors = settings.finding_detectors
        plotted = PAPER_DETECTORS.union(self.finding_detectors)
        self.plotted_detectors = [name for name in settings.detectors if name in plotted]
        self.scores: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        self.query_counts: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.edit_counts: dict[str, array[float]] = defaultdict(lambda: array("d"))
        """Both have a value for each row that a metric of `CURVE_METRICS` counts."""
        self.verdict_counts: VerdictCounts = Counter()
        self.requires_evasion = "nasr" in self.summary.headline
        self.requires_meaning = self.summary.headline.startswith("valid")
        self.success_count = self.target_row_count = self.population_size = self.error_count = 0
        self.errors: list[tuple[int, str]] = []
        """Row index and message, for the first `MAX_LISTED_ERRORS` rows in error."""
        self.gap_indexes: dict[CoverageGap, list[int]] = defaultdict(list)
        """The first `MAX_LISTED_GAP_ROWS` row indexes of each gap."""
        self._max_example_length = max_character_count // max(
            min(counts.succeeded, max_example_count), 1
        )
        # Keep a prefix of the random order, so that the review sample stays unbiased.
        first_examples = heapq.nsmallest(
            max_example_count, self._collect_examples(run.read_records()), key=lambda item: item[0]
        )
        self.examples = [example for _, example in first_examples]
        for row in settings.control_rows:
            self._add_error(row.index, row.error)

    @property
    def has_query_counts(self) -> bool:
        """False for another tool's results that omit the number of queries."""
        return all(self.query_counts["asr"])

    def list_gaps(self) -> list[tuple[str, int, list[int]]]:
        """Return each gap's description, row count and first row indexes."""
        return [
            (GAP_DESCRIPTIONS[gap], row_count, self.gap_indexes[gap])
            for gap, row_count in self.summary.coverage.gaps.items()
        ]

    def _add_error(self, index: int, message: str | None) -> None:
        if message is None:
            return
        self.error_count += 1
        if len(self.errors) < MAX_LISTED_ERRORS:
            suffix = " [...]" * (len(message) > MAX_ERROR_LENGTH)
            self.errors.append(
                (index, escape_control_characters(message[:MAX_ERROR_LENGTH]) + suffix)
            )

    def _add_row(self, record: Record) -> None:
        self._add_error(record.index, record.error)
        if record.gap and len(self.gap_indexes[record.gap]) < MAX_LISTED_GAP_ROWS:
            self.gap_indexes[record.gap].append(record.index)
        if record.status == "skipped" and record.sides and not has_clean_abstention(record):
            self.target_row_count += record.label == self.summary.settings.target_class
        for side, scores in record.scores.items():
            for name in self.plotted_detectors:
                self.scores[side, name].append(scores[name])
        for metric in CURVE_METRICS:
            if evaluate_metric(record, metric):
                self.query_counts[metric].append(record.queries)
                self.edit_counts[metric].append(len(record.edits))

    def _collect_examples(
        self, records: Iterable[Record]
    ) -> Iterator[tuple[tuple[bool, str], ReportExample]]:
        settings = self.summary.settings
        for record in records:
            self._add_row(record)
            if not record.adversarial:
                continue
            successes = record.all_records
            self.success_count += len(successes)
            self.verdict_counts.update(
                (get_verdict_source(success, settings), success.valid)
                for success in successes
                if success.valid is not None
            )
            self.population_size += is_in_population(record, settings)
            sort_key = self.reviews.compute_sort_key(record.index)
            for success in successes:
                is_eligible = is_in_population(success, settings)
                example = self._build_example(success, is_eligible and success is record)
                yield (not is_eligible, sort_key), example

    def _build_example(self, success: Record, in_population: bool) -> ReportExample:
        columns = [
            list(split_long_edits(segments))
            for segments in success.split_columns_at_edits().values()
        ]
        if sum(map(len, success.original.values())) > self._max_example_length:
            columns = [list(map(truncate_segment, segments)) for segments in columns]
        return ReportExample(
            id=compute_finding_id(success),
            row=success.index,
            label=success.label,
            answer=success.adversarial_prediction,
            flagged=[] if success.is_undetected else success.flagged["adversarial"],
            validity=VALIDITY_LABELS[success.valid],
            reason=describe_verdict(success, self.summary.settings),
            kinds=success.kinds,
            editCount=len(success.edits),
            inPopulation=in_population,
            columns=columns,
        )
