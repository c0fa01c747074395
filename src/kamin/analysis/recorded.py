"""A finished fit as something to simulate: its trials, its models, and where outcomes come from."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kamin.analysis.stored import FromFit
from kamin.catalogue import AnyModel, AnyTask, Named, find_model, find_task
from kamin.core.task import Task
from kamin.data.dataset import Dataset
from kamin.data.encoding import first_choice
from kamin.data.options import Reading
from kamin.data.schedules import Schedule, find_schedule
from kamin.data.subsets import consequences, of_subjects, subject_numbers
from kamin.engine.latents import replay_trials
from kamin.errors import InputError, counted, listing
from kamin.parameters.assignment import Assignment, assign
from kamin.parameters.formulas import INTERCEPT
from kamin.results.fit import Fit
from kamin.simulation.recorded_sessions import Rerun, Runs
from kamin.simulation.simulate import simulate
from kamin.version import __version__

MOST_VERIFIED = 200_000  # trials, of subjects from all over a study


@dataclass(frozen=True)
class Recorded:
    """One model of a fit, with the trials that it was fitted to."""

    name: str
    assignment: Assignment
    dataset: Dataset
    values: dict[str, Any]  # a number for each fixed parameter, and each cell's estimates
    cells: np.ndarray  # each cell's row among the model's rows of `fit.subjects`

    def of_subjects(self, chosen: np.ndarray) -> "Recorded":
        dataset, old = of_subjects(self.dataset, chosen)
        values = {name: v[old] if np.ndim(v) else v for name, v in self.values.items()}
        return replace(self, dataset=dataset, values=values, cells=self.cells[old])


def estimated_in_all(every: Iterable[Recorded]) -> np.ndarray:
    """The numbers of the subjects that have every estimate under every model."""
    known: Any = True
    for one in every:
        total = sum(one.values.values(), np.zeros(len(one.cells)))
        known &= np.isfinite(np.bincount(subject_numbers(one.dataset), total))
    if not known.any():
        raise InputError("No subject has estimates under every model, so none can be simulated.")
    return np.flatnonzero(known)


def models_of(fit: Fit | None, given: AnyModel | Sequence[AnyModel] | None) -> dict[str, AnyModel]:
    """By name: the given models, or else the fit's, the best first."""
    names = [] if fit is None else list(fit.comparison["model"])
    several: Any = given if isinstance(given, list | tuple) else [given] * bool(given)
    models: dict[str, AnyModel] = {}
    for model in several or names:
        if fit is not None and isinstance(model, str) and model in names:
            models[model] = _model_named(fit, model)
        else:
            models[find_model(model).name] = model
    if len(models) < len(several):
        raise InputError("Give each model once, under its own name.")
    return models


def _model_named(fit: Fit, name: str) -> AnyModel:
    if name in fit.models:
        model: AnyModel = fit.models[name]
        return model
    plain = re.sub(r"( \[[^]]*\])+$", "", name)  # a comparison adds the folder to a name
    try:
        find_model(plain)
    except InputError:
        raise InputError(
            f"{plain} is not a built-in model, and a folder holds no code. Give it as --model "
            f"file.py:{plain}, or in Python as model={plain}."
        ) from None
    return plain


def check_unchanged(fit: Fit, named: Named, one: Recorded | None = None) -> None:
    """Stop unless the model gives the fit's trials the likelihoods that the fit has for them.

    What a model computes is compared, and not its text, so a new comment or latent does no harm.
    """
    is_built_in = type(named.model).__module__.startswith("kamin.")
    if is_built_in and fit.run["kamin_version"] == __version__:
        return
    one = one or _read_again(fit, named, None)
    subjects = subject_numbers(one.dataset).max() + 1
    every = math.ceil(len(one.dataset.cell) / MOST_VERIFIED)
    some = one.of_subjects(np.arange(0, subjects, every))
    rows = some.dataset.rows
    now = replay_trials(some.assignment, some.dataset, some.values)["log_lik"][rows]
    own = fit.trials.iloc[:, len(input_columns(fit)) :]
    then = own[own.iloc[:, 0] == one.name].filter(regex=r"^log_lik(_replay)*$").iloc[rows, 0]
    if not np.allclose(now, then, rtol=1e-5, atol=1e-5, equal_nan=True):
        advice = "Go back to the model as it was, or fit it again"
        if is_built_in:
            advice = "kamin has changed since, as its changelog tells. Fit it again"
        raise InputError(
            f"This is not the {one.name} that was fitted. At the fit's estimates it gives "
            f"{counted(len(rows), 'trial')} of the fit a log-likelihood of {np.nansum(now):,.3f}, "
            f"where the fit has {then.sum():,.3f}. {advice}."
        )


def recorded(fit: Fit, name: str, model: AnyModel, data: Any = None) -> Recorded:
    """Read the trials again: from `data`, or else from the fit's own copy."""
    named = replace(find_model(model), name=name)
    one = _read_again(fit, named, data)
    check_unchanged(fit, named, one if data is None else None)
    return one


