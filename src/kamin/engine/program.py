"""A model bound to a table's columns, as functions of a vector of parameter values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np

from kamin.core.columns import Column, Trial
from kamin.core.model import Model
from kamin.core.parameters import split_name
from kamin.data.dataset import Dataset
from kamin.engine import loop
from kamin.errors import ModelError, unknown
from kamin.parameters.map import ParameterMap

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Program:
    """`theta` has a row for each slot (see `Dataset`), laid out as `parameters` says.

    Besides the model's columns, a row holds the flags that begin with `@` only if the data need
    them: `@learns`, `@missed`, `@slot`, and `@lacks_rating` for one response of several.
    """

    parameters: ParameterMap
    columns: Sequence[Column]

    @property
    def model(self) -> Model:
        return self.parameters.model

    @property
    def names(self) -> list[str]:
        return self.parameters.names

    @property
    def tied(self) -> Mapping[str, str]:
        return self.parameters.tied

    def bound(self, theta: Any, row: Row) -> Model:
        """The model with the values that hold on this row."""
        if len(theta) > 1:
            theta = (theta * (jnp.arange(len(theta)) == row["@slot"])[:, None]).sum(0)[None]
        model, runs = self.model, self._runs
        in_runs = {name for vector in runs for name in self._vectors[vector]}
        values = {name: theta[0, i] for i, name in enumerate(self.names) if name not in in_runs}

        def value(name: str) -> Any:
            base = model.base_of(name)
            return values[name] if name in values else values.get(base, getattr(model, base))

        for name, parameter in model.parameters.items():
            if parameter.follows and all(column in row for column in parameter.follows):
                slopes = zip(parameter.slopes(name), parameter.follows, strict=True)
                shift = sum(value(slope) * row[column] for slope, column in slopes)
                values[name] = parameter.shifted(value(name), shift)
        values |= {name: value(leader) for name, leader in self.tied.items()}
        whole = {name: v for name, v in values.items() if name in model.parameters}
        for name, entries in self._vectors.items():
            flat = theta[0, runs[name]] if name in runs else jnp.array(list(map(value, entries)))
            whole[name] = model.arrays[name].assembled(flat) if name in model.arrays else flat
        return model.traced(whole)

    @cached_property
    def _vectors(self) -> dict[str, list[str]]:
        """The names of the entries of each parameter that the model sees as an array."""
        model = self.model
        split = {model.base_of(n) for n in (*self.names, *self.tied) if n not in model.parameters}
        return {name: array.names for name, array in model.arrays.items()} | {
            name: [f"{name}[{label}]" for label in self.labels_of(name)]
            for name, parameter in model.parameters.items()
            if parameter.is_vector or name in split
        }

    @cached_property
    def _runs(self) -> dict[str, slice]:
        """The vectors that lie side by side in `theta`, and so cost one operation to take."""
        runs, names = {}, list(self.names)
        for name, entries in self._vectors.items():
            first = names.index(entries[0]) if entries[0] in names else 0
            run = slice(first, first + len(entries))
            if names[run] == entries and {*entries}.isdisjoint(self.tied.values()):
                runs[name] = run
        return runs

    def labels_of(self, name: str) -> tuple[str, ...]:
        """The labels for which a parameter can have values of its own."""
        per = self.model.parameter(name).per
        return next((column.labels for column in self.columns if column.name == per), ())

    def __post_init__(self) -> None:
        for name in (*self.names, *self.tied):
            label = split_name(name)[1]
            if name not in self.model.parameters and label not in self.labels_of(name):
                raise unknown(f"cue for {name}:", str(label), self.labels_of(name))
        for name, parameter in self.model.parameters.items():
            if parameter.is_vector and not self.labels_of(name):
                raise ModelError(
                    f"The shape of {name} is {parameter.per!r}, which must be a column of labels "
                    "or of several numbers."
                )

    def trial(self, row: Row) -> Trial:
        """What the model sees of those columns that a row has so far."""
        known = [column for column in self.columns if column.absent or column.name in row]
        return Trial(
            {column.name: column.present(row) for column in known},
            tuple(self.model.kinds),
            {column.name: len(column.labels) for column in self.columns}
            | {name: size for column in self.columns for name, size in column.sizes.items()},
        )

    def start(self, theta: Any, first: Row) -> Any:
        blank = {column.name: column.blank() for column in self.columns}
        flags = {name: value for name, value in first.items() if name == "@slot"}
        return loop.begin(self.bound(theta, flags), self.trial(blank))

    def step(self, theta: Any, state: Any, row: Row) -> tuple[Any, dict[str, Any], Any]:
        """Replay one recorded row."""
        model = self.bound(theta, row)
        lacks = {name: row[flag] for name in model.kinds if (flag := f"@lacks_{name}") in row}
        learned, latents, log_lik = loop.advance(
            model, state, self.trial(row), row.get("@learns"), lacks=lacks
        )
        if "@missed" in row:
            learned = loop.where(row["@missed"], state, learned)
        return learned, latents, log_lik


def flags(**arrays: tuple[np.ndarray, Any]) -> dict[str, np.ndarray]:
    """Of (array, usual value) pairs, the arrays that are not usual throughout, as a row's flags."""
    return {f"@{name}": array for name, (array, usual) in arrays.items() if (array != usual).any()}


def lacking(model: Model, dataset: Dataset) -> dict[str, np.ndarray]:
    """The flags of the responses that some scored trials are without."""
    masks = dataset.response_masks(model.responses)
    return flags(**{f"lacks_{n}": (dataset.scored & ~mask, False) for n, mask in masks.items()})
