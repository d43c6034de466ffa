"""A further check of the label, by a classifier or by an instruction model that is given a task."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from textattack_dala.data.labels import normalise_label
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.statistics import (
    MIN_JUDGE_ADJUSTED_ACCURACY,
    compute_balanced_accuracy,
    is_above_chance,
)
from textattack_dala.domain.text import Text
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.instruction import InstructionModel
from textattack_dala.inference.loading import is_classifier
from textattack_dala.inference.prompts import build_task_prompt, has_descriptive_names
from textattack_dala.victims import Victim

MIN_ROWS_PER_CLASS = 5


@dataclass(frozen=True)
class LabelJudge:
    name: str
    predict_labels: Callable[[Sequence[Text]], list[int]]
    """Returns the victim's class index for each text, or `NO_ANSWER`."""

    @staticmethod
    def from_logits(name: str, compute_logits: Callable[[Sequence[Text]], Tensor]) -> LabelJudge:
        """`compute_logits` returns [texts, classes], in the victim's order of classes."""
        return LabelJudge(name, lambda texts: compute_logits(texts).argmax(dim=1).tolist())

    def find_rejection_reason(self, rows: Sequence[tuple[Text, int]]) -> str | None:
        """Return why the judge is unusable, or None if it separates the classes of `rows`."""
        class_sizes = Counter(label for _, label in rows)
        usable_rows = [row for row in rows if class_sizes[row[1]] >= MIN_ROWS_PER_CLASS]
        if (class_count := len({label for _, label in usable_rows})) < 2:
            return f"the data does not hold two classes of {MIN_ROWS_PER_CLASS} rows to try it on"
        texts, labels = zip(*usable_rows, strict=True)
        accuracy = compute_balanced_accuracy(labels, self.predict_labels(texts))
        if is_above_chance(accuracy, class_count, MIN_JUDGE_ADJUSTED_ACCURACY):
            return None
        return f"its balanced accuracy on the clean rows is {accuracy:.0%}"


def load_label_judge(
    name: str, victim: Victim, task: str | None, label_names: Sequence[str], columns: Sequence[str]
) -> LabelJudge:
    if not is_classifier(name):
        prompt = build_task_prompt(task, label_names, columns)
        return LabelJudge.from_logits(name, InstructionModel(name, prompt).compute_logits)
    classifier = Classifier.from_pretrained(name).packed_model
    if classifier.fingerprint == victim.fingerprint:
        raise DalaError("The victim cannot judge its own mistakes. Name another --judge.")
    judge_labels = [normalise_label(label) for label in classifier.label_names]
    victim_labels = [normalise_label(label) for label in label_names]
    if sorted(judge_labels) == sorted(victim_labels):
        class_order = [judge_labels.index(label) for label in victim_labels]
        return LabelJudge.from_logits(
            name, lambda texts: classifier.compute_logits(texts)[:, class_order]
        )
    if len(judge_labels) == len(victim_labels) and not (
        has_descriptive_names(judge_labels) and has_descriptive_names(victim_labels)
    ):
        # If the class order is wrong, `find_rejection_reason` rejects the judge.
        return LabelJudge.from_logits(name, classifier.compute_logits)
    raise DalaError(
        f"The judge's classes ({', '.join(classifier.label_names)}) are not the victim's "
        f"({', '.join(label_names)}). Give the victim's in the judge's words with --label-names."
    )
