"""The frozen pytree that models and tasks are built on."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np

from kamin.errors import InputError, unknown

LARGEST_SETTING = 2**63 - 1  # that compiled code can hold
MOST_STATE = 80_000_000  # numbers, or 0.6 GB; the largest successor representation needs 67 million


def check_state_size(numbers: int) -> None:
    """Refuse a state that would fill the memory. Call this while it is still only a shape."""
    if numbers > MOST_STATE:
        raise InputError(
            f"The state holds {numbers:,} numbers, past the limit of {MOST_STATE:,}. Make the "
            "arrays that start returns smaller."
        )


@cache  # a hundred built-in models ask about the same few bases
def _annotated_fields(base: type) -> list[str]:
    annotations = inspect.get_annotations(base)
    return [name for name, kind in annotations.items() if "ClassVar" not in str(kind)]


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """Annotated class attributes are fields, and an instance holds the ones that were given.

    Floats, lists and arrays are data. Whole numbers, text and flags are settings: code may
    branch on them and size arrays by them, and a new value causes a new compilation.
    """

    fields: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        names = dict.fromkeys(cls.fields)
        for base in cls.__mro__[-3::-1]:
            names |= dict.fromkeys(_annotated_fields(base))
        names.pop("columns", None)
        cls.fields = {name: getattr(cls, name, None) for name in names}
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def __init__(self, **given: Any) -> None:
        for name, value in given.items():
            if name not in self.fields:
                raise unknown(f"{type(self).__name__} setting", name, self.fields)
            vars(self)[name] = self._accept(name, value)
        self.check()

    def check(self) -> None:
        """Raise `InputError` if the fields make no sense together."""

    def one_of(self, name: str, *allowed: str) -> None:
        """For `check`: insist that a setting has one of these values."""
        if getattr(self, name) not in allowed:
            raise unknown(name, getattr(self, name), allowed)

    def at_most(self, name: str, limit: int) -> None:
        """For `check`: refuse a setting that would size an array, or a loop, past this limit."""
        value = getattr(self, name)
        if value > limit:
            raise InputError(
                f"{type(self).__name__}: {name} is {value:,}, past the limit of {limit:,}. Give a "
                "smaller number."
            )

    def replace(self, **changes: Any) -> Self:
        """A copy with other values."""
        return type(self)(**(vars(self) | changes))

    def traced(self, values: Mapping[str, Any]) -> Self:
        """A copy whose new values are not checked, so that they may be JAX tracers."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **values)
        return copy

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(
            f"self.{name} cannot be assigned. Keep whatever changes from trial to trial in the "
            "state that you return"
        )

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({given})"

    def _accept(self, name: str, value: Any) -> Any:
        """The value as the type of the field's default, where that is a plain one."""
        default = self.fields[name]
        try:
            if isinstance(value, list | tuple | np.ndarray):
                array = np.asarray(value)
                if array.dtype.kind == "U" and isinstance(default, tuple | None):
                    return tuple(array.tolist())
                if not isinstance(default, int | str) and np.isfinite(array.astype(float)).all():
                    return array
            elif isinstance(default, bool | str):
                if isinstance(value, type(default)):
                    return value
            elif isinstance(default, int):
                if value == int(value) and abs(int(value)) <= LARGEST_SETTING:
                    return int(value)
            elif isinstance(default, float | tuple):
                if np.isfinite(float(value)):
                    return float(value)
            else:
                return value
        except (TypeError, ValueError, OverflowError):
            pass
        raise InputError(
            f"{type(self).__name__}: {name} cannot be {value!r}. Give a value like {default!r}."
        )

    def _flatten(self) -> tuple[list[Any], tuple[Any, ...]]:
        data, settings = {}, {}
        for name in self.fields:
            value = getattr(self, name)
            if isinstance(value, list | tuple) and np.asarray(value).dtype.kind != "U":
                value = np.asarray(value)
            if isinstance(value, int | str | tuple | None) or callable(value):
                settings[name] = value
            else:
                data[name] = value
        return list(data.values()), (tuple(data), tuple(settings.items()))

    @classmethod
    def _unflatten(cls, structure: tuple[Any, ...], data: Any) -> Self:
        names, settings = structure
        return object.__new__(cls).traced(dict(settings) | dict(zip(names, data, strict=True)))
