"""`dala replay`: query another model on the findings of a run."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from more_itertools import chunked, divide, split_into

from textattack_dala.data.checks import resolve_label_names
from textattack_dala.data.class_matching import match_classes, match_classes_by_name
from textattack_dala.data.labels import normalise_label
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError, ModelUnavailableError
from textattack_dala.domain.files import lock_directory, pin_settings
from textattack_dala.domain.record import Record
from textattack_dala.domain.text import Text
from textattack_dala.domain.versions import get_package_versions
from textattack_dala.evaluation.gate import Limits, Measurement, check_limit, resolve_limits
from textattack_dala.evaluation.metric_definitions import BY_KIND_PREFIX
from textattack_dala.evaluation.regression.findings import SourceFindings
from textattack_dala.evaluation.regression.scan_findings import format_label_set
from textattack_dala.evaluation.requery import requery_records
from textattack_dala.evaluation.reviews import compute_finding_id
from textattack_dala.evaluation.separation import CleanPredictions, find_separation_problem
from textattack_dala.inference.predictions import NO_ANSWER, Predictions
from textattack_dala.inference.progress import create_progress_bar
from textattack_dala.storage.replay import (
    REPLAY_OUTCOMES,
    OutcomeCounts,
    ReplayedFinding,
    ReplayedRow,
    ReplayOutcome,
    ReplaySettings,
    ReplaySummary,
)
from textattack_dala.storage.replay_directory import (
    JUNIT_FILENAME,
    MARKDOWN_FILENAME,
    REPLAY_FILENAME,
    ReplayDirectory,
)
from textattack_dala.storage.run_directory import RESULTS_FILENAME, SUMMARY_FILENAME, RunDirectory
from textattack_dala.storage.schemas import serialise_model, write_model
from textattack_dala.storage.settings import RunSettings
from textattack_dala.victims import Victim
from textattack_dala.victims.response_cache import RESPONSE_CACHE_FILE

logger = logging.getLogger(__name__)
CHUNK_ROW_COUNT = 256
_OUTPUT_FILENAMES = (RESULTS_FILENAME, SUMMARY_FILENAME, JUNIT_FILENAME, MARKDOWN_FILENAME)


@dataclass(frozen=True)
class ReplayTarget:
    """The model to replay on. `label_map` maps the run's class names to this model's."""

    open_victim: Callable[[Preview], Victim]
    label_names: Sequence[str] = ()
    label_map: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _MatchedVictim:
    victim: Victim
    label_names: Sequence[str]
    class_indexes: Mapping[int, int]
    """Maps each run label to an index into `label_names`. Labels without findings are optional."""
    notes: Sequence[str] = ()

    def get_class_name(self, class_index: int | None) -> str | None:
        return None if class_index is None else self.label_names[class_index]

    def predict_individually(self, texts: Sequence[Text]) -> list[int]:
        """Send each text alone, as in confirmation. A text that raises gets `NO_ANSWER`."""
        try:
            return self._get_classes(self.victim.predict(texts, "unbatched"))
        except ModelUnavailableError:
            raise
        except DalaError as error:
            if len(texts) == 1:
                logger.warning("A text is unanswered. %s", error)
                return [NO_ANSWER]
        return [
            prediction
            for half in divide(2, texts)
            for prediction in self.predict_individually(list(half))
        ]

    def _get_classes(self, predictions: Predictions) -> list[int]:
        return list(map(int, predictions.classes))


@dataclass(frozen=True)
class _MultiLabelVictim(_MatchedVictim):
    """Each set of the run's labels is a class. `label_names` grows as new sets are predicted."""

    label_names: list[str]
    label_indexes: Mapping[str, int] = field(default_factory=dict)
    """Maps each of the run's labels to an index into `victim.multi_label_names`."""

    def _get_classes(self, predictions: Predictions) -> list[int]:
        assert predictions.label_decisions is not None
        decisions = predictions.label_decisions[:, list(self.label_indexes.values())].tolist()
        names = [format_label_set(list(self.label_indexes), row) for row in decisions]
        self.label_names.extend(
            name for name in dict.fromkeys(names) if name not in self.label_names
        )
        return [
            self.label_names.index(name) if is_answered else NO_ANSWER
            for name, is_answered in zip(names, predictions.is_answered, strict=True)
        ]


