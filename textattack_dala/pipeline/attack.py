"""The components of the search, built from resolved settings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from textattack_dala.detectors import CalibratedDetector
from textattack_dala.domain.errors import DalaError
from textattack_dala.domain.goal import build_goal
from textattack_dala.domain.text import Document, Text
from textattack_dala.edits import EditKind
from textattack_dala.edits.base import KindContext
from textattack_dala.edits.editable import EditableSpans, EditPolicy
from textattack_dala.edits.kinds.paraphrase import Paraphrase
from textattack_dala.edits.language import ENGLISH
from textattack_dala.edits.lexicon import MIN_FOREIGN_WORDS, is_english
from textattack_dala.edits.proposer import Proposer
from textattack_dala.edits.registry import build_kind, get_kind_class
from textattack_dala.edits.tags import check_stored_tags
from textattack_dala.inference.adapter import GainAdapter
from textattack_dala.inference.gradients import GradientEstimator
from textattack_dala.inference.masked_lm import MaskedLM
from textattack_dala.inference.sentence_encoder import compute_similarities
from textattack_dala.kit.generator import load_paper_generator
from textattack_dala.pipeline.chunks import is_latency_bound
from textattack_dala.pipeline.context import VictimContext
from textattack_dala.pipeline.edit_selection import EditSelection
from textattack_dala.search.objective import SearchObjective
from textattack_dala.search.settings import SearchSettings, widen_rounds
from textattack_dala.search.trial import SearchTools
from textattack_dala.validity.guard import Guard


class Attack:
    """The objective, proposer and tools of one search. Each model is loaded on first use.

    `Pipeline` constructs it. `detectors` are those of `settings.aim`, and `must_evade` is whether
    a finding must pass them.
    """

    def __init__(
        self,
        context: VictimContext,
        settings: SearchSettings,
        edit_selection: EditSelection,
        detectors: Sequence[CalibratedDetector],
        must_evade: bool,
    ) -> None:
        victim, kit = context.victim, context.kit
        settings = widen_rounds(settings) if is_latency_bound(victim) else settings
        self.victim, self.kit, self.settings = victim, kit, settings
        self.edit_selection, self.must_evade = edit_selection, must_evade
        self.language = context.language
        self.guard = Guard(kit.manifest.guard, edit_selection.certificates, settings.guard)
        aimed_detectors = [replace(detector, aim_at=settings.aim_at) for detector in detectors]
        self.objective = SearchObjective(
            aimed_detectors, build_goal(settings.target), settings.objective
        )
        self.assess = self.objective.build_assessor(victim.read)
        columns = None if settings.columns is None else frozenset(settings.columns)
        self.editable = EditPolicy(victim, frozenset(settings.protected), columns, context.language)
        # An empty kit is an error only for the paper's attack. Any other runs without an adapter.
        uses_adapter = settings.adapter == "paper" or kit.parts
        self._adapter_tensors = (
            kit.get_adapter(settings.adapter) if settings.adapter and uses_adapter else None
        )
        if self._adapter_tensors and settings.adapter == "aligned":
            check_stored_tags(kit.manifest.edit_tags)

    def check_language(
        self, texts: Iterable[Text], min_foreign_word_count: int = MIN_FOREIGN_WORDS
    ) -> None:
        """Raise `DalaError` if the edit kinds assume English and `texts` are not English."""
        if (
            any(get_kind_class(name).is_language_dependent for name in self.settings.edits)
            and self.settings.language == ENGLISH
            and not is_english(texts, min_foreign_word_count)
        ):
            raise DalaError(
                "Most words of these texts are not English, and the edits of this attack are. Name "
                "their --language, as in `--language de`, for typos and disguises in it. The "
                "preset `evade` works in any language that its masked LM supports."
            )

    @cached_property
    def masked_lm(self) -> MaskedLM:
        adapter, order = self.settings.adapter, self.settings.order
        if adapter == "paper" or (not adapter and order == "importance"):
            return load_paper_generator(self.kit, self.victim, self._adapter_tensors)
        return MaskedLM.from_pretrained(self.kit.manifest.masked_lm, is_approximate=True)

    @cached_property
    def proposer(self) -> Proposer:
        return self.build_proposer([self.build_edit_kind(name) for name in self.settings.edits])

    def build_proposer(self, kinds: Sequence[EditKind]) -> Proposer:
        settings, adapter = self.settings, None
        if self._adapter_tensors and settings.adapter == "aligned":
            adapter = GainAdapter(self._adapter_tensors, self.kit.manifest.edit_tags)
        needs_masked_lm = adapter or any(kind.needs_states for kind in kinds)
        is_word_only = all(get_kind_class(kind.name).is_paper_edit for kind in kinds)
        return Proposer(
            kinds,
            self.masked_lm if needs_masked_lm else None,
            adapter,
            settings.masked_passes,
            settings.masked_share if is_word_only else Proposer.masked_share,
            self.victim.fold_spelling,
        )

    def build_edit_kind(self, name: str) -> EditKind:
        if kind := self.edit_selection.certificates.kinds.get(name):
            return kind
        if name == Paraphrase.name:
            return Paraphrase(self.edit_selection.paraphrases)
        settings = self.settings
        context = KindContext(
            self.language,
            lambda: self.masked_lm,
            settings.word_candidates,
            settings.masked_share,
            settings.min_synonym_log_odds,
        )
        return build_kind(name, context)

    @cached_property
    def tools(self) -> SearchTools:
        settings, objective = self.settings, self.objective
        low_precision_reader = self.victim.low_precision_reader
        gradient_model = self.victim.gradient_model if settings.gradients else None
        gradients = None
        if gradient_model:
            gradients = GradientEstimator(gradient_model, objective.compute_progress)
        return SearchTools(
            self.assess,
            objective.build_assessor(low_precision_reader) if low_precision_reader else None,
            gradients,
            self.guard.check_edits if settings.guarded else None,
            compute_similarities if settings.order == "importance" else None,
            max_detector_queries=objective.max_detector_queries,
            certificates=self.edit_selection.certificates,
            unknown_token=self.victim.unknown_token,
        )

    @cached_property
    def certified_proposer(self) -> Proposer:
        """`proposer` without the kinds whose edits always need the judge."""
        has_certificate = self.edit_selection.certificates.has_certificate
        kinds = [kind for kind in self.proposer.kinds if has_certificate(kind.name)]
        return replace(self.proposer, kinds=kinds)

    def find_editable_spans(self, texts: Sequence[Text]) -> list[EditableSpans]:
        """This is a model call, because the victim's tokenizer determines the visible spans."""
        return [self.editable.find_editable_spans(Document(text)) for text in texts]
