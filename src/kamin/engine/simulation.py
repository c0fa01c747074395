"""Simulating subjects on a task or a design, as a table that can be replayed and fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kamin import tasks
from kamin.catalogue import AnyModel, AnyTask, find_model, find_task
from kamin.core.task import Task
from kamin.designs.design import Design
from kamin.designs.reading import AnyDesign, read_design
from kamin.engine.assignment import Assignment, assign, per_model
from kamin.engine.play import Player, lanes_of, task_columns
from kamin.engine.population import Population
from kamin.engine.recording import Recorder
from kamin.engine.simulated_design import model_of, through_design
from kamin.engine.simulated_table import as_columns, limit_rows, with_subjects
from kamin.errors import InputError, ModelError, whole_number


def simulate(
    model: AnyModel | None,
    task: AnyTask | Design | None = None,
    *,
    design: AnyDesign | None = None,
    subjects: int | None = None,
    trials: int | None = None,
    sessions: int = 1,
    set: Mapping[str, Any] | pd.DataFrame | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Let a model play a task or go through a conditioning design, and return its trials.

    Args:
        model: a name, `file.py:Class`, a class, or a model with values: `Delta(alpha=0.2)`.
        task: likewise: `"reversal(every=20)"` or `Reversal(every=20)`.
        design: in place of a task: `"20A+ | 10AB+ | #B"`, or a file. If it names a model, as a
            PALMS file does, `model` may be None.
        subjects: how many in each group, for each point of a grid. By default 1.
        trials: in each session; the task's own number by default.
        sessions: for each subject. Model and task start afresh in each.
        set: for each parameter a number; a list, to make a grid; a distribution to draw each
            subject's value from ("beta(2, 2)", "prior", or one of SciPy's); or another
            parameter's name. A DataFrame gives a row of values for each subject.
        seed: the same seed gives the same table. It is kept in `table.attrs["seed"]`.
        progress: whether long work shows a bar on standard error.
    """
    task, design = (None, task) if isinstance(task, Design) else (task, design)
    if (task is None) == (design is None):
        raise InputError("Give either a task (--task) or a conditioning design (--design).")
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    seed, label = whole_number("seed", seed, least=0), "Simulating" if progress else None
    plan = None if design is None else read_design(design)
    model = model or (model_of(plan) if plan else None)
    if not model:
        raise InputError("Name a model with --model.")
    named, listed = find_model(model), isinstance(set, pd.DataFrame)
    (options,) = per_model(dict(set.items()) if isinstance(set, pd.DataFrame) else set, [named])
    if plan:
        if trials is not None or sessions != 1:
            raise InputError(
                "A design says how many trials there are. Leave out trials and sessions."
            )
        table = through_design(named, plan, options, listed, subjects, seed, label)
    else:
        found, assignment = find_task(task), assign(named.model, options, named.freed)  # type: ignore[arg-type]
        count = whole_number("subjects", 1 if subjects is None else subjects)
        shape = (
            whole_number("sessions", sessions),
            whole_number("trials", found.trials if trials is None else trials),
        )
        table = _on_task(
            assignment, found, Population(assignment, count, listed), shape, seed, label
        )
    frame = pd.DataFrame(table, copy=False)
    frame.attrs["seed"] = seed
    return frame


def _on_task(
    assignment: Assignment,
    task: Task,
    population: Population,
    shape: tuple[int, int],
    seed: int,
    label: str | None,
) -> dict[str, Any]:
    (sessions, trials), count = shape, population.size
    limit_rows(count * sessions * trials)
    values, columns = population.values(seed), task_columns(assignment.model, task)
    player = Player(assignment.program(columns[: len(assignment.model.kinds)], list(values)))
    lanes = lanes_of({n: v.repeat(sessions) for n, v in values.items()}, count * sessions, seed)
    time = np.tile(np.arange(trials, dtype=np.uint32), count * sessions)
    recorder = Recorder(player.start, player.step, task, lanes, {"time": time})
    if type(task) not in tasks.BUILT_IN.values():
        again = Recorder(player.start, player.step, task, lanes, {"time": time})
        if again.traced.digest != recorder.traced.digest:
            raise ModelError(
                f"{type(task).__name__} or its model draws with NumPy or `random`, which would "
                "draw once for all trials. Draw from the key instead: jax.random.uniform(key)."
            )
    records = recorder.run(np.full(count * sessions, trials), label)
    table = (
        {"session": np.tile(np.arange(1, sessions + 1).repeat(trials), count)}
        if sessions > 1
        else {}
    )
    table |= {"trial": time.astype(int) + 1} | as_columns(records, columns)
    return with_subjects(
        table, np.full(count, sessions * trials), values, columns, assignment.model
    )
