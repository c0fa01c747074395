"""Replaying recorded trials at given, fitted or simulated parameter values."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from kamin.analysis.fitted import fitted_model, on_other_trials
from kamin.analysis.true_values import TrueValues
from kamin.catalogue import AnyModel, Named, find_model
from kamin.data.dataset import Dataset, open_table, read_dataset
from kamin.data.options import ReadingOptions, settle
from kamin.engine.latents import Step, beside_input, replay_trials, step_trials
from kamin.errors import listing
from kamin.parameters.assignment import Assignment, assign, per_model
from kamin.parameters.initial import (
    initial_notes,
    left_to_outcomes,
    starting_values,
    teaching_outcomes,
)
from kamin.parameters.map import ParameterMap
from kamin.results.fit import AnyFit, as_fit
from kamin.results.summary import indented, reading_lines, values_text
from kamin.simulation.table import TRUE


class Resolved(NamedTuple):
    """What a replay runs, and lines that say where the values came from."""

    parameters: ParameterMap
    dataset: Dataset
    values: dict[str, Any]
    origins: list[str]


def replay(
    model: AnyModel,
    data: Any,
    *,
    set: Mapping[str, Any] | None = None,
    fit: AnyFit | None = None,
    progress: bool = True,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Every input row, in input order, with the model's latents and `log_lik` beside it.

    A parameter takes its value from `set` or the model; else from `fit`; else from a simulated
    table's `true_` column; else its default. `table.attrs["summary"]` says how the data were
    read and which values were used.

    Args:
        model: a name, `file.py:Class`, a class, or a model with values.
        data: a pandas or Polars frame, or a file, folder, glob or pattern, or a list of paths.
        set: a number for each parameter, or another parameter's name.
        fit: a fit or its folder. Its reading options apply unless others are given.
        progress: whether long work shows a bar on standard error.
        reading: how to read the table, as in `kamin.fit`.
    """
    parameters, dataset, values, origins = resolved(model, data, set, fit, reading)
    columns = replay_trials(parameters, dataset, values, "Replaying" if progress else None)
    table = beside_input(dataset, columns)
    origins.append(f"log-likelihood {np.nansum(columns['log_lik']):,.4f}")
    if broken := int(np.isnan(columns["log_lik"][dataset.rows]).sum()):
        origins[-1] += f", leaving out {broken:,} trials on which it is not a number"
    if renamed := [name for name in table.columns[-len(columns) :] if name not in columns]:
        origins.append(
            f"The input has columns of the same name, so these are new: {listing(renamed)}."
        )
    lines = [*reading_lines(dataset.description()), "", "Replayed with", *indented(origins)]
    table.attrs = {"summary": "\n".join(lines), "inputs": list(map(str, dataset.table.inputs))}
    return table


def step_through(
    model: AnyModel,
    data: Any,
    *,
    set: Mapping[str, Any] | None = None,
    fit: AnyFit | None = None,
    **reading: Unpack[ReadingOptions],
) -> Iterator[Step]:
    """Replay one row at a time with nothing compiled, so that `print` and debuggers work.

    Each step has `place`, `trial`, `state`, `latents`, `log_lik` and `next_state`.
    """
    return step_trials(*resolved(model, data, set, fit, reading)[:3])


def resolved(
    model: AnyModel, data: Any, given: Any, fit: AnyFit | None, reading: ReadingOptions
) -> Resolved:
    settle(reading)
    named = find_model(model)
    (options,) = per_model(given, [named])
    if fit is None:
        return _at_true_values(named, data, options, reading)
    fit = as_fit(fit)
    one = fitted_model(fit, named)
    stated = _stated(named, one.model.settings, options)
    one = on_other_trials(fit, one, data, reading)
    said = {*stated.given, *(stated.tied.keys() & options.keys())}
    found = {
        name: value
        for name, value in {**one.values, **one.spec.parameters.fixed}.items()
        if said.isdisjoint([name, stated.model.base_of(name)])
    }
    return _combined(stated, options, one.spec.parameters.tied, one.dataset, found, "the fit")


def _at_true_values(
    named: Named, data: Any, options: Mapping[str, Any], reading: ReadingOptions
) -> Resolved:
    table = open_table(data, [named.model], reading)
    truth = TrueValues(table, named.model)
    stated = _stated(named, truth.settings, options)
    dataset = read_dataset(table, stated.model, reading)
    found = truth.values(stated.model, dataset, {*stated.given, *options})
    unset = [] if truth.is_complete else [n for n in left_to_outcomes(stated) if n not in found]
    starts = starting_values(stated.model, unset, teaching_outcomes(dataset))
    return _combined(stated, options, {}, dataset, found, f"the {TRUE} columns", starts)


def _stated(named: Named, stored: Mapping[str, Any], options: Mapping[str, Any]) -> Assignment:
    """The user's own values and settings, with the stored settings that they leave open."""
    settings = {name: value for name, value in stored.items() if name not in named.model.settings}
    return assign(named.model, {**settings, **options})


def _combined(
    stated: Assignment,
    options: Mapping[str, Any],
    stored_ties: Mapping[str, str],
    dataset: Dataset,
    found: dict[str, Any],
    source: str,
    starts: Mapping[str, float] = {},
) -> Resolved:
    """What the user stated comes first, and then what was `found` in the `source`."""
    ties = {name: leader for name, leader in stated.tied.items() if name in options}
    assignment = assign(stated.model, {**stored_ties, **stated.given, **ties}, free=list(found))
    origins = {
        "set": values_text(stated.model.settings | assignment.numbers() | assignment.tied),
        f"from {source}": listing(found),
        "defaults": values_text(assignment.defaults(*found, *starts)),
    }
    lines = [f"{how}: {what}" for how, what in origins.items() if what] + initial_notes(starts)
    values = {**found, **starts, **assignment.numbers()}
    return Resolved(assignment.varying(values), dataset, values, lines)
