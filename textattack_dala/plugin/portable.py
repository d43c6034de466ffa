"""An attack that TextAttack's `--parallel` can send to its worker processes."""

from collections.abc import Callable
from typing import Any

from textattack import Attack


class PortableAttack(Attack):
    """Auxiliary models cannot be pickled, so each worker reconstructs the attack with `rebuild`."""

    rebuild: Callable[[], PortableAttack]
    adapted = ""
    """The components that were substituted in a baseline."""

    def set_seed(self, seed: int) -> None:
        """Do nothing: stock components use the global generators, which TextAttack seeds."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild_attack, (self.rebuild, self.goal_function.query_budget)


def _rebuild_attack(rebuild: Callable[[], PortableAttack], query_budget: float) -> PortableAttack:
    attack = rebuild()
    attack.goal_function.query_budget = query_budget
    return attack
