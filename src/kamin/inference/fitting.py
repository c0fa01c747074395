"""Fitting models to each subject by maximum likelihood or maximum a posteriori."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, find_models
from kamin.core.model import Model
from kamin.data.dataset import Dataset, open_table, read_dataset
from kamin.data.reading import Reading, as_list
from kamin.data.roles import no_column
from kamin.engine.replay import beside_input, replay_trials
from kamin.errors import InputError, listing, unknown, whole_number
from kamin.inference import tables
from kamin.inference.estimates import Problem, estimate
from kamin.inference.objective import Objective
from kamin.inference.plan import Plan, for_each_label, make_plans
from kamin.inference.result import Fit, new_record
from kamin.inference.search import default_starts
from kamin.inference.spaces import BoxAxis, PriorAxis
from kamin.inference.units import check_scale, outcome_scale, sizes, with_initial

METHODS = ("mle", "map")
MOST_COORDINATES = 200
MOST_STARTS = 10_000


def fit(
    model: AnyModel | Sequence[AnyModel],
    data: Any,
    *,
    method: str = "map",
    set: Mapping[str, Any] | None = None,
    free: str | Sequence[str] | None = None,
    bounds: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    starts: int | Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> Fit:
    """Estimate each subject's parameters under one model or several.

    Args:
        model: a name, `file.py:Class`, a class, a model whose given values stay fixed, or a list.
        data: a pandas or Polars frame, or a file, folder, glob or pattern, or a list of paths.
        method: "mle" for maximum likelihood, or "map" for the mode under weak priors.
        set: values to hold fixed, or ties: `{"initial": 0.5, "decay": "alpha"}`. Here and in the
            next three, a name such as "delta:alpha" applies to one model only.
        free: parameters to estimate although the model fixes or ties them.
        bounds: `{"beta": (0, 5)}`.
        priors: `{"beta": "gamma(2, 3)"}`, or SciPy distributions.
        by: columns, or "session". Each subject gets a set of parameters for each level.
        starts: how many starting points. Or the points themselves, and then no others are tried:
            for each free parameter a list of values, or an array (subject, start).
        seed: decides the starting points.
        progress: whether long work shows a bar on standard error.
        reading: how to read the table: `columns`, `where`, `missing`, `options`, `carry`,
            `decimal`, `encoding` and `sheet`.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    seed = whole_number("seed", seed, least=0)
    models = find_models(model)
    plans = make_plans(models, set, free, bounds, priors)
    table = open_table(data, [named.model for named in models], reading)
    settled = [plan.assignment.model for plan in plans]
    readers = {_reader_key(m): m for m in settled}
    read = {key: read_dataset(table, m, reading, as_list(by)) for key, m in readers.items()}
    datasets = [read[_reader_key(m)] for m in settled]
    _check_data(plans, datasets)

    plans = [
        with_initial(for_each_label(*pair), pair[1]) for pair in zip(plans, datasets, strict=True)
    ]
    subjects, replays, records = [], {}, {}
    for plan, dataset in zip(plans, datasets, strict=True):
        label = f"Fitting {plan.name}" if progress else None
        fitted = _fit_one(plan, dataset, method, starts, seed, label)
        subjects.append(fitted[0])
        replays[plan.name], records[plan.name] = fitted[1:]

    def trials() -> pd.DataFrame:
        parts = [
            beside_input(datasets[0], {"model": name} | new()) for name, new in replays.items()
        ]
        return pd.concat(parts, ignore_index=True)

    everyone = tables.stacked(subjects, {name for plan in plans for name in plan.free})
    levels = list(datasets[0].cells.columns[1:])
    return Fit(
        subjects=everyone,
        group=tables.group_table(everyone, plans, levels),
        comparison=tables.comparison_table(subjects, plans, method),
        run=new_record(method, seed, levels, reading, datasets[0], records),
        make_trials=trials,
        inputs=table.inputs,
    )


