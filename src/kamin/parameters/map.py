"""Where each of a model's numbers comes from, and the array `theta` that carries them to a kernel.

`theta` has a place for each free parameter, in order, and then one for each fixed one. A tied
parameter has none, and nor has one that rests at its default: that is compiled in as a constant.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from kamin.core.model import Model
from kamin.core.parameters import Parameter

Bounds = tuple[float, float]
Values = Mapping[str, Any]  # for each parameter a number, or an array whose last axis is the cells


@dataclass(frozen=True)
class Free:
    """A parameter that a fit estimates, with what the user said of it."""

    declared: Parameter
    shared: bool = False  # one value for all subjects
    bounds: Bounds | None = None
    prior: Any = None
    formula: str | None = None  # the right-hand side
    sd_prior: str | None = None
    effect_prior: str | None = None


@dataclass(frozen=True)
class ParameterMap:
    """The only code that knows the layout of `theta`. Shared parameters are the last free ones."""

    model: Model  # with its settings, but no parameter values
    free: Mapping[str, Free]
    fixed: Mapping[str, float] = field(default_factory=dict)
    tied: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Of the places in `theta`."""
        return [*self.free, *self.fixed]

    @property
    def shared(self) -> list[str]:
        return [name for name, free in self.free.items() if free.shared]

    @property
    def defaults(self) -> dict[str, float]:
        """The parameters that nothing was said about."""
        said = {*self.names, *self.tied, *self.model.unused()}
        return {n: p.default for n, p in self.model.parameters.items() if n not in said}

    def holding(self, values: Mapping[str, float]) -> "ParameterMap":
        """With some parameters fixed at these values. If they are the last free ones, or were
        fixed already, every parameter keeps its place."""
        free = {name: own for name, own in self.free.items() if name not in values}
        held = {name: values[name] for name in self.free if name in values}
        return replace(self, free=free, fixed={**held, **self.fixed, **values})

    def theta(self, free: Any) -> Any:
        """From the free values (slot, parameter, point) to `theta`, with the same axes."""
        xp = np if isinstance(free, np.ndarray) else jnp
        fixed = np.array(list(self.fixed.values()), float)[:, None]
        slots, _, points = free.shape
        return xp.concatenate([free, xp.broadcast_to(fixed, (slots, len(fixed), points))], axis=1)

    def of_units(self, values: Values, unit: np.ndarray, slot: np.ndarray) -> np.ndarray:
        """`theta` as (..., unit, slot, parameter), from the cells with these units and slots."""
        values = {**self.fixed, **values}
        runs = np.broadcast_shapes((1,), *map(np.shape, values.values()))[:-1]
        theta = np.zeros((*runs, unit.max() + 1, slot.max() + 1, len(self.names)))
        for place, name in enumerate(self.names):
            theta[..., unit, slot, place] = values[name]
        return theta

    def of_lanes(self, values: Values, count: int) -> np.ndarray:
        """`theta` as (lane, slot, parameter), where each lane has one set of values."""
        return self.of_units(values, np.arange(count), np.zeros(count, int))
