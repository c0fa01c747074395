"""Simulating subjects on a task or a design, as a table that can be replayed and fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, AnyTask, Named, find_model, find_task
from kamin.core.columns import Column
from kamin.core.task import Sequential, Task
from kamin.designs.design import Design
from kamin.designs.reading import AnyDesign, read_design
from kamin.engine.assignment import Assignment, assign, per_model
from kamin.engine.episodes import Episodes, Measure, play_episodes, trace_episodes
from kamin.engine.hosted import play_hosted
from kamin.engine.play import Player, lanes_of, task_columns
from kamin.engine.population import Population
from kamin.engine.recording import Recorder
from kamin.engine.simulated_design import model_of, through_design
from kamin.engine.simulated_table import as_columns, limit_rows, with_subjects
from kamin.engine.tracing import Traced
from kamin.errors import InputError, ModelError, unknown, whole_number
from kamin.tasks.sequential.environments import Gymnasium, Hosted, import_gymnasium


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
    task, design = (None, task) if isinstance(task, Design) else (task, design)
    if (task is None) == (design is None):
        raise InputError("Give either a task (--task) or a conditioning design (--design).")
    if rows not in (None, "steps", "trials"):
        raise unknown("kind of rows", str(rows), ("steps", "trials"))
    seed, label = _seed(seed), "Simulating" if progress else None
    plan = None if design is None else read_design(design)
    model = model or (model_of(plan) if plan else None)
    if not model:
        raise InputError("Name a model with --model.")
    if plan:
        if trials is not None or sessions != 1:
            raise InputError(
                "A design says how many trials there are. Leave out trials and sessions."
            )
        named, options, listed = _given(model, set)
        table = through_design(named, plan, options, listed, subjects, seed, label)
    else:
        run = _Run.of(model, task, subjects, trials, sessions, set, seed)
        table = run.table(*run.play(rows, label))
    frame = pd.DataFrame(table, copy=False)
    frame.attrs["seed"] = seed
    return frame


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
    run = _Run.of(model, task, subjects, trials, 1, set, _seed(seed))
    if not isinstance(run.task, Sequential):
        raise InputError("watch is for sequential tasks. For others, simulate writes the latents.")
    records, lengths = run.play("trials", "Simulating" if progress else None, measure)
    return {n: v.reshape(len(lengths), run.trials, *v.shape[1:]) for n, v in records.items()}


def to_gymnasium(task: AnyTask) -> Any:
    """A task as a Gymnasium environment. An episode is a trial of a maze, or a bandit's session."""
    import_gymnasium()
    from kamin.engine.as_environment import Environment

    found = task_of(task)
    found = found.prepared() if isinstance(found, Sequential) else found
    return found.host.env if isinstance(found, Hosted) else Environment(found)


def task_of(task: Any) -> Task:
    return Gymnasium(env=task) if hasattr(task, "observation_space") else find_task(task)


def _seed(seed: int | None) -> int:
    drawn = np.random.default_rng().integers(2**31) if seed is None else seed
    return whole_number("seed", drawn, least=0)


def _given(model: AnyModel, set: Any) -> tuple[Named, dict[str, Any], bool]:
    """The model, what was said of its parameters, and whether that lists a row for each subject."""
    named, listed = find_model(model), isinstance(set, pd.DataFrame)
    return named, per_model(dict(set.items()) if listed else set, [named])[0], listed


@dataclass(frozen=True)
class _Run:
    """Subjects with their values, about to play a task."""

    assignment: Assignment
    task: Task
    columns: list[Column]
    values: dict[str, np.ndarray]
    subjects: int
    sessions: int
    trials: int
    seed: int

    @classmethod
    def of(
        cls, model: Any, task: Any, subjects: Any, trials: Any, sessions: Any, set: Any, seed: int
    ) -> "_Run":
        named, options, listed = _given(model, set)
        found, assignment = task_of(task), assign(named.model, options, named.freed)
        if isinstance(found, Sequential):
            found = found.prepared()
            whole_number("steps", found.steps)
        each = whole_number("subjects", 1 if subjects is None else subjects)
        population, sessions = (
            Population(assignment, each, listed),
            whole_number("sessions", sessions),
        )
        trials = whole_number("trials", found.trials if trials is None else trials)
        limit_rows(population.size * sessions * trials)
        columns, values = task_columns(assignment.model, found), population.values(seed)
        return cls(assignment, found, columns, values, population.size, sessions, trials, seed)

    def play(
        self, rows: str | None, label: str | None, measure: Measure | None = None
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The rows of all sessions, end to end, and how many each session has."""
        task, count = self.task, self.subjects * self.sessions
        read = self.columns[: len(self.assignment.model.kinds)]
        program = self.assignment.program(read, list(self.values))
        each = {name: values.repeat(self.sessions) for name, values in self.values.items()}
        lanes = lanes_of(each, count, self.seed)
        if isinstance(task, Sequential):
            episodes = Episodes(program, rows or task.rows, measure)
            if isinstance(task, Hosted):
                return play_hosted(episodes, task, lanes, self.trials, label)
            plain = replace(episodes, generator="threefry2x32")
            self._refuse_numpy_draws(lambda: trace_episodes(plain, task, lanes)[0])
            return play_episodes(episodes, task, lanes, self.trials, label)
        player, time = Player(program), np.tile(np.arange(self.trials, dtype=np.uint32), count)
        recorder = partial(Recorder, player.start, player.step, task, lanes, {"time": time})
        self._refuse_numpy_draws(lambda: recorder().traced)
        lengths = np.full(count, self.trials)
        return {"trial": time.astype(int) + 1} | recorder().run(lengths, label), lengths

    def table(self, records: dict[str, np.ndarray], lengths: np.ndarray) -> dict[str, Any]:
        table = as_columns(records, self.columns)
        if self.sessions > 1:
            table = {
                "session": (np.arange(len(lengths)) % self.sessions + 1).repeat(lengths)
            } | table
        per_subject = lengths.reshape(-1, self.sessions).sum(axis=1)
        return with_subjects(table, per_subject, self.values, self.columns, self.assignment.model)

    def _refuse_numpy_draws(self, trace: Callable[[], Traced]) -> None:
        records = self.task, self.assignment.model
        is_own = all(type(record).__module__.startswith("kamin.") for record in records)
        if not is_own and trace().digest != trace().digest:
            raise ModelError(
                f"{type(self.task).__name__} or its model draws with NumPy or `random`, which "
                "would draw once for all trials. Draw from the key: jax.random.uniform(key)."
            )
