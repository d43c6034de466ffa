"""`score` and `transfer`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textattack_dala.api.defaults import (
    DEFAULT_DATA_OPTIONS,
    DEFAULT_GRADING,
    DEFAULT_VICTIM_OPTIONS,
)
from textattack_dala.api.reviews import has_grading_options, review
from textattack_dala.api.runs import Run, publish_run, report
from textattack_dala.data import DataOptions
from textattack_dala.domain.errors import DalaError
from textattack_dala.evaluation.transfer import transfer_runs
from textattack_dala.pipeline.benchmark import update_benchmark_settings
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.external_results import ExternalResultsFile
from textattack_dala.pipeline.options import Grading
from textattack_dala.pipeline.regrading import build_run_grader, build_run_source, regrade_run
from textattack_dala.pipeline.runner import AttackRunner, run_attack
from textattack_dala.pipeline.score import ExternalResultsAttacker, ExternalResultsSource
from textattack_dala.storage.run_directory import list_runs
from textattack_dala.storage.transfer import TransferSummary
from textattack_dala.victims.factory import ModelSource
from textattack_dala.victims.options import ServerOptions, VictimOptions


def score(
    results: str | Path,
    *,
    model: ModelSource | None = None,
    out: str | Path | None = None,
    kit: str | Path | None = None,
    reviews: str | Path | None = None,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
    victim: VictimOptions = DEFAULT_VICTIM_OPTIONS,
    grading: Grading = DEFAULT_GRADING,
    trust_remote_code: bool = False,
) -> list[Run]:
    """Grade a run or a benchmark again in place, or grade another tool's results into `out`.

    Args:
        results: The directory of a run or a benchmark, or a file of original and edited texts.
        model: The victim. Required for a file, and for a run whose victim is code or a URL.
        out: The new run's directory. Required for a file, and not allowed for a run.
        kit: The kit's directory. For a run, by default its stored kit.
        reviews: A report's saved reviews, which are first merged into the run.
        rows: The layout and the label map of the file.
        victim: How `model` is called and how its outputs are interpreted.
        grading: The judge, the detectors and the gate. A run supplies the fields left unset.
        trust_remote_code: Whether transformers may run the model's code.

    Returns:
        The graded runs: one for each attack of a benchmark, and otherwise one.

    Example:
        >>> score("log.csv", model="./my-model", out="runs/theirs")[0].summary.valid_nasr
    """
    results = Path(results)
    if reviews:
        reviewed_runs = review(results, reviews, grading.gate)
        if not has_grading_options(grading, model, out, kit):
            return reviewed_runs
    if results.is_file() != bool(out) or (results.is_file() and model is None):
        raise DalaError("A file needs --model and --out. A run is graded in place, without --out.")
    if out:
        source = ExternalResultsSource(ExternalResultsFile(str(results), rows.layout), rows)
        config = PipelineConfig(
            model=model,
            victim=victim,
            trust_remote_code=trust_remote_code,
            response_cache_directory=Path(out),
            kit=kit,
            data=source,
            grading=grading,
        )
        pipeline = build_pipeline(config)
        attacker = ExternalResultsAttacker(source, pipeline.context)
        summary = run_attack(AttackRunner(pipeline), attacker, Path(out))
        return [publish_run(Path(out), summary, grading.gate)]
    directories = list_runs(results)
    first_run, settings = directories[0], directories[0].settings
    if settings.victim.form == "endpoint" and not victim.endpoint:
        raise DalaError("Name the run's --endpoint again: a run does not store it.")
    if settings.victim.form == "function" and model is None:
        raise DalaError(f"Name the run's victim again, with --model: {settings.model}.")
    stored_options = settings.victim.model_dump(
        include={"positive", "threshold", "prompt", "normalise"}, exclude_none=True
    )
    config = PipelineConfig(
        model=settings.model if model is None else model,
        victim=replace(victim, **stored_options),
        score_only=settings.score_only,
        trust_remote_code=trust_remote_code,
        is_model_from_user=model is not None,
        response_cache_directory=results,
        kit=kit or first_run.kit_directory,
        data=build_run_source(first_run, rows),
        aim=settings.finding_detectors if settings.must_evade else None,
        grading=grading.inherit_run_settings(settings),
        previous_settings=settings,
    )
    pipeline = build_pipeline(config)
    grader = build_run_grader(first_run, pipeline)
    runs = [
        publish_run(directory.path, regrade_run(directory, grader, pipeline.context), grading.gate)
        for directory in directories
    ]
    if first_run.path != results:
        update_benchmark_settings(results, directories)
        report(results)
    return runs


def transfer(
    run: str | Path,
    target: str,
    *,
    endpoint: str | None = None,
    prompt: str | None = None,
    label_names: Sequence[str] = (),
    out: str | Path | None = None,
    server: ServerOptions = DEFAULT_VICTIM_OPTIONS.server,
) -> list[TransferSummary]:
    """Replay the successes of a run against a zero-shot language model.

    Args:
        run: The directory of a run or a benchmark.
        target: The language model: a hub name, a directory, or its name at `endpoint`.
        endpoint: The URL of an OpenAI-compatible server.
        prompt: A prompt template, or the name of one of the paper's prompts.
        label_names: The answers that the model may give, in the order of the run's classes.
        out: The output directory. By default the results are stored inside `run`.
        server: The batching, concurrency, rate limit and retries for `endpoint`.

    Returns:
        One summary for each run.

    Example:
        >>> transfer("runs/before", "google/flan-t5-base")[0].asr
    """
    options = VictimOptions(prompt=prompt, endpoint=endpoint, server=server)
    return transfer_runs(Path(run), target, options, label_names, Path(out) if out else None)
