"""Models of conditioning and reinforcement learning: write one once, then simulate and fit it."""

import importlib
from typing import TYPE_CHECKING, Any

from kamin.errors import InputError, ModelError
from kamin.version import __version__

if TYPE_CHECKING:
    from kamin import models, tasks
    from kamin.core import rules
    from kamin.core.columns import Choice, Label, Number, Numbers, Offered, Response, Trial
    from kamin.core.distributions import Categorical, Distribution, Normal, Softmax
    from kamin.core.model import Model
    from kamin.core.numerics import is_zero
    from kamin.core.parameters import between, positive, real, unit
    from kamin.core.task import Task
    from kamin.engine.simulation import simulate
    from kamin.inference.fitting import fit
    from kamin.inference.replaying import replay, step_through
    from kamin.inference.result import Fit, load
    from kamin.report.catalogue import describe
    from kamin.report.saving import save
    from kamin.studies.demo import demo

# Names load on first use, because importing JAX takes longer than most commands do.
_HOMES = {
    "kamin": "models tasks",
    "kamin.core": "rules",
    "kamin.core.columns": "Choice Label Number Numbers Offered Response Trial",
    "kamin.core.distributions": "Categorical Distribution Normal Softmax",
    "kamin.core.model": "Model",
    "kamin.core.numerics": "is_zero",
    "kamin.core.parameters": "between positive real unit",
    "kamin.core.task": "Task",
    "kamin.engine.simulation": "simulate",
    "kamin.inference.fitting": "fit",
    "kamin.inference.replaying": "replay step_through",
    "kamin.inference.result": "Fit load",
    "kamin.report.catalogue": "describe",
    "kamin.report.saving": "save",
    "kamin.studies.demo": "demo",
}
_HOME = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = [
    "Categorical", "Choice", "Distribution", "Fit", "InputError", "Label", "Model", "ModelError",
    "Normal", "Number", "Numbers", "Offered", "Response", "Softmax", "Task", "Trial", "__version__",
    "between", "demo", "describe", "fit", "is_zero", "load", "models", "positive", "real", "replay",
    "rules", "save", "simulate", "step_through", "tasks", "unit",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'kamin' has no attribute {name!r}")
    if name in ("models", "tasks", "rules"):
        return importlib.import_module(f"{_HOME[name]}.{name}")
    return getattr(importlib.import_module(_HOME[name]), name)


def __dir__() -> list[str]:
    return __all__
