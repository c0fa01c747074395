"""The field's standard choice tasks."""

from kamin.core.task import Task
from kamin.tasks.choice.arms import (
    Aversive,
    Baited,
    Exploration,
    GainsAndLosses,
    ProbabilisticReversal,
    Restless,
)
from kamin.tasks.choice.iowa import Iowa
from kamin.tasks.choice.stimuli import GoNoGo, Pairs, Selection, SetSizes
from kamin.tasks.choice.two_step import TwoStep

__all__ = [
    "Aversive", "Baited", "Exploration", "GainsAndLosses", "GoNoGo", "Iowa", "Pairs",
    "ProbabilisticReversal", "Restless", "Selection", "SetSizes", "TwoStep",
]  # fmt: skip

BUILT_IN: dict[str, type[Task]] = {
    "probabilistic_reversal": ProbabilisticReversal,
    "gains_and_losses": GainsAndLosses,
    "restless": Restless,
    "exploration": Exploration,
    "baited": Baited,
    "aversive": Aversive,
    "go_nogo": GoNoGo,
    "pairs": Pairs,
    "selection": Selection,
    "set_sizes": SetSizes,
    "iowa": Iowa,
    "two_step": TwoStep,
}
