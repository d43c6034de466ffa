"""A victim and a kit that need no model, so that the search's logic can be tested in seconds."""

import random
import re
from dataclasses import replace

import torch

from textattack_dala.detectors import DEFAULT_DETECTOR_CLASSES, CalibratedDetector
from textattack_dala.domain.text import Document, Span, convert_to_text
from textattack_dala.edits import Candidate, EditKind
from textattack_dala.inference.readings import Readings
from textattack_dala.kit import Kit
from textattack_dala.pipeline.builder import build_pipeline
from textattack_dala.pipeline.config import PipelineConfig
from textattack_dala.search.row import search_row
from textattack_dala.search.scheduler import run_single_search
from textattack_dala.search.settings import build_search_settings
from textattack_dala.victims import Victim


class BagOfWords(Victim):
    """Class 1's margin is `bias` plus the weights of the words in the first `window` characters."""

    name = fingerprint = "bag of words"

    def __init__(self, weights, bias=-1.0, window=10**6, label_names=("negative", "positive")):
        self.weights, self.bias, self.window, self.label_names = weights, bias, window, label_names
        self.query_count = 0

    def compute_margin(self, text):
        words = re.findall(r"\w+", " ".join(part[: self.window] for part in text).lower())
        return self.bias + sum(self.weights.get(word, 0.0) for word in words)

    def read(self, texts):
        self.query_count += len(texts)
        logits = torch.tensor([[0.0, self.compute_margin(text)] for text in texts])
        return Readings(texts, logits, logits.clone())

    def get_visible_spans(self, text):
        return [Span(column, 0, min(len(part), self.window)) for column, part in enumerate(text)]


class Swaps(EditKind):
    """A user's kind of edit, with no certificate."""

    name = "swaps"

    def __init__(self, **replacements):
        self.replacements = replacements

    def candidates(self, request):
        for word in request.words:
            for replacement in self.replacements.get(word.text, ()):
                yield Candidate(self.edit(word, replacement))


def build_confidence_detector(min_margin):
    """MSP, which flags a text whose logit margin is below `min_margin`."""
    return CalibratedDetector(
        DEFAULT_DETECTOR_CLASSES["msp"](), -torch.full((100,), min_margin).double().sigmoid()
    )


def build_fake_attack(victim, edits=None, preset="standard", min_margin=None, **overrides):
    detectors = [] if min_margin is None else [build_confidence_detector(min_margin)]
    overrides = {"aim": [detector.name for detector in detectors], "guarded": False} | overrides
    config = PipelineConfig(
        model=victim,
        kit=Kit.create_empty_kit(victim),
        preset=build_search_settings(preset, adapter=False, **overrides),
        edits=edits,
        calibrated_detectors=detectors,
        default_detectors=False,
    )
    return build_pipeline(config).attack


def run_fake_search(attack, text, label=1, **tool_overrides):
    document = Document(convert_to_text(text))
    (clean,) = attack.assess([(document.text, label)])
    spans = attack.editable.find_editable_spans(document)
    tools = replace(attack.tools, **tool_overrides)
    return run_single_search(
        search_row(spans, label, clean, attack.proposer, tools, attack.settings)
    )


def list_success_texts(result):
    return [" / ".join(success.assessment.evidence.texts[0]) for success in result.successes]


SPAM_WORDS = {"prize": 2.5, "winner": 2.0, "claim": 1.5, "money": 1.0, "dinner": -2.0}


def compute_spam_margin(text):
    return BagOfWords(SPAM_WORDS).compute_margin((text,))


def predict_spam_label(text):
    return "spam" if compute_spam_margin(text) > 0 else "ham"


def generate_messages(count):
    """Return `count` distinct messages, labelled by `predict_spam_label`."""
    generator = random.Random(0)
    words = [*SPAM_WORDS, "please", "today", "about", "your", "little", "garden", "window"]
    texts = {" ".join(generator.sample(words, 5)): None for _ in range(2 * count)}
    return [{"text": text, "label": predict_spam_label(text)} for text in list(texts)[:count]]
