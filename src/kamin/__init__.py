"""Models of conditioning and reinforcement learning: write one once, then simulate and fit it."""

import importlib
from typing import TYPE_CHECKING, Any

from kamin.errors import InputError, ModelError
from kamin.version import __version__

if TYPE_CHECKING:
    from kamin import models, tasks
    from kamin.core import rules
    from kamin.core.columns import Choice, Cues, Label, Number, Numbers, Offered, Response, Trial
    from kamin.core.distributions import Beta, Categorical, Distribution, Normal, Poisson, Softmax
    from kamin.core.model import Model
    from kamin.core.numerics import is_zero
    from kamin.core.parameters import between, positive, real, unit
    from kamin.core.task import Sequential, Task
    from kamin.designs.design import Design
    from kamin.designs.reading import read_design
    from kamin.engine.simulation import simulate, watch
    from kamin.inference.fitting import fit
    from kamin.inference.replaying import replay, step_through
    from kamin.inference.result import Fit, load
    from kamin.report.catalogue import describe
    from kamin.report.saving import save
    from kamin.report.simulations import plot_simulation
    from kamin.report.time_course import time_course
    from kamin.studies.demo import demo
    from kamin.studies.equilibrium import equilibrium
    from kamin.studies.scorecard import phenomena

# Names load on first use, because importing JAX takes longer than most commands do.
_HOMES = {
    "kamin": "models tasks",
    "kamin.core": "rules",
    "kamin.core.columns": "Choice Cues Label Number Numbers Offered Response Trial",
    "kamin.core.distributions": "Beta Categorical Distribution Normal Poisson Softmax",
    "kamin.core.model": "Model",
    "kamin.core.numerics": "is_zero",
    "kamin.core.parameters": "between positive real unit",
    "kamin.core.task": "Sequential Task",
    "kamin.designs.design": "Design",
    "kamin.designs.reading": "read_design",
    "kamin.engine.simulation": "simulate watch",
    "kamin.inference.fitting": "fit",
    "kamin.inference.replaying": "replay step_through",
    "kamin.inference.result": "Fit load",
    "kamin.report.catalogue": "describe",
    "kamin.report.saving": "save",
    "kamin.report.simulations": "plot_simulation",
    "kamin.report.time_course": "time_course",
    "kamin.studies.demo": "demo",
    "kamin.studies.equilibrium": "equilibrium",
    "kamin.studies.scorecard": "phenomena",
}
_HOME = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = [
    "Beta", "Categorical", "Choice", "Cues", "Design", "Distribution", "Fit", "InputError", "Label",
    "Model", "ModelError", "Normal", "Number", "Numbers", "Offered", "Poisson", "Response",
    "Sequential", "Softmax", "Task", "Trial", "__version__", "between", "demo", "describe",
    "equilibrium", "fit", "is_zero", "load", "models", "phenomena", "plot_simulation", "positive",
    "read_design", "real", "replay", "rules", "save", "simulate", "step_through", "tasks",
    "time_course", "unit", "watch",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'kamin' has no attribute {name!r}")
    if name in ("models", "tasks", "rules"):
        return importlib.import_module(f"{_HOME[name]}.{name}")
    return getattr(importlib.import_module(_HOME[name]), name)


def __dir__() -> list[str]:
    return __all__
