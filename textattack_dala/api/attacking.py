"""`attack` and `benchmark`."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from textattack_dala.api.defaults import (
    DEFAULT_DATA_OPTIONS,
    DEFAULT_GRADING,
    DEFAULT_VICTIM_OPTIONS,
)
from textattack_dala.api.fitting import build_kit_fitter
from textattack_dala.api.runs import Run, publish_run, report
from textattack_dala.data import DataOptions, DataSource
from textattack_dala.data.checks import FALLBACK_CALIBRATION_ROW_COUNT, LABEL_CHECK_ROW_COUNT
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.extras import require_textattack
from textattack_dala.domain.record import Record
from textattack_dala.domain.text import convert_to_text
from textattack_dala.edits import EditKind
from textattack_dala.evaluation.separation import BALANCED_SAMPLE_SIZE
from textattack_dala.inference.distributed import run_on_main_process
from textattack_dala.pipeline.attackers import Attacker
from textattack_dala.pipeline.benchmark import run_benchmark
from textattack_dala.pipeline.builder import Pipeline, build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.detector_selection import select_aimed_detectors
from textattack_dala.pipeline.options import Grading
from textattack_dala.pipeline.runner import AttackRunner, run_attack
from textattack_dala.pipeline.sources import SingleTextSource, TableSource
from textattack_dala.search.settings import DEFAULT_PRESET, PRESETS, AimAt, parse_attack_names
from textattack_dala.victims.factory import ModelSource
from textattack_dala.victims.options import VictimOptions
lazy from textattack_dala.plugin.baselines.attacker import SequentialAttacker
lazy from textattack_dala.plugin.baselines.recipes import BaselineOptions, build_baseline
lazy from textattack_dala.plugin.wrappers import BatchedWrapper

logger = logging.getLogger(__name__)


def attack(
    model: ModelSource,
    data: DataSource | None = None,
    *,
    text: str | Sequence[str] | None = None,
    out: str | Path | None = None,
    kit: str | Path | None = None,
    train: DataSource | None = None,
    preset: str = DEFAULT_PRESET,
    edits: Sequence[str | EditKind] | None = None,
    paraphrases: str | Path | None = None,
    findings_per_row: int = 1,
    query_budget: int | None = None,
    adapter: bool = True,
    aim: Sequence[str] | None = None,
    aim_at: AimAt = "edge",
    target: str | int | None = None,
    protect: Sequence[str] = (),
    edit_columns: Sequence[str] = (),
    unmasked: bool = False,
    score_only: bool = False,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
    victim: VictimOptions = DEFAULT_VICTIM_OPTIONS,
    grading: Grading = DEFAULT_GRADING,
    chunk_rows: int | None = None,
    trust_remote_code: bool = False,
    on_record: Callable[[Record], object] | None = None,
) -> Run:
    """Search for edits that change a classifier's predictions, and grade them.

    Args:
        model: A hub name, a directory, FILE.py:NAME, a URL, or a function or model object.
        data: A file, a data set or a sequence of mappings. Give either `data` or `text`.
        text: One text, or two strings for a pair.
        out: The directory for the results and the report. Repeating the call resumes the run.
            With None, the results stay in memory.
        kit: The kit's directory. By default $DALA_KIT, the cached kit or the shipped kit.
        train: Training rows, on which a kit is fitted before the attack.
        preset: "standard", "evade" or "paper".
        edits: Names of edit kinds, or `EditKind` instances. They replace the preset's kinds.
        paraphrases: A file from `paraphrase`. It adds the kind `paraphrase` to "standard".
        findings_per_row: The maximum number of findings for each row.
        query_budget: The maximum number of queries for each row. A black box has a default.
        adapter: Whether the kit's adapter ranks the candidates.
        aim: The names of the detectors that a finding must pass.
        aim_at: "edge" aims just inside the thresholds, and "middle" at the median clean score.
        target: The class, by name or index, that a flip must reach.
        protect: Words that no edit may change.
        edit_columns: The names of the columns that may change. By default, all of them.
        unmasked: Whether `word` reads its candidates from the unmasked text.
        score_only: Whether to attack a transformers classifier without its gradients.
        rows: How `data` is read and sampled.
        victim: How `model` is called and how its outputs are interpreted.
        grading: The judge, the detectors and the gate.
        chunk_rows: The number of rows that are attacked and saved together.
        trust_remote_code: Whether transformers may run the model's code.
        on_record: Called with each row's record as soon as it is graded.

    Returns:
        The run, with its summary, its records and the result of the gate.

    Raises:
        DalaError: An argument, the data or the model is invalid.

    Example:
        >>> run = attack("./my-model", "test.csv", edits=["typo"], rows=DataOptions(count=100))
        >>> run.summary.valid_asr, [finding.adversarial for finding in run.findings()]
        >>> attack(my_pipeline, "test.csv", target="ham", edits=["typo", "disguise"])
    """
    if (data is None) == (text is None):
        raise DalaError("Give either data or a text.")
    needs_paper_adapter = adapter and preset == "paper"
    config = PipelineConfig(
        model=model,
        victim=victim,
        score_only=score_only,
        trust_remote_code=trust_remote_code,
        response_cache_directory=Path(out) if out else None,
        kit=kit,
        fit_kit=build_kit_fitter(train, kit, rows, grading, needs_paper_adapter),
        data=SingleTextSource(convert_to_text(text or ""), rows)
        if data is None
        else TableSource(data, rows),
        preset=preset,
        edits=edits,
        paraphrases=paraphrases,
        adapter=adapter,
        aim=aim,
        aim_at=aim_at,
        target=None if target is None else str(target),
        protect=protect,
        edit_columns=edit_columns,
        findings_per_row=findings_per_row,
        query_budget=query_budget,
        unmasked=unmasked,
        seed=rows.seed,
        grading=grading,
    )
    pipeline = build_pipeline(config)
    _log_query_cost(pipeline)
    preset_attack = pipeline.attack  # Reject invalid edits or aim before a judge is loaded.
    runner = AttackRunner(pipeline, chunk_rows, on_record)
    attacker = runner.build_attacker(preset_attack)
    if out:
        return publish_run(Path(out), run_attack(runner, attacker, Path(out)), grading.gate)
    records, summary = runner.run_in_memory(attacker)
    return Run(summary, grading.gate.find_failure(summary), None, records)


def benchmark(
    model: ModelSource,
    data: DataSource,
    *,
    out: str | Path,
    kit: str | Path | None = None,
    train: DataSource | None = None,
    attacks: Sequence[str] = (),
    edits: Sequence[str | EditKind] | None = None,
    paraphrases: str | Path | None = None,
    aim: Sequence[str] | None = None,
    target: str | int | None = None,
    query_budget: int | None = None,
    synonyms: Path | None = None,
    bert_attack_k: int = 8,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
    victim: VictimOptions = DEFAULT_VICTIM_OPTIONS,
    grading: Grading = DEFAULT_GRADING,
    chunk_rows: int | None = None,
    trust_remote_code: bool = False,
) -> list[Run]:
    """Run the presets and the baselines on the same rows, with the same detectors and judge.

    An argument that is not listed here has the meaning that it has in `attack`.

    Args:
        model: The victim, as in `attack`.
        data: The rows, as in `attack`.
        out: Each attack gets a subdirectory of `out`, and the report compares them.
        attacks: Names of presets and baselines, with suffixes such as "+no-adapter" or "+goal".
            By default, every preset and the faster baselines.
        edits: The edit kinds of `standard`. Their certificates apply to every attack's edits.
        synonyms: A JSON file of word lists, for TextFooler and TextBugger.
        bert_attack_k: The number of candidates for each token in BERT-Attack.

    Returns:
        One run for each attack, in the order of `attacks`.

    Example:
        >>> benchmark("./my-model", "test.csv", out="runs/all", attacks=["standard", "textbugger"])
    """
    names, out = parse_attack_names(attacks), Path(out)
    if baselines := [name for name in names if name.split("+")[0] not in PRESETS]:
        require_textattack(f"The baseline {baselines[0]}")
    needs_paper_adapter = bool(attacks) and "paper" in names
    config = PipelineConfig(
        model=model,
        victim=victim,
        trust_remote_code=trust_remote_code,
        response_cache_directory=out,
        kit=kit,
        fit_kit=build_kit_fitter(train, kit, rows, grading, needs_paper_adapter),
        data=TableSource(data, rows),
        edits=edits,
        paraphrases=paraphrases,
        aim=aim or None,
        target=None if target is None else str(target),
        query_budget=query_budget,
        seed=rows.seed,
        grading=grading,
    )
    pipeline = build_pipeline(config)
    context, target_class = pipeline.context, pipeline.target_class
    if "paper" in names and len(names) > 1 and "paper" not in context.kit.parts:
        logger.warning("Skipping `paper`. %s", context.kit.describe_missing_adapter("paper"))
        names.remove("paper")
    _log_query_cost(pipeline, len(names))
    detectors = pipeline.detector_set.detectors
    aimed_detectors = select_aimed_detectors(detectors, config.aimed_detector_names)
    runner = AttackRunner(pipeline, chunk_rows)

    def build_attacker(name: str) -> Attacker:
        base_name, *suffixes = name.split("+")
        if base_name in PRESETS:
            return runner.build_attacker(pipeline.build_preset_attack(base_name, not suffixes))
        options = BaselineOptions(
            "stock" in suffixes,
            synonyms,
            bert_attack_k,
            aimed_detectors if "goal" in suffixes else [],
            target_class,
        )
        baseline = build_baseline(base_name, BatchedWrapper(context.victim, context.kit), options)
        baseline.goal_function.query_budget = pipeline.query_budget or float("inf")
        columns = pipeline.examples.columns
        return SequentialAttacker(name, baseline, columns, rows.seed, target_class)

    summaries = run_benchmark(runner, {name: partial(build_attacker, name) for name in names}, out)
    runs = [
        publish_run(out / name, summary, grading.gate)
        for name, summary in zip(names, summaries, strict=True)
    ]
    run_on_main_process(lambda: str(report(out)))
    return runs


def _log_query_cost(pipeline: Pipeline, attack_count: int = 1) -> None:
    """Log an upper bound on the queries, before any is spent on calibration or the search."""
    search_count = attack_count * len(pipeline.examples)
    if (budget := pipeline.query_budget) is None:
        logger.info("No --query-budget: a row's search ends when it stops making progress.")
        return
    # Confirmation sends the original, each success and one fallback.
    query_count = search_count * (budget + pipeline.config.findings_per_row + 2)
    logger.info(
        f"This may cost up to {query_count:,} queries: {search_count:,} searches with "
        f"--query-budget {budget}, and their confirmations. Calibration and checks add up to about "
        f"{FALLBACK_CALIBRATION_ROW_COUNT + 2 * LABEL_CHECK_ROW_COUNT + BALANCED_SAMPLE_SIZE:,}."
    )
