"""The base class of every model."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from kamin.core.columns import Choice, Kind, Number, Trial
from kamin.core.distributions import Distribution
from kamin.core.parameters import Parameter, split_name
from kamin.core.record import Record
from kamin.errors import InputError, ModelError, listing, unknown

RESERVED = ("subject", "session", "trial", "forced", "probe", "sizes", "asked", "before", "plus")


class Model(Record):
    """Declared parameters, and pure functions of one subject on one row.

    `columns` lists what the model reads, in order of time. A tuple of names with a tuple of
    kinds is one joint response. `Model(alpha=0.2)` gives a parameter its value, which a fit
    then holds fixed.
    """

    columns: ClassVar[dict[Any, Any]] = {"choice": Choice, "outcome": Number}
    largest_outcome: ClassVar[float] = math.inf  # that a fit accepts, if the rule assumes a scale
    starts_naive: ClassVar[bool] = False  # if so, an unset `initial` is 0 whatever the outcomes
    task: ClassVar[str] = ""  # a built-in task that it can play, with any settings
    citation: ClassVar[str] = ""

    # Worked out from the class body.
    parameters: ClassVar[dict[str, Parameter]] = {}
    kinds: ClassVar[dict[str, Kind]] = {}
    responses: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def start(self, trial: Trial) -> Any:
        """The state at the start of a session. `trial` is blank, and serves only for its shapes."""
        raise NotImplementedError("A model needs a method start(self, trial)")

    def respond(self, state: Any, trial: Trial) -> Distribution:
        """The distribution of a response, given the columns that come before it."""
        raise NotImplementedError("A model needs a method respond(self, state, trial)")

    def learn(self, state: Any, trial: Trial) -> tuple[Any, dict[str, Any]]:
        """The state after the whole row, and the latents to record for it."""
        raise NotImplementedError("A model needs a method learn(self, state, trial)")

    def skip(self, state: Any, trial: Trial) -> Any:
        """The state after a row that is answered but does not teach, such as a probe."""
        return state

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that were given, as far as text can hold them."""
        given = {name: value for name, value in vars(self).items() if name not in self.parameters}
        return {
            name: value for name, value in given.items() if isinstance(value, int | float | str)
        }

    def unused(self) -> set[str]:
        """The parameters that have no effect under the model's settings."""
        return set()

    def impossible(self, responses: np.ndarray) -> tuple[np.ndarray, str]:
        """Which recorded continuous responses cannot be scored, and what they must be instead."""
        return np.zeros(len(responses), bool), ""

    def miscoded(self, columns: dict[str, np.ndarray]) -> str:
        """Why a table's answered rows cannot be coded as the model assumes, if they cannot."""
        return ""

    def is_separable(self) -> bool:
        """Whether no trial affects those of another stimulus, so that a fit may run them apart."""
        return False

    def runs_as(self, base: type["Model"]) -> bool:
        """Whether the methods that the engine calls are all those of `base`."""
        methods = "start", "respond", "learn", "skip"
        return all(getattr(type(self), name) is getattr(base, name) for name in methods)

    @classmethod
    def parameter(cls, name: str) -> Parameter:
        """The declaration behind `alpha`, or behind one label's `alpha[A]`."""
        base, label = split_name(name)
        if base not in cls.parameters:
            raise unknown("parameter", base, cls.parameters)
        if label is not None and not cls.parameters[base].per:
            raise InputError(f"{cls.__name__} has one {base} for all cues, so there is no {name}.")
        return cls.parameters[base]

    def __init_subclass__(cls) -> None:
        for name, value in list(vars(cls).items()):
            if name in cls.parameters and isinstance(value, int | float):
                # A plain number in a subclass fixes the inherited parameter.
                fixed = replace(cls.parameters[name], default=float(value), free=False, tied=None)
                setattr(cls, name, fixed)
        members = {name: getattr(cls, name) for base in cls.__mro__[::-1] for name in vars(base)}
        cls.parameters = {name: p for name, p in members.items() if isinstance(p, Parameter)}
        cls.fields = cls.fields | cls.parameters
        super().__init_subclass__()
        cls._read_columns()
        for name, parameter in cls.parameters.items():
            leader = cls.parameters.get(parameter.tied or "")
            if parameter.tied and (leader is None or leader.tied):
                raise ModelError(
                    f"{name} is tied to {parameter.tied!r}, which must be an untied parameter of "
                    f"{cls.__name__}. It has: {listing(cls.parameters)}"
                )

    @classmethod
    def _read_columns(cls) -> None:
        cls.kinds, cls.responses = {}, ()
        for names, kinds in cls.columns.items():
            if isinstance(names, str):
                names, kinds = (names,), (kinds,)
            for name, kind in zip(names, kinds, strict=True):
                cls.kinds[name] = kind() if isinstance(kind, type) else kind
                if not isinstance(cls.kinds[name], Kind):
                    raise ModelError(
                        f"columns[{name!r}] must be a kind such as kamin.Choice, kamin.Number, "
                        "kamin.Label or kamin.Response"
                    )
                if name in RESERVED:
                    raise ModelError(f"kamin uses the name {name!r}. Give the column another one")
            if cls.kinds[names[0]].response:
                cls.responses += (names,)

    def _accept(self, name: str, value: Any) -> Any:
        if name in self.parameters:
            if isinstance(value, Mapping):
                each = {label: f"{name}[{label}]" for label in value}
                return {k: self.parameter(n).checked(n, value[k]) for k, n in each.items()}
            return self.parameters[name].checked(name, value)
        return super()._accept(name, value)
