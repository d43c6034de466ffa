"""The DALA attack recipe."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from textattack.attack_recipes import AttackRecipe
from textattack.attack_results import SkippedAttackResult

from textattack_dala.detectors import CalibratedDetector
from textattack_dala.domain.text import convert_to_text
from textattack_dala.edits import EditKind
from textattack_dala.pipeline.builder import Pipeline, build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.pipeline.detection import CleanRows
from textattack_dala.pipeline.options import Grading
from textattack_dala.plugin.goal import UndetectedFlip
from textattack_dala.plugin.portable import PortableAttack
from textattack_dala.plugin.search import DALASearch
from textattack_dala.plugin.transformation import WordSwapDALA
from textattack_dala.plugin.wrappers import BatchedWrapper, resolve_victim_and_kit
from textattack_dala.search.memory import RowHistory
from textattack_dala.search.settings import DEFAULT_PRESET, AimAt
from textattack_dala.victims.options import VictimOptions


class DALA(PortableAttack, AttackRecipe):
    """The attack of the DALA paper, and the presets `standard` and `evade` that extend it.

    The paper is Wang, Dong, Caverlee and Yu, "DALA: A Distribution-Aware LoRA-Based Adversarial
    Attack against Pre-trained Language Models" (arXiv 2311.08598). Construct it with `build`.

    Example:
        >>> DALA.build(wrapper).attack("The plot wanders.", 0)
    """

    def __init__(self, pipeline: Pipeline, constraints: Sequence[Any] = ()) -> None:
        attack = pipeline.attack
        self.pipeline, self.victim = pipeline, BatchedWrapper(attack.victim, attack.kit)
        goal = UndetectedFlip(self.victim, attack.objective)
        super().__init__(goal, list(constraints), WordSwapDALA(attack), DALASearch(attack))

    def attack(self, example: Any, ground_truth_output: Any) -> Any:
        result = super().attack(example, ground_truth_output)
        if isinstance(result, SkippedAttackResult):  # The search never sees this row.
            self.search_method.history.add_row(None)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        """A checkpoint keeps what the search has learnt from earlier rows."""
        return *super().__reduce__(), self.search_method.history

    def __setstate__(self, history: RowHistory) -> None:
        self.search_method.history = history

    def set_seed(self, seed: int) -> None:
        self.search_method.seed = seed
        self.rebuild = partial(self.rebuild, seed=seed)  # type: ignore[call-arg]

    @staticmethod
    def build(
        model_wrapper: Any,
        preset: str = DEFAULT_PRESET,
        *,
        edits: Sequence[str | EditKind] | None = None,
        paraphrases: str | Path | None = None,
        kit: str | Path | None = None,
        adapter: bool = True,
        query_budget: int | None = None,
        target: int | None = None,
        protect: Sequence[str] = (),
        edit_columns: Sequence[int] | None = None,
        aim: Sequence[str] | None = None,
        aim_at: AimAt = "edge",
        detectors: Sequence[CalibratedDetector] = (),
        false_alarm_rate: float | None = None,
        constraints: Sequence[Any] = (),
        calibrate_on: Iterable[tuple[str | Sequence[str], int]] = (),
        language: str | None = None,
        positive: str | None = None,
        threshold: float | None = None,
        seed: int = 0,
    ) -> DALA:
        """Build the attack for a TextAttack model wrapper.

        Args:
            model_wrapper: A `HuggingFaceModelWrapper`, or any other wrapper as a black box.
            preset: "standard", "evade" or "paper".
            edits: Names of edit kinds, or `EditKind` instances. They replace the preset's kinds.
            paraphrases: A file from `dala paraphrase`, which adds `paraphrase` to "standard".
            kit: The kit's directory. By default $DALA_KIT, the cached kit or the shipped kit.
            adapter: Whether the kit's adapter ranks the candidates.
            query_budget: The maximum number of queries for each row.
            target: The index of the class that a flip must reach.
            protect: Words that no edit may change.
            edit_columns: The indexes of the columns that may change. By default, all of them.
            aim: The names of the detectors that a finding must pass.
            aim_at: "edge" aims just inside the thresholds, and "middle" at the median clean score.
            detectors: Custom detectors, from `fit_detector`.
            false_alarm_rate: The fraction of clean rows that each built-in detector flags.
            constraints: Stock TextAttack constraints.
            calibrate_on: (text, label) rows, for the thresholds that the kit lacks.
            language: The language code of the texts. By default, the kit's.
            positive: The label to attack in a multi-label or single-score model.
            threshold: The score at which `positive` is predicted.
            seed: Seeds the search.

        Returns:
            A `textattack.Attack`.

        Raises:
            DalaError: An argument, the model or the kit is invalid.

        Example:
            >>> attack = DALA.build(wrapper, edits=["typo"], query_budget=100)
            >>> attack.attack("The plot wanders.", 0)
        """
        calibrate_on = list(calibrate_on)
        arguments = dict(locals())
        options = VictimOptions(positive, threshold)
        victim, resolved_kit = resolve_victim_and_kit(model_wrapper, kit, options)
        calibration_rows = [(convert_to_text(text), label) for text, label in calibrate_on]
        config = PipelineConfig(
            model=victim,
            kit=resolved_kit,
            clean_rows=CleanRows(load_calibration_rows=lambda: calibration_rows),
            preset=preset,
            edits=edits,
            paraphrases=paraphrases,
            adapter=adapter,
            aim=aim,
            aim_at=aim_at,
            target=target,
            protect=protect,
            edit_columns=edit_columns,
            query_budget=query_budget,
            seed=seed,
            grading=Grading(language=language, false_alarm_rate=false_alarm_rate),
            default_detectors=False,
            calibrated_detectors=detectors,
        )
        attack = DALA(build_pipeline(config), constraints)
        attack.rebuild = partial(DALA.build, **arguments)
        return attack
