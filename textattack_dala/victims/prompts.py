"""The prompts of the paper's Table 2, and custom templates."""

from collections.abc import Sequence

from textattack_dala.data.labels import normalise_label
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.prompts import (
    TEXT_PLACEHOLDER,
    Prompt,
    build_task_prompt,
    has_descriptive_names,
)

# The question, and the answers in the order in which the paper lists them.
PAPER_PROMPTS = {
    "sst2": ("Evaluate the sentiment of the given text.", ("positive", "negative")),
    "cola": ("Assess the grammatical structure of the given text.", ("acceptable", "unacceptable")),
    "rte": (
        "Assess the relationship between sentence1 and sentence2.",
        ("entailment", "not_entailment"),
    ),
    "mrpc": (
        "Assess whether sentence1 and sentence2 share the same semantic meaning.",
        ("equivalent", "not_equivalent"),
    ),
}


def resolve_prompt(
    name_or_template: str | None,
    task: str | None,
    label_names: Sequence[str],
    columns: Sequence[str],
) -> Prompt:
    """Resolve a paper prompt's name or a template. By default, `label_names` select the prompt."""
    if not has_descriptive_names(label_names):
        return build_task_prompt(task, label_names, columns)  # Raises `DalaError`.
    keys = tuple(normalise_label(name) for name in label_names)
    matching_prompts = [
        name for name, (_, answers) in PAPER_PROMPTS.items() if set(answers) == set(keys)
    ]
    name_or_template = name_or_template or next(iter(matching_prompts), None)
    if name_or_template is None:
        return build_task_prompt(task, label_names, columns)
    if name_or_template not in PAPER_PROMPTS:
        answers = tuple(name if name in name_or_template else name.lower() for name in label_names)
        return Prompt(name_or_template.replace("\\n", "\n"), answers, tuple(columns))
    question, (first, second) = PAPER_PROMPTS[name_or_template]
    if name_or_template not in matching_prompts:
        raise DalaError(
            f"The {name_or_template} prompt answers {first} or {second}, but the victim's classes "
            f"are {', '.join(label_names)}. Rename them, in that order, with --label-names."
        )
    template = (
        f"{question} Respond with '{first}' or '{second}' in lowercase, only one word.\n"
        f"Input: {TEXT_PLACEHOLDER}\nAnswer:"
    )
    return Prompt(template, keys, ("sentence1", "sentence2") if len(columns) == 2 else ("text",))


def get_prompt_classes(prompt: str | None) -> Sequence[str]:
    """Return the classes of a paper prompt, in the order of GLUE's IDs."""
    if prompt not in PAPER_PROMPTS:
        raise DalaError(
            "A prompted model needs its possible answers, as in `--label-names negative,positive`."
        )
    return PAPER_PROMPTS[prompt][1][:: 1 if prompt == "rte" else -1]
