"""The keys under which kits store detectors, and the registration of a new detector."""

import json
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT

from textattack_dala import detectors
from textattack_dala.detectors import (
    DEFAULT_DETECTOR_CLASSES,
    OPTIONAL_DETECTOR_CLASSES,
    Readings,
    registry,
)
from textattack_dala.kit import SHIPPED_KIT, Kit
from textattack_dala.kit.kit import build_detector_parts

STORED_KEYS = {
    "msp": set(),
    "md": {"means", "whitening"},
    "class_md": {"means", "whitening"},
    "relative_md": {"means", "whitening", "overall_mean", "overall_whitening"},
    "knn": {"bank"},
    "energy": set(),
    "perplexity": set(),
}
NEW_DETECTOR_SOURCE = """
from textattack_dala.detectors.base import Detector
from textattack_dala.detectors.registry import register_detector

@register_detector()
class Length(Detector):
    name = "length"

    def score(self, readings):
        return [len(text[0]) for text in readings.texts]
"""


def test_stored_keys_and_detector_order_are_pinned():
    schemas = [(name, set(cls.tensor_schema)) for name, cls in DEFAULT_DETECTOR_CLASSES.items()]
    assert schemas == list(STORED_KEYS.items())
    assert list(OPTIONAL_DETECTOR_CLASSES) == ["rde", "masking", "misspellings"]


@pytest.mark.parametrize(
    "name", [name for name, cls in DEFAULT_DETECTOR_CLASSES.items() if cls.needs]
)
def test_exported_tensors_restore_the_scores(name):
    torch.manual_seed(0)
    readings = Readings([("",)] * 30, torch.randn(30, 2), torch.randn(30, 4))
    fitted = DEFAULT_DETECTOR_CLASSES[name]()
    fitted.fit(readings, torch.arange(30) % 2)
    fitted.unrelated_attribute = torch.zeros(1)
    tensors = fitted.export_tensors()
    assert tensors.keys() == STORED_KEYS[name]
    assert type(fitted)().load_tensors(tensors).score(readings).equal(fitted.score(readings))


@pytest.mark.parametrize(
    "directory", [ROOT / "tests/format_1/kit", ROOT / "tests/format_2/kit_2", SHIPPED_KIT]
)
def test_a_stored_kit_keeps_its_digest_when_its_detectors_are_exported_again(directory):
    kit = Kit.from_directory(directory)
    parts = build_detector_parts([kit.build_detector(name) for name in STORED_KEYS])
    weights_name = json.loads((directory / "manifest.json").read_text())["weights"]
    assert f"weights-{kit.copy_with_parts(parts).digest}.safetensors" == weights_name


def test_a_new_module_in_the_package_is_registered(tmp_path, monkeypatch):
    (tmp_path / "length.py").write_text(NEW_DETECTOR_SOURCE)
    monkeypatch.setattr(registry, "_REGISTRATIONS", dict(registry._REGISTRATIONS))
    monkeypatch.setattr(detectors, "__path__", [*detectors.__path__, str(tmp_path)])
    namespace = {"__name__": detectors.__name__, "__path__": detectors.__path__}
    exec(Path(detectors.__file__).read_text(), namespace)
    del sys.modules[f"{detectors.__name__}.length"]
    assert list(namespace["OPTIONAL_DETECTOR_CLASSES"]) == [*OPTIONAL_DETECTOR_CLASSES, "length"]


def test_a_duplicate_name_is_rejected():
    with pytest.raises(ValueError, match="'md' is already registered"):
        registry.register_detector()(DEFAULT_DETECTOR_CLASSES["md"])