def replay_findings(
    source_findings: SourceFindings,
    model: ReplayTarget,
    output_directory: Path,
    limits: Limits,
    overwrite: bool,
) -> ReplaySummary:
    """Query `model` on `source_findings`, apply `limits`, and write to `output_directory`."""
    kinds = dict.fromkeys([*source_findings.settings.edits, *sorted(source_findings.kinds)])
    metric_names = ["unfixed", *REPLAY_OUTCOMES[1:], *(BY_KIND_PREFIX + kind for kind in kinds)]
    resolved_limits = resolve_limits(limits, "unfixed", metric_names, min_limit=0)
    replay_directory, output = ReplayDirectory(output_directory), RunDirectory(output_directory)
    _check_output_directory(replay_directory, source_findings, overwrite)
    with lock_directory(output_directory):
        target, settings = _initialise_replay(replay_directory, source_findings, model, overwrite)
        done_indexes = output.compact_results(ReplayedRow)
        pending = (
            row for row in source_findings.group_by_row() if row[0].index not in done_indexes
        )
        row_count = source_findings.row_count
        with create_progress_bar("Replaying", row_count, len(done_indexes), "row") as bar:
            for rows in chunked(pending, CHUNK_ROW_COUNT):
                output.append_records(_replay_rows(rows, target))
                bar.update(len(rows))
        summary = _summarise_replay(source_findings, output, settings, target)
        summary.checks = [
            check_limit(name, limit, _measure_outcome(summary, name))
            for name, limit in resolved_limits.items()
        ]
        write_model(output_directory / SUMMARY_FILENAME, summary)
    return summary


def _check_output_directory(
    replay_directory: ReplayDirectory, source_findings: SourceFindings, overwrite: bool
) -> None:
    path = replay_directory.path
    if not replay_directory.exists:
        if existing_names := [name for name in _OUTPUT_FILENAMES if (path / name).exists()]:
            raise DalaError(f"{path} already holds a {existing_names[0]}. Choose another --out.")
    elif replay_directory.settings.run != source_findings.run_id and not overwrite:
        raise DalaError(f"{path} is a replay of another run. --overwrite replaces it.")


def _initialise_replay(
    replay_directory: ReplayDirectory,
    source_findings: SourceFindings,
    model: ReplayTarget,
    overwrite: bool,
) -> tuple[_MatchedVictim, ReplaySettings]:
    """Open `model`, delete stale output, and pin the settings. The caller holds the lock."""
    path, is_finished = replay_directory.path, replay_directory.is_finished
    # The model behind a name may have changed, so only an unfinished replay is resumed.
    is_restart = overwrite or is_finished
    if is_restart:
        for cache_path in path.glob(f"{RESPONSE_CACHE_FILE}*"):
            cache_path.unlink()
    target = _open_replay_target(model, source_findings)
    if is_finished and replay_directory.settings.model != target.victim.name and not overwrite:
        raise DalaError(f"{path} is a replay on another model. --overwrite replaces it.")
    if is_restart:
        for name in (*_OUTPUT_FILENAMES, REPLAY_FILENAME):
            (path / name).unlink(missing_ok=True)
    settings = ReplaySettings(
        run=source_findings.run_id,
        findings_digest=source_findings.digest,
        model=target.victim.name,
        fingerprint=target.victim.fingerprint,
        classes={
            source_findings.settings.label_names[label]: target.label_names[class_index]
            for label, class_index in target.class_indexes.items()
            if label in source_findings.labels
        },
    )
    recovery_hint = "Pass --overwrite to start again."
    pin_settings(path / REPLAY_FILENAME, serialise_model(settings), recovery_hint)
    (path / RESULTS_FILENAME).touch()
    return target, settings


def _open_replay_target(model: ReplayTarget, source_findings: SourceFindings) -> _MatchedVictim:
    """Open `model`, and match the run's classes to its classes."""
    settings, preview_texts = source_findings.settings, source_findings.preview_texts
    label_map = {normalise_label(old): new for old, new in model.label_map.items()}
    if source_findings.multi_label_names:
        return _open_multi_label_target(model, source_findings, label_map)
    expected_names = [label_map.get(normalise_label(name), name) for name in settings.label_names]
    # A list of scores has no class names, so it inherits those of the run's victim.
    source_outputs = settings.victim.outputs if settings.victim.positive else []
    default_names = model.label_names or source_outputs or expected_names
    victim = model.open_victim(Preview(settings.columns, preview_texts, default_names))
    victim.check_fidelity(preview_texts)
    names = resolve_label_names(model.label_names, victim.label_names)
    aliases = victim.decision.aliases if victim.decision else {}
    aliased_names = [aliases.get(name, name) for name in expected_names]
    for candidate_names in names, victim.label_names:
        matches = enumerate(match_classes_by_name(aliased_names, candidate_names))
        class_indexes = {label: index for label, index in matches if index is not None}
        if class_indexes.keys() >= source_findings.labels:
            return _MatchedVictim(victim, names, class_indexes)
    if match_classes(expected_names, names) is None:
        raise DalaError(
            f"The run's classes are {', '.join(expected_names)}, but those of {victim.name} are "
            f"{', '.join(names)}. Match them with --label-map OLD=NEW."
        )
    note = "One of the models has no names for its classes, so they are matched by their order."
    return _MatchedVictim(victim, names, {index: index for index in range(len(names))}, [note])


