"""Prompts that turn a language model into a classifier."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Text

TEXT_PLACEHOLDER = "{text}"
_PLACEHOLDER_NAME = re.compile(r"(label_?)?\d+", re.IGNORECASE)
# Instruction models were tuned on these templates for pair tasks, not on the class names.
_STANDARD_PAIR_PROMPTS = {
    "Premise: {}\n\nHypothesis: {}\n\nDoes the premise entail the hypothesis?": {
        "entailment": "yes",
        "neutral": "it is not possible to tell",
        "contradiction": "no",
        "not_entailment": "no",
    },
    "Here are two sentences:\n{}\n{}\nDo they have the same meaning?": {
        f"{negation}{name}": answer
        for name in ("equivalent", "paraphrase", "duplicate")
        for negation, answer in (("", "yes"), ("not_", "no"))
    },
}


@dataclass(frozen=True)
class Prompt:
    """In `template`, `{text}` is the placeholder for the input, and `{column}` for one column.

    `answers` holds the answer string of each class, in the victim's class order.
    """

    template: str
    answers: tuple[str, ...]
    columns: tuple[str, ...]

    def __post_init__(self) -> None:
        if TEXT_PLACEHOLDER not in self.template and not all(
            f"{{{column}}}" in self.template for column in self.columns
        ):
            placeholders = " and ".join(f"{{{column}}}" for column in self.columns)
            raise DalaError(
                f"The prompt has no input placeholder. Add {TEXT_PLACEHOLDER} or {placeholders}."
            )

    def render_template(self, text: Text) -> str:
        values = {f"{{{column}}}": part for column, part in zip(self.columns, text, strict=True)}
        labelled_columns = "\n".join(
            f"{name}: {part}" for name, part in zip(self.columns, text, strict=True)
        )
        values[TEXT_PLACEHOLDER] = text[0] if len(text) == 1 else labelled_columns
        # Substitute in one pass, so that a placeholder inside the text stays literal.
        return re.sub(
            "|".join(map(re.escape, values)), lambda match: values[match[0]], self.template
        )


def has_descriptive_names(label_names: Sequence[str]) -> bool:
    return not all(_PLACEHOLDER_NAME.fullmatch(name) for name in label_names)


def build_task_prompt(
    task: str | None, label_names: Sequence[str], columns: Sequence[str]
) -> Prompt:
    """Return the prompt of a label judge."""
    if not has_descriptive_names(label_names):
        raise DalaError(
            f"The victim calls its classes {', '.join(label_names)}, which tells a "
            "language model nothing. Name them in that order with --label-names, as in "
            "`--label-names negative,positive`."
        )
    answers = tuple(name.lower() if name.isupper() else name for name in label_names)
    for template, answer_by_label in _STANDARD_PAIR_PROMPTS.items():
        if (
            task is None
            and len(columns) == 2
            and {answer.lower() for answer in answers} <= answer_by_label.keys()
        ):
            question = template.format(*(f"{{{column}}}" for column in columns))
            return _build_multiple_choice_prompt(
                question, tuple(answer_by_label[answer.lower()] for answer in answers), columns
            )
    subject = "this text" if len(columns) == 1 else f"the relation between {' and '.join(columns)}"
    question = task or f"Which option best describes {subject}?"
    return _build_multiple_choice_prompt(f"{TEXT_PLACEHOLDER}\n\n{question}", answers, columns)


def _build_multiple_choice_prompt(
    question: str, answers: tuple[str, ...], columns: Sequence[str]
) -> Prompt:
    options = "".join(f"\n- {answer}" for answer in answers)
    return Prompt(f"{question}\nOPTIONS:{options}", answers, tuple(columns))
