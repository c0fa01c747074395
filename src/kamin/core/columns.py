"""The kinds of column that a model can read, and the row that it is handed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np

from kamin.errors import ModelError, listing


@dataclass(frozen=True)
class Kind:
    """How a column's stored value reaches a model. Responses are scored; the rest is given."""

    response: ClassVar[bool] = False

    def present(self, stored: Any, size: int) -> Any:
        return jnp.asarray(stored, float)


class Number(Kind):
    """A given number, such as an outcome."""


class Numbers(Kind):
    """A given vector from several columns, such as the payoff of every option."""


class Response(Number):
    """A scored number, such as a rating. A row that lacks it still teaches."""

    response = True


@dataclass(frozen=True)
class Label(Kind):
    """A given category, such as a stimulus or state.

    Attributes:
        index: arrive as a position rather than one-hot, which is faster for many labels.
        like: an earlier column with which it shares one list of labels.
    """

    index: bool = False
    like: str | None = None

    def present(self, stored: Any, size: int) -> Any:
        if self.index:
            return jnp.maximum(stored, 0)
        return (jnp.arange(size, dtype="int32") == stored).astype(float)


class Choice(Label):
    """A scored category. A row that lacks it is a miss: it is not scored and changes nothing."""

    response = True


class Offered(Kind):
    """True for each option that can be chosen on this row."""

    def present(self, stored: Any, size: int) -> Any:
        return jnp.asarray(stored, bool)


@dataclass(frozen=True)
class Column:
    """A model's column as one table or task supplies it."""

    name: str
    kind: Kind
    labels: tuple[str, ...] = ()
    absent: bool = False  # a stimulus or offer that is the same on every row

    def blank(self) -> Any:
        """A stored value of the right shape that stands for nothing."""
        if isinstance(self.kind, Label):
            return np.int32(-1)
        shape = () if isinstance(self.kind, Number) else len(self.labels)
        return np.zeros(shape, bool if isinstance(self.kind, Offered) else float)

    def present(self, row: Mapping[str, Any]) -> Any:
        """What the model sees of a stored row."""
        if not self.absent:
            return self.kind.present(row[self.name], len(self.labels))
        if isinstance(self.kind, Label):
            return 0 if self.kind.index else np.ones(1)
        return np.ones(len(self.labels), bool)


@dataclass(frozen=True, repr=False)
class Trial:
    """One row of one subject. Its columns are attributes: `trial.choice`, `trial.outcome`.

    Attributes:
        sizes: the number of labels of each categorical column.
        asked: the response now due or just made, for a model or task with several.
    """

    _values: Mapping[str, Any]
    _order: tuple[str, ...]
    sizes: Mapping[str, int]
    asked: str | None = None

    def before(self, name: str) -> "Trial":
        """The columns that precede a response."""
        earlier = self._order[: self._order.index(name)]
        return replace(self, _values={key: self[key] for key in earlier}, asked=name)

    def plus(self, values: Mapping[str, Any], asked: str | None = None) -> "Trial":
        """The row with more columns filled in."""
        return replace(self, _values={**self._values, **values}, asked=asked)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        if name in self._order:
            raise ModelError(
                f"trial.{name} is not known yet when {self.asked} is made. Columns come in the "
                f"order of `columns`: {listing(self._order)}"
            )
        raise ModelError(
            f"A trial has no column {name!r}. Add it to `columns`, or use one of: "
            f"{listing(self._order)}"
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __repr__(self) -> str:
        return f"Trial({', '.join(f'{name}={value}' for name, value in self._values.items())})"
