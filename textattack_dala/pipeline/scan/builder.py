"""`build_scan`: open the victim, the rows and the sampler of a scan, and validate them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from more_itertools import always_iterable

from textattack_dala.data import DataOptions, DataRow, DataSource
from textattack_dala.data.checks import (
    LABEL_CHECK_ROW_COUNT,
    check_label_order,
    resolve_label_names,
)
from textattack_dala.data.columns import resolve_column_indices
from textattack_dala.data.preview import Preview
from textattack_dala.defences.wrapping import wrap_victim
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import is_blank
from textattack_dala.edits.language import ENGLISH, get_language
from textattack_dala.edits.lexicon import is_english
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.edits.registry import get_kind_names
from textattack_dala.perturbations import (
    PerturbationConfig,
    PerturbationSampler,
    select_perturbation_names,
)
from textattack_dala.pipeline.scan.answers import list_score_names
from textattack_dala.pipeline.scan.rows import ScanRows
from textattack_dala.storage.scan import ScanSettings
from textattack_dala.validity.form_tasks import find_excluded_kinds
from textattack_dala.victims import Victim
from textattack_dala.victims.factory import ModelSource, open_victim
from textattack_dala.victims.options import VictimOptions
from textattack_dala.victims.refusals import TolerantReader
from textattack_dala.victims.rows import open_examples

MAX_SAMPLE_COUNT = 1000


@dataclass(frozen=True, kw_only=True)
class ScanConfig:
    """A caller's request. Each field is the `api.scan` argument of that name."""

    model: ModelSource
    data: DataSource
    out: Path
    perturbations: str | Sequence[str] | None = None
    samples: int | None = None
    typo_rate: float | None = None
    paraphrases: str | Path | None = None
    slice_by: Sequence[str] = ()
    protect: Sequence[str] = ()
    edit_columns: Sequence[str] = ()
    language: str = ENGLISH
    label_names: Sequence[str] = ()
    trust_labels: bool = False
    rows: DataOptions = field(default_factory=DataOptions)
    victim: VictimOptions = field(default_factory=VictimOptions)
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        if self.samples is not None and not 1 <= self.samples <= MAX_SAMPLE_COUNT:
            raise DalaError(
                f"--samples must be from 1 to {MAX_SAMPLE_COUNT:,}; got {self.samples}."
            )
        if self.typo_rate is not None and "typo" not in self.select_perturbations():
            raise DalaError(
                f"--typo-rate needs `typo` in --perturbations; got {self.perturbations}."
            )

    @property
    def explicit_names(self) -> list[str]:
        """The perturbations that the caller named, rather than selected as defaults."""
        requested = ",".join(always_iterable(self.perturbations)).split(",")
        return [name for name in self.select_perturbations() if name in map(str.strip, requested)]

    def select_perturbations(self, excluded_kinds: Sequence[str] = ()) -> tuple[str, ...]:
        return select_perturbation_names(
            self.perturbations,
            language=self.language,
            excluded_kinds=excluded_kinds,
            has_paraphrases=self.paraphrases is not None,
        )


@dataclass(frozen=True)
class ScanPipeline:
    config: ScanConfig
    victim: Victim
    reader: TolerantReader
    rows: ScanRows
    sampler: PerturbationSampler
    settings: ScanSettings
    row_sample: Sequence[DataRow]
    """Random rows, for the checks."""
    notes: Sequence[str]

    @property
    def max_query_count(self) -> int:
        """An upper bound on the texts that the rows and their samples make up."""
        perturbations = self.sampler.perturbations.values()
        return len(self.rows) * (1 + sum(kind.sample_count for kind in perturbations))

    def check_labels(self) -> None:
        """Raise `DalaError` if the victim's answers show that the data's labels are permuted."""
        if self.config.trust_labels:
            return
        self.rows.examples.check_unlabelled_marker()
        if labelled_rows := [
            (row.text, row.label) for row in self.row_sample if row.label is not None
        ]:
            texts, labels = zip(*labelled_rows, strict=True)
            predictions = self.reader.predict(texts).classes.tolist()
            check_label_order(predictions, labels, self.settings.heads[0].class_names)


def build_scan(config: ScanConfig) -> ScanPipeline:
    """Neither `config` nor a victim in it is modified. No kit or helper model is loaded."""
    language = get_language(config.language)
    paraphrases = None if config.paraphrases is None else Paraphrases.load(config.paraphrases)
    victim = open_victim(
        config.model,
        config.victim,
        lambda: Preview.from_data(config.data, config.rows, config.label_names),
        config.out,
        trust_remote_code=config.trust_remote_code,
        allow_multi_label=True,
    )
    label_names = resolve_label_names(config.label_names, victim.label_names)
    victim = wrap_victim(victim, config.victim, language, label_names)
    examples = open_examples(victim, config.data, [victim.label_names, label_names], config.rows)
    rows = ScanRows(examples, label_names, victim.multi_label_names, config.slice_by)
    names = config.select_perturbations(find_excluded_kinds(label_names))
    row_sample = [
        row for row in examples.sample_rows(LABEL_CHECK_ROW_COUNT) if not is_blank(row.text)
    ]
    sample_texts = [row.text for row in row_sample]
    needs_english = set(names) & set(get_kind_names(lambda kind: kind.is_language_dependent))
    if language.code == ENGLISH and needs_english and not is_english(sample_texts):
        name_list = ", ".join(sorted(needs_english))
        raise DalaError(
            "Most words of these texts are not English. Name their --language, as in "
            f"`--language de`, or choose --perturbations other than {name_list}."
        )
    if paraphrases and config.paraphrases:
        paraphrases.check_coverage((row.text for row in examples), config.paraphrases)
    victim.check_fidelity(sample_texts)
    sampling = PerturbationConfig(
        names,
        sample_count=config.samples,
        seed=config.rows.seed,
        language=language.code,
        protected=tuple(config.protect),
        columns=resolve_column_indices(config.edit_columns, examples.columns),
        parameters={} if config.typo_rate is None else {"typo": {"rate": config.typo_rate}},
    )
    sampler = PerturbationSampler(sampling, paraphrases)
    settings = ScanSettings(
        model=victim.name,
        fingerprint=victim.fingerprint,
        victim=victim.settings,
        data_digest=rows.digest,
        rows=len(rows),
        columns=list(examples.columns),
        heads=rows.heads,
        score_names=list_score_names(victim, label_names),
        slice_columns=rows.slice_columns,
        sampling=sampler.get_settings(),
    )
    notes = []
    if excluded_names := [name for name in config.select_perturbations() if name not in names]:
        notes.append(
            f"Left out, because they can change the true label of this task: "
            f"{', '.join(excluded_names)}. Name them in --perturbations to use them."
        )
    reader = TolerantReader(victim)
    return ScanPipeline(config, victim, reader, rows, sampler, settings, row_sample, notes)
