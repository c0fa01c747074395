"""The built-in tasks."""

from kamin.core.task import Task
from kamin.tasks import choice, sequential
from kamin.tasks.bandits import Bandit, Drifting, Reversal
from kamin.tasks.choice import *  # noqa: F403
from kamin.tasks.flowers import Flowers, RiskyFlowers
from kamin.tasks.sequential import *  # noqa: F403

__all__ = ["BUILT_IN", "Bandit", "Drifting", "Flowers", "Reversal", "RiskyFlowers"]
__all__ += sequential.__all__
__all__ += choice.__all__

BUILT_IN: dict[str, type[Task]] = {
    "bandit": Bandit,
    "reversal": Reversal,
    "drifting": Drifting,
    "flowers": Flowers,
    "risky_flowers": RiskyFlowers,
    **choice.BUILT_IN,
    **sequential.BUILT_IN,
}
