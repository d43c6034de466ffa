"""The models that a search calls, and the result of one evaluation."""

from collections.abc import Callable
from dataclasses import dataclass, field

from textattack_dala.domain.edit import Edit, Edits
from textattack_dala.domain.text import Document, Text
from textattack_dala.inference.gradients import GradientEstimates, GradientRequest
from textattack_dala.search.criteria import Assessment
from textattack_dala.search.objective import AssessFunction
from textattack_dala.validity.certificates import Certificates


@dataclass(frozen=True)
class SearchTools:
    """The dependencies of a search. Every callable takes a batch."""

    assess: AssessFunction
    screen: AssessFunction | None = None
    """A cheaper `assess`. Its flips are confirmed by `assess` before they are reported."""
    gradients: Callable[[list[GradientRequest]], list[GradientEstimates]] | None = None
    guard: Callable[[list[tuple[Document, Edit]]], list[bool]] | None = None
    similarity: Callable[[list[tuple[Text, Text]]], list[float]] | None = None
    """Selects among the flips of one round."""
    check_constraints: Callable[[list[Edits]], list[bool]] | None = None
    """TextAttack's constraints."""
    max_detector_queries: int = 0
    certificates: Certificates = field(default_factory=Certificates)
    """The run's certificates, including those of a user's edit kinds."""
    unknown_token: str = "[UNK]"


@dataclass(frozen=True, eq=False)
class Trial:
    """An evaluated edit set. `is_exact` is false while only the screen has scored it."""

    edits: Edits
    assessment: Assessment
    is_exact: bool

    @property
    def progress(self) -> float:
        return self.assessment.progress
