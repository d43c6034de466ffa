"""Attack every row of a data set in chunks, so that an interrupted run can resume."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Set
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from more_itertools import chunked, grouper, peekable

from textattack_dala.data import DataRow
from textattack_dala.data.checks import LABEL_CHECK_ROW_COUNT, check_label_order
from textattack_dala.domain.files import lock_directory
from textattack_dala.domain.record import Record
from textattack_dala.evaluation.metrics import summarise_records
from textattack_dala.evaluation.run_summary import finalise_run
from textattack_dala.inference.distributed import gather_json, run_on_main_process
from textattack_dala.inference.model_thread import map_overlapped
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.inference.readings import NO_ANSWER
from textattack_dala.inference.runtime import get_process_state
from textattack_dala.kit.kit import build_small_sample_note
from textattack_dala.pipeline.attack import Attack
from textattack_dala.pipeline.attack_bugs import find_attack_bugs
from textattack_dala.pipeline.attackers import Attacker, BatchedAttacker, ProgressCallback
from textattack_dala.pipeline.builder import Pipeline
from textattack_dala.pipeline.chunk_processor import ChunkProcessor
from textattack_dala.pipeline.chunks import (
    OVERLAPPED_CHUNK_COUNT,
    is_latency_bound,
    split_into_chunks,
    split_into_stages,
)
from textattack_dala.pipeline.control_rows import classify_control_rows
from textattack_dala.pipeline.stored_answers import check_stored_answers
from textattack_dala.storage.bug_file import BUGS_FILENAME
from textattack_dala.storage.label_file import write_label_cells
from textattack_dala.storage.run_directory import SUMMARY_FILENAME, RunDirectory
from textattack_dala.storage.schemas import write_model
from textattack_dala.storage.settings import RunSettings, SharedRunSettings
from textattack_dala.storage.summary import Summary

logger = logging.getLogger(__name__)
TRAINING_OVERLAP_WARNING_FRACTION = 0.05
type RecordReader = Callable[[int], Sequence[Record]]


class AttackRunner:
    """Runs one or more attackers on the rows of a pipeline, and grades their outcomes.

    The constructor checks the labels and the label judge against a sample of the rows.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        chunk_rows: int | None = None,
        on_record: Callable[[Record], object] | None = None,
    ) -> None:
        context, examples, grader = pipeline.context, pipeline.examples, pipeline.grader
        self.context, self.victim, self.examples = context, context.victim, examples
        self.grading = pipeline.config.grading
        self.chunk_rows, self.on_record = chunk_rows, on_record
        self.sample = examples.sample_rows(LABEL_CHECK_ROW_COUNT)
        labelled_rows = [(row.text, row.label) for row in self.sample if row.label is not None]
        if not self.grading.trust_labels:
            examples.check_unlabelled_marker()
        if labelled_rows and not self.grading.trust_labels:
            texts, labels = zip(*labelled_rows, strict=True)
            predictions = [
                NO_ANSWER if prediction is None else prediction
                for prediction in context.reader.predict_classes(texts)
            ]
            check_label_order(predictions, labels, context.label_names)
        self.control_rows = classify_control_rows(context.reader, examples, grader.target)
        self.grader = grader.validate_label_judge(labelled_rows)

    def build_attacker(self, attack: Attack) -> Attacker:
        attack.check_language(row.text for row in self.sample)
        return BatchedAttacker(attack)

    def get_settings(self) -> SharedRunSettings:
        return SharedRunSettings(
            model=self.victim.name,
            fingerprint=self.victim.fingerprint,
            victim=self.victim.settings,
            score_only=self.victim.score_only,
            stand_in=self.context.kit.surrogate_name,
            kit=self.context.kit.digest,
            data_digest=self.examples.digest,
            rows=len(self.examples),
            columns=list(self.examples.columns),
            has_labels=self.examples.has_labels,
            label_names=self.context.label_names,
            task=self.context.task,
            language=self.context.language.code,
            seed=self.examples.options.seed,
            chunk_rows=self.chunk_rows,
            control_rows=self.control_rows,
            **self.grader.get_settings().model_dump(),
        )

    def build_run_settings(self, attacker: Attacker) -> RunSettings:
        kit = self.context.kit
        settings = RunSettings.from_parts(attacker.get_settings(), self.get_settings())
        settings.notes += filter(None, [build_small_sample_note(kit), *self.grader.detection.notes])
        overlap = kit.compute_training_overlap([row.text for row in self.sample])
        is_training_file = kit.manifest.settings.get("data") == self.examples.digest
        if overlap >= TRAINING_OVERLAP_WARNING_FRACTION or (
            is_training_file and not kit.surrogate_name
        ):
            settings.notes.append(
                "These are the kit's training rows, or some of them are. They look more normal to "
                "its detectors than new rows would, so measure on rows that it has not seen."
            )
        return settings

    def keep_reusable_rows(self, run: RunDirectory) -> set[int]:
        """Delete the results that must be recomputed, and return the indexes of the others.

        A black box must still give the stored answers. For an unfinished run of a server, that is
        checked only under a gate, so that no answer is paid for twice. The check only samples its
        behaviour, so a gate on a complete run also attacks every row without a success again.
        """
        indexes, victim = {row.source_index for row in self.examples}, self.victim
        is_finished = (run.path / SUMMARY_FILENAME).exists()
        reusable_statuses = {"succeeded", "skipped"}
        is_gated = victim.is_black_box and self.grading.gate.limit is not None
        is_sampled = not is_finished and victim.form != "function"  # A query may cost money.
        if victim.is_black_box and (is_gated or not is_sampled):
            check_stored_answers(victim, run, is_sampled=is_sampled)
        if is_gated and is_finished and not any(record.error for record in run.read_records()):
            logger.info("%s is finished. The gate attacks its unbroken rows again.", run.path)
            victim.clear_response_cache()
        else:
            reusable_statuses |= {"failed", "unmeasured"}
        return run.compact_results(
            Record, lambda record: record.index in indexes and record.status in reusable_statuses
        )

    def split_rows(
        self, attacker: Attacker, rows: Iterable[DataRow]
    ) -> Iterator[Sequence[DataRow]]:
        if self.chunk_rows:
            return chunked(rows, self.chunk_rows)
        return split_into_chunks(rows, attacker.expected_query_count, self.victim.parameter_count)

    def iterate_stages(
        self,
        attacker: Attacker,
        read_records: RecordReader,
        finished_indexes: Set[int] = frozenset(),
    ) -> Iterator[tuple[Attacker, Iterator[Sequence[DataRow]]]]:
        """Yield the unfinished chunks of each stage, with an attacker that has learnt from the
        earlier stages. `read_records(index)` returns the records before the row `index`.
        """
        learner = attacker if isinstance(attacker, BatchedAttacker) else None
        boundaries = learner.attack.settings.memory.update_row_counts if learner else ()
        for rows in map(peekable, split_into_stages(self.examples, boundaries)):
            first_row = rows.peek(None)
            chunks = peekable(
                chunk
                for chunk in self.split_rows(attacker, rows)
                if any(row.source_index not in finished_indexes for row in chunk)
            )
            if first_row and chunks:
                if learner and boundaries:
                    attacker = learner.copy_with_memory(read_records(first_row.source_index))
                yield attacker, chunks

    def process_chunks(
        self, attacker: Attacker, chunks: Iterable[Sequence[DataRow]], on_end: ProgressCallback
    ) -> closing[Generator[list[Record]]]:
        """Return a context with the records of each of `chunks`, in order."""
        examples = self.examples
        processor = ChunkProcessor(
            attacker, self.grader, examples.columns, examples.has_labels, on_end
        )
        is_overlapped = isinstance(attacker, BatchedAttacker) and is_latency_bound(self.victim)
        worker_count = OVERLAPPED_CHUNK_COUNT if is_overlapped else 1
        return closing(map_overlapped(processor.process_chunk, chunks, worker_count))

    def run_in_memory(self, attacker: Attacker) -> tuple[list[Record], Summary]:
        """Attack every row without writing a run directory."""
        records: list[Record] = []
        for stage_attacker, chunks in self.iterate_stages(attacker, lambda _: records):
            with self.process_chunks(stage_attacker, chunks, lambda: None) as results:
                for chunk_records in results:
                    records.extend(self.emit_records(chunk_records))
        summary = summarise_records(records, self.build_run_settings(attacker))
        bug_results = find_attack_bugs(records, attacker, self.context)
        return records, summary.model_copy(update=dict(bug_results or {}))

    def emit_records(self, records: list[Record]) -> list[Record]:
        if self.on_record:
            for record in records:
                self.on_record(record)
        return records


