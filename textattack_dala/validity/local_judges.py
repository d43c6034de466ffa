"""The judges that run in this process: the default ensemble, and any instruction model."""

from collections.abc import Sequence
from functools import cache

from textattack_dala.domain.defaults import DEFAULT_JUDGE
from textattack_dala.inference.loading import load_config
from textattack_dala.validity.ensemble import DEFAULT_ENSEMBLE
from textattack_dala.validity.judge import Judge, Judgement
from textattack_dala.validity.meaning import check_same_meaning
from textattack_dala.validity.passages import PassagePair


class InstructionJudge:
    """Asks only about meaning, as the stored runs that name such a judge did."""

    def __init__(self, name: str) -> None:
        self.name = name
        # T5's vocabulary maps most scripts to one unknown token, so any two texts look equal.
        self.is_english_only = load_config(name).model_type == "t5"

    def assess_passages(self, pairs: Sequence[PassagePair]) -> list[Judgement]:
        return [
            Judgement.KEPT if is_same else Judgement.CHANGED
            for is_same in check_same_meaning(self.name, pairs)
        ]


@cache
def load_local_judge(name: str) -> Judge:
    """Return the judge `name`. Its weights are loaded with its first passage."""
    return DEFAULT_ENSEMBLE if name == DEFAULT_JUDGE else InstructionJudge(name)
