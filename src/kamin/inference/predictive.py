"""Predictive checks: does a fitted model, left to make its own choices, behave like the data?"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, AnyTask, find_model
from kamin.core.task import Task
from kamin.data.dataset import Dataset
from kamin.data.encoding import first_choice
from kamin.data.reading import as_list
from kamin.data.replicas import model_columns, session_columns, with_values
from kamin.data.schedules import Schedule, wins_and_losses
from kamin.engine.progress import progress_bar
from kamin.engine.rerun import CHANCES, Rerun, Runs
from kamin.errors import InputError, counted, whole_number
from kamin.inference.behaviour import Behaviour
from kamin.inference.recorded import (
    Recorded,
    models_of,
    outcome_source,
    recorded,
    source_text,
    trial_runs,
)
from kamin.inference.result import AnyFit, Fit, load
from kamin.inference.summary import indented

ROWS_PER_BATCH = 2**19
MOST_REPLICATES = 100_000
KEYS = ["statistic", "condition", "axis", "level"]
Statistic = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """The data's statistics against those of free simulations. Printing it gives a summary.

    Attributes:
        statistics: for each model and point, the `observed` value; the replicates' `mean`, `low`
            and `high` (their central 95%); and `tail`, the share at or above the observed value.
        subjects: the same for each subject, for the statistics that are not curves.
        run: what was simulated.
    """

    statistics: pd.DataFrame
    subjects: pd.DataFrame
    run: dict[str, Any]

    def misses(self) -> pd.DataFrame:
        """For each model and statistic, how many of its `points` lie `outside` the 95% range."""
        table = self.statistics.assign(
            outside=lambda t: (t.observed < t.low) | (t.observed > t.high)
        )
        each = table.groupby(["model", "statistic"], sort=False)["outside"]
        return each.agg(outside="sum", points="size").reset_index()

    def __repr__(self) -> str:
        settings, misses = self.run["settings"], self.misses()
        cells = misses.assign(
            cell=misses["outside"].astype(str) + " of " + misses["points"].astype(str)
        )
        table = cells.pivot_table("cell", "statistic", "model", "first", sort=False)
        lines = [
            f"Simulated {counted(settings['subjects'], 'subject')} freely, "
            f"{counted(settings['replicates'], 'time')},",
            *indented([f"with {settings['outcomes']}."]),
            *indented(settings["notes"]),
            "",
            "Points of the data outside the central 95% of the simulations",
        ]
        return "\n".join([*lines, table.rename_axis(index=None, columns=None).to_string()])


def check(
    fit: AnyFit,
    model: AnyModel | Sequence[AnyModel] | None = None,
    *,
    task: AnyTask | None = None,
    payoffs: str | Sequence[str] | None = None,
    probabilities: str | Sequence[str] | None = None,
    statistics: Mapping[str, Statistic] | None = None,
    keep: str | Sequence[str] | None = None,
    data: Any = None,
    replicates: int = 200,
    subjects: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Check:
    """Simulate a fit's subjects freely, and set the data's statistics against the simulations'.

    Args:
        fit: a fit or its folder.
        model: one or more of the fit's models; by default all. A folder holds no code, so give
            your own model again.
        task: what answers the simulated choices. Its own usual statistics are added.
        payoffs: in place of a task, a column for each option with what it pays on each trial.
            Columns such as `reward_1`, `reward_2` are found without being named.
        probabilities: likewise, with each option's chance of paying.
        statistics: your own, by name. Each takes a table of trials and returns a number or a
            Series. The table has the roles, and the columns that hold for a whole session.
        keep: more of the input's columns for that table. No choice may affect them.
        data: the trials that were fitted, in place of the fit's own copy.
        replicates: how many times the study is simulated, with new draws of the parameters.
        subjects: check at most this many, drawn at random.
        seed: decides every draw.
        progress: whether long work shows a bar on standard error.
    """
    fit = fit if isinstance(fit, Fit) else load(fit)
    seed = whole_number("seed", seed, least=0)
    if not 20 <= whole_number("replicates", replicates) <= MOST_REPLICATES:
        raise InputError(f"A check takes 20 to {MOST_REPLICATES:,} replicates, not {replicates:,}.")
    every = [recorded(fit, find_model(one), data) for one in models_of(fit, model).values()]
    chosen = np.flatnonzero(np.all([one.estimated for one in every], axis=0))
    if not len(chosen):
        raise InputError("No subject has estimates under every model, so none can be simulated.")
    if subjects is not None:
        drawn = np.random.default_rng(seed).permutation(chosen)
        chosen = np.sort(drawn[: whole_number("subjects", subjects)])

    tables, notes = [], dict[str, None]()
    for one in (whole.of_subjects(chosen) for whole in every):
        source, schedule = outcome_source(one, task, payoffs, probabilities)
        study = _Study(one, source, schedule, statistics or {}, as_list(keep))
        tables.append(study.compared(_batches(fit, one, study.rerun, replicates, seed, progress)))
        notes |= dict.fromkeys(study.notes)
    settings = {
        "subjects": len(chosen),
        "replicates": replicates,
        "drawn": bool(fit.distributions),
        "outcomes": source_text(source),
        "notes": list(notes),
    }
    group, each = (pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True))
    run = {key: fit.run[key] for key in ("format_version", "kamin_version", "data_sha256")}
    return Check(group, each, run | {"holds": "check", "seed": seed, "settings": settings})


def _batches(
    fit: Fit, one: Recorded, rerun: Rerun, replicates: int, seed: int, progress: bool
) -> Iterator[Runs]:
    size = min(replicates, max(1, ROWS_PER_BATCH // len(one.dataset.cell)))
    with progress_bar(f"Simulating {one.name}" if progress else None, replicates) as bar:
        for done in range(0, replicates, size):
            count = min(size, replicates - done)
            drawn = fit.draw_subjects(one.name, count, seed * MOST_REPLICATES + done)
            values = one.values | {name: draws[:, one.cells] for name, draws in drawn.items()}
            yield rerun(values, count, [seed, done])
            bar.update(count)


class _Study:
    """Takes the same statistics of the record and of each run."""

    def __init__(
        self,
        one: Recorded,
        source: Task | Schedule | None,
        schedule: Schedule | None,
        statistics: Mapping[str, Statistic],
        keep: Sequence[str],
    ) -> None:
        self._one, self._statistics, self.notes = one, statistics, list[str]()
        self._task = source if isinstance(source, Task) else None
        if self._task and type(self._task).behaviour is Task.behaviour:
            self._task = None
        self.rerun = Rerun(one.assignment, one.dataset, source)
        if isinstance(source, Task):
            schedule = self._schedule_of_task(trial_runs(one, self.rerun), schedule)
        self._behaviour = Behaviour(one.dataset, schedule)
        self._frame = session_columns(one.dataset, keep) if statistics or self._task else None
        self._points = cache(_points)

    def _schedule_of_task(self, runs: Runs, schedule: Schedule | None) -> Schedule | None:
        """What says which option was best, if both the runs and the record can tell."""
        dataset, choice = self._one.dataset, str(first_choice(self._one.assignment.model.kinds))
        chances = runs.get(CHANCES)
        if chances is None or chances.ndim != 3 or "outcome" not in dataset.values:
            return None
        if (chances[0] != chances[1]).any():
            return schedule
        paid = wins_and_losses(dataset, choice, chances[0])
        own = with_values(dataset, {name: run[0] for name, run in runs.items()})
        if not paid and wins_and_losses(own, choice, chances[0]):  # a baited task does not either
            self.notes.append(
                "The recorded outcomes do not follow this task's probabilities, option for option "
                "and trial for trial. Check its settings, and the order of --options."
            )
        return schedule or (Schedule(chances[0], (), paid) if paid else None)

    def compared(self, batches: Iterator[Runs]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The model's rows of `Check.statistics` and of `Check.subjects`."""
        observed, simulated = self._measured({}), [self._measured(runs) for runs in batches]
        group, each = (
            _against(seen.iloc[:, 0], pd.concat(runs, axis=1)).reset_index()
            for seen, *runs in zip(observed, *simulated, strict=True)
        )
        for table in (group, each):
            table.insert(0, "model", self._one.name)
        return group, each.drop(columns=["condition", "axis"])

    def _measured(self, runs: Runs) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A column for each run: of the group's points, and of each subject's."""
        subjects, group, each = tuple(self._one.dataset.cells["subject"].unique()), [], []
        count = len(next(iter(runs.values()))) if runs else 1
        for tally in self._behaviour.tallies(runs):
            means = tally.by_subject(self._behaviour.subject)
            means = np.broadcast_to(means, (count, *means.shape[1:]))
            known = np.isfinite(means).sum(axis=1)
            mean = np.nansum(means, axis=1) / np.where(known, known, np.nan)
            names = tally.name, tuple(tally.conditions), tally.axis, tuple(tally.levels)
            group.append(pd.DataFrame(mean.T, self._points(*names)))
            if not tally.axis:
                index = self._points(*names, subjects)
                each.append(pd.DataFrame(means.reshape(count, -1).T, index))
        if self._frame is not None:
            one_by_one = ({name: column[i] for name, column in runs.items()} for i in range(count))
            group.append(pd.concat(map(self._of_table, one_by_one), axis=1, ignore_index=True))
        if not group:
            raise InputError(f"kamin has no statistic for {self._one.name}. Give your own.")
        nobody = pd.MultiIndex.from_tuples([], names=["subject", *KEYS])
        return pd.concat(group), pd.concat(each) if each else pd.DataFrame(0.0, nobody, [0])

    def _of_table(self, run: Mapping[str, np.ndarray]) -> pd.Series:
        assert self._frame is not None
        dataset: Dataset = with_values(self._one.dataset, run)
        table = self._frame.assign(**model_columns(dataset))
        found = dict(self._task.behaviour(table)) if self._task else {}
        for name, statistic in self._statistics.items():
            try:
                found[name] = statistic(table)
            except KeyError as error:
                raise InputError(
                    f"The statistic {name!r} reads {error}, which a simulation does not have. If "
                    f"no choice affects that column, name it in keep. It has: {', '.join(table)}."
                ) from error
        points = dict(point for item in found.items() for point in _spelled_out(*item))
        return pd.Series(points.values(), pd.MultiIndex.from_tuples(points, names=KEYS), float)


def _points(name: str, conditions: Any, axis: str, levels: Any, *subjects: Any) -> pd.MultiIndex:
    parts = [name], conditions, [axis], [f"{level:g}" if axis else level for level in levels]
    return pd.MultiIndex.from_product([*subjects, *parts], names=["subject"] * len(subjects) + KEYS)


def _spelled_out(name: str, result: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A number, or a Series whose index's last level is the axis, as points."""
    if not isinstance(result, pd.Series):
        if np.ndim(result) or not isinstance(result, int | float | np.number):
            raise InputError(f"The statistic {name!r} must return a number or a pandas Series.")
        yield (name, "", "", ""), result
        return
    *others, axis = (str(level or "") for level in result.index.names)
    for key, value in result.items():
        *conditions, level = key if others else (key,)
        condition = ", ".join(map("{} {}".format, others, conditions)).strip()
        yield (name, condition, axis, str(level)), value


def _against(observed: pd.Series, simulated: pd.DataFrame) -> pd.DataFrame:
    observed = observed.dropna()
    simulated = simulated.reindex(observed.index).dropna(how="all")
    observed, runs = observed.reindex(simulated.index), simulated.to_numpy(float)
    # These quantiles hold a further run 95% of the time, from 39 runs up.
    ordered, known = np.sort(runs, axis=1), np.isfinite(runs).sum(axis=1, keepdims=True)
    ends = np.clip(np.array([0.025, 0.975]) * (known + 1) - 1, 0, known - 1)
    below, above = (
        np.take_along_axis(ordered, f(ends).astype(int), 1) for f in (np.floor, np.ceil)
    )
    low, high = (below + (above - below) * (ends % 1)).T
    tail = (runs >= observed.to_numpy()[:, None]).sum(axis=1) / known[:, 0]
    columns = {"mean": np.nansum(runs, axis=1) / known[:, 0], "low": low, "high": high}
    return observed.to_frame("observed").assign(**columns, tail=tail)