def run_attack(runner: AttackRunner, attacker: Attacker, output_directory: Path) -> Summary:
    """Start or resume the run in `output_directory`, and return its summary.

    A chunk with a missing or errored row is attacked again in full. Resuming, or adding processes,
    therefore batches the same rows together. What a stage learns comes from the stored records.
    """
    run, state = RunDirectory(output_directory), get_process_state()
    settings, bugs_path = runner.build_run_settings(attacker), output_directory / BUGS_FILENAME
    with ExitStack() as exit_stack:

        def initialise_directory() -> list[int]:
            exit_stack.enter_context(lock_directory(output_directory))
            run.initialise_run(settings)
            write_label_cells(output_directory, runner.examples)
            return list(runner.keep_reusable_rows(run))

        finished_indexes = set(run_on_main_process(initialise_directory))

        def read_earlier_records(end_index: int) -> list[Record]:
            items = run_on_main_process(
                lambda: [r.model_dump() for r in run.read_records() if r.index < end_index]
            )
            return [Record(**item) for item in items]

        def save_records(local_records: list[Record]) -> None:
            items = [r.model_dump() for r in local_records if r.index not in finished_indexes]
            records = [Record(**item) for part in gather_json(items) for item in part]
            if state.is_main_process:
                bugs_path.unlink(missing_ok=True)
                run.append_records(records)
                runner.emit_records(records)
            finished_indexes.update(record.index for record in records)
            bar.update(max(len(finished_indexes) - bar.n, 0))

        def count_finished_row() -> None:
            bar.update(min(row_count - bar.n, 1))  # A retried row ends twice.

        row_count = len(runner.examples)
        stages = runner.iterate_stages(attacker, read_earlier_records, finished_indexes)
        with create_progress_bar(settings.attack, row_count, len(finished_indexes), "row") as bar:
            for stage_attacker, chunks in stages:
                # Each process gets equally many chunks, so that each joins every `gather_json`.
                groups = grouper(chunks, state.num_processes, fillvalue=())
                own_chunks = (group[state.process_index] for group in groups)
                with runner.process_chunks(
                    stage_attacker, own_chunks, count_finished_row
                ) as results:
                    for records in results:
                        save_records(records)

        def finish_run() -> dict[str, Any]:
            if not bugs_path.exists() and (
                bug_results := find_attack_bugs(run.read_records(), attacker, runner.context)
            ):
                write_model(bugs_path, bug_results)
            return finalise_run(run, runner.context.kit).model_dump()

        return Summary(**run_on_main_process(finish_run))
