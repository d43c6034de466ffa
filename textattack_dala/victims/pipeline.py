"""A transformers pipeline as a victim."""

from typing import Any

from textattack_dala.data.labels import normalise_label
from textattack_dala.data.preview import Preview
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.text import Span, Text, get_column_spans
from textattack_dala.inference.decision import HeadType
from textattack_dala.victims.answers import ScoreFormat
from textattack_dala.victims.options import VictimOptions
from textattack_dala.victims.predictor import Predictor
from textattack_dala.victims.window import find_visible_spans
lazy from textattack_dala.inference.loading import get_context_window

_PACKAGE = "transformers.pipelines."


def build_pipeline_predictor(
    name: str, pipeline: Any, preview: Preview, options: VictimOptions
) -> Predictor | None:
    """Return None unless `pipeline` has the output format of a built-in transformers task.

    Classes are recognised by module, so that other victims do not import transformers.
    """
    module = getattr(getattr(pipeline, "postprocess", None), "__module__", None) or ""
    if not module.startswith(_PACKAGE):
        return None
    match module.removeprefix(_PACKAGE):
        case "text_classification":
            return _build_classifier_predictor(pipeline)
        case "zero_shot_classification":
            return _build_zero_shot_predictor(name, pipeline, preview, options)
    raise DalaError(
        f"{name} is a {type(pipeline).__name__}, but a pipeline's task must be "
        "text-classification or zero-shot-classification. Name a function that turns its output "
        "into one label or list of scores for each text."
    )


def _build_classifier_predictor(pipeline: Any) -> Predictor:
    config = pipeline.model.config
    # By default a pipeline does not truncate, and a long text raises.
    defaults = {
        "truncation": True,
        "max_length": get_context_window(pipeline.model, pipeline.tokenizer),
    }
    truncation = {
        key: pipeline._preprocess_params.get(key, value) for key, value in defaults.items()
    }

    def predict_scores(texts: list[Any]) -> Any:
        inputs = [
            text if isinstance(text, str) else {"text": text[0], "text_pair": text[1]}
            for text in texts
        ]
        return pipeline(inputs, top_k=None, **truncation)

    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    return Predictor(
        predict_scores,
        labels,
        _get_score_format(pipeline),
        lambda text: _find_spans(pipeline.tokenizer, text, **truncation),
        pipeline._postprocess_params.get("top_k", 1),
    )


def _find_spans(
    tokenizer: Any, text: Text, *suffix: str, truncation: bool | str, max_length: int | None
) -> list[Span]:
    if not (truncation and tokenizer.is_fast):  # Only a fast tokenizer gives offsets.
        return get_column_spans(text)
    window = max_length or tokenizer.model_max_length
    encoded = tokenizer(*text, *suffix, truncation=truncation, max_length=max_length)
    return find_visible_spans(text, encoded.encodings[0], window)


def _get_score_format(pipeline: Any) -> ScoreFormat:
    """Follow the rule by which `TextClassificationPipeline.postprocess` chooses its activation."""
    config = pipeline.model.config
    head: HeadType = "softmax"
    if config.problem_type == "regression":
        head = "regression"
    elif config.problem_type == "multi_label_classification" or config.num_labels == 1:
        head = "sigmoid"
    match getattr(pipeline._postprocess_params.get("function_to_apply"), "value", None):
        case "sigmoid" | "softmax" as activation:
            return ScoreFormat(activation, are_probabilities=True)
        case "none":
            return ScoreFormat(head, are_probabilities=False)
    return ScoreFormat(head, are_probabilities=head != "regression")


def _build_zero_shot_predictor(
    name: str, pipeline: Any, preview: Preview, options: VictimOptions
) -> Predictor:
    if len(preview.columns) > 1:
        raise DalaError(f"{name} is a zero-shot pipeline, which takes one text and not a pair.")
    labels = list(pipeline._preprocess_params.get("candidate_labels") or preview.classes)
    is_multi_label = bool(pipeline._postprocess_params.get("multi_label"))
    if not labels:
        labels = list(preview.label_names)
        if len(set(map(normalise_label, labels)) - {""}) < max(len(labels), 2):
            raise DalaError(
                f"{name} is a zero-shot pipeline, so it needs two or more different candidate "
                "labels, as in `--label-names negative,positive`."
            )
        if is_multi_label or (options.positive and len(labels) > 2):
            raise DalaError(
                f"{name} is tested on one label against a threshold, so --label-names would name "
                "the two outcomes. Pass its labels as `pipeline(..., candidate_labels=[...])`, "
                "and name one with --positive."
            )
    head: HeadType = "sigmoid" if is_multi_label or len(labels) == 1 else "softmax"
    template = pipeline._preprocess_params.get("hypothesis_template", "This example is {}.")
    hypothesis = template.format(max(labels, key=len))
    return Predictor(
        lambda texts: pipeline(texts, candidate_labels=labels),
        labels,
        ScoreFormat(head, are_probabilities=True),
        lambda text: _find_spans(
            pipeline.tokenizer, text, hypothesis, truncation="only_first", max_length=None
        ),
    )
