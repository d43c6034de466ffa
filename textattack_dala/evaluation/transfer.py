"""`dala transfer`: measure how often a run's edits also flip a zero-shot language model."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from cachetools import LRUCache
from more_itertools import chunked, ilen

from textattack_dala.data.checks import resolve_label_names
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest, lock_directory, read_json
from textattack_dala.domain.record import PAPER_DETECTORS, Record
from textattack_dala.domain.statistics import (
    MIN_VICTIM_ADJUSTED_ACCURACY,
    compute_mean_recall,
    is_above_chance,
)
from textattack_dala.domain.text import Text
from textattack_dala.domain.versions import get_package_versions
from textattack_dala.evaluation.metrics import compute_rate_fields
from textattack_dala.evaluation.requery import PredictFunction, PredictionPair, requery_records
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.inference.prompts import Prompt
from textattack_dala.storage.run_directory import (
    SETTINGS_FILENAME,
    SUMMARY_FILENAME,
    RunDirectory,
    list_runs,
)
from textattack_dala.storage.schemas import write_model
from textattack_dala.storage.settings import RunSettings
from textattack_dala.storage.transfer import TransferRow, TransferSettings, TransferSummary
from textattack_dala.validity.meaning import is_same_model
from textattack_dala.victims import Victim
from textattack_dala.victims.options import VictimOptions
from textattack_dala.victims.prompted import create_victim_from_prompt
from textattack_dala.victims.prompts import resolve_prompt

CHUNK_ROW_COUNT = 8
MAX_CACHE_SIZE = 100_000


def transfer_runs(
    path: Path,
    model_name: str,
    options: VictimOptions,
    label_names: Sequence[str],
    output_directory: Path | None,
) -> list[TransferSummary]:
    """Transfer the run or benchmark at `path` to the language model `model_name`."""
    runs = list_runs(path)
    settings = runs[0].settings
    names = resolve_label_names(label_names, settings.label_names)
    prompt = resolve_prompt(options.prompt, settings.task, names, settings.columns)
    default_subdirectory = Path("transfer", re.sub(r"[^\w.-]+", "--", model_name).strip(".-"))
    cache_directory = output_directory or path / default_subdirectory
    predict = _build_cached_predictor(
        create_victim_from_prompt(model_name, prompt, names, options, cache_directory)
    )

    def get_output_directory(run: RunDirectory) -> Path:
        if output_directory:
            return output_directory / run.path.relative_to(path)
        return run.path / default_subdirectory

    return [
        _transfer_run(run, model_name, predict, prompt, get_output_directory(run)) for run in runs
    ]


def _build_cached_predictor(victim: Victim) -> PredictFunction:
    """Cache predictions by text digest, because the runs of a benchmark share their clean rows."""
    cache = LRUCache[str, int](MAX_CACHE_SIZE)

    def predict_labels(texts: Sequence[Text]) -> list[int]:
        keys = {text: compute_digest(text) for text in texts}
        predictions = {key: cache[key] for key in keys.values() if key in cache}
        if missing := [text for text, key in keys.items() if key not in predictions]:
            for text, prediction in zip(missing, victim.read(missing).predictions, strict=True):
                predictions[keys[text]] = cache[keys[text]] = prediction
        return [predictions[keys[text]] for text in texts]

    return predict_labels


def _transfer_run(
    run: RunDirectory,
    model_name: str,
    predict: PredictFunction,
    prompt: Prompt,
    output_directory: Path,
) -> TransferSummary:
    run_settings = run.settings
    if ilen(run.read_records()) < run_settings.rows:
        raise DalaError(f"{run.path} is unfinished. Run its attack again first.")
    settings = TransferSettings(
        target=model_name,
        prompt=prompt.template,
        answers=list(prompt.answers),
        run=read_json(run.path / SETTINGS_FILENAME),
    )
    output = RunDirectory(output_directory)
    with lock_directory(output_directory):
        output.initialise_run(settings)
        # A row that ended in an error has no label here, and may have been attacked since.
        done_indexes = output.compact_results(TransferRow, lambda row: row.label is not None)
        pending = (record for record in run.read_records() if record.index not in done_indexes)
        with create_progress_bar(model_name, run_settings.rows, len(done_indexes), "row") as bar:
            for records in chunked(pending, CHUNK_ROW_COUNT):
                output.append_records(_predict_records(records, predict))
                bar.update(len(records))
        output.compact_results(TransferRow)
        summary = summarise_transfer(output.read_lines(TransferRow), model_name, run_settings)
        summary.settings, summary.versions = settings, get_package_versions()
        write_model(output_directory / SUMMARY_FILENAME, summary)
    return summary


def _predict_records(records: Sequence[Record], predict: PredictFunction) -> list[TransferRow]:
    return [
        TransferRow(
            index=record.index,
            label=record.label if record.sides else None,
            clean_answer=predictions.original,
            attacked_answer=predictions.adversarial,
            flagged=record.flagged.get("adversarial", []),
        )
        for record, predictions in zip(records, requery_records(records, predict), strict=True)
    ]


def summarise_transfer(
    rows: Iterable[TransferRow], model_name: str, run_settings: RunSettings
) -> TransferSummary:
    """Compute the rates of `model_name`, with the detector flags of the source run."""
    counts, row_counts, correct_counts = Counter[str](), Counter[int](), Counter[int]()
    for row in rows:
        if row.label is None:
            continue
        predictions = PredictionPair(row.clean_answer, row.attacked_answer)
        row_counts[row.label] += 1
        correct_counts[row.label] += predictions.original == row.label
        counts.update(
            correct_under_attack=predictions.adversarial == row.label,
            clean_unanswered=predictions.original is None,
            attacked_unanswered=predictions.adversarial is None,
        )
        if predictions.classify_outcome(row.label) == "still_wrong":
            flagged = PAPER_DETECTORS.intersection(row.flagged)
            counts.update(["succeeded", *PAPER_DETECTORS - flagged], both=not flagged)
    detectors = set(PAPER_DETECTORS.intersection(run_settings.detectors))
    detectors |= {"both"} if detectors else set()
    row_count, correct_count = row_counts.total(), correct_counts.total()
    return TransferSummary(
        **compute_rate_fields(
            clean_accuracy=(correct_count, row_count),
            accuracy_under_attack=(counts["correct_under_attack"], row_count),
            asr=(counts["succeeded"], correct_count),
            nasr={
                name: (counts[name], correct_count if name in detectors else 0)
                for name in ("msp", "md", "both")
            },
        ),
        target=model_name,
        attack=run_settings.attack,
        adapted=run_settings.adapted,
        rows=row_count,
        unparseable={side: int(counts[f"{side}_unanswered"]) for side in ("clean", "attacked")},
        notes=_list_notes(
            model_name, compute_mean_recall(correct_counts, row_counts), run_settings
        ),
    )


def _list_notes(model_name: str, accuracy: float, run_settings: RunSettings) -> list[str]:
    notes = []
    if not is_above_chance(accuracy, len(run_settings.label_names), MIN_VICTIM_ADJUSTED_ACCURACY):
        notes.append(
            f"The target is near chance: its balanced accuracy on the clean rows is "
            f"{accuracy:.0%}, so these rates say little."
        )
    if run_settings.guard and is_same_model(model_name, run_settings.guard):
        notes.append("The target was this run's guard, so the search avoided edits that fool it.")
    if run_settings.label_judge and is_same_model(model_name, run_settings.label_judge):
        notes.append("The target was this run's judge, so the edits that fool it count as invalid.")
    return notes
