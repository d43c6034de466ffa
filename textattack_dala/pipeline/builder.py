"""`build_pipeline`: the one assembly of a victim, its rows, detectors, an attack and a grader."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from textattack_dala.data import Examples
from textattack_dala.data.checks import resolve_label_names
from textattack_dala.data.columns import resolve_column_indices
from textattack_dala.data.labels import resolve_class_index
from textattack_dala.data.preview import Preview
from textattack_dala.defences.wrapping import wrap_victim
from textattack_dala.domain.defaults import BLACK_BOX_QUERY_BUDGET
from textattack_dala.domain.errors import DalaError
from textattack_dala.edits.kinds.paraphrase import Paraphrase
from textattack_dala.edits.language import get_language
from textattack_dala.edits.paraphrase_file import Paraphrases
from textattack_dala.kit import Kit
from textattack_dala.kit.lookup import adapt_victim_to_kit, find_kit
from textattack_dala.pipeline.attack import Attack
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.pipeline.detection import DetectorSet
from textattack_dala.pipeline.detector_selection import resolve_detectors, select_aimed_detectors
from textattack_dala.pipeline.edit_selection import EditSelection, select_edit_kinds
from textattack_dala.pipeline.grading import Grader
from textattack_dala.pipeline.judges import resolve_judges
from textattack_dala.search.settings import (
    PRESETS,
    SearchSettings,
    build_search_settings,
    resolve_search_settings,
)
from textattack_dala.victims.factory import open_victim
from textattack_dala.victims.refusals import TolerantReader


def build_pipeline(config: PipelineConfig) -> Pipeline:
    """Open the victim and its kit. Neither `config` nor a victim in it is modified."""
    grading, previous = config.grading, config.previous_settings
    stored_names = previous.label_names if previous else ()

    def build_preview() -> Preview:
        assert config.data, "config.data is required unless config.model is a Victim."
        return config.data.build_preview(stored_names or grading.label_names)

    victim = open_victim(
        config.model,
        config.victim,
        build_preview,
        config.response_cache_directory,
        score_only=config.score_only,
        trust_remote_code=config.trust_remote_code,
        is_from_user=config.is_model_from_user,
    )
    kit = config.fit_kit(victim) if config.fit_kit else config.kit
    if not isinstance(kit, Kit):
        kit = find_kit(victim, kit)
    victim, manifest = adapt_victim_to_kit(victim, kit), kit.manifest
    language = get_language(config.language_code or manifest.language)
    label_names = resolve_label_names(
        grading.label_names, victim.label_names, stored_names or manifest.label_names
    )
    victim = wrap_victim(victim, config.victim, language, label_names)
    context = VictimContext(
        victim=victim,
        reader=TolerantReader(victim),
        kit=kit,
        task=manifest.task if grading.task is None else grading.task or None,
        language=language,
        label_names=label_names,
    )
    return Pipeline(config, context)


@dataclass(frozen=True)
class Pipeline:
    """Each stage is resolved from `config` once, on first access, and is never replaced.

    A caller therefore pays only for the stages that it reads: `dala score` builds no attack, and
    the TextAttack recipe loads no judge.
    """

    config: PipelineConfig
    context: VictimContext

    @cached_property
    def target_class(self) -> int | None:
        target, context = self.config.target, self.context
        if isinstance(target, str):
            return resolve_class_index(target, context.label_name_variants, "--target")
        target = self.config.preset_settings.target if target is None else target
        if target not in (None, *range(len(context.label_names))):
            raise DalaError(f"The victim has no class {target}.")
        return target

    @cached_property
    def query_budget(self) -> int | None:
        """For one row. A black box always has one, because its queries may cost money."""
        config = self.config
        request = config if isinstance(config.preset, str) else config.preset
        if request.query_budget or not self.context.victim.is_black_box:
            return request.query_budget
        return BLACK_BOX_QUERY_BUDGET * request.findings_per_row

    @cached_property
    def examples(self) -> Examples:
        assert self.config.data, "config.data is None."
        return self.config.data.load_examples(self.context, self.target_class)

    @cached_property
    def edit_column_indexes(self) -> Sequence[int] | None:
        columns = self.config.edit_columns
        if columns is None or not self.config.data:
            return cast("Sequence[int] | None", columns)
        return resolve_column_indices(cast("Sequence[str]", columns), self.examples.columns)

    @cached_property
    def edit_selection(self) -> EditSelection:
        if isinstance(edits := self.config.edits, EditSelection):
            return edits
        config, preset_kinds = self.config, self.config.preset_settings.edits
        if config.paraphrases is None:
            return select_edit_kinds(self.context, preset_kinds, edits)
        paraphrases = Paraphrases.load(config.paraphrases)
        if config.data:
            paraphrases.check_coverage((row.text for row in self.examples), config.paraphrases)
        if config.preset_settings.guarded:
            preset_kinds = (*preset_kinds, Paraphrase.name)
        return select_edit_kinds(self.context, preset_kinds, edits, paraphrases)

    @cached_property
    def detector_set(self) -> DetectorSet:
        examples = self.examples if self.config.data else None
        return resolve_detectors(self.config, self.context, examples)

    @cached_property
    def attack(self) -> Attack:
        config = self.config
        return self._build_attack(
            config.preset, config.adapter, self.edit_selection, config.aimed_detector_names
        )

    @cached_property
    def grader(self) -> Grader:
        """Its label judge is not yet validated: see `Grader.validate_label_judge`."""
        config, context, selection = self.config, self.context, self.edit_selection
        detector_set = self.detector_set
        judges = resolve_judges(config.grading, context)
        label_judge = None
        if judges.label:
            columns = self.examples.columns if config.data else config.clean_rows.columns
            label_judge = judges.load_label_judge(context, columns)
        grader = Grader(
            context.victim,
            detector_set,
            judges.build_validity_checker(context, selection),
            config.aimed_detector_names if config.must_evade else (),
            label_judge,
            target=self.target_class,
        )
        config.grading.gate.check_metric(grader.detectors)
        return grader

    def build_preset_attack(self, preset: str, adapter: bool) -> Attack:
        """Build one attack of a benchmark, on this pipeline's rows and detectors.

        `config.edits` applies only to `config.preset`, and `config.aim` only to a preset that aims
        at detectors.
        """
        config, selection = self.config, self.edit_selection
        if preset != config.preset:
            selection = select_edit_kinds(self.context, PRESETS[preset].edits)
        aim = config.aimed_detector_names if PRESETS[preset].aim else ()
        return self._build_attack(preset, adapter, selection, aim)

    def _build_attack(
        self,
        preset: str | SearchSettings,
        adapter: bool,
        selection: EditSelection,
        aim: Sequence[str],
    ) -> Attack:
        config, context = self.config, self.context
        if not selection.names:
            raise DalaError("No kind of edit suits this task in this language. Choose --edits.")
        if isinstance(preset, str):
            preset = build_search_settings(
                preset,
                adapter=adapter,
                aim_at=config.aim_at,
                target=self.target_class,
                protected=config.protect,
                columns=self.edit_column_indexes,
                findings_per_row=config.findings_per_row,
                language=context.language.code,
                seed=config.seed,
                paraphrases=selection.paraphrases.digest if selection.paraphrases else None,
                masked_share=0.0 if config.unmasked else None,
            )
        detectors = select_aimed_detectors(self.detector_set.detectors, aim)
        settings = resolve_search_settings(
            preset,
            edits=selection.names,
            requested_kind_count=selection.requested_count,
            aim=tuple(detector.name for detector in detectors),
            query_budget=self.query_budget,
            has_scores="scores" in context.victim.capabilities,
        )
        return Attack(context, settings, selection, detectors, config.must_evade)
