"""Simulating subjects on a task or a design, as a table that can be replayed and fitted."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, AnyTask
from kamin.core.task import Sequential
from kamin.designs.design import Design
from kamin.designs.reading import AnyDesign, read_design
from kamin.errors import InputError, unknown, whole_number
from kamin.io.limits import MOST_ROWS
from kamin.remedies import Option
from kamin.simulation.designs import model_of, through_design
from kamin.simulation.episodes import Measure
from kamin.simulation.tasks import Run, given_values, task_of
from kamin.tasks.sequential.environments import Hosted, import_gymnasium


def simulate(
    model: AnyModel | None,
    task: AnyTask | Design | None = None,
    *,
    design: AnyDesign | None = None,
    subjects: int | None = None,
    trials: int | None = None,
    sessions: int = 1,
    rows: str | None = None,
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
        rows: for a maze or other sequential task, "steps" for a table that can be replayed and
            fitted, or "trials" for a summary of each. The water maze gives trials by default.
        set: for each parameter a number; a list, to make a grid; a distribution to draw each
            subject's value from ("beta(2, 2)", "prior", or one of SciPy's); or another
            parameter's name. A DataFrame gives a row of values for each subject.
        seed: the same seed gives the same table. It is kept in `table.attrs["seed"]`.
        progress: whether long work shows a bar on standard error.
    """
    parts = list(simulate_in_parts(**locals(), most_rows=MOST_ROWS))
    if len(parts) == 1:
        return parts[0]
    table = pd.concat(parts, ignore_index=True)
    for name in parts[0].select_dtypes("category"):
        table[name] = pd.api.types.union_categoricals([part[name] for part in parts])
    return table


def simulate_in_parts(
    model: AnyModel | None,
    task: AnyTask | Design | None = None,
    *,
    design: AnyDesign | None = None,
    subjects: int | None = None,
    trials: int | None = None,
    sessions: int = 1,
    rows: str | None = None,
    set: Mapping[str, Any] | pd.DataFrame | None = None,
    seed: int | None = None,
    progress: bool = True,
    most_rows: int = 250_000,
) -> Iterator[pd.DataFrame]:
    """The table of `simulate`, in parts of whole subjects and about `most_rows` rows.

    A sweep of any size then takes the memory of a few parts. `kamin.save` takes them as they come.
    """
    task, design = (None, task) if isinstance(task, Design) else (task, design)
    if (task is None) == (design is None):
        raise InputError(
            "Give either a task, with ",
            Option("task"),
            ", or a conditioning design, with ",
            Option("design"),
            ".",
        )
    if rows not in (None, "steps", "trials"):
        raise unknown("kind of rows", str(rows), ("steps", "trials"))
    seed, label = _seed(seed), "Simulating" if progress else None
    most_rows = whole_number("most_rows", most_rows)
    plan = None if design is None else read_design(design)
    model = model or (model_of(plan) if plan else None)
    if not model:
        raise InputError("Name a model with ", Option("model"), ".")
    if plan:
        if trials is not None or sessions != 1:
            raise InputError(
                "A design says how many trials there are. Leave out trials and sessions."
            )
        named, options, listed = given_values(model, set)
        tables = through_design(named, plan, options, listed, subjects, seed, label, most_rows)
    else:
        run = Run.of(model, task, subjects, trials, sessions, set, seed)
        tables = run.tables(rows, label, most_rows)
    for table in tables:
        frame = pd.DataFrame(table, copy=False)
        frame.attrs["seed"] = seed
        yield frame


def watch(
    model: AnyModel,
    task: AnyTask,
    measure: Measure = lambda model, state: {},
    *,
    subjects: int | None = None,
    trials: int | None = None,
    set: Mapping[str, Any] | pd.DataFrame | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> dict[str, np.ndarray]:
    """Simulate a sequential task, and read the model's state after each trial.

    `measure(model, state)` returns a dict of arrays, such as a map of values. They come back, with
    the columns of `simulate(..., rows="trials")`, as arrays of shape (subject, trial, ...). The
    other arguments are those of `simulate`, and the same seed gives the same trials.
    """
    run = Run.of(model, task, subjects, trials, 1, set, _seed(seed))
    if not isinstance(run.task, Sequential):
        raise InputError("watch is for sequential tasks. For others, simulate writes the latents.")
    records, lengths = run.play("trials", "Simulating" if progress else None, measure)
    return {n: v.reshape(len(lengths), run.trials, *v.shape[1:]) for n, v in records.items()}


def to_gymnasium(task: AnyTask) -> Any:
    """A task as a Gymnasium environment. An episode is a trial of a maze, or a bandit's session."""
    import_gymnasium()
    from kamin.simulation.as_environment import Environment

    found = task_of(task)
    found = found.prepared() if isinstance(found, Sequential) else found
    return found.host.env if isinstance(found, Hosted) else Environment(found)


def _seed(seed: int | None) -> int:
    drawn = np.random.default_rng().integers(2**31) if seed is None else seed
    return whole_number("seed", drawn, least=0)
