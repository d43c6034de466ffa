"""Build a baseline from TextAttack's recipe, with substitutes for unavailable downloads."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textattack import attack_recipes
from textattack.constraints.semantics import WordEmbeddingDistance
from textattack.goal_functions import TargetedClassification
from textattack.shared.validators import MODELS_BY_GOAL_FUNCTION
from textattack.transformations import WordSwapEmbedding

from textattack_dala.detectors import CalibratedDetector
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.goal import Targeted, build_goal
from textattack_dala.inference.overrides import override_attributes
from textattack_dala.plugin.baselines.bert_attack import MASKED_LM, UnpaddedMaskedLM
from textattack_dala.plugin.baselines.charmer import build_charmer_attack
from textattack_dala.plugin.baselines.neighbours import WordSwapSynonyms, load_minilm_words
from textattack_dala.plugin.baselines.substitutes import (
    DictionaryPartOfSpeech,
    MiniLMEncoder,
    build_homoglyph_swap,
)
from textattack_dala.plugin.goal import UndetectedFlip
from textattack_dala.plugin.portable import PortableAttack
from textattack_dala.plugin.wrappers import BatchedWrapper
from textattack_dala.search.objective import SearchObjective

RECIPES = {
    "textfooler": attack_recipes.TextFoolerJin2019,
    "textbugger": attack_recipes.TextBuggerLi2018,
    "deepwordbug": attack_recipes.DeepWordBugGao2018,
    "bert_attack": attack_recipes.BERTAttackLi2020,
}
CHARMER_POSITIONS = {"charmer": 20, "charmer_fast": 1}


@dataclass(frozen=True)
class BaselineOptions:
    """`stock` disables substitutes. If `aim` has detectors, the goal is `UndetectedFlip`."""

    stock: bool = False
    synonyms: Path | None = None
    bert_attack_candidates: int = 8
    aim: Sequence[CalibratedDetector] = ()
    target: int | None = None


class _TargetedGoal(TargetedClassification):
    """Skips misclassified rows, which the stock goal would attack."""

    def _should_skip(self, model_output: Any, _: Any) -> bool:
        return Targeted(self.target_class).should_skip_row(
            model_output.argmax(), self.ground_truth_output
        )


MODELS_BY_GOAL_FUNCTION[_TargetedGoal] = [".*"]


def build_baseline(name: str, victim: BatchedWrapper, options: BaselineOptions) -> Any:
    """Return the attack. Its `adapted` attribute lists any substituted components."""
    if name in CHARMER_POSITIONS:
        attack, adapted = build_charmer_attack(victim, CHARMER_POSITIONS[name]), ""
    else:
        attack, adapted = _build_stock_recipe(name, victim, options)
    goal, target = attack.goal_function, options.target
    if options.aim or "scores" not in victim.victim.capabilities:
        # A stock goal would treat a reply that names no class as class 0.
        goal = UndetectedFlip(victim, SearchObjective(options.aim, build_goal(target)))
    elif target is not None:
        goal = _TargetedGoal(victim, target_class=target)
    constraints = attack.constraints + attack.pre_transformation_constraints
    portable_attack = PortableAttack(goal, constraints, attack.transformation, attack.search_method)
    portable_attack.adapted = adapted
    return portable_attack


def _build_stock_recipe(
    name: str, victim: BatchedWrapper, options: BaselineOptions
) -> tuple[Any, str]:
    module = sys.modules[RECIPES[name].__module__]
    substitutes: dict[str, tuple[Any, str]] = {"WordSwapHomoglyphSwap": (build_homoglyph_swap, "")}
    substitutes |= {} if options.stock else _build_substitutes(options)
    applicable = {
        component: substitute
        for component, substitute in substitutes.items()
        if hasattr(module, component)
    }
    # A recipe's `build` accepts no components, so override them in its module while it runs.
    with override_attributes(
        module, **{component: factory for component, (factory, _) in applicable.items()}
    ):
        try:
            attack = RECIPES[name].build(victim)
            if options.stock:
                _preload_encoders(attack)
        except Exception as error:
            if not options.stock:
                raise
            raise DalaError(
                f"The untouched {name} needs TensorFlow Hub and TextAttack's own downloads: {error}"
            ) from error
    return attack, ", ".join(note for _, note in applicable.values() if note)


def _preload_encoders(attack: Any) -> None:
    """Stock encoders load on first use. A missing one should stop the run, not fail each row."""
    for constraint in attack.constraints:
        if hasattr(constraint, "encode"):
            constraint.encode(["a"])


def _build_substitutes(options: BaselineOptions) -> dict[str, tuple[Any, str]]:
    def build_neighbour_swap(max_candidates: int) -> Any:
        if options.synonyms:
            return WordSwapSynonyms(options.synonyms, max_candidates)
        return WordSwapEmbedding(max_candidates, load_minilm_words())

    def build_distance_constraint(min_cos_sim: float) -> Any:
        # A synonym file is already filtered.
        threshold = -1.0 if options.synonyms else min_cos_sim
        return WordEmbeddingDistance(load_minilm_words(), min_cos_sim=threshold)

    def build_masked_lm_swap(method: str, max_candidates: int) -> Any:
        return UnpaddedMaskedLM(method, MASKED_LM, max_candidates=options.bert_attack_candidates)

    source = options.synonyms.name if options.synonyms else "MiniLM"
    return {
        "UniversalSentenceEncoder": (MiniLMEncoder, "MiniLM sentence encoder"),
        "WordSwapEmbedding": (build_neighbour_swap, f"word neighbours from {source}"),
        "WordEmbeddingDistance": (build_distance_constraint, ""),
        "PartOfSpeech": (DictionaryPartOfSpeech, "dictionary tagger"),
        "WordSwapMaskedLM": (build_masked_lm_swap, f"unpadded, K={options.bert_attack_candidates}"),
    }
