"""The tables of a fit: subjects and group."""

from collections.abc import Collection, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from kamin.core.columns import Choice, Offered, Response
from kamin.data.dataset import Dataset
from kamin.errors import InputError
from kamin.fitting.search.estimates import Estimates
from kamin.fitting.spec import Plan

STATISTICS = (
    *("log_lik", "n_trials", "converged", "flags", "aic", "bic", "log_evidence"),
    *("log_posterior", "log_lik_chance", "log_evidence_laplace", "log_evidence_sampled"),
    *("cv_subjects", "cv_later"),
)


def per_cell(estimates: Estimates, plan: Plan, dataset: Dataset) -> Estimates:
    """From (unit, coordinate) to (cell, parameter). What a unit has once, each of its cells has."""
    shape = len(estimates.value), dataset.slot.max() + 1, len(plan.free)
    return Estimates(
        *(
            array.reshape(shape)[dataset.unit, dataset.slot]
            if array.ndim > 1
            else array[dataset.unit]
            for array in estimates
        )
    )


def telling(dataset: Dataset) -> np.ndarray:
    """The cells that have scored trials, and a response that varies if it is continuous."""
    return np.asarray((dataset.scored_per_cell > 0) & ~_constant(dataset))


def estimated_values(plan: Plan, dataset: Dataset, estimates: Estimates) -> dict[str, np.ndarray]:
    """Each cell's estimates. A unit with no scored trial, or a constant response, has none."""
    known = (np.bincount(dataset.unit, telling(dataset)) > 0)[dataset.unit]
    return dict(zip(plan.free, np.where(known, estimates.value.T, np.nan), strict=True))


def subject_table(
    plan: Plan,
    dataset: Dataset,
    estimates: Estimates,
    scores: Mapping[str, np.ndarray],
    member: np.ndarray,
) -> pd.DataFrame:
    """`estimates` are of cells. `scores` are of members, whose cells share them evenly."""
    for name in (*plan.free, *dataset.cells.columns[1:]):
        if name in ("subject", "model", *STATISTICS) or (
            name in plan.free and name in dataset.cells
        ):
            raise InputError(f"The results already have a column {name!r}. Rename yours.")
    trials, free = dataset.scored_per_cell, len(plan.free)
    constant, log_lik = _constant(dataset), estimates.log_lik
    fitted = (trials > 0) & ~constant & np.isfinite(log_lik)
    log_lik, chance = np.where(fitted, log_lik, np.nan), chance_of(dataset)
    converged = estimates.converged & fitted
    sharing = np.bincount(member + 1, fitted)[member + 1]
    share = np.where(fitted, 1 / np.maximum(sharing, 1), np.nan)

    flags = {"no trials": trials == 0, "constant response": constant}
    flags["not converged"] = ~converged & ~constant & (trials > 0)
    flags["no better than chance"] = 2 * (log_lik - chance) < chi_squared_95(free)
    for flag, marked in (
        ("at bound", estimates.at_bound),
        ("not identified", estimates.unidentified),
    ):
        for name, column in zip(plan.free, marked.T, strict=True):
            flags[f"{name} {flag}"] = column & fitted
    errors = np.where(fitted[:, None], estimates.se, np.nan)
    columns = {
        "model": plan.name,
        **estimated_values(plan, dataset, estimates),
        **{f"{name}_se": se for name, se in zip(plan.free, errors.T, strict=True)},
        "log_lik": log_lik,
        "n_trials": trials,
        "converged": converged,
        "flags": _joined(flags),
        "aic": 2 * free - 2 * log_lik,
        "bic": free * np.log(np.maximum(trials, 1)) - 2 * log_lik,
        "log_evidence": None,
        "log_lik_chance": chance,
    } | {name: values[member] * share for name, values in scores.items()}
    return pd.concat([dataset.cells, pd.DataFrame(columns)], axis=1)


def _constant(dataset: Dataset) -> np.ndarray:
    """The cells whose continuous response never varies, so that its likelihood has no limit."""
    constant = np.zeros(len(dataset.cells), bool)
    for column in dataset.columns:
        if isinstance(column.kind, Response):
            responses = pd.Series(dataset.values[column.name][dataset.scored])
            each = responses.groupby(dataset.cell[dataset.scored])
            constant[each.min().index] |= (each.min() == each.max()).to_numpy()
    return constant


def _joined(flags: dict[str, np.ndarray]) -> list[str]:
    names = np.array(list(flags), object)
    return ["; ".join(names[row]) for row in np.array(list(flags.values())).T]


def chance_of(dataset: Dataset) -> np.ndarray:
    """Each cell's log-likelihood under uniform choice, or NaN if a response is not a choice."""
    responses = [column for column in dataset.columns if column.kind.response]
    if not all(isinstance(column.kind, Choice) for column in responses):
        return np.full(len(dataset.cells), np.nan)
    options = [np.full(len(dataset.cell), len(column.labels)) for column in responses]
    for column in dataset.columns:
        if isinstance(column.kind, Offered) and not column.absent:
            options[0] = dataset.values[column.name].sum(axis=1)
    return np.bincount(dataset.cell, -np.log(np.prod(options, axis=0)) * dataset.scored)


def chi_squared_95(degrees: int) -> float:
    """Wilson and Hilferty's form, within 3% and free of SciPy's import time."""
    variance = 2 / (9 * max(degrees, 1))
    return float(degrees * (1 - variance + NormalDist().inv_cdf(0.95) * variance**0.5) ** 3)


def stacked(tables: Sequence[pd.DataFrame], parameters: Collection[str]) -> pd.DataFrame:
    """Several models' tables as one, with all estimates before all errors and statistics."""
    table = pd.concat(tables, ignore_index=True)
    errors = {f"{name}_{end}" for name in parameters for end in ("se", "low", "high")}
    return table[sorted(table, key=lambda column: (column in STATISTICS, column in errors))]


def group_table(subjects: pd.DataFrame, plans: Sequence[Plan], by: Sequence[str]) -> pd.DataFrame:
    """Summaries of the subjects' estimates, in which each subject counts once."""
    rows = []
    for plan in plans:
        own, names = subjects[subjects["model"] == plan.name], list(plan.free)
        each = own.groupby("subject", sort=False)[names].mean()
        groups = {"": each}
        for levels, part in own.groupby(list(by), sort=False) if by else ():
            if len(part) > 1:
                groups[f"[{', '.join(f'{c}={v}' for c, v in zip(by, levels, strict=True))}]"] = part
        for name in names:
            for level, group in groups.items():
                values = group[name].dropna()
                rows.append((plan.name, name, f"mean{level}", values.mean(), values.sem()))
                rows.append((plan.name, name, f"median{level}", values.median(), np.nan))
                rows.append((plan.name, name, f"sd{level}", values.std(), np.nan))
    return pd.DataFrame(rows, columns=["model", "parameter", "term", "estimate", "se"])


def effects_table(rows: Mapping[str, Sequence[Mapping[str, Any]]]) -> pd.DataFrame:
    """`group` of a hierarchical fit, from each model's rows."""
    table = pd.DataFrame([{"model": model, **row} for model, own in rows.items() for row in own])
    first = ["model", "parameter", "term", "estimate", "se", "low", "high"]
    first += ["p_positive" if "p_positive" in table and "p" not in table else "p"]
    first, last = [*first, "natural", "natural_low", "natural_high"], ["scale", "statement"]
    return table.reindex(columns=[*first, *(c for c in table if c not in first + last), *last])
