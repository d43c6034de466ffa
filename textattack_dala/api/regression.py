"""`replay`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from textattack_dala.api.defaults import DEFAULT_VICTIM_OPTIONS
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.user_code import is_code_spec
from textattack_dala.evaluation.gate import Limits
from textattack_dala.evaluation.regression.findings import AttackFindings, SourceFindings
from textattack_dala.evaluation.regression.replay import ReplayTarget, replay_findings
from textattack_dala.evaluation.regression.scan_findings import ScanFindings
from textattack_dala.report.ci_files import write_ci_reports
from textattack_dala.report.replay_report import build_replay_report
from textattack_dala.storage.replay import ReplaySummary
from textattack_dala.storage.replay_directory import (
    JUNIT_FILENAME,
    MARKDOWN_FILENAME,
    open_single_run,
)
from textattack_dala.storage.scan_directory import ScanDirectory
from textattack_dala.victims import Victim
from textattack_dala.victims.factory import ModelSource, open_victim
from textattack_dala.victims.options import VictimOptions, VictimSettings
lazy from textattack_dala.defences.wrapping import wrap_victim
lazy from textattack_dala.edits.language import get_language
lazy from textattack_dala.inference.loading import is_classifier

logger = logging.getLogger(__name__)


def replay(
    run: str | Path,
    model: ModelSource,
    *,
    out: str | Path,
    fail_above: Limits = None,
    reviews: str | Path | None = None,
    unjudged: bool = False,
    victim: VictimOptions = DEFAULT_VICTIM_OPTIONS,
    label_names: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
    overwrite: bool = False,
    trust_remote_code: bool = False,
) -> ReplaySummary:
    """Send the findings of a run, or the flips of a scan, to another model.

    Args:
        run: The directory of the run or the scan.
        model: The new victim, as in `attack`.
        out: The directory for the results, junit.xml and summary.md.
        fail_above: The gate's limit on the rate of findings that still flip, or limits by name.
        reviews: A report's saved reviews. Rejected findings are not replayed.
        unjudged: Whether to also replay the successes that no judge has checked.
        victim: How `model` is called. The run supplies a missing prompt, label, threshold or
            abstention label.
        label_names: The class names of `model`, in its order.
        label_map: Maps the run's class names to those of `model`.
        overwrite: Whether to replace a replay in `out` of another run or model.
        trust_remote_code: Whether transformers may run the model's code.

    Returns:
        The counts by outcome, and the result of the gate.

    Example:
        >>> replay("runs/before", "./retrained", out="runs/replay", fail_above={"typo": 0.2}).counts
    """
    out, reviews_path = Path(out), Path(reviews) if reviews else None
    source = _open_findings(Path(run), reviews_path, unjudged)

    def open_replay_victim(preview: Preview) -> Victim:
        options = _inherit_victim_options(victim, source.settings.victim, model)
        opened_victim = open_victim(
            model,
            options,
            lambda: preview,
            out,
            trust_remote_code=trust_remote_code,
            allow_multi_label=bool(source.multi_label_names),
        )
        is_known_label = opened_victim.abstain_label or options.abstain in opened_victim.label_names
        if victim.abstain is None and not is_known_label:  # The new model lacks the run's class.
            options = replace(options, abstain=None)
        language = get_language(source.settings.language)
        return wrap_victim(opened_victim, options, language, label_names)

    target = ReplayTarget(open_replay_victim, label_names, label_map or {})
    summary = replay_findings(source, target, out, fail_above, overwrite)
    ci_report = build_replay_report(summary, out)
    write_ci_reports(ci_report, out / JUNIT_FILENAME, out / MARKDOWN_FILENAME)
    return summary


def _open_findings(path: Path, reviews: Path | None, unjudged: bool) -> SourceFindings:
    if not (scan := ScanDirectory(path)).exists:
        return AttackFindings(open_single_run(path), reviews, unjudged)
    if reviews:
        raise DalaError(f"--reviews needs the run of an attack; got the scan {path}.")
    return ScanFindings(scan)


def _inherit_victim_options(
    options: VictimOptions, stored: VictimSettings, model: ModelSource
) -> VictimOptions:
    """Fill an unset abstention label, prompt, positive label or threshold from `stored`."""
    if stored.abstain and options.abstain is None:
        logger.info("Using the run's --abstain.")
        options = replace(options, abstain=stored.abstain)
    if stored.prompt and not options.prompt and (options.endpoint or _is_language_model(model)):
        logger.info("Using the run's --prompt.")
        return replace(options, prompt=stored.prompt)
    if options.positive == "":
        return replace(options, positive=None, threshold=None)
    if stored.threshold and not stored.positive and options.threshold is None:
        logger.info("Using the scan's --threshold.")
        return replace(options, threshold=stored.threshold)
    is_same_label = options.positive in (None, stored.positive) and options.threshold is None
    if not (stored.positive and is_same_label) or options.prompt or options.endpoint:
        return options
    logger.info('Using the run\'s --positive and --threshold. --positive "" disables them.')
    return replace(options, positive=stored.positive, threshold=stored.threshold)


def _is_language_model(model: ModelSource) -> bool:
    is_name = isinstance(model, str | Path) and "://" not in str(model)
    return is_name and not is_code_spec(str(model)) and not is_classifier(str(model))
