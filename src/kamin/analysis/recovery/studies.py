"""A simulated study, and what every source of them provides."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from kamin.catalogue import AnyModel, find_models
from kamin.errors import InputError
from kamin.parameters.assignment import per_model
from kamin.parameters.priors import Link, Probit

TREATED = "treated"  # 1 in the half of a study that has the effect
Effect = Mapping[str, float]


class Study(NamedTuple):
    table: pd.DataFrame
    reading: dict[str, Any]
    truth: pd.DataFrame  # the keys of each row of a fit's `subjects`, and the free parameters


class Source(Protocol):
    """Makes studies, and says how they are fitted. `records` has each model's part of a record."""

    models: Mapping[str, AnyModel]
    records: Mapping[str, Any]
    options: dict[str, Any]  # of `fit`
    subjects: int  # in a study, by default

    def study(self, model: str, subjects: int, effect: Effect, seed: list[int]) -> Study: ...

    def true_effects(self, model: str) -> dict[tuple[str, str], float]:
        """The coefficient of each parameter and term that the studies have without an `Effect`."""

    def description(self) -> dict[str, Any]: ...


def of_free(options: Mapping[str, Any], source: Source) -> dict[str, dict[str, Any]]:
    """Each model's share of options that concern free parameters."""
    shares = per_model(options, find_models(list(source.models.values())))
    kept = {
        model: {name: value for name, value in own.items() if name in record["free"]}
        for (model, record), own in zip(source.records.items(), shares, strict=True)
    }
    for name in {n for own in shares for n in own} - {n for own in kept.values() for n in own}:
        raise InputError(f"{name} is to vary between subjects, but is fixed. Add --free {name}.")
    return kept


def link_of(record: Mapping[str, Any]) -> Link:
    """From a free parameter's record. Under `mle` its bounds are only where the search ends."""
    low, high = map(float, record["bounds"])
    name = record.get("link", "logit")
    if name == "identity":
        return Link(-math.inf, math.inf)
    return (Probit if name == "probit" else Link)(low, math.inf if name == "log" else high)


def with_effect(
    values: Mapping[str, np.ndarray], free: Mapping[str, Any], effect: Effect, treated: np.ndarray
) -> dict[str, np.ndarray]:
    """The two halves lie on either side of where the whole group was."""
    moved = dict(values)
    for name, size in effect.items():
        link = link_of(free[name])
        moved[name] = link.value(link.inverse(values[name]) + size * (treated - 0.5))[0]
    return moved
