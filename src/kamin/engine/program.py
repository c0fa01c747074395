"""A model bound to a table's columns, as functions of a vector of parameter values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np

from kamin.core.columns import Column, Trial
from kamin.core.model import Model
from kamin.core.parameters import split_name
from kamin.engine import loop
from kamin.errors import unknown

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Program:
    """The parameters in `names` are data; the rest are compiled in, at their defaults.

    `theta` has a row for each slot (see `Dataset`) and a column for each name. Besides the
    model's columns, a row holds `@learns`, `@missed` and `@slot` only if the data need them.
    """

    model: Model
    columns: Sequence[Column]
    names: Sequence[str]
    tied: Mapping[str, str] = field(default_factory=dict)

    def bound(self, theta: Any, row: Row) -> Model:
        """The model with the values that hold on this row."""
        if len(theta) > 1:
            theta = (theta * (jnp.arange(len(theta)) == row["@slot"])[:, None]).sum(0)[None]
        values = {name: theta[0, i] for i, name in enumerate(self.names)}
        values |= {n: values.get(to, getattr(self.model, to)) for n, to in self.tied.items()}
        whole = {name: value for name, value in values.items() if name in self.model.parameters}
        for name in [name for name in values if name not in whole]:
            base, label = split_name(name)
            own = np.array(self.labels_of(name)) == label
            whole[base] = jnp.where(own, values[name], whole.get(base, getattr(self.model, base)))
        return self.model.traced(whole)

    def labels_of(self, name: str) -> tuple[str, ...]:
        """The labels for which a parameter can have values of its own."""
        per = self.model.parameter(name).per
        return next((column.labels for column in self.columns if column.name == per), ())

    def __post_init__(self) -> None:
        for name in (*self.names, *self.tied):
            label = split_name(name)[1]
            if label is not None and label not in self.labels_of(name):
                raise unknown(f"cue for {name}:", label, self.labels_of(name))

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
        return loop.begin(self.bound(theta, first), self.trial(blank))

    def step(self, theta: Any, state: Any, row: Row) -> tuple[Any, dict[str, Any], Any]:
        """Replay one recorded row."""
        model = self.bound(theta, row)
        learned, latents, log_lik = loop.advance(model, state, self.trial(row), row.get("@learns"))
        if "@missed" in row:
            learned = loop.where(row["@missed"], state, learned)
        return learned, latents, log_lik


def flags(**arrays: tuple[np.ndarray, Any]) -> dict[str, np.ndarray]:
    """Of (array, usual value) pairs, the arrays that are not usual throughout, as a row's flags."""
    return {f"@{name}": array for name, (array, usual) in arrays.items() if (array != usual).any()}
