"""Convert between TextAttack's model wrappers and `Victim`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from textattack.models.wrappers import HuggingFaceModelWrapper, ModelWrapper
from torch import Tensor

from textattack_dala.data.names import get_default_columns
from textattack_dala.data.preview import Preview
from textattack_dala.detectors import CalibratedDetector, Detector
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.false_alarms import DEFAULT_FALSE_ALARM_RATE
from textattack_dala.domain.text import convert_to_text
from textattack_dala.inference.checkpoints import check_task
from textattack_dala.inference.classifier import Classifier
from textattack_dala.inference.runtime import get_device
from textattack_dala.inference.transformers_4 import (
    check_config_is_readable,
    restrict_tokenizer_inputs,
)
from textattack_dala.kit import Kit
from textattack_dala.kit.lookup import adapt_victim_to_kit, find_kit
from textattack_dala.kit.reference import calibrate_on_rows
from textattack_dala.victims import FunctionVictim, TransformersVictim, Victim
from textattack_dala.victims.options import VictimOptions
lazy from textattack_dala.inference.peft_classifier import merge_injected_adapters


class BatchedWrapper(ModelWrapper):
    """A `Victim` as a TextAttack model. The stock wrapper would pad every text to 512 tokens."""

    def __init__(self, victim: Victim, kit: Kit) -> None:
        self.victim, self.kit = victim, kit
        # TextAttack checks a goal against the class of `model`, and moves it to the GPU.
        self.model = None
        if isinstance(victim, TransformersVictim):
            self.model, self.tokenizer = victim.classifier.model, victim.classifier.tokenizer

    def __call__(self, text_input_list: Sequence[str | Sequence[str]]) -> Tensor:
        texts = [convert_to_text(text) for text in text_input_list]
        self.victim.check_fidelity(texts)
        return self.victim.read(texts).logits


def resolve_victim_and_kit(
    model_wrapper: Any, kit: str | Path | None = None, options: VictimOptions | None = None
) -> tuple[Victim, Kit]:
    """The victim is a white box for TextAttack's transformers wrapper, and else a black box."""
    if isinstance(model_wrapper, BatchedWrapper):
        victim = model_wrapper.victim
        if options and options.positive:
            raise DalaError("This wrapper's classes are set. Give `positive` with the plain model.")
        if not kit:
            return victim, model_wrapper.kit
    else:
        victim = _build_victim(model_wrapper, options or VictimOptions())
    resolved_kit = find_kit(victim, kit)
    return adapt_victim_to_kit(victim, resolved_kit), resolved_kit


def _build_victim(model_wrapper: Any, options: VictimOptions) -> Victim:
    # A subclass with its own __call__ may clean its input, and is then a different classifier.
    if type(model_wrapper).__call__ is HuggingFaceModelWrapper.__call__:
        model, tokenizer = model_wrapper.model, model_wrapper.tokenizer
        check_config_is_readable(model.name_or_path, model.config)
        architectures = [type(model).__name__, *(model.config.architectures or ())]
        check_task(model.name_or_path, architectures, "AutoModelForSequenceClassification")
        tokenizer = restrict_tokenizer_inputs(tokenizer, model)
        if hasattr(model, "peft_config"):
            model = merge_injected_adapters(model)
        # `Attacker` would move it, but is not always used. A `device_map` takes precedence.
        if not getattr(model, "hf_device_map", None) and model.device.type != get_device().type:
            model.to(get_device())
        return TransformersVictim(
            Classifier(model, tokenizer, positive=options.positive, threshold=options.threshold)
        )
    name, call = type(model_wrapper).__name__, model_wrapper.__call__
    try:
        return FunctionVictim(name, call, Preview(get_default_columns(1)), options)
    except DalaError as single_text_error:  # A wrapper does not declare its column count.
        with suppress(DalaError):
            return FunctionVictim(name, call, Preview(get_default_columns(2)), options)
        raise single_text_error


def fit_detector(
    detector: Detector,
    model_wrapper: Any,
    rows: Iterable[tuple[str | Sequence[str], int]],
    *,
    kit: str | Path | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
) -> CalibratedDetector:
    """Fit a custom detector on clean training rows, and calibrate its threshold.

    Args:
        detector: An instance of a `Detector` subclass.
        model_wrapper: The victim, as in `DALA.build`.
        rows: (text, label) pairs. A text is a string, or two strings for a pair.
        kit: The kit's directory, which determines the pooling of the features.
        false_alarm_rate: The fraction of clean rows that the detector flags.

    Returns:
        The detector, for the `detectors` of `DALA.build` and of the metrics.

    Example:
        >>> norm = fit_detector(FeatureNorm(), wrapper, training_rows)
        >>> DALA.build(wrapper, aim=["msp", "norm"], detectors=[norm])
    """
    pairs = [(convert_to_text(text), int(label)) for text, label in rows]
    return calibrate_on_rows(
        detector, resolve_victim_and_kit(model_wrapper, kit)[0], pairs, false_alarm_rate
    )
