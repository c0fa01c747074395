"""The built-in tasks."""

from kamin.core.task import Task
from kamin.tasks import choice
from kamin.tasks.bandits import Bandit, Drifting, Reversal

__all__ = ["BUILT_IN", "Bandit", "Drifting", "Reversal"]

BUILT_IN: dict[str, type[Task]] = {
    "bandit": Bandit,
    "reversal": Reversal,
    "drifting": Drifting,
    **choice.BUILT_IN,
}
