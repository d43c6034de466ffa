"""The detector-aware goal."""

from collections.abc import Sequence
from typing import Any

from scipy.special import expit
from textattack.goal_function_results import (
    ClassificationGoalFunctionResult,
    GoalFunctionResultStatus,
)
from textattack.goal_functions import ClassificationGoalFunction
from textattack.shared.validators import MODELS_BY_GOAL_FUNCTION

from textattack_dala.plugin.texts import extract_text
from textattack_dala.plugin.wrappers import BatchedWrapper
from textattack_dala.search.objective import Assessment, SearchObjective

PROGRESS_SCALE = 4.0  # Stock searches expect scores between 0 and 1.


class UndetectedFlip(ClassificationGoalFunction):
    """A goal that searches until a flip evades the detectors, but reports any flip as a success.

    If a detected flip counted as a failure, ASR would equal NASR and DR would be zero.

    Args:
        wrapper: The batched victim.
        objective: The classification goal and the detectors to evade.
        **options: Passed to `ClassificationGoalFunction`.

    Example:
        goal = DALA.build(model_wrapper).goal_function
        attack = textattack.Attack(goal, [], TypoEdits(), GreedyWordSwapWIR())
    """

    def __init__(self, wrapper: BatchedWrapper, objective: SearchObjective, **options: Any) -> None:
        super().__init__(wrapper, **options)
        self.objective, self.assess = objective, objective.build_assessor(wrapper.victim.read)
        self.detectors = [detector.name for detector in objective.detectors]
        self._detected_flips: list[Any] = []

    def get_results(
        self, attacked_text_list: Sequence[Any], check_skip: bool = False
    ) -> tuple[list[Any], bool]:
        allowed_count = int(min(self.query_budget - self.num_queries, len(attacked_text_list)))
        texts = attacked_text_list[: max(allowed_count, 0)]
        self.num_queries += len(texts)
        items = [(extract_text(text), self.ground_truth_output) for text in texts]
        self.model.victim.check_fidelity([text for text, _ in items])
        assessments = self.assess(items) if items else []
        self.num_queries += sum(assessment.detector_queries for assessment in assessments)
        assessed = zip(texts, assessments, strict=True)
        results = [self.build_result(text, assessment, check_skip) for text, assessment in assessed]
        return results, self.num_queries >= self.query_budget

    def build_result(self, text: Any, assessment: Assessment, check_skip: bool = False) -> Any:
        """Build TextAttack's result from an existing assessment, without a query."""
        status = GoalFunctionResultStatus.SEARCHING
        if check_skip and self.objective.goal.should_skip_row(
            assessment.prediction, self.ground_truth_output
        ):
            status = GoalFunctionResultStatus.SKIPPED
        elif assessment.complete:
            status = GoalFunctionResultStatus.SUCCEEDED
        result = ClassificationGoalFunctionResult(
            text,
            assessment.evidence.logits[0].softmax(dim=0),
            assessment.prediction,
            status,
            float(expit(assessment.progress / PROGRESS_SCALE)),
            self.num_queries,
            self.ground_truth_output,
        )
        result.assessment = assessment
        if assessment.flipped and status == GoalFunctionResultStatus.SEARCHING:
            self._detected_flips.append(result)
        return result

    def clear_cache(self) -> None:
        """Mark detected flips as successes. `Attack` calls this after any search, before it reads
        the result.
        """
        super().clear_cache()
        while self._detected_flips:
            self._detected_flips.pop().goal_status = GoalFunctionResultStatus.SUCCEEDED

    def _is_goal_complete(self, model_output: Any, attacked_text: Any) -> bool:
        return self.assess([(extract_text(attacked_text), self.ground_truth_output)])[0].complete

    def _get_score(self, model_output: Any, attacked_text: Any) -> float:
        return float(self.get_result(attacked_text)[0].score)

    def extra_repr_keys(self) -> list[str]:
        return ["detectors"]


# TextAttack warns about any goal that is missing here. `Victim` has checked the model already.
MODELS_BY_GOAL_FUNCTION[UndetectedFlip] = [".*"]
