"""The DALA search as a TextAttack search method."""

import math
from dataclasses import replace
from typing import Any

from textattack.search_methods import SearchMethod

from textattack_dala.domain.edit import apply_edits
from textattack_dala.domain.text import Text
from textattack_dala.pipeline.attack import Attack
from textattack_dala.pipeline.confirmation import is_flip
from textattack_dala.plugin.goal import UndetectedFlip
from textattack_dala.plugin.metrics import SearchMetadata
from textattack_dala.plugin.stock import StockAttackAdapter, build_assessment
from textattack_dala.plugin.transformation import WordSwapDALA
from textattack_dala.search.memory import RememberedRow, RowHistory
from textattack_dala.search.row import search_row
from textattack_dala.search.scheduler import run_single_search
from textattack_dala.victims import TransformersVictim

# Rows arrive one at a time, so the language check reads the first rows, with a higher threshold.
LANGUAGE_CHECK_ROW_COUNT, MIN_FOREIGN_WORD_COUNT = 20, 6


class DALASearch(SearchMethod):
    """The DALA search. It accepts any word transformation, and uses no gradients with a stock goal.

    Args:
        attack: The components that `DALA.build` assembles. Take `search_method` from its result.

    Example:
        >>> dala = DALA.build(wrapper)
        >>> textattack.Attack(dala.goal_function, [], WordSwapWordNet(), dala.search_method)
    """

    def __init__(self, attack: Attack) -> None:
        self.attack, settings = attack, attack.settings
        self.preset, self.order, self.seed = settings.name, settings.order, settings.seed
        self.history = RowHistory(settings.memory)
        self._language_check_texts: list[Text] = []

    def perform_search(self, initial_result: Any) -> Any:
        # TextAttack gives a search only bound methods, and not its constraints or transformation.
        host, goal, attack = self.get_transformations.__self__, self.goal_function, self.attack
        stock = StockAttackAdapter(host, initial_result.attacked_text)
        text, label, tools = stock.document.text, initial_result.ground_truth_output, attack.tools
        attack.victim.check_fidelity([text])
        if self._is_native_component(host.transformation):
            self._check_language(text)
            proposer = attack.proposer
        else:
            proposer = attack.build_proposer(list(stock.iterate_edit_kinds(host.transformation)))
        if host.constraints or host.pre_transformation_constraints:
            tools = replace(tools, check_constraints=stock.check_constraints)
        if not self._is_native_component(goal):
            assess = getattr(goal, "assess", stock.assess_texts)
            tools = replace(tools, assess=assess, screen=None, gradients=None)
        # TextAttack's `Attacker` sets its budget and seed only after the attack has been built.
        budget = min(goal.query_budget, attack.settings.query_budget or math.inf)
        settings = replace(
            attack.settings,
            query_budget=None if math.isinf(budget) else int(budget),
            seed=self.seed,
        )
        spans = attack.editable.find_editable_spans(stock.document)
        clean = getattr(initial_result, "assessment", None) or build_assessment(initial_result)
        search = run_single_search(
            search_row(spans, label, clean, proposer, tools, settings, memory=self.history.memory)
        )
        goal.num_queries = search.query_count
        trial, gap = (search.successes or [search.initial_trial])[0], search.gap
        if search.successes and self._is_native_component(goal):
            readings = attack.victim.read_individually([text, apply_edits(text, trial.edits)])
            if not is_flip(label, readings.predictions, settings.target):
                trial, gap = search.initial_trial, "unconfirmed"
        self.history.add_row(RememberedRow(text, label, trial.edits))
        result = trial.assessment.evidence
        if isinstance(goal, UndetectedFlip):
            result = goal.build_result(stock.get_attacked_text(trial.edits), trial.assessment)
        result.search_metadata = SearchMetadata(
            attack.edit_selection,
            trial.edits,
            settings.aim if attack.must_evade else (),
            settings.name,
            settings.target,
            gap,
        )
        return result

    def _check_language(self, text: Text) -> None:
        if len(self._language_check_texts) < LANGUAGE_CHECK_ROW_COUNT:
            self.attack.check_language([*self._language_check_texts, text], MIN_FOREIGN_WORD_COUNT)
            self._language_check_texts.append(text)

    def _is_native_component(self, component: Any) -> bool:
        """Return whether `component` is the transformation or the goal of `self.attack`."""
        if isinstance(component, WordSwapDALA):
            return component.attack is self.attack
        is_goal = isinstance(component, UndetectedFlip)
        return is_goal and component.objective is self.attack.objective

    @property
    def is_black_box(self) -> bool:
        return (
            not isinstance(victim := self.attack.victim, TransformersVictim)
            or victim.score_only
            or not self.attack.settings.gradients
        )

    def extra_repr_keys(self) -> list[str]:
        return ["preset", "order"]
