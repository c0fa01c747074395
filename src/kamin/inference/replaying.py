"""Replaying recorded trials at given, fitted or simulated parameter values."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, Named, find_model
from kamin.core.parameters import split_name
from kamin.data.dataset import Dataset, open_table, read_dataset
from kamin.data.reading import Reading, settle
from kamin.data.roles import first_rows
from kamin.engine.assignment import Assignment, assign, per_model
from kamin.engine.replay import Step, beside_input, replay_trials, step_trials
from kamin.engine.simulated_table import TRUE
from kamin.errors import InputError, listing, unknown
from kamin.inference.result import Fit, load
from kamin.inference.summary import indented, reading_lines, values_text

AnyFit = Fit | str | os.PathLike[str]


def replay(
    model: AnyModel,
    data: Any,
    *,
    set: Mapping[str, Any] | None = None,
    fit: AnyFit | None = None,
    progress: bool = True,
    **reading: Unpack[Reading],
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
    assignment, dataset, values, origins = _resolved(model, data, set, fit, reading)
    columns = replay_trials(assignment, dataset, values, "Replaying" if progress else None)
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
    **reading: Unpack[Reading],
) -> Iterator[Step]:
    """Replay one row at a time with nothing compiled, so that `print` and debuggers work.

    Each step has `place`, `trial`, `state`, `latents`, `log_lik` and `next_state`.
    """
    return step_trials(*_resolved(model, data, set, fit, reading)[:3])


def _resolved(
    model: AnyModel, data: Any, given: Any, fit: AnyFit | None, reading: Reading
) -> tuple[Assignment, Dataset, dict[str, Any], list[str]]:
    """The model, the trials, the parameter values, and lines that say where those came from."""
    settle(reading)
    named = find_model(model)
    (options,) = per_model(given, [named])
    by: list[str] = []
    stored: dict[str, Any] = {"tied": {}}
    if fit is not None:
        fit = fit if isinstance(fit, Fit) else load(fit)
        settings = fit.run["settings"]
        if named.name not in settings["models"]:
            raise unknown("model in that fit named", named.name, settings["models"])
        by, stored = settings["by"], settings["models"][named.name]
        columns = settings["reading"].get("columns", {}) | dict(reading.get("columns", {}))
        options = stored["settings"] | options
        reading = settings["reading"] | reading | {"columns": columns}
    stated = assign(named.model, options)
    named = replace(named, model=stated.model)
    options = stated.given | {n: to for n, to in stated.tied.items() if n in options}
    dataset = read_dataset(open_table(data, [named.model], reading), named.model, reading, by)
    explicit = {*stated.given, *options}

    if fit is not None:
        found, source = _fitted_values(fit, named, dataset, stored), "the fit"
    else:
        found, source = _true_values(named, dataset, explicit), f"the {TRUE} columns"
    found = {n: value for n, value in found.items() if not explicit & {n, split_name(n)[0]}}
    ties = {name: leader for name, leader in stored["tied"].items() if name not in explicit}
    assignment = assign(named.model, ties | options, free=list(found))
    values = found | assignment.numbers()
    origins = {
        "set": values_text(assignment.numbers() | assignment.tied),
        f"from {source}": listing(found),
        "defaults": values_text(assignment.defaults(*found)),
    }
    return assignment, dataset, values, [f"{how}: {what}" for how, what in origins.items() if what]


def _fitted_values(
    fit: Fit, named: Named, dataset: Dataset, stored: Mapping[str, Any]
) -> dict[str, Any]:
    known = {split_name(name)[0] for part in ("free", "fixed", "tied") for name in stored[part]}
    if known != named.model.parameters.keys() - named.model.unused():
        raise InputError(f"{named.name} has other parameters now than in that fit. Fit it again.")
    keys = list(dataset.cells)
    own = fit.subjects.loc[fit.subjects["model"] == named.name, [*keys, *stored["free"]]]
    matched = dataset.cells.merge(own, "left", keys, indicator=True)
    if (lost := matched[matched["_merge"] != "both"]).size:
        raise InputError(
            f"The fit has no estimates for {' and '.join(keys)} "
            f"{listing(map(' '.join, lost[keys].to_numpy()), 5)}. Fit these data, or leave those "
            "rows out with --where."
        )
    usual = {name: p.default for name, p in named.model.parameters.items() if not p.tied}
    changed = {name: value for name, value in stored["fixed"].items() if value != usual.get(name)}
    return {name: matched[name].to_numpy(float) for name in stored["free"]} | changed


def _true_values(named: Named, dataset: Dataset, explicit: set[str]) -> dict[str, Any]:
    """The parameters that a simulated table records for each subject."""
    values, first = {}, first_rows(dataset.cell)
    for column in dataset.table.frame:
        name, used = column.removeprefix(TRUE), named.model.parameters.keys() - named.model.unused()
        if name != column and name not in explicit and split_name(name)[0] in used:
            parameter = named.model.parameter(name)
            numbers = dataset.table.numbers(column)[dataset.rows]
            in_range = (numbers >= parameter.low) & (numbers <= parameter.high)
            bad = np.zeros(len(dataset.table), bool)
            bad[dataset.rows] = ~in_range | (numbers != numbers[first][dataset.cell])
            problem = f"{{cell}} is not the subject's one value from {parameter.range}."
            dataset.table.refuse(bad, column, f"{problem} Give {name} with --set.")
            values[name] = numbers[first]
    return values