def _reader_key(model: Model) -> Hashable:
    """The same for models that read a table alike."""
    return tuple(model.kinds.items()), model.impossible(np.zeros(0))[1]


def _check_data(plans: Sequence[Plan], datasets: Sequence[Dataset]) -> None:
    def scored(plan: Plan, dataset: Dataset) -> tuple[list[list[str]], bytes]:
        responses = plan.assignment.model.responses
        columns = [dataset.roles[name] for names in responses for name in names]
        return columns, dataset.rows[dataset.scored].tobytes() + dataset.cell.tobytes()

    for plan, dataset in zip(plans, datasets, strict=True):
        for name in {n for names in plan.assignment.model.responses for n in names} - {
            *dataset.roles
        }:
            raise no_column(dataset.table, name)
        check_scale(plan, dataset)
        if not dataset.scored.any():
            raise InputError(f"{dataset.table.name} has no scored trial: all are missed or forced.")
        if dataset is not datasets[0] and scored(plan, dataset) != scored(plans[0], datasets[0]):
            raise InputError(
                f"{plans[0].name} and {plan.name} score different responses or trials, so they "
                "cannot be compared. Fit them one at a time."
            )


def _fit_one(
    plan: Plan, dataset: Dataset, method: str, starts: Any, seed: int, label: str | None
) -> tuple[pd.DataFrame, Callable[[], dict[str, Any]], dict[str, Any]]:
    """A model's rows of `subjects`, the maker of its part of `trials`, and its record."""
    slots, units, free = dataset.slot.max() + 1, dataset.unit.max() + 1, len(plan.free)
    if slots * free > MOST_COORDINATES:
        raise InputError(
            f"One subject has {slots * free:,} parameters to fit at once, past the limit of "
            f"{MOST_COORDINATES}. Use a column with fewer levels in --by."
        )
    likelihood, fixed = plan.likelihood(dataset), list(plan.fixed.values())
    size = sizes(plan, dataset, likelihood)
    specs = {name: (p, size[name], plan.bounds.get(name)) for name, p in plan.free.items()}
    priors = {name: PriorAxis(*spec, plan.priors.get(name)) for name, spec in specs.items()}
    axes = priors if method == "map" else {name: BoxAxis(*spec) for name, spec in specs.items()}
    posterior = Objective(likelihood, list(priors.values()), fixed)
    target = posterior if method == "map" else Objective(likelihood, list(axes.values()), fixed)
    present = np.zeros((units, slots), bool)
    present[dataset.unit, dataset.slot] = True

    starts = _starts(target, plan, units, starts)
    problem = Problem(target, posterior, present.repeat(free, axis=1))
    estimates = estimate(problem, starts, seed, label)
    values = tables.estimated_values(plan, dataset, estimates)
    replayed = cache(partial(replay_trials, plan.assignment, dataset, values | plan.fixed))
    log_lik = estimates.log_lik[dataset.unit]
    if slots > 1:
        log_lik = np.bincount(dataset.cell, replayed()["log_lik"][dataset.rows])
    if not np.isfinite(log_lik[dataset.scored_per_cell > 0]).any():
        raise InputError(
            f"{plan.name} gives no subject a finite likelihood and gradient. Look for a division "
            "by 0, or the log, root or power of 0, with `kamin step` or kamin.step_through."
        )
    record = {
        "free": {
            name: {"bounds": [str(b) for b in axes[name].bounds], "prior": str(priors[name].prior)}
            for name in plan.free
        },
        "fixed": plan.assignment.defaults(*plan.free) | plan.fixed,
        "tied": plan.assignment.tied,
        "settings": plan.assignment.model.settings,
        "starts": starts if isinstance(starts, int) else "given",
        "outcome_scale": outcome_scale(dataset),
        "notes": list(plan.notes),
    }
    return tables.subject_table(plan, dataset, estimates, log_lik, method), replayed, record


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
