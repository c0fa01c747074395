"""A simulated study, and what every source of them provides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from kamin.catalogue import Named
from kamin.data.dataset import Dataset
from kamin.errors import InputError
from kamin.fitting.covariates import Variables
from kamin.fitting.record import FreeRecord
from kamin.fitting.spec import FitSpec
from kamin.parameters.assignment import for_each_entry, per_model
from kamin.remedies import Option

TREATED = "treated"  # 1 in the half of a study that has the effect
Effect = Mapping[str, float]


class Study(NamedTuple):
    """Ready to be fitted. Every model has its own view of the same trials and cells."""

    specs: list[FitSpec]
    datasets: list[Dataset]
    variables: Variables
    truth: dict[str, np.ndarray]  # the generating model's free parameters, in each cell
    treated: np.ndarray  # of each cell

    def with_treatment(self) -> "Study":
        """With a term for the treated half in every parameter's formula."""
        specs = []
        for spec in self.specs:
            free = {
                name: replace(own, formula=f"{spec.formula_of(name) or 1} + {TREATED}")
                for name, own in spec.parameters.free.items()
            }
            specs.append(replace(spec, parameters=replace(spec.parameters, free=free)))
        frame = self.variables.frame.assign(**{TREATED: self.treated.astype(float)})
        return self._replace(specs=specs, variables=replace(self.variables, frame=frame))


class Source(Protocol):
    """Makes studies, and says how they are fitted."""

    specs: dict[str, FitSpec]  # for a typical study
    free: dict[str, dict[str, FreeRecord]]  # by model, and then by parameter
    subjects: int  # in a study, by default

    def study(self, model: str, subjects: int, effect: Effect, seed: list[int]) -> Study: ...

    def true_effects(self, model: str) -> dict[tuple[str, str], float]:
        """The coefficient of each parameter and term that the studies have without an `Effect`."""

    def design(self) -> str: ...

    def truth(self) -> dict[str, dict[str, str]]:
        """In words, where each model's true values come from."""


def of_free(options: Mapping[str, Any], specs: Sequence[FitSpec]) -> dict[str, dict[str, Any]]:
    """Each model's share of options that concern the parameters that differ between subjects."""
    shares = per_model(options, [Named(spec.model, spec.name) for spec in specs])
    kept, asked = {}, set[str]()
    for spec, share in zip(specs, shares, strict=True):
        share, free = for_each_entry(spec.model, share), spec.parameters.free
        kept[spec.name] = {name: value for name, value in share.items() if name in free}
        asked.update(share)
    for name in asked - {name for own in kept.values() for name in own}:
        remedy = Option("free", name)
        raise InputError(f"{name} is to vary between subjects, but is fixed. Add ", remedy, ".")
    return kept


def with_effect(
    values: Mapping[str, np.ndarray],
    free: Mapping[str, FreeRecord],
    effect: Effect,
    treated: np.ndarray,
) -> dict[str, np.ndarray]:
    """The two halves lie on either side of where the whole group was."""
    moved = dict(values)
    for name, size in effect.items():
        if free[name].shared:
            raise InputError(f"{name} is shared by all subjects, so it can have no effect.")
        link = free[name].as_link()
        moved[name] = link.value(link.inverse(values[name]) + size * (treated - 0.5))[0]
    return moved
