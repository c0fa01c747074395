"""One model, fitted to each subject by itself. A hierarchical fit starts from this too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kamin.data.dataset import Dataset
from kamin.engine.latents import replay_later
from kamin.errors import InputError, listing, whole_number
from kamin.fitting import tables
from kamin.fitting.hierarchical.distributions import Distributions
from kamin.fitting.outcome_scale import outcome_scale, sizes
from kamin.fitting.search.axes import BoxAxis, PriorAxis
from kamin.fitting.search.estimates import Estimates, Problem, estimate
from kamin.fitting.search.jumps import has_jumps
from kamin.fitting.search.objective import Objective
from kamin.fitting.search.restarts import default_starts
from kamin.fitting.spec import Plan
from kamin.parallel.checkpoints import Stage

MOST_COORDINATES = 200
MOST_STARTS = 10_000


@dataclass
class Fitted:
    """One model's share of a `Fit`."""

    subjects: pd.DataFrame
    replayed: Callable[[], dict[str, Any]]  # makes its columns of `trials`
    record: dict[str, Any]
    group: list[dict[str, Any]] = field(default_factory=list)
    distributions: Distributions | None = None
    posterior: Any = None


class Search:
    """The global search of every unit, by maximum likelihood or for the posterior mode."""

    def __init__(
        self, plan: Plan, dataset: Dataset, mle: bool, starts: Any, seed: int, label: str | None
    ) -> None:
        slots, units, free = dataset.slot.max() + 1, dataset.unit.max() + 1, len(plan.free)
        if slots * free > MOST_COORDINATES:
            raise InputError(
                f"One subject has {slots * free:,} parameters to fit at once, past the limit of "
                f"{MOST_COORDINATES}. Use a column with fewer levels in --by or the formula."
            )
        self.plan, self.dataset, self.likelihood = plan, dataset, plan.likelihood(dataset)
        fixed, size = list(plan.fixed.values()), sizes(plan, dataset, self.likelihood)
        specs = {name: (p, size[name], plan.bounds.get(name)) for name, p in plan.free.items()}
        self.priors = {n: PriorAxis(*spec, plan.priors.get(n)) for n, spec in specs.items()}
        axes = {name: BoxAxis(*spec) for name, spec in specs.items()} if mle else self.priors
        self.posterior = Objective(self.likelihood, list(self.priors.values()), fixed)
        target = Objective(self.likelihood, list(axes.values()), fixed) if mle else self.posterior
        present = np.zeros((units, slots), bool)
        present[dataset.unit, dataset.slot] = True

        starts = _starts(target, plan, units, starts)
        with np.errstate(all="ignore"):
            jumps = has_jumps(target, np.unique(dataset.unit[dataset.scored_per_cell > 0]))
        problem = Problem(target, self.posterior, present.repeat(free, axis=1), jumps)
        limits = [(str(axes[name].bounds), str(axis.prior)) for name, axis in self.priors.items()]
        inputs = [self.likelihood.digest, [*plan.free], limits, fixed, mle, starts, seed]
        stage = Stage(lambda: [dataset.digest(), *inputs])
        self.of_units = estimate(problem, starts, seed, label, stage)
        self.estimates = tables.per_cell(self.of_units, plan, dataset)
        if not np.isfinite(self.estimates.log_lik[dataset.scored_per_cell > 0]).any():
            raise InputError(
                f"{plan.name} gives no subject a finite likelihood and gradient. Look for a "
                "division by 0, or the log, root or power of 0, with `kamin step` or "
                "kamin.step_through."
            )
        self._record = {
            "free": {
                name: {
                    "bounds": [str(bound) for bound in axes[name].bounds],
                    "prior": str(axis.prior),
                    "link": axis.link.name,
                }
                for name, axis in self.priors.items()
            },
            "fixed": plan.assignment.defaults(*plan.free) | plan.fixed,
            "tied": plan.assignment.tied,
            "settings": plan.assignment.model.settings,
            "starts": starts if isinstance(starts, int) else "given",
            "outcome_scale": outcome_scale(dataset),
            "notes": list(plan.notes),
        }

    def fitted(
        self, estimates: Estimates, scores: Mapping[str, np.ndarray], member: np.ndarray
    ) -> Fitted:
        """From each cell's estimates, and the scores of the members that the cells belong to."""
        plan, dataset = self.plan, self.dataset
        values = tables.estimated_values(plan, dataset, estimates)
        replayed = replay_later(plan.assignment, dataset, values | plan.fixed)
        if self.likelihood.slots > 1:
            log_lik = np.bincount(dataset.cell, replayed()["log_lik"][dataset.rows])
            estimates = estimates._replace(log_lik=log_lik.astype(float))
        subjects = tables.subject_table(plan, dataset, estimates, scores, member)
        return Fitted(subjects, replayed, self._record)


def _starts(target: Objective, plan: Plan, units: int, given: Any) -> int | np.ndarray:
    """How many starts to spread, or the given points (coordinate, unit, start)."""
    if not isinstance(given, Mapping):
        count = default_starts(len(plan.free)) if given is None else whole_number("starts", given)
        if count > MOST_STARTS:
            raise InputError(f"{count:,} starts are past the limit of {MOST_STARTS:,}.")
        return count
    try:
        arrays = np.broadcast_arrays(np.zeros((units, 1)), *(given[name] for name in plan.free))
        values = np.tile(np.array(arrays[1:], float), (target.likelihood.slots, 1, 1))
    except (KeyError, ValueError):
        raise InputError(
            f"starts needs equally many values for each of {listing(plan.free)}: a list, or an "
            f"array with {units} rows."
        ) from None
    return target.inverse(values.reshape(len(values), -1)).reshape(values.shape)
