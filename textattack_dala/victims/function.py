"""A Python function, a pipeline, or a scikit-learn, SetFit, spaCy or ONNX model as a victim."""

import reprlib
import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from more_itertools import chunked

from textattack_dala.data.labels import normalise_label
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Span, Text
from textattack_dala.domain.user_code import is_code_spec, load_user_object
from textattack_dala.victims.answers import Answer, list_answers, parse_answer
from textattack_dala.victims.black_box import BlackBoxVictim
from textattack_dala.victims.credentials import list_header_values
from textattack_dala.victims.options import CacheMode, VictimOptions
from textattack_dala.victims.pipeline import build_pipeline_predictor
from textattack_dala.victims.predictor import PredictFunction, Predictor
from textattack_dala.victims.redactor import MAX_SCANNED_LENGTH, Redactor
from textattack_dala.victims.spec import VictimSpec

ESTIMATOR_BATCH_SIZE = 1024
"""For scikit-learn, whose input validation takes longer than classifying 32 texts."""


def build_function_victim(spec: VictimSpec) -> FunctionVictim:
    model = spec.model
    if spec.is_named:
        if not is_code_spec(spec.name):
            raise DalaError(
                f"Name the function or the model in that file, as in {spec.name}:predict."
            )
        model = load_user_object(spec.name, "--model")
    return FunctionVictim(
        spec.name, model, spec.load_preview(), spec.options, spec.allow_multi_label
    )


class FunctionVictim(BlackBoxVictim):
    form = "function"

    def __init__(
        self,
        name: str,
        model: Any,
        preview: Preview,
        options: VictimOptions,
        allow_multi_label: bool = False,
    ) -> None:
        instance = getattr(model, "__self__", model)  # NAME may be a model's method.
        predictor = build_pipeline_predictor(name, instance, preview, options)
        if predictor is None:
            declared_classes = getattr(instance, "classes_", getattr(instance, "labels", None))
            classes = (
                list(map(str, declared_classes))
                if isinstance(declared_classes, list | tuple | np.ndarray)
                else []
            )
            predictor = Predictor(_build_predict_function(name, model, classes, options), classes)
            if hasattr(instance, "__sklearn_tags__"):
                predictor = predictor._replace(batch_size=ESTIMATOR_BATCH_SIZE)
        self.name, self._predictor = name, predictor
        self._redactor = Redactor(list_header_values())  # It may call a server with the same key.
        identity = name.rpartition(":")[2]
        self.infer_output_schema(
            identity, preview, options, predictor.classes, predictor.score_format, allow_multi_label
        )

    def request_answers(self, texts: Sequence[Text], cache_mode: CacheMode) -> list[Answer | None]:
        answers: list[Answer | None] = []
        batch_size = 1 if cache_mode == "unbatched" else self._predictor.batch_size
        for batch in chunked((text[0] if len(text) == 1 else text for text in texts), batch_size):
            answers += [
                None if value is None else parse_answer(value, self.format_value)
                for value in list_answers(self._call_model(batch), len(batch), self.format_value)
            ]
        return answers

    def get_visible_spans(self, text: Text) -> list[Span]:
        return self._predictor.find_visible_spans(text)

    def get_identifying_part(self, answer: Answer) -> Answer:
        if isinstance(answer, dict):  # A pipeline lists the top label first.
            return dict(list(answer.items())[: self._predictor.top_k])
        return super().get_identifying_part(answer)

    def format_value(self, value: object) -> str:
        text = reprlib.Repr(maxstring=MAX_SCANNED_LENGTH, maxother=MAX_SCANNED_LENGTH).repr(value)
        return self._redactor.quote_text(text)

    def _call_model(self, batch: list[Any]) -> Any:
        # A model that has not imported torch computes no gradients.
        no_grad = getattr(sys.modules.get("torch"), "no_grad", nullcontext)
        try:
            with no_grad():
                return self._predictor.predict(batch)
        except Exception as error:
            message = f"it raised {type(error).__name__}: {error}"
            if not self._redactor.contains_fragment("".join(traceback.format_exception(error))):
                raise DalaError(message) from error
        # Not chained, because the cause contains a key.
        raise DalaError(self._redactor.quote_text(message))


def _build_predict_function(
    name: str, model: Any, classes: list[str], options: VictimOptions
) -> PredictFunction:
    if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
        has_decision_rule = classes and hasattr(model, "predict") and options.positive is None
        return lambda texts: _compute_estimator_scores(
            model, texts, classes if has_decision_rule else []
        )
    if hasattr(model, "pipe_names"):  # spaCy.
        return lambda texts: [document.cats for document in model.pipe(texts)]
    if hasattr(model, "get_inputs"):
        return _build_onnx_predict_function(name, model)
    if hasattr(model, "predict") and classes:
        # Converted to strings, so that the class 1.0 is not parsed as a score.
        return lambda texts: list(map(str, model.predict(texts)))
    function: PredictFunction = getattr(model, "predict", model)
    if callable(function) and not isinstance(model, type):
        return function
    raise DalaError(
        f"{name} must be a function of a list of texts, or have `predict_proba` or `predict`."
    )


def _compute_estimator_scores(model: Any, texts: list[Any], classes: list[str]) -> Any:
    """Return scores whose maximum, if `classes` is not empty, is the class from `predict`.

    Production code calls `predict`, which disagrees with the scores under a tuned threshold and
    in an SVM with fitted probabilities.
    """
    if hasattr(model, "predict_proba"):
        scores = np.array(model.predict_proba(texts).tolist())
    else:
        margins = np.asarray(model.decision_function(texts))
        scores = np.stack([-margins / 2, margins / 2], axis=1) if margins.ndim == 1 else margins
    class_indices = {normalise_label(name): index for index, name in enumerate(classes)}
    for row, label in zip(scores, model.predict(texts) if classes else (), strict=False):
        if (predicted_index := class_indices.get(normalise_label(label))) is not None:
            row[[predicted_index, row.argmax()]] = row[[row.argmax(), predicted_index]]
    return scores


def _build_onnx_predict_function(name: str, session: Any) -> PredictFunction:
    text_input, *other_inputs = session.get_inputs()
    if other_inputs or text_input.type != "tensor(string)":
        raise DalaError(f"{name} takes tokens, not text. Wrap it in a function that tokenises.")
    shape = (-1, *[1] * (len(text_input.shape) - 1))
    return lambda texts: session.run(
        None, {text_input.name: np.array(texts, object).reshape(shape)}
    )[-1]
