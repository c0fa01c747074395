"""Simulating subjects on a task, as a table that can be replayed and fitted."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, AnyTask, find_model, find_task
from kamin.core.columns import Column, Label, Offered
from kamin.core.parameters import Parameter
from kamin.core.priors import prior_of
from kamin.data.encoding import JOIN
from kamin.data.reading import MOST_ROWS
from kamin.engine.assignment import Assignment, assign, per_model
from kamin.engine.play import LATENT, Player, task_columns
from kamin.engine.recording import Recorder, spread
from kamin.errors import InputError, whole_number

TRUE = "true_"  # before the name of a parameter, for its column in a simulated table


def simulate(
    model: AnyModel,
    task: AnyTask,
    *,
    subjects: int = 1,
    trials: int | None = None,
    sessions: int = 1,
    set: Mapping[str, Any] | pd.DataFrame | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Let a model play a task, and return one row for each trial.

    Args:
        model: a name, `file.py:Class`, a class, or a model with values: `Delta(alpha=0.2)`.
        task: likewise: `"reversal(every=20)"` or `Reversal(every=20)`.
        subjects: how many, for each point of a grid.
        trials: in each session; the task's own number by default.
        sessions: for each subject. Model and task start afresh in each.
        set: for each parameter a number; a list, to make a grid; a distribution to draw each
            subject's value from ("beta(2, 2)", "prior", or one of SciPy's); or another
            parameter's name. A DataFrame gives a row of values for each subject.
        seed: the same seed gives the same table. It is kept in `table.attrs["seed"]`.
        progress: whether long work shows a bar on standard error.
    """
    named, found = find_model(model), find_task(task)
    trials = whole_number("trials", found.trials if trials is None else trials)
    subjects, sessions = whole_number("subjects", subjects), whole_number("sessions", sessions)
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    seed = whole_number("seed", seed, least=0)
    listed = isinstance(set, pd.DataFrame)
    (options,) = per_model({name: set[name] for name in set} if set is not None else {}, [named])
    assignment = assign(named.model, options, named.freed)
    grid = _grid(assignment)
    points = math.prod(map(len, grid.values())) if not listed else len(set)  # type: ignore[arg-type]
    if not 0 < points * subjects * sessions * trials <= MOST_ROWS:
        raise InputError(f"A simulation has from 1 to {MOST_ROWS:,} rows. Ask for fewer or more.")
    values = _values(assignment, grid, listed, points, subjects, seed)
    count = points * subjects

    columns = task_columns(assignment.model, found)
    player = Player(assignment.program(columns[: len(named.model.kinds)], list(values)))
    theta = np.reshape(list(values.values()), (len(values), count)).T.repeat(sessions, axis=0)
    seeds = np.random.default_rng(seed).integers(2**32, size=(len(theta), 2), dtype=np.uint32)
    time = np.tile(np.arange(trials, dtype=np.uint32), len(theta))
    recorder = Recorder(player.start, player.step, found, (theta[:, None], seeds), {"time": time})
    records = recorder.run(np.full(len(theta), trials), "Simulating" if progress else None)

    subject = np.arange(count).repeat(sessions * trials)
    table = {"subject": pd.Categorical.from_codes(subject, [str(i + 1) for i in range(count)])}
    if sessions > 1:
        table["session"] = np.tile(np.arange(1, sessions + 1).repeat(trials), count)
    table["trial"] = time.astype(int) + 1
    table |= _as_columns(records, columns)
    table |= {TRUE + name: value[subject] for name, value in values.items()}
    for column in columns:
        if isinstance(column.kind, Label) and not column.absent:
            labels = [JOIN.join(column.labels)]
            table[f"{column.name}_labels"] = pd.Categorical.from_codes(
                np.zeros(len(time), np.int8), labels
            )
    frame = pd.DataFrame(table, copy=False)
    frame.attrs["seed"] = seed
    return frame


def _grid(assignment: Assignment) -> dict[str, list[float]]:
    """The parameters that were given one or more numbers."""
    grid = {}
    for name, given in assignment.given.items():
        if not _is_distribution(given):
            parameter = assignment.model.parameters[name]
            items = given.split(",") if isinstance(given, str) else np.ravel(given)
            grid[name] = [parameter.checked(name, item) for item in items]
    return grid


def _is_distribution(given: Any) -> bool:
    return hasattr(given, "ppf") or (isinstance(given, str) and ("(" in given or given == "prior"))


def _values(
    assignment: Assignment,
    grid: dict[str, list[float]],
    listed: bool,
    points: int,
    subjects: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """Each subject's value of every parameter that is free or was given."""
    crossed = grid.values() if listed else zip(*itertools.product(*grid.values()), strict=True)
    values = {n: np.resize(v, points).repeat(subjects) for n, v in zip(grid, crossed, strict=True)}
    ordered = {}
    for i, (name, parameter) in enumerate(assignment.model.parameters.items()):
        if name in values:
            ordered[name] = values[name]
        elif name in assignment.given:
            generator = np.random.default_rng([seed, i + 1])
            ordered[name] = _drawn(parameter, assignment.given[name], generator, points * subjects)
        elif name in assignment.tied:
            continue
        elif parameter.free:
            ordered[name] = np.full(points * subjects, parameter.default)
    ties = {name: leader for name, leader in assignment.tied.items() if leader in ordered}
    declared = assignment.model.parameters
    return ordered | {
        n: ordered[leader] for n, leader in ties.items() if declared[n].tied != leader
    }


def _drawn(parameter: Parameter, given: Any, generator: Any, count: int) -> np.ndarray:
    link, prior = prior_of(parameter, given=None if given == "prior" else given)
    return link.value(prior.quantile(generator.uniform(1e-12, 1, count)))[0]


def _as_columns(records: dict[str, np.ndarray], columns: Sequence[Column]) -> dict[str, Any]:
    by_name = {column.name: column for column in columns}
    table: dict[str, Any] = {}
    for name, values in records.items():
        column = by_name.get(name)
        if column and isinstance(column.kind, Label):
            if not ((values >= 0) & (values < len(column.labels))).all():
                raise InputError(
                    f"The simulation gave a {name} that is none of its labels. A probability was "
                    "not a number, or the task returned a wrong index. Check the parameter values."
                )
            table[name] = pd.Categorical.from_codes(values.astype(int), column.labels)
        elif column and isinstance(column.kind, Offered):
            masks, codes = np.unique(values.astype(bool), axis=0, return_inverse=True)
            offers = [JOIN.join(itertools.compress(column.labels, mask)) for mask in masks]
            table[name] = pd.Categorical.from_codes(codes.ravel(), offers)
        else:
            for label, part in spread(name.removeprefix(LATENT), values, columns):
                table[f"{label}_model" if label in table else label] = part
    return table
