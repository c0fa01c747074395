"""Where the outcomes of simulated choices come from, when a fitted model is left to itself."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kamin.catalogue import AnyTask, find_task
from kamin.core.task import Task
from kamin.data.encoding import first_choice
from kamin.data.schedules import Schedule, find_schedule
from kamin.data.subsets import consequences
from kamin.errors import InputError, listing
from kamin.fitting.model_fit import Fitted
from kamin.parameters.map import ParameterMap, Values
from kamin.remedies import Option, Part
from kamin.simulation.recorded_sessions import Rerun, Runs


class Outcomes(NamedTuple):
    """What the user says of them: a task, or the columns of a schedule."""

    task: AnyTask | None = None
    payoffs: str | Sequence[str] | None = None
    probabilities: str | Sequence[str] | None = None


def outcome_source(one: Fitted, said: Outcomes) -> tuple[Task | Schedule | None, Schedule | None]:
    """What answers a simulated choice, and the schedule that the data have, if any."""
    task, payoffs, probabilities = said
    choice, needed = first_choice(one.model.kinds), consequences(one.dataset)
    schedule = find_schedule(one.dataset, choice, payoffs, probabilities) if choice else None
    if task is not None:
        return find_task(task), schedule
    if needed and not (schedule and needed == ["outcome"]):
        remedy: list[Part] = ["Give ", Option("task")]
        if needed == ["outcome"]:
            remedy += [", or a column for each option as ", Option("payoffs")]
            remedy += [" or ", Option("probabilities")]
        raise InputError(
            f"To simulate {one.name} freely, kamin needs the {listing(needed)} that other choices "
            "would have brought, and these data do not say. ",
            *remedy,
            ". Replaying the recorded choices is no substitute.",
        )
    return schedule if needed else None, schedule


def trial_runs(one: Fitted, rerun: Rerun) -> Runs:
    """Two runs of a task, which must pay on the scale that the parameters were fitted to."""
    runs, dataset = rerun(one.values, 2, 0), one.dataset
    for name in consequences(dataset):
        real, made = dataset.values[name][dataset.learns], runs[name][:, dataset.learns]
        if real.dtype != float:
            continue
        real, made = real[np.isfinite(real)], made[np.isfinite(made)]  # blank where not shown
        if real.size and made.size and real.std() and made.std() and not _alike(real, made):
            raise InputError(
                f"The task's {name} runs from {made.min():g} to {made.max():g}, and the data's "
                f"from {real.min():g} to {real.max():g}. Give the task the same amounts: `kamin "
                "models TASK` lists its settings."
            )
    return runs


def _alike(real: np.ndarray, made: np.ndarray) -> bool:
    amounts = np.unique(real), np.unique(made)
    if len(amounts[0]) == len(amounts[1]) == 2:
        return np.allclose(*amounts)
    is_near = abs(made.mean() - real.mean()) < 3 * real.std()
    return bool(is_near and 0.2 < made.std() / real.std() < 5)


def simulate_each(
    parameters: ParameterMap, values: Values, subjects: int, seed: Any, **where: Any
) -> pd.DataFrame:
    """`simulate`, with an array for each free parameter that has a value for each subject."""
    from kamin.simulation.simulate import simulate  # slow to import, and most checks do without

    model, given = parameters.model, {**values, **parameters.fixed}
    known = parameters.defaults | given
    # A table of values cannot say that one parameter follows another, so each has a column.
    given |= {n: known[to] for n, to in parameters.tied.items() if model.parameter(n).tied != to}
    number = int(np.random.default_rng(seed).integers(2**31))
    if not given:
        return simulate(model, subjects=subjects, seed=number, progress=False, **where)
    listed = pd.DataFrame(given, range(subjects))
    return simulate(model, subjects=1, set=listed, seed=number, progress=False, **where)


def source_text(source: Task | Schedule | None) -> str:
    """Where a simulation's outcomes come from, to end a sentence."""
    if isinstance(source, Schedule):
        kind = "probabilities" if source.loss_and_win else "payoffs"
        return f"outcomes from the {kind} in {listing(source.columns)}"
    return f"outcomes from the task {source!r}" if source else "the recorded outcomes"
