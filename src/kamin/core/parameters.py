"""Declaring a model's parameters: range, default, prior, fixed or free, tied."""

import math
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from kamin.errors import InputError


class Declaration(TypedDict, total=False):
    """The keywords of `unit`, `positive`, `real` and `between`. See `Parameter`."""

    doc: str
    free: bool
    tied: str
    prior: Any
    sd_prior: str
    bounds: tuple[float, float]
    units: int
    response_units: int
    per: str


@dataclass(frozen=True)
class Parameter:
    """One parameter of a model. On an instance, the attribute is its value.

    Attributes:
        default: its value unless set; also the centre of the default prior.
        low, high: the values for which the model is defined.
        free: whether a fit estimates it without being asked.
        tied: the parameter whose value it takes unless it is set or freed.
        prior: text such as "gamma(2, 3)", or a frozen SciPy distribution. With
            "probit_normal(0, 1)", a parameter with two limits has the probit link. Under MCMC
            this is the prior of the group's mean.
        sd_prior: under MCMC, the prior of the group's SD on the scale of the link:
            "half_normal(0.2)" or "half_cauchy(1)". If unstated, it is half_normal(1).
        bounds: where maximum likelihood searches an endless range.
        units: the power of the outcome's unit that it carries: 1 for a value, -1 for an inverse
            temperature. If unstated, a fit finds it from the model.
        response_units: likewise for the unit of a continuous response.
        per: a column, such as "cues", for each of whose labels it may have its own value. It
            is then named `alpha[A]`, and the attribute is a vector.
    """

    default: float
    low: float
    high: float
    doc: str = ""
    free: bool = True
    tied: str | None = None
    prior: Any = None
    sd_prior: str | None = None
    bounds: tuple[float, float] | None = None
    units: int | None = None
    response_units: int = 0
    per: str | None = None

    def __post_init__(self) -> None:
        if not self.low <= self.default <= self.high:
            raise InputError(f"The default {self.default} lies outside {self.range}.")

    def __get__(self, model: object, owner: type) -> Any:
        if model is None:
            return self
        return getattr(model, self.tied) if self.tied else self.default

    @property
    def range(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    def checked(self, name: str, value: Any) -> float:
        """The value as a float, if it is in range."""
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be one number, not {value!r}.") from None
        if not (self.low <= number <= self.high and math.isfinite(number)):
            raise InputError(f"{name} is {number:g}, outside its range of {self.range}.")
        return number


def split_name(name: str) -> tuple[str, str | None]:
    """`alpha[A]` as ("alpha", "A"), and `alpha` as ("alpha", None)."""
    base, bracket, label = name.partition("[")
    return base, label.removesuffix("]") if bracket else None


def between(low: float, high: float, default: float, **declaration: Unpack[Declaration]) -> Any:
    """A parameter from `low` to `high`."""
    declaration.setdefault("free", "tied" not in declaration)
    return Parameter(float(default), float(low), float(high), **declaration)


def unit(default: float = 0.5, **declaration: Unpack[Declaration]) -> Any:
    """A parameter from 0 to 1, such as a learning rate."""
    return between(0, 1, default, **declaration)


def positive(default: float = 1.0, **declaration: Unpack[Declaration]) -> Any:
    """A parameter of 0 or more, such as an inverse temperature."""
    return between(0, math.inf, default, **declaration)


def real(default: float = 0.0, **declaration: Unpack[Declaration]) -> Any:
    """A parameter of either sign, such as a bias."""
    return between(-math.inf, math.inf, default, **declaration)
