"""What every option would have paid on each trial, from columns such as `reward_1`, `reward_2`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kamin.data.dataset import Dataset
from kamin.data.options import as_list
from kamin.errors import InputError, listing
from kamin.remedies import Option

USUAL_PREFIXES = {
    "payoffs": ("payoff", "reward", "outcome"),
    "probabilities": ("probability", "prob", "p", "reward_prob", "reward_probability"),
}
MOST_ERRORS = 5  # standard errors by which the rate of wins may miss the probabilities


@dataclass(frozen=True)
class Schedule:
    """Each option's payoff (trial, option), or its chance of paying `win` rather than `loss`."""

    values: np.ndarray
    columns: Sequence[str] = ()
    loss_and_win: tuple[float, float] | None = None


def find_schedule(
    dataset: Dataset, choice: str, payoffs: object = None, probabilities: object = None
) -> Schedule | None:
    """The named columns, or else the first usual ones that explain the recorded outcomes."""
    if payoffs and probabilities:
        raise InputError("Give either ", Option("payoffs"), " or ", Option("probabilities"), ".")
    options = next(column.labels for column in dataset.columns if column.name == choice)
    if not (payoffs or probabilities):
        found = (_schedule(dataset, choice, *usual) for usual in _usual(dataset, options))
        return next(filter(None, found), None)
    kind = "payoffs" if payoffs else "probabilities"
    columns = [dataset.table.require(name) for name in as_list(payoffs or probabilities)]
    if len(columns) == len(options) and (schedule := _schedule(dataset, choice, kind, columns)):
        return schedule
    raise InputError(
        f"The columns {listing(columns)} are not the {kind} behind the recorded outcomes. Give a "
        f"column for each of the options {listing(options)}, in that order, filled on every trial."
    )


def _usual(dataset: Dataset, options: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    for kind, prefixes in USUAL_PREFIXES.items():
        for prefix in (*dataset.roles.get("outcome", ()), *prefixes):
            columns = [dataset.table.find(f"{prefix}_{option}") or "" for option in options]
            if all(columns):
                yield kind, columns


def _schedule(dataset: Dataset, choice: str, kind: str, columns: list[str]) -> Schedule | None:
    values = np.stack([dataset.table.try_numbers(c)[0][dataset.rows] for c in columns], axis=1)
    needed = dataset.learns[:, None] & dataset.values.get("offered", True)
    if "outcome" not in dataset.values or not (np.isfinite(values) | ~needed).all():
        return None
    values = np.nan_to_num(values)
    if kind == "probabilities":
        paid = wins_and_losses(dataset, choice, values)
        return Schedule(values, columns, paid) if paid else None
    # The outcome may be an expression such as reward / 100, which the payoffs must follow.
    listed, outcome = _chosen(dataset, choice, values), dataset.values["outcome"][dataset.learns]
    if np.array_equal(listed, outcome):
        return Schedule(values, columns)
    slope, offset = np.linalg.lstsq(np.c_[listed, np.ones(len(listed))], outcome)[0]
    exact = np.ptp(outcome) > 0 and np.allclose(slope * listed + offset, outcome, 0, 1e-6 * slope)
    return Schedule(slope * values + offset, columns) if exact else None


def wins_and_losses(
    dataset: Dataset, choice: str, chances: np.ndarray
) -> tuple[float, float] | None:
    """The two outcomes, if the larger came about as often as the chosen option's chance says."""
    chance, outcome = _chosen(dataset, choice, chances), dataset.values["outcome"][dataset.learns]
    amounts = np.unique(outcome)
    if len(amounts) != 2 or chance.min() < 0 or chance.max() > 1:
        return None
    surprise = (outcome == amounts[1]) - chance
    for part in (chance <= chance.mean(), chance > chance.mean()):
        variance = (chance * (1 - chance))[part].sum()
        if abs(surprise[part].sum()) > MOST_ERRORS * np.sqrt(variance) + 0.01 * part.sum():
            return None
    return float(amounts[0]), float(amounts[1])


def _chosen(dataset: Dataset, choice: str, values: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(dataset.learns)
    return np.asarray(values[rows, dataset.values[choice][rows]])
