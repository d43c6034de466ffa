"""Scan every row in chunks, so that an interrupted scan resumes with identical results."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import cache

from more_itertools import take

from textattack_dala.data.checks import LABEL_CHECK_ROW_COUNT
from textattack_dala.evaluation.bugs.finder import build_bug_config, find_bugs
from textattack_dala.evaluation.bugs.inputs import BugFlip, BugRow
from textattack_dala.evaluation.scan.outcomes import generate_flips
from textattack_dala.evaluation.scan.summary import summarise_scan
from textattack_dala.evaluation.separation import BALANCED_SAMPLE_SIZE
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.pipeline.control_rows import select_control_rows
from textattack_dala.pipeline.scan.answers import query_victim
from textattack_dala.pipeline.scan.builder import ScanPipeline
from textattack_dala.pipeline.scan.scanner import Scanner, split_into_chunks
from textattack_dala.pipeline.scan.stored_answers import check_stored_scan
from textattack_dala.storage.bugs import BugConfig, BugResults
from textattack_dala.storage.run_directory import RESULTS_FILENAME, RunDirectory
from textattack_dala.storage.scan import ScanRow, ScanSummary
from textattack_dala.storage.scan_directory import ScanDirectory

logger = logging.getLogger(__name__)


def run_scan(pipeline: ScanPipeline, is_gated: bool) -> ScanSummary:
    """Start or resume the scan, write flips.jsonl, and return the summary without checks.

    The caller holds the lock on the directory, and writes summary.json.
    """
    directory, run = ScanDirectory(pipeline.config.out), RunDirectory(pipeline.config.out)
    bug_config = build_bug_config(pipeline.max_query_count, pipeline.config.rows.seed)
    _log_query_cost(pipeline, bug_config)
    if not directory.exists:
        pipeline.check_labels()
    run.initialise_run(pipeline.settings)
    _discard_unverified_rows(pipeline, directory, is_gated)
    finished_indexes = run.compact_results(ScanRow, lambda row: row.error is None)
    if directory.is_finished and len(finished_indexes) == len(pipeline.rows):
        return directory.summary
    directory.delete_derived_files()
    _scan_pending_rows(pipeline, run, finished_indexes)
    if finished_indexes:
        run.compact_results(ScanRow)
    settings = pipeline.settings
    summary = summarise_scan(directory.read_rows(), settings, _classify_control_rows(pipeline))
    summary.notes += pipeline.notes
    directory.write_flips(
        flip for row in directory.read_rows() for flip in generate_flips(row, settings.heads)
    )
    bug_results = _find_scan_bugs(pipeline, directory, bug_config)
    summary.bugs, summary.bug_search = bug_results.bugs, bug_results.bug_search
    return summary


def _log_query_cost(pipeline: ScanPipeline, bug_config: BugConfig) -> None:
    row_count, query_count = len(pipeline.rows), pipeline.max_query_count
    check_count = LABEL_CHECK_ROW_COUNT + BALANCED_SAMPLE_SIZE
    logger.info(
        f"This may cost up to {query_count + bug_config.max_query_count:,} queries: "
        f"{query_count // row_count} for each of {row_count:,} rows, and "
        f"{bug_config.max_query_count:,} to measure bugs. Checks add about {check_count}."
    )


def _discard_unverified_rows(
    pipeline: ScanPipeline, directory: ScanDirectory, is_gated: bool
) -> None:
    """A black box may have changed under the same fingerprint.

    A gate therefore scans it again. Otherwise a sample of the stored answers is verified, except
    when an unfinished scan of a server resumes, which must not send a text twice.
    """
    victim = pipeline.victim
    if not victim.is_black_box:
        return
    if is_gated and directory.is_finished:
        logger.info("%s is finished. The gate scans its rows again.", directory.path)
        directory.delete_derived_files()
        victim.clear_response_cache()
        (directory.path / RESULTS_FILENAME).write_bytes(b"")
    elif directory.is_finished or victim.form == "function":
        check_stored_scan(pipeline.reader, directory)


def _scan_pending_rows(pipeline: ScanPipeline, run: RunDirectory, finished: set[int]) -> None:
    """A chunk with a missing row is scanned in full, so that its batches are the same."""
    scanner = Scanner(pipeline.reader, pipeline.sampler)
    stored_rows = run.read_lines(ScanRow)
    with (
        closing(stored_rows),
        create_progress_bar("Scanning", len(pipeline.rows), len(finished), "row") as bar,
    ):
        for chunk in split_into_chunks(pipeline.rows):
            stored_chunk = take(sum(row.index in finished for row in chunk), stored_rows)
            if len(stored_chunk) == len(chunk):
                for row in stored_chunk:
                    scanner.cache_row(row)
                continue
            results = [row for row in scanner.scan_rows(chunk) if row.index not in finished]
            run.append_records(results)
            bar.update(len(results))


def _classify_control_rows(pipeline: ScanPipeline) -> list[ScanRow]:
    """Classify clean rows outside -n, so that the check of separation covers every class."""
    class_count = len(pipeline.settings.heads[0].class_names)
    selected_rows = select_control_rows(pipeline.rows.examples, class_count, None)
    if not selected_rows:
        return []
    rows = pipeline.rows.read_unselected_rows({row.source_index for row in selected_rows})
    table = query_victim(pipeline.reader, [row.text for row in rows])
    return [
        row.model_copy(update={"predictions": table.get_classes(row.text)})
        for row in rows
        if row.text not in table.errors
    ]


def _find_scan_bugs(
    pipeline: ScanPipeline, directory: ScanDirectory, config: BugConfig
) -> BugResults:
    """For a multi-label victim, bugs concern its labels, and not whether any label is present."""
    first_head, names = int(pipeline.settings.is_multi_label), pipeline.sampler.config.names
    intern_tuple = cache(tuple)  # Few are distinct, and every row stays in memory.
    rows = [
        BugRow(
            row.index,
            row.text,
            intern_tuple(labels),
            intern_tuple(
                tuple(
                    row.samples[name].answered_count if name in row.samples else 0 for name in names
                )
            ),
        )
        for row in directory.read_rows()
        if set(labels := row.correct_classes[first_head:]) != {None}
    ]

    def generate_bug_flips() -> Iterator[BugFlip]:
        for row in directory.read_rows():
            for name, samples in row.samples.items():
                for sample in samples.changed:
                    flipped_heads = row.list_flipped_heads(sample.predictions)
                    heads = tuple(head - first_head for head in flipped_heads if head >= first_head)
                    if heads:
                        yield BugFlip(row.index, sample.get_edits(), name, heads)

    return find_bugs(
        pipeline.victim,
        rows,
        generate_bug_flips(),
        columns=pipeline.settings.columns,
        sampling=pipeline.sampler.config,
        config=config,
        label_names=pipeline.settings.heads[0].class_names,
    )