def _read_again(fit: Fit, named: Named, data: Any) -> Recorded:
    data, reading = _own_copy(fit) if data is None else (data, Reading())
    stored = FromFit(named, data, reading, fit)
    model = assign(named.model, stored.settings).model
    dataset = stored.dataset(model)
    counts = [dataset.description()[key] == fit.run["data"][key] for key in ("sessions", "scored")]
    if not all(counts):
        raise InputError("These are not the trials of that fit. Give the data that it was given.")
    values = stored.values(model, dataset, ())
    own = fit.subjects[fit.subjects["model"] == named.name].reset_index(drop=True).reset_index()
    cells = dataset.cells.merge(own[["index", *dataset.cells]], "left")["index"].to_numpy()
    return Recorded(named.name, assign(model, stored.tied, list(values)), dataset, values, cells)


def input_columns(fit: Fit) -> list[str]:
    """The columns of `fit.trials` that came from the input. The next one names the model."""
    columns = list(fit.trials)
    named = [i for i, name in enumerate(columns) if re.fullmatch(r"model(_replay)*", name)]
    return columns[: named[-1]]


def _own_copy(fit: Fit) -> tuple[pd.DataFrame, Reading]:
    """The input, and the options that make up for its no longer being in several files."""
    read, stated = fit.run["data"], fit.run["settings"]["reading"].get("columns", {})
    frame, roles = fit.trials[input_columns(fit)][: read["rows"]], read["roles"]
    columns = {role: roles[role] for role in ("subject",) if role in roles}
    if re.match(r"[\d,]+ files in ", read["source"]) and stated.get("session") not in ("", "none"):
        file = "path_file" if "path_file" in frame else "file"
        keys = frame.filter({*roles.get("subject", ()), *roles.get("session", ())} - {file})
        if (
            keys.assign(**{file: frame[file]}).duplicated().sum()
            < keys.assign(_=0).duplicated().sum()
        ):
            columns["session"] = list(dict.fromkeys([*roles.get("session", ()), file]))
    return frame, {"columns": columns}


def outcome_source(
    one: Recorded, task: AnyTask | None, payoffs: Any = None, probabilities: Any = None
) -> tuple[Task | Schedule | None, Schedule | None]:
    """What answers a simulated choice, and the schedule that the data have, if any."""
    choice, needed = first_choice(one.assignment.model.kinds), consequences(one.dataset)
    schedule = find_schedule(one.dataset, choice, payoffs, probabilities) if choice else None
    if task is not None:
        return find_task(task), schedule
    if needed and not (schedule and needed == ["outcome"]):
        columns = ", or columns with every option's --payoffs or --probabilities"
        raise InputError(
            f"To simulate {one.name} freely, kamin needs the {listing(needed)} that other choices "
            f"would have brought, and these data do not say. Give the --task"
            f"{columns * (needed == ['outcome'])}. Replaying the recorded choices is no substitute."
        )
    return schedule if needed else None, schedule


def trial_runs(one: Recorded, rerun: Rerun) -> Runs:
    """Two runs of a task, which must pay on the scale that the parameters were fitted to."""
    runs, dataset = rerun(one.values, 2, 0), one.dataset
    for name in consequences(dataset):
        real, made = dataset.values[name][dataset.learns], runs[name][:, dataset.learns]
        if real.dtype != float:
            continue
        real, made = real[np.isfinite(real)], made[np.isfinite(made)]  # blank where not shown
        if not (real.size and made.size and real.std() and made.std()):
            continue
        amounts = np.unique(real), np.unique(made)
        if len(amounts[0]) == len(amounts[1]) == 2:
            alike = np.allclose(*amounts)
        else:
            alike = (
                0.2 < made.std() / real.std() < 5
                and abs(made.mean() - real.mean()) < 3 * real.std()
            )
        if not alike:
            raise InputError(
                f"The task's {name} runs from {made.min():g} to {made.max():g}, and the data's "
                f"from {real.min():g} to {real.max():g}. Give the task the same amounts: `kamin "
                "models TASK` lists its settings."
            )
    return runs


def simulate_each(
    assignment: Assignment, values: Mapping[str, Any], subjects: int, seed: Any, **where: Any
) -> pd.DataFrame:
    """`simulate`, with each value a number or an array that has one for each subject."""
    model, known = assignment.model, assignment.defaults() | dict(values)
    ties = {n: known[to] for n, to in assignment.tied.items() if model.parameter(n).tied != to}
    listed = pd.DataFrame({**values, **ties}, range(subjects)) if values or ties else None
    number = int(np.random.default_rng(seed).integers(2**31))
    each = subjects if listed is None else 1
    return simulate(model, subjects=each, set=listed, seed=number, progress=False, **where)


def source_text(source: Task | Schedule | None) -> str:
    """Where a simulation's outcomes come from, to end a sentence."""
    if isinstance(source, Schedule):
        kind = "probabilities" if source.loss_and_win else "payoffs"
        return f"outcomes from the {kind} in {listing(source.columns)}"
    return f"outcomes from the task {source!r}" if source else "the recorded outcomes"


def effect_rows(group: pd.DataFrame) -> pd.DataFrame:
    """The rows of a fit's `group` that are effects of a formula."""
    rows = group.reindex(columns=list(dict.fromkeys([*group, "scale", "statement"])))
    on_link = rows["scale"].notna() & ~rows["scale"].isin(["natural", "correlation"])
    return rows[on_link & ~rows["term"].astype(str).str.match(rf"{INTERCEPT}$|link_sd(\[|$)")]
