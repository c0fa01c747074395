"""Models of conditioning and reinforcement learning: write one once, then simulate and fit it."""

import importlib
from typing import TYPE_CHECKING, Any

from kamin.errors import InputError, ModelError
from kamin.version import __version__

if TYPE_CHECKING:
    from kamin import models, tasks
    from kamin.core import features, rules
    from kamin.core.codings import Coding
    from kamin.core.columns import (
        Block,
        Choice,
        Cues,
        Label,
        Number,
        Numbers,
        Occasional,
        Offered,
        Response,
        Trial,
    )
    from kamin.core.diffusion import Diffusion
    from kamin.core.distributions import (
        Beta,
        Categorical,
        Distribution,
        Greedy,
        Mixture,
        Normal,
        Poisson,
        Probit,
        Softmax,
    )
    from kamin.core.model import Model
    from kamin.core.numerics import is_zero
    from kamin.core.parameters import between, positive, probabilities, real, unit
    from kamin.core.parts import part
    from kamin.core.task import Sequential, Task
    from kamin.designs.design import Design
    from kamin.designs.reading import read_design
    from kamin.engine.simulation import simulate, simulate_in_parts, to_gymnasium, watch
    from kamin.engine.work import using
    from kamin.inference.comparing import compare
    from kamin.inference.fitting import fit
    from kamin.inference.loading import load
    from kamin.inference.predictive import Check, check
    from kamin.inference.recovery.recovering import recover
    from kamin.inference.recovery.result import Recovery
    from kamin.inference.replaying import replay, step_through
    from kamin.inference.result import Fit
    from kamin.report.catalogue import describe
    from kamin.report.check_plots import plot_check, plot_confusion, plot_power, plot_recovery
    from kamin.report.events import events, save_events
    from kamin.report.mazes import plot_grid
    from kamin.report.plots import (
        plot_comparison,
        plot_effects,
        plot_estimates,
        plot_predictions,
        plot_subject,
    )
    from kamin.report.saving import save
    from kamin.report.scorecard import scorecard_figure
    from kamin.report.simulations import plot_simulation
    from kamin.report.swims import plot_learning, plot_occupancy, plot_path, plot_strategies
    from kamin.report.time_course import time_course
    from kamin.report.track_folder import save_tracks
    from kamin.studies.demo import demo
    from kamin.studies.equilibrium import equilibrium
    from kamin.studies.exact import (
        average_reward,
        best_average_reward,
        evaluate_policy,
        policy_iteration,
        value_iteration,
    )
    from kamin.studies.scorecard import phenomena
    from kamin.studies.textbook.making import textbook
    from kamin.tracks.arena import Arena
    from kamin.tracks.camera import film
    from kamin.tracks.measures import measure_tracks
    from kamin.tracks.reading import read_tracks
    from kamin.tracks.steps import track_steps
    from kamin.tracks.track import Track, Tracks

# Names load on first use, because importing JAX takes longer than most commands do.
_HOMES = {
    "kamin": "models tasks",
    "kamin.core": "features rules",
    "kamin.core.codings": "Coding",
    "kamin.core.columns": (
        "Block Choice Cues Label Number Numbers Occasional Offered Response Trial"
    ),
    "kamin.core.diffusion": "Diffusion",
    "kamin.core.distributions": (
        "Beta Categorical Distribution Greedy Mixture Normal Poisson Probit Softmax"
    ),
    "kamin.core.model": "Model",
    "kamin.core.numerics": "is_zero",
    "kamin.core.parameters": "between positive probabilities real unit",
    "kamin.core.parts": "part",
    "kamin.core.task": "Sequential Task",
    "kamin.designs.design": "Design",
    "kamin.designs.reading": "read_design",
    "kamin.engine.simulation": "simulate simulate_in_parts to_gymnasium watch",
    "kamin.engine.work": "using",
    "kamin.inference.comparing": "compare",
    "kamin.inference.fitting": "fit",
    "kamin.inference.predictive": "Check check",
    "kamin.inference.recovery.recovering": "recover",
    "kamin.inference.recovery.result": "Recovery",
    "kamin.inference.replaying": "replay step_through",
    "kamin.inference.result": "Fit",
    "kamin.inference.loading": "load",
    "kamin.report.catalogue": "describe",
    "kamin.report.check_plots": "plot_check plot_confusion plot_power plot_recovery",
    "kamin.report.events": "events save_events",
    "kamin.report.mazes": "plot_grid",
    "kamin.report.plots": (
        "plot_comparison plot_effects plot_estimates plot_predictions plot_subject"
    ),
    "kamin.report.saving": "save",
    "kamin.report.scorecard": "scorecard_figure",
    "kamin.report.simulations": "plot_simulation",
    "kamin.report.swims": "plot_learning plot_occupancy plot_path plot_strategies",
    "kamin.report.time_course": "time_course",
    "kamin.report.track_folder": "save_tracks",
    "kamin.studies.demo": "demo",
    "kamin.studies.equilibrium": "equilibrium",
    "kamin.studies.exact": (
        "average_reward best_average_reward evaluate_policy policy_iteration value_iteration"
    ),
    "kamin.studies.scorecard": "phenomena",
    "kamin.studies.textbook.making": "textbook",
    "kamin.tracks.arena": "Arena",
    "kamin.tracks.camera": "film",
    "kamin.tracks.measures": "measure_tracks",
    "kamin.tracks.reading": "read_tracks",
    "kamin.tracks.steps": "track_steps",
    "kamin.tracks.track": "Track Tracks",
}
_HOME = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = [
    "Arena",
    "Beta",
    "Block",
    "Categorical",
    "Check",
    "Choice",
    "Coding",
    "Cues",
    "Design",
    "Diffusion",
    "Distribution",
    "Fit",
    "Greedy",
    "InputError",
    "Label",
    "Mixture",
    "Model",
    "ModelError",
    "Normal",
    "Number",
    "Numbers",
    "Occasional",
    "Offered",
    "Poisson",
    "Probit",
    "Recovery",
    "Response",
    "Sequential",
    "Softmax",
    "Task",
    "Track",
    "Tracks",
    "Trial",
    "__version__",
    "average_reward",
    "best_average_reward",
    "between",
    "check",
    "compare",
    "demo",
    "describe",
    "equilibrium",
    "evaluate_policy",
    "events",
    "features",
    "film",
    "fit",
    "is_zero",
    "load",
    "measure_tracks",
    "models",
    "part",
    "phenomena",
    "plot_check",
    "plot_comparison",
    "plot_confusion",
    "plot_effects",
    "plot_estimates",
    "plot_grid",
    "plot_learning",
    "plot_occupancy",
    "plot_path",
    "plot_power",
    "plot_predictions",
    "plot_recovery",
    "plot_simulation",
    "plot_strategies",
    "plot_subject",
    "policy_iteration",
    "positive",
    "probabilities",
    "read_design",
    "read_tracks",
    "real",
    "recover",
    "replay",
    "rules",
    "save",
    "save_events",
    "save_tracks",
    "scorecard_figure",
    "simulate",
    "simulate_in_parts",
    "step_through",
    "tasks",
    "textbook",
    "time_course",
    "to_gymnasium",
    "track_steps",
    "unit",
    "using",
    "value_iteration",
    "watch",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'kamin' has no attribute {name!r}")
    if name in ("models", "tasks", "rules", "features"):
        return importlib.import_module(f"{_HOME[name]}.{name}")
    return getattr(importlib.import_module(_HOME[name]), name)


def __dir__() -> list[str]:
    return __all__
