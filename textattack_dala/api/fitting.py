"""`fit`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from textattack_dala.api.defaults import DEFAULT_DATA_OPTIONS, DEFAULT_VICTIM_OPTIONS
from textattack_dala.data import DataOptions, DataSource
from textattack_dala.data.checks import resolve_label_names
from textattack_dala.data.examples import TRAINING_SPLITS
from textattack_dala.data.nltk_data import ensure_stop_words
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.files import compute_digest
from textattack_dala.inference.generator import load_generator
from textattack_dala.kit import Kit
from textattack_dala.kit.lookup import get_cache_root, get_kit_cache_directory
from textattack_dala.pipeline.options import Grading
from textattack_dala.training.settings import FitSettings
from textattack_dala.victims import TransformersVictim, Victim
from textattack_dala.victims.factory import ModelSource, open_victim
from textattack_dala.victims.options import VictimOptions
from textattack_dala.victims.rows import open_examples
lazy from textattack_dala.training.fit import fit_kit


def fit(
    model: ModelSource,
    train: DataSource,
    *,
    out: str | Path | None = None,
    settings: FitSettings | None = None,
    rows: DataOptions = DEFAULT_DATA_OPTIONS,
    victim: VictimOptions = DEFAULT_VICTIM_OPTIONS,
    label_names: Sequence[str] = (),
    trust_labels: bool = False,
    overwrite: bool = False,
    trust_remote_code: bool = False,
) -> Kit:
    """Fit detectors and adapters to a model. Repeating the call resumes an interrupted fit.

    Args:
        model: The victim, as in `attack`.
        train: The training rows: a file, a data set or a sequence of mappings.
        out: The kit's directory. By default it is in the cache, where `attack` looks for it.
        settings: Which adapters to train, and their hyperparameters.
        rows: How `train` is read.
        victim: How `model` is called and how its outputs are interpreted.
        label_names: The class names, in the victim's order.
        trust_labels: Whether to skip the check that the labels agree with the victim's classes.
        overwrite: Whether to replace a kit in `out` that has other settings.
        trust_remote_code: Whether transformers may run the model's code.

    Returns:
        The kit. Its `directory` is where it was saved.

    Example:
        >>> kit = fit("./my-model", "train.csv", settings=FitSettings(loss="both"))
        >>> attack("./my-model", "test.csv", kit=kit.directory, preset="paper")
    """
    if victim.normalise:
        raise DalaError("A kit is fitted without --normalise, and serves with it or without.")
    ensure_stop_words(required=False)
    opened_victim = open_victim(
        model,
        victim,
        lambda: Preview.from_data(train, rows, label_names, TRAINING_SPLITS),
        get_cache_root() / "answers" / compute_digest(repr((model, victim.endpoint, out))),
        trust_remote_code=trust_remote_code,
    )
    settings = settings or FitSettings()
    uses_victim_encoder = settings.victim_encoder and "paper" in settings.adapters
    if uses_victim_encoder and isinstance(opened_victim, TransformersVictim):
        # Load it now, so that an incompatible masked LM leaves no unfinished kit.
        load_generator(settings.masked_lm or opened_victim.masked_lm, opened_victim.classifier)
    names = resolve_label_names(label_names, opened_victim.label_names)
    name_variants = [opened_victim.label_names, names]
    examples = open_examples(opened_victim, train, name_variants, rows, splits=TRAINING_SPLITS)
    directory = Path(out) if out else get_kit_cache_directory(opened_victim)
    kit = fit_kit(opened_victim, examples, directory, settings, names, trust_labels, overwrite)
    if opened_victim is not model:  # A URL may serve another model by the next fit.
        opened_victim.clear_response_cache()
    return replace(kit, directory=directory)


def build_kit_fitter(
    train: DataSource | None,
    kit_directory: str | Path | None,
    rows: DataOptions,
    grading: Grading,
    needs_paper_adapter: bool,
) -> Callable[[Victim], Path | None] | None:
    """Return `PipelineConfig.fit_kit` for --train, or None if `train` is None."""
    if train is None:
        return None
    loss = "both" if needs_paper_adapter else "aligned"
    options = replace(rows, count=None, shuffle=False)

    def fit_cached_kit(victim: Victim) -> Path | None:
        # The cache key includes the data, so that this kit replaces no other.
        is_file = isinstance(train, str | Path) and Path(train).is_file()
        content = Path(str(train)).read_bytes() if is_file else train
        key = compute_digest(repr([content, options, grading.label_names, grading.language]))
        return fit(
            victim,
            train,
            out=kit_directory or f"{get_kit_cache_directory(victim)}-{key[:8]}",
            settings=FitSettings(loss, language=grading.language, seed=rows.seed),
            rows=options,
            label_names=grading.label_names,
            trust_labels=grading.trust_labels,
        ).directory

    return fit_cached_kit
