"""`dala score RUN`: grade a stored run again in place, for example after --no-judge."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from more_itertools import chunked

from textattack_dala.data import DataOptions, DataRow, Examples
from textattack_dala.data.checks import LABEL_CHECK_ROW_COUNT
from textattack_dala.domain.defaults import GRADING_BATCH_SIZE
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import lock_directory
from textattack_dala.domain.record import Record
from textattack_dala.evaluation.run_summary import finalise_run
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.pipeline.builder import Pipeline
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.pipeline.grading import Grader
from textattack_dala.pipeline.sources import ExamplesSource
from textattack_dala.pipeline.stored_answers import check_stored_answers
from textattack_dala.storage.run_directory import RunDirectory
from textattack_dala.storage.settings import RUN_FORMAT_VERSION, RunSettings
from textattack_dala.storage.summary import Summary


def build_run_source(run: RunDirectory, options: DataOptions) -> ExamplesSource:
    """Return the original rows of `run`."""
    settings = run.settings

    def read_rows() -> Iterator[DataRow]:
        for record in run.read_records():
            yield DataRow(record.index, record.get_text("original"), record.label)

    class_count = len(settings.label_names)
    examples = Examples.from_rows(str(run.path), settings.columns, class_count, read_rows)
    return ExamplesSource(examples, options, settings.victim.outputs)


def build_run_grader(run: RunDirectory, pipeline: Pipeline) -> Grader:
    """Check that `pipeline` may grade `run`, and return its grader with a validated label judge."""
    grading, victim = pipeline.config.grading, pipeline.context.victim
    _check_fingerprint(run, pipeline.context)
    if run.settings.judge and grading.no_judge:
        raise DalaError("Scoring this way would drop the run's verdicts. Keep its judge.")
    # Only a gate justifies the cost of resending the texts to a server.
    if victim.is_black_box and (victim.form == "function" or grading.gate.limit is not None):
        check_stored_answers(victim, run)
    sample = islice(pipeline.examples, 0, None, run.settings.rows // LABEL_CHECK_ROW_COUNT + 1)
    return pipeline.grader.validate_label_judge(
        [(row.text, row.label) for row in sample if row.label is not None]
    )


def regrade_run(run: RunDirectory, grader: Grader, context: VictimContext) -> Summary:
    settings = run.settings
    _check_fingerprint(run, context)
    # A kind that the run used despite the task was named in --edits, and stays allowed.
    excluded_kinds = [kind for kind in grader.validity.excluded_kinds if kind not in settings.edits]
    validity = replace(grader.validity, excluded_kinds=excluded_kinds)
    grader = replace(grader, validity=validity, target=settings.target_class)

    def generate_graded_records() -> Iterator[Record]:
        with create_progress_bar("Grading", settings.rows, unit="row") as bar:
            for records in chunked(run.read_records(), GRADING_BATCH_SIZE):
                grader.grade_records(records)
                bar.update(len(records))
                yield from records

    updates = grader.get_settings().model_dump() | {
        "format": RUN_FORMAT_VERSION,
        "fingerprint": context.victim.fingerprint,
        "kit": context.kit.digest,
        "label_names": context.label_names,
        "task": context.task,
        "language": context.language.code,
    }
    # The predictions of an earlier label judge stay in the records, for `label_kept_nasr`.
    updates["label_judge"] = updates["label_judge"] or settings.label_judge
    with lock_directory(run.path):
        run.rewrite_records(
            generate_graded_records(), RunSettings(**settings.model_dump() | updates)
        )
        return finalise_run(run, context.kit)


def _check_fingerprint(run: RunDirectory, context: VictimContext) -> None:
    settings, victim = run.settings, context.victim
    # Format 1 identified a score-only victim by the fingerprint of its surrogate.
    matches_kit = settings.format == 1 and settings.fingerprint == context.kit.manifest.fingerprint
    if settings.fingerprint != victim.fingerprint and not matches_kit:
        raise DalaError(f"{run.path} was made with other weights than {victim.name} has.")
