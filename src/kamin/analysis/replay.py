"""Replaying recorded trials at given, fitted or simulated parameter values."""

from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd

from kamin.analysis.recorded import check_unchanged
from kamin.analysis.stored import FromFit, FromSimulation
from kamin.catalogue import AnyModel, find_model
from kamin.core.parameters import split_name
from kamin.data.dataset import Dataset
from kamin.data.options import Reading, settle
from kamin.engine.latents import Step, beside_input, replay_trials, step_trials
from kamin.errors import listing
from kamin.parameters.assignment import Assignment, assign, per_model
from kamin.parameters.initial import (
    initial_notes,
    left_to_outcomes,
    starting_values,
    teaching_outcomes,
)
from kamin.results.fit import AnyFit as AnyFit, as_fit
from kamin.results.summary import indented, reading_lines, values_text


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
    assignment, dataset, values, origins = resolved(model, data, set, fit, reading)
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
    return step_trials(*resolved(model, data, set, fit, reading)[:3])


def resolved(
    model: AnyModel, data: Any, given: Any, fit: AnyFit | None, reading: Reading
) -> tuple[Assignment, Dataset, dict[str, Any], list[str]]:
    """The model, the trials, the parameter values, and lines that say where those came from."""
    settle(reading)
    named = find_model(model)
    (options,) = per_model(given, [named])
    stored: FromSimulation | FromFit
    if fit is None:
        stored = FromSimulation(named, data, reading)
    else:
        fit = as_fit(fit)
        stored = FromFit(named, data, reading, fit)
        check_unchanged(fit, named)
    settings = {n: value for n, value in stored.settings.items() if n not in named.model.settings}
    stated = assign(named.model, settings | options)
    options = stated.given | {n: leader for n, leader in stated.tied.items() if n in options}

    dataset = stored.dataset(stated.model)
    found = stored.values(stated.model, dataset, {*options})
    found = {
        name: value for name, value in found.items() if not {name, split_name(name)[0]} & {*options}
    }
    assignment = assign(stated.model, dict(stored.tied) | options, free=list(found))
    unset = (
        [] if stored.knows_start else [n for n in left_to_outcomes(assignment) if n not in found]
    )
    start = starting_values(assignment.model, unset, teaching_outcomes(dataset))
    origins = {
        "set": values_text(stated.model.settings | assignment.numbers() | assignment.tied),
        f"from {stored.source}": listing(found),
        "defaults": values_text(assignment.defaults(*found, *start)),
    }
    lines = [f"{how}: {what}" for how, what in origins.items() if what]
    lines += initial_notes(start)
    return assignment, dataset, found | start | assignment.numbers(), lines
