"""Simulating subjects on a task or a design, as a table that can be replayed and fitted."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kamin import tasks
from kamin.catalogue import AnyModel, AnyTask, Named, find_model, find_task
from kamin.core.columns import Column, Cues, Label, Offered
from kamin.core.task import Task
from kamin.data.cues import joined_cues
from kamin.data.encoding import JOIN
from kamin.data.reading import MOST_ROWS
from kamin.designs.design import Design, Group
from kamin.designs.reading import AnyDesign, read_design
from kamin.designs.script import write_script
from kamin.engine.assignment import Assignment, assign, per_model
from kamin.engine.play import LATENT, Player, lanes_of, task_columns
from kamin.engine.population import Population
from kamin.engine.recording import Recorder, spread
from kamin.engine.scripted import given_columns, play_script
from kamin.errors import InputError, ModelError, whole_number

TRUE = "true_"  # before the name of a parameter, for its column in a simulated table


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
    model = model or (plan and dict(plan.groups[0].settings).get("model"))
    if not model:
        raise InputError("Name a model with --model.")
    named, listed = find_model(model), isinstance(set, pd.DataFrame)
    (options,) = per_model(dict(set.items()) if isinstance(set, pd.DataFrame) else set, [named])
    if plan:
        if trials is not None or sessions != 1:
            raise InputError(
                "A design says how many trials there are. Leave out trials and sessions."
            )
        table = _through_design(named, plan, options, listed, subjects, seed, label)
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


def _limit(rows: int) -> None:
    if not 0 < rows <= MOST_ROWS:
        raise InputError(f"A simulation has from 1 to {MOST_ROWS:,} rows, not {rows:,}.")


def _on_task(
    assignment: Assignment,
    task: Task,
    population: Population,
    shape: tuple[int, int],
    seed: int,
    label: str | None,
) -> dict[str, Any]:
    (sessions, trials), count = shape, population.size
    _limit(count * sessions * trials)
    values, columns = population.values(seed), task_columns(assignment.model, task)
    player = Player(assignment.program(columns[: len(assignment.model.kinds)], list(values)))
    lanes = lanes_of({n: v.repeat(sessions) for n, v in values.items()}, count * sessions, seed)
    time = np.tile(np.arange(trials, dtype=np.uint32), count * sessions)
    recorder = Recorder(player.start, player.step, task, lanes, {"time": time})
    if type(task) not in tasks.BUILT_IN.values():
        again = Recorder(player.start, player.step, task, lanes, {"time": time})
        if again.traced.digest != recorder.traced.digest:
            raise ModelError(
                f"{type(task).__name__} or its model draws with NumPy or `random`, which would draw "
                "once for all trials. Draw from the key instead: jax.random.uniform(key)."
            )
    records = recorder.run(np.full(count * sessions, trials), label)
    table = (
        {"session": np.tile(np.arange(1, sessions + 1).repeat(trials), count)}
        if sessions > 1
        else {}
    )
    table |= {"trial": time.astype(int) + 1} | _as_columns(records, columns)
    return _with_subjects(table, np.full(count, sessions * trials), values, columns)


def _through_design(
    named: Named,
    design: Design,
    options: Mapping[str, Any],
    listed: bool,
    subjects: int | None,
    seed: int,
    label: str | None,
) -> dict[str, Any]:
    groups = [group for group in design.groups if group.length]
    if subjects is None:
        counts = [dict(group.settings).get("subjects", "1") for group in groups]
        subjects = max(int(count) if count.isdecimal() else 0 for count in counts)
    assignments = [group_assignment(named, group, options) for group in groups]
    populations = [Population(a, whole_number("subjects", subjects), listed) for a in assignments]
    if any(
        (repr(a.model), p.size) != (repr(assignments[0].model), populations[0].size)
        for a, p in zip(assignments, populations, strict=True)
    ):
        raise InputError(
            "The groups of a design may differ in parameter values, but in nothing else."
        )
    _limit(populations[0].size * sum(group.length for group in groups))
    each = [population.values(seed + i * 2**32) for i, population in enumerate(populations)]
    values = {
        name: np.concatenate(
            [_value_of(name, own, assignments[0], populations[0].size) for own in each]
        )
        for name in dict.fromkeys(name for own in each for name in own)
    }
    script, cues = write_script(groups, populations[0].size, seed), design.cues
    events, index = script.events, script.index
    records, columns = play_script(
        assignments[0], script, [cues] * len(events), values, seed, label
    )

    def text(labels: list[str]) -> pd.Categorical:
        codes, categories = pd.factorize(np.array(labels, object))
        return pd.Categorical.from_codes(
            codes.astype(np.int16 if len(codes) < 2**15 else int)[index], categories, validate=False
        )

    first = np.cumsum(script.lengths) - script.lengths
    table = {
        "group": text([event.group.name for event in events]),
        "phase": np.array([event.phase for event in events])[index],
        "trial": np.arange(1, len(index) + 1) - first.repeat(script.lengths),
        "trial_type": text([event.trial.label for event in events]),
        "cues": text([joined_cues(event.trial.cues, cues) for event in events]),
        **{name: column[index] for name, column in given_columns(events).items()},
        **_as_columns(records, columns),
        "timing": text([str(event.schedule) for event in events]),
    }
    return _with_subjects(table, script.lengths, values, columns)


def group_assignment(named: Named, group: Group, options: Mapping[str, Any]) -> Assignment:
    """The values that a design gives a group count if they are meant for this model.

    The user's own come first, and a general one replaces the design's values for single cues.
    """
    settings = dict(group.settings)
    settings.pop("subjects", None)
    meant = settings.pop("model", None)
    if meant and type(find_model(meant).model) not in type(named.model).__mro__:
        settings = {}
    said = {*options, *vars(named.model)}
    (own,) = per_model(
        {n: v for n, v in settings.items() if n.partition("[")[0] not in said}, [named]
    )
    return assign(named.model, own | dict(options), named.freed)


def _value_of(
    name: str, own: dict[str, np.ndarray], assignment: Assignment, size: int
) -> np.ndarray:
    """A group's values of a parameter that perhaps only another group was given."""
    default = np.full(size, assignment.model.parameter(name).default)
    return own.get(name, own.get(name.partition("[")[0], default))


def _with_subjects(
    table: dict[str, Any],
    lengths: np.ndarray,
    values: Mapping[str, np.ndarray],
    columns: Sequence[Column],
) -> dict[str, Any]:
    """The table with the rest of what a replay needs: subjects, their values, and every label."""
    names = np.arange(1, len(lengths) + 1).astype(str)
    subject = pd.Categorical(names, names).repeat(lengths)
    truth = {TRUE + name: value.repeat(lengths) for name, value in values.items()}
    lists = {
        f"{column.name}_labels": pd.Categorical([JOIN.join(column.labels)]).repeat(len(subject))
        for column in columns
        if isinstance(column.kind, Label | Cues) and not column.absent
    }
    return {"subject": subject} | table | truth | lists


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
