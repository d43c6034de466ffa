"""Resolve --judge to the models that check the meaning and the label."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from textattack_dala.domain.defaults import DEFAULT_JUDGE, DEFAULT_LABEL_JUDGE
from textattack_dala.domain.errors import DalaError
from textattack_dala.inference.loading import is_classifier
from textattack_dala.inference.prompts import build_task_prompt
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.pipeline.edit_selection import EditSelection
from textattack_dala.pipeline.options import Grading
from textattack_dala.validity.ensemble import ENSEMBLE_MODELS
from textattack_dala.validity.label_judge import LabelJudge, load_label_judge
from textattack_dala.validity.meaning import is_same_model
from textattack_dala.validity.server_judge import (
    SERVER_PREFIX,
    ServerJudge,
    open_server_label_judge,
)
from textattack_dala.validity.verdict import ValidityChecker


@dataclass(frozen=True)
class Judges:
    """The stored names of the meaning judge and the label judge. `endpoint` serves both, if set."""

    meaning: str | None = None
    label: str | None = None
    endpoint: str | None = field(default=None, repr=False)  # It may hold a key.

    def build_validity_checker(
        self, context: VictimContext, selection: EditSelection
    ) -> ValidityChecker:
        remote_judge = None
        if self.meaning and self.endpoint:
            remote_judge = ServerJudge(self.meaning.removeprefix(SERVER_PREFIX), self.endpoint)
        return ValidityChecker(
            self.meaning,
            selection.certificates,
            selection.excluded_kinds,
            context.language.code,
            remote_judge,
        )

    def load_label_judge(self, context: VictimContext, columns: Sequence[str]) -> LabelJudge:
        assert self.label, "There is no label judge."
        task, label_names = context.task, context.label_names
        if not self.endpoint:
            return load_label_judge(self.label, context.victim, task, label_names, columns)
        prompt = build_task_prompt(task, label_names, columns)
        model = self.label.removeprefix(SERVER_PREFIX)
        return open_server_label_judge(model, self.endpoint, prompt)


def resolve_judges(grading: Grading, context: VictimContext) -> Judges:
    """Raise `DalaError` if a judge's model is also the guard or the victim."""
    if grading.no_judge:
        return Judges()
    judges = _select_judges(grading, has_task=bool(context.task))
    for name in filter(None, (judges.meaning, judges.label)):
        models = ENSEMBLE_MODELS if name == DEFAULT_JUDGE else [name.removeprefix(SERVER_PREFIX)]
        for model in models:
            if is_same_model(model, context.kit.manifest.guard):
                raise DalaError(
                    f"{model} is this kit's guard, so it cannot also judge. Name another --judge."
                )
            if is_same_model(model, context.victim.name):
                raise DalaError("The victim cannot judge its own mistakes. Name another --judge.")
    return judges


def _select_judges(grading: Grading, has_task: bool) -> Judges:
    name = grading.judge or DEFAULT_JUDGE
    if grading.judge_endpoint:
        if name == DEFAULT_JUDGE:
            raise DalaError("--judge-endpoint needs --judge, the name of the server's model.")
        name = SERVER_PREFIX + name.removeprefix(SERVER_PREFIX)
        return Judges(name, name if has_task else None, grading.judge_endpoint)
    if name.startswith(SERVER_PREFIX):
        raise DalaError(
            f"The judge {name} needs --judge-endpoint URL, which a run does not store. For the "
            f"default judge, pass --judge {DEFAULT_JUDGE}."
        )
    if name == DEFAULT_JUDGE:
        return Judges(name, DEFAULT_LABEL_JUDGE if has_task else None)
    return Judges(DEFAULT_JUDGE, name) if has_task or is_classifier(name) else Judges(name)
