"""Predictive checks: does a fitted model, left to make its own choices, behave like the data?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kamin.analysis.checks.statistics import Measures, OfSteps, OfTrials, Statistic
from kamin.analysis.fitted import estimated_in_all, fitted_models
from kamin.analysis.outcomes import Outcomes, outcome_source, source_text
from kamin.catalogue import AnyModel, AnyTask
from kamin.core.task import Sequential
from kamin.data.options import as_list
from kamin.errors import InputError, counted, whole_number
from kamin.fitting.model_fit import Fitted
from kamin.fitting.record import Stored
from kamin.io.run_file import Holds
from kamin.parallel.progress import progress_bar
from kamin.results.display import call_text
from kamin.results.fit import AnyFit, Fit, as_fit
from kamin.results.result import Result, RunRecord, made_now
from kamin.results.summary import indented

ROWS_PER_BATCH = 2**19
MOST_REPLICATES = 100_000


class CheckSettings(Stored, frozen=True, kw_only=True):
    subjects: int
    of: int  # how many the fit has
    replicates: int
    drawn: bool  # whether parameters came from the posteriors
    outcomes: str
    notes: list[str]


class CheckRecord(RunRecord, frozen=True, kw_only=True):
    data_sha256: str
    settings: CheckSettings


@dataclass(frozen=True, repr=False, eq=False)
class Check(Result):
    """The data's statistics against those of free simulations. Printing it gives a summary.

    Attributes:
        statistics: for each model and point, the `observed` value; the replicates' `mean`, `low`
            and `high` (their central 95%); and `tail`, the share at or above the observed value.
        subjects: the same for each subject, for the statistics that are not curves.
        run: what was simulated.
    """

    TABLES = ("statistics", "subjects")
    TEXT = ("model", "subject", "statistic", "condition", "axis", "level")
    RECORD = CheckRecord

    statistics: pd.DataFrame
    subjects: pd.DataFrame
    record: CheckRecord

    def misses(self) -> pd.DataFrame:
        """For each model and statistic, how many of its `points` lie `outside` the 95% range."""
        table = self.statistics.assign(
            outside=lambda t: (t.observed < t.low) | (t.observed > t.high)
        )
        each = table.groupby(["model", "statistic"], sort=False)["outside"]
        return each.agg(outside="sum", points="size").reset_index()

    def __repr__(self) -> str:
        settings, misses = self.record.settings, self.misses()
        cells = misses.assign(
            cell=misses["outside"].astype(str) + " of " + misses["points"].astype(str)
        )
        table = cells.pivot_table("cell", "statistic", "model", "first", sort=False)
        lines = [
            f"Simulated {counted(settings.subjects, 'subject')} freely, "
            f"{counted(settings.replicates, 'time')},",
            *indented([f"with {settings.outcomes}."]),
            *indented(settings.notes),
            "",
            "Points of the data outside the central 95% of the simulations",
        ]
        return "\n".join([*lines, table.rename_axis(index=None, columns=None).to_string()])


class Replication(NamedTuple):
    """The keywords of `check` that say how much to simulate, and what to measure."""

    replicates: int
    subjects: int | None
    seed: int
    progress: bool = True
    statistics: Mapping[str, Statistic] = {}
    keep: Sequence[str] = ()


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
    command = call_text(check, locals())
    fit = as_fit(fit)
    seed = whole_number("seed", seed, least=0)
    if not 20 <= whole_number("replicates", replicates) <= MOST_REPLICATES:
        raise InputError(f"A check takes 20 to {MOST_REPLICATES:,} replicates, not {replicates:,}.")
    models = fitted_models(fit, model, data)
    outcomes = Outcomes(task, payoffs, probabilities)
    how = Replication(replicates, subjects, seed, progress, statistics or {}, as_list(keep))
    return check_models(fit, models, outcomes, how, command)


def check_models(
    fit: Fit, models: Sequence[Fitted], outcomes: Outcomes, how: Replication, command: str = ""
) -> Check:
    replicates, subjects, seed, progress, statistics, keep = how
    chosen = estimated_in_all(models)
    if subjects is not None:
        drawn = np.random.default_rng(seed).permutation(chosen)
        chosen = np.sort(drawn[: whole_number("subjects", subjects)])

    tables, notes = [], dict[str, None]()
    for one in (whole.of_subjects(chosen) for whole in models):
        source, schedule = outcome_source(one, outcomes)
        study: OfTrials | OfSteps
        if not isinstance(source, Sequential):
            study = OfTrials(one, source, schedule, statistics, keep)
        elif statistics:
            raise InputError("On a sequential task, the one statistic is the number of steps.")
        else:
            study = OfSteps(one, source)
        tables.append(_compared(fit, one, study, replicates, seed, progress))
        notes |= dict.fromkeys(study.notes)
    settings = CheckSettings(
        subjects=len(chosen),
        of=fit.record.data.subjects,
        replicates=int(replicates),
        drawn=bool(fit.distributions),
        outcomes=source_text(source),
        notes=list(notes),
    )
    new = made_now(Holds.CHECK, seed, command)
    group, each = (pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True))
    return Check(
        group, each, CheckRecord(**new, data_sha256=fit.record.data_sha256, settings=settings)
    )


def _compared(
    fit: Fit, one: Fitted, study: OfTrials | OfSteps, replicates: int, seed: int, progress: bool
) -> Measures:
    """The model's rows of `Check.statistics` and of `Check.subjects`."""
    size, simulated = min(replicates, max(1, ROWS_PER_BATCH // len(one.dataset.cell))), []
    observed = study.observed()
    with progress_bar(f"Simulating {one.name}" if progress else None, replicates) as bar:
        for done in range(0, replicates, size):
            count = min(size, replicates - done)
            drawn = fit.draw_subjects(one.name, count, seed * MOST_REPLICATES + done)
            values = {name: draws[:, one.rows] for name, draws in drawn.items()}
            simulated.append(study.simulated(values, count, [seed, done]))
            bar.update(count)
    group, each = (
        _against(seen.iloc[:, 0], pd.concat(runs, axis=1)).reset_index()
        for seen, *runs in zip(observed, *simulated, strict=True)
    )
    for table in (group, each):
        table.insert(0, "model", one.name)
    return group, each.drop(columns=["condition", "axis"])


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
