"""`harden`."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from textattack_dala.api.attacking import attack
from textattack_dala.api.defaults import DEFAULT_DATA_OPTIONS, DEFAULT_GRADING
from textattack_dala.api.fitting import fit
from textattack_dala.api.runs import Run
from textattack_dala.api.scanning import scan
from textattack_dala.data import DataOptions, DataSource, Examples
from textattack_dala.data.examples import TRAINING_SPLITS
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import lock_directory, pin_settings, write_json
from textattack_dala.domain.record import Record
from textattack_dala.edits import EditKind
from textattack_dala.edits.editable import EditPolicy
from textattack_dala.edits.substitution_tags import PARAPHRASE_KIND
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.distributed import run_on_main_process
from textattack_dala.perturbations import select_perturbation_names
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.options import Grading
from textattack_dala.pipeline.sources import TableSource
from textattack_dala.storage.scan import ScanSummary
from textattack_dala.storage.scan_directory import ScanDirectory
from textattack_dala.training.hardening.comparison import HardeningComparison, ModelEvaluator
from textattack_dala.training.hardening.kinds import select_training_kinds
from textattack_dala.training.hardening.random_edits import RandomEditSampler, TrainingTargets
from textattack_dala.training.hardening.retraining import (
    CONTROL_MODEL_DIRECTORY_NAME,
    MODEL_DIRECTORY_NAME,
    Retraining,
)
from textattack_dala.training.hardening.rows import LabelledRow, TrainingRows, sample_non_blank_rows
from textattack_dala.training.hardening.settings import (
    KIT_EFFORT,
    SCAN_ROWS,
    TEST_ROWS,
    HardenSettings,
)
from textattack_dala.training.hardening.victim import load_trainable_victim
from textattack_dala.training.hardening.withheld import WithheldEdits
from textattack_dala.training.hardening.words import WordStatistics
from textattack_dala.training.settings import FitSettings
from textattack_dala.validity.form_tasks import find_excluded_kinds
from textattack_dala.victims import TransformersVictim

logger = logging.getLogger(__name__)
SETTINGS_FILENAME, COMPARISON_FILENAME = "settings.json", "harden.json"
SCANS_DIRECTORY_NAME = "scans"
MAX_ACCURACY_ROW_COUNT = 5000
DEFAULT_SETTINGS = HardenSettings()


@dataclass(frozen=True)
class Hardened:
    """The result of `harden`.

    Args:
        model: The directory of the hardened model.
        comparison: The contents of harden.json.
        before: The attack on the original model.
        control: The attack on a model that was trained on the same texts without edits.
        after: The attack on the hardened model.

    Example:
        >>> result = harden("./my-model", "train.csv", "test.csv", out="hardened")
        >>> result.before.summary.valid_asr, result.after.summary.valid_asr
    """

    model: Path
    comparison: HardeningComparison
    before: Run
    control: Run
    after: Run


def harden(
    model: str | Path,
    train: DataSource,
    test: DataSource,
    *,
    out: str | Path,
    kit: str | Path | None = None,
    settings: HardenSettings = DEFAULT_SETTINGS,
    kit_settings: FitSettings | None = None,
    edits: Sequence[str | EditKind] | None = None,
    paraphrases: str | Path | None = None,
    perturbations: str | Sequence[str] | None = None,
    scan_rows: int = SCAN_ROWS,
    query_budget: int | None = None,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
    grading: Grading = DEFAULT_GRADING,
    trust_remote_code: bool = False,
) -> Hardened:
    """Retrain a model on edited rows, then scan and attack it, the original and a control.

    Args:
        model: The hub name or the directory of a transformers classifier.
        train: The training rows. Those that also occur in `test` are dropped.
        test: The rows that are scanned and attacked, and on which accuracy is measured.
        out: The directory for the models and the runs. Repeating the call resumes.
        kit: Supplies only class names, a label map and a language. All three models get new kits.
        settings: The hyperparameters of the retraining.
        kit_settings: The settings of the three new kits.
        edits: The edit kinds of the attacks. Training uses those that have a certificate.
        paraphrases: A file from `paraphrase`, for the scans and the attacks. Training uses its
            lines for training rows.
        perturbations: The perturbations of the scans, which training also uses. By default, the
            default ones, of which training uses only those in `edits` if that is given.
        scan_rows: The maximum number of random rows in each scan.
        query_budget: The maximum number of queries for each test row.
        rows: How the data is read. Its `count` is the number of test rows to attack (default: 200).
        grading: The judge, the detectors and the gate of the three attacks.
        trust_remote_code: Whether transformers may run the model's code.

    Returns:
        The hardened model's directory, the three runs and their comparison.

    Example:
        >>> result = harden("./my-model", "train.csv", "test.csv", out="hardened")
        >>> result.model, result.comparison.after.flip_rates["typo"].value
    """
    if scan_rows < 1:
        raise DalaError(f"scan_rows must be >= 1; got {scan_rows}.")
    out, classifier = Path(out), load_trainable_victim(model, trust_remote_code)
    config = PipelineConfig(
        model=TransformersVictim(classifier),
        kit=kit,
        data=TableSource(test, replace(rows, count=None)),
        edits=edits,
        paraphrases=paraphrases,
        grading=grading,
    )
    pipeline = build_pipeline(config)
    context, test_examples = pipeline.context, pipeline.examples
    options = replace(rows, label_map=test_examples.options.label_map, count=None)
    training_examples = Examples.open_source(
        train, context.label_name_variants, options, test_examples.columns, TRAINING_SPLITS
    )
    if not grading.trust_labels:
        training_examples.check_unlabelled_marker()
    data = TrainingRows.from_splits(training_examples, test_examples, settings.seed)
    logger.info("Dropped %d training rows that are also test rows.", data.dropped_count)

    label_names, language = context.label_names, context.language.code
    if settings.correct_typos and not context.language.has_spelling_rules:
        raise DalaError(f"correct_typos needs a dictionary, and language {language!r} has none.")
    attack_grading = replace(grading, label_names=label_names, language=language, task=context.task)
    fit_settings = replace(kit_settings or FitSettings(effort=KIT_EFFORT), language=language)
    test_options = replace(
        options, text_columns=test_examples.columns, count=rows.count or TEST_ROWS
    )
    models = {
        "before": model,
        "control": out / CONTROL_MODEL_DIRECTORY_NAME,
        "after": out / MODEL_DIRECTORY_NAME,
    }

    training_dicts = data.to_dicts(context.victim.label_names)
    training_options = DataOptions(data.columns, data.label_column)

    def attack_model(name: str) -> Run:
        logger.info("%s: fitting a kit, and attacking the test rows.", name.capitalize())
        model_kit = fit(
            models[name],
            training_dicts,
            out=out / name / "kit",
            settings=fit_settings,
            rows=training_options,
            label_names=label_names,
            trust_labels=grading.trust_labels,
            trust_remote_code=trust_remote_code,
        )
        return attack(
            models[name],
            test,
            out=out / name,
            kit=model_kit.directory,
            edits=edits,
            paraphrases=paraphrases,
            query_budget=query_budget,
            rows=test_options,
            grading=attack_grading,
            trust_remote_code=trust_remote_code,
        )

    def scan_model(name: str, source: DataSource, options: DataOptions, path: Path) -> ScanSummary:
        # The paraphrases file need not cover the training rows.
        is_test = source is test
        names = [kind for kind in perturbation_names if is_test or kind != PARAPHRASE_KIND]
        run_on_main_process(
            lambda: str(
                scan(
                    models[name],
                    source,
                    out=path,
                    perturbations=names or None,
                    paraphrases=paraphrases if is_test else None,
                    language=language,
                    label_names=label_names,
                    trust_labels=grading.trust_labels,
                    rows=replace(options, count=scan_rows, shuffle=True),
                    trust_remote_code=trust_remote_code,
                ).directory
            )
        )
        return ScanDirectory(path).summary

    def evaluate_model(name: str) -> tuple[ScanSummary, Run]:
        logger.info("%s: scanning the test rows.", name.capitalize())
        summary = scan_model(name, test, test_options, out / SCANS_DIRECTORY_NAME / name)
        return summary, attack_model(name)

    selection = pipeline.edit_selection
    perturbation_names = select_perturbation_names(
        perturbations,
        language=language,
        excluded_kinds=find_excluded_kinds(label_names),
        has_paraphrases=paraphrases is not None,
    )
    # --edits alone restricts training, because its user may know that other kinds change labels.
    is_restricted = edits is not None and perturbations is None
    kind_names = select_training_kinds(
        selection, [n for n in perturbation_names if n in selection.names or not is_restricted]
    )
    withheld = WithheldEdits(settings.withheld_share, settings.seed)
    pinned_settings = asdict(settings) | {
        "victim": context.victim.fingerprint,
        "data": [training_examples.digest, test_examples.digest],
        "kinds": list(kind_names),
        "paraphrases": selection.paraphrases and selection.paraphrases.digest,
        "scan_rows": scan_rows,
        "kit_settings": asdict(fit_settings),
    }
    with ExitStack() as exit_stack:
        run_on_main_process(lambda: _initialise_directory(out, pinned_settings, exit_stack))
        # Evaluate before training, so that invalid input fails early.
        results = {"before": evaluate_model("before")}
        logger.info("Scanning the training rows for bugs.")
        training_scan = scan_model(
            "before", training_dicts, training_options, out / SCANS_DIRECTORY_NAME / "training"
        )
        sampler = RandomEditSampler(
            kind_names,
            selection,
            WordStatistics(data.rows),
            EditPolicy(context.victim, language=context.language),
            withheld,
            TrainingTargets.from_scan(training_scan),
        )
        retraining = Retraining(classifier, data.rows, sampler, settings, out, trust_remote_code)
        training_summary = retraining.train_models()
        results |= {name: evaluate_model(name) for name in ("control", "after")}
        old_scan, old_run = results["before"]
        evaluator = ModelEvaluator(
            sample_non_blank_rows(test_examples, MAX_ACCURACY_ROW_COUNT, 0),
            _read_scanned_rows(out / SCANS_DIRECTORY_NAME / "before"),
            old_scan,
            _list_valid_flips(old_run),
            withheld,
        )
        before, control, after = (
            evaluator.compute_metrics(
                Classifier.from_pretrained(str(models[name]), trust_remote_code),
                scan_summary,
                run.summary,
                _list_valid_flips(run),
            )
            for name, (scan_summary, run) in results.items()
        )
        comparison = HardeningComparison(
            before=before,
            control=control,
            after=after,
            test_rows=old_run.summary.rows,
            scanned_rows=old_scan.rows,
            accuracy_rows=len(evaluator.clean_rows),
            training_rows=len(data.rows),
            dropped_test_rows=data.dropped_count,
            old_bugs=[bug.description for bug in old_scan.bugs],
            training=training_summary,
            withheld_phrases=withheld.phrases,
        )
        run_on_main_process(lambda: write_json(out / COMPARISON_FILENAME, comparison.model_dump()))
    return Hardened(out / MODEL_DIRECTORY_NAME, comparison, *(run for _, run in results.values()))


def _read_scanned_rows(directory: Path) -> list[LabelledRow]:
    return [
        (row.text, label)
        for row in ScanDirectory(directory).read_rows()
        if row.status == "scanned" and (label := row.labels[0]) is not None
    ]


def _list_valid_flips(run: Run) -> list[Record]:
    """Return the successes that keep the meaning, whatever the detectors say."""
    return [record for row in run.records() for record in row.all_records if record.valid]


def _initialise_directory(directory: Path, settings: dict[str, Any], exit_stack: ExitStack) -> None:
    if not (directory / SETTINGS_FILENAME).exists() and any(directory.glob("[!.]*")):
        raise DalaError(f"{directory} already holds other files. Choose another --out.")
    exit_stack.enter_context(lock_directory(directory))
    hint = "Go back to that, or choose another --out."
    pin_settings(directory / SETTINGS_FILENAME, settings, hint)
