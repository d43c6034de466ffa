"""Reject a checkpoint whose head is untrained, or was trained for another task."""

import re
from collections.abc import Iterable, Sequence

from textattack_dala.domain.errors import DalaError

_TASK = re.compile(
    r"For(SequenceClassification|TokenClassification|MultipleChoice|QuestionAnswering|MaskedLM)"
)


def check_task(name: str, architectures: Iterable[str] | None, expected_class: str) -> None:
    """Raise `DalaError` if `architectures` has another task than the class `expected_class`.

    Heads of different tasks can have the same weight names, so loading succeeds regardless.
    """
    accepted_tasks = set(_TASK.findall(expected_class))
    if "SequenceClassification" in accepted_tasks:
        # Old fine-tuned checkpoints kept their base model's architecture, so the weights decide.
        accepted_tasks.add("MaskedLM")
    for architecture in architectures or ():
        if not accepted_tasks.issuperset(_TASK.findall(architecture)):
            raise DalaError(
                f"{name!r} is a {architecture}, and {expected_class} would misread its head. To "
                "test it, wrap it in a function that returns one answer for each text, and name "
                "that as FILE.py:NAME."
            )


def check_weights_are_trained(
    name: str, untrained_keys: Sequence[str], expected_class: str
) -> None:
    if not untrained_keys:
        return
    is_classifier = "Classification" in expected_class
    raise DalaError(
        f"{name!r} is not a trained {'classifier' if is_classifier else 'language model'}: its "
        f"checkpoint lacks {', '.join(untrained_keys[:4])}, so its answers would be random."
        + " Fine-tune it first or, if it follows instructions, give it a --prompt."
        * is_classifier
    )