def _open_multi_label_target(
    model: ReplayTarget, source_findings: SourceFindings, label_map: Mapping[str, str]
) -> _MatchedVictim:
    settings, labels = source_findings.settings, source_findings.multi_label_names
    expected_names = [label_map.get(normalise_label(label), label) for label in labels]
    default_names = model.label_names or expected_names
    victim = model.open_victim(
        Preview(settings.columns, source_findings.preview_texts, default_names)
    )
    victim.check_fidelity(source_findings.preview_texts)
    if (label_indexes := match_classes(expected_names, victim.multi_label_names)) is None:
        raise DalaError(
            f"The scan's labels are {', '.join(expected_names)}, but {victim.name} is not a "
            "multi-label model with those labels. Match them with --label-map OLD=NEW."
        )
    return _MultiLabelVictim(
        victim,
        list(settings.label_names),
        {index: index for index in range(len(settings.label_names))},
        label_indexes=dict(zip(labels, label_indexes, strict=True)),
    )


def _replay_rows(rows: Sequence[list[Record]], target: _MatchedVictim) -> list[ReplayedRow]:
    """Each of `rows` lists the findings of one row."""
    pairs = requery_records(list(chain.from_iterable(rows)), target.predict_individually)
    replayed_rows = []
    for findings, row_pairs in zip(rows, split_into(pairs, map(len, rows)), strict=True):
        label = target.class_indexes[findings[0].label or 0]
        replayed_findings = [
            ReplayedFinding(
                id=compute_finding_id(finding),
                adversarial=finding.adversarial or {},
                edits=finding.edits,
                answer=target.get_class_name(pair.adversarial),
                outcome=pair.classify_outcome(label),
            )
            for finding, pair in zip(findings, row_pairs, strict=True)
        ]
        replayed_rows.append(
            ReplayedRow(
                index=findings[0].index,
                label=target.label_names[label],
                original=findings[0].original,
                clean_answer=target.get_class_name(row_pairs[0].original),
                findings=replayed_findings,
            )
        )
    return replayed_rows


def _find_target_separation_problem(
    source_findings: SourceFindings, target: _MatchedVictim
) -> str | None:
    """Classify clean rows of all classes, as a constant model fixes every finding of its class."""
    rows = [
        (text, target.class_indexes[label])
        for text, label in source_findings.sample_clean_rows()
        if label in target.class_indexes
    ]
    if not rows:
        return None
    clean_predictions = CleanPredictions()
    predictions = target.predict_individually([text for text, _ in rows])
    for (_, label), prediction in zip(rows, predictions, strict=True):
        clean_predictions.add_prediction(label, prediction)
    settings = RunSettings(detectors={}, label_names=list(target.label_names))
    return find_separation_problem(clean_predictions, settings)


def _summarise_replay(
    source_findings: SourceFindings,
    output: RunDirectory,
    settings: ReplaySettings,
    target: _MatchedVictim,
) -> ReplaySummary:
    overall, by_kind = Counter[ReplayOutcome](), defaultdict[str, Counter[ReplayOutcome]](Counter)
    for row in output.read_lines(ReplayedRow):
        for finding in row.findings:
            for counts in overall, *(by_kind[kind] for kind in finding.kinds):
                counts[finding.outcome] += 1
    notes = [*source_findings.notes, *target.notes]
    if source_findings.settings.victim.normalise and not target.victim.settings.normalise:
        notes.append("The run was made with --normalise, and this replay without it.")
    if separation_problem := _find_target_separation_problem(source_findings, target):
        notes.append(f"No gate can pass, because {separation_problem}.")
    return ReplaySummary(
        run=str(source_findings.path),
        counts=OutcomeCounts.from_counter(overall),
        by_kind={kind: OutcomeCounts.from_counter(by_kind[kind]) for kind in sorted(by_kind)},
        separation_problem=separation_problem,
        notes=notes,
        settings=settings,
        versions=get_package_versions(),
    )


def _measure_outcome(summary: ReplaySummary, name: str) -> Measurement:
    """Measure the outcome `name`. A `by_kind.` name measures the unfixed findings of that kind."""
    kind = name.removeprefix(BY_KIND_PREFIX) if name.startswith(BY_KIND_PREFIX) else None
    counts = summary.by_kind.get(kind, OutcomeCounts()) if kind else summary.counts
    count, total = getattr(counts, "unfixed" if kind else name), counts.total
    if name in ("still_wrong", "newly_wrong"):  # An unanswered finding could be either.
        count += counts.unanswered
    if name == "still_wrong":  # A misclassified original must not lower this rate.
        total -= counts.newly_wrong
    if not total or counts.unanswered == counts.total:
        cause = "there was no such finding, or none could be tested"
        return Measurement(None, evidence_problem=f"{name} was not measured: {cause}.")
    qualifier = ", with the unanswered ones" if counts.unanswered else ""
    return Measurement(
        count / total,
        f"{name} is {count / total:.1%} ({count:,} of {total:,} findings{qualifier})",
        summary.separation_problem and f"{name} is no evidence: {summary.separation_problem}.",
    )
