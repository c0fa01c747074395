"""Models of choice for the field's standard tasks."""

from kamin.core.model import Model
from kamin.models.choice.delta_rules import DeltaKernel
from kamin.models.choice.heuristics import Biased, WinStayLoseShift
from kamin.models.choice.learner import Learner
from kamin.models.choice.variants import VARIANTS

__all__ = ["Biased", "DeltaKernel", "Learner", "WinStayLoseShift"]

BUILT_IN: dict[str, type[Model]] = {model.__name__: model for model in VARIANTS}


def __getattr__(name: str) -> type[Model]:
    """A preset's class, under its name in the catalogue, which is also where pickle looks."""
    if name not in BUILT_IN:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return BUILT_IN[name]
