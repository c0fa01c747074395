"""Models that contain models: a part's parameters, settings and columns become its owner's."""

import graphlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from kamin.core.columns import Kind, Trial
from kamin.core.parameters import ArrayParameter, Parameter
from kamin.errors import ModelError, listing, unknown

if TYPE_CHECKING:
    from kamin.core.model import Model

Columns = dict[str | tuple[str, ...], Any]


@dataclass(frozen=True, eq=False)
class Part:
    """A model within a model. On an instance, the attribute is that model with its values.

    Attributes:
        names: for each field of the part, the owner's field that gives its value.
        prefix: of the fields that the owner takes over; by default the attribute and a dot.
        is_hidden: the owner takes over nothing, and has only the fields and columns that it names.
    """

    model: "Model"
    names: Mapping[str, str] = field(default_factory=dict)
    prefix: str | None = None
    is_hidden: bool = False

    def __get__(self, owner: object, _: type) -> Any:
        if owner is None:
            return self
        return self.model.traced({own: getattr(owner, name) for own, name in self.names.items()})

    def under(self, attribute: str) -> tuple["Part", dict[str, Any]]:
        """The part with a name for every field, and the declarations that its owner gains."""
        model = self.model
        prefix = f"{attribute}." if self.prefix is None else self.prefix
        names = {own: prefix + own for own in model.fields} | dict(self.names)
        for own, array in model.arrays.items():
            renamed = replace(array, name=names[own]).names
            names |= dict(zip(array.names, renamed, strict=True))
        taken_over = {
            names[own]: _declaration(model, own, names)
            for own in model.fields
            if names[own] == prefix + own and own not in self.names
        }
        return replace(self, names=names), taken_over

    def completed(self, trial: Trial, read: Mapping[str, Kind]) -> Trial:
        """The row with stand-ins for the part's columns that are not among those `read`."""
        sizes = {"stimulus": 1, "offered": trial.sizes.get("choice", 1)} | dict(trial.sizes)
        unread = {
            name: kind.absent(sizes.get(name, 1))
            for name, kind in self.model.kinds.items()
            if name not in read
        }
        return replace(trial.plus(unread, trial.asked), sizes=sizes)


def part(model: "Model | type[Model]", *, prefix: str | None = None, **uses: str) -> Any:
    """Declare a model within a model, as in `fast = part(Delta(alpha=0.8), beta="beta")`.

    The part's parameters become the owner's, as `fast.alpha`. A value that it was given is fixed.

    Args:
        model: a class, or a model with values and settings.
        prefix: in place of `fast.`. With "", the parameters keep their names.
        uses: for any of the part's parameters, the owner's own that stands in for it.
    """
    from kamin.core.model import Model  # which is built on this module

    instance = model() if isinstance(model, type) and issubclass(model, Model) else model
    if not isinstance(instance, Model):
        raise ModelError(f"A part is a model such as kamin.models.Delta, and not {model!r}")
    for name in uses.keys() - instance.fields.keys():
        raise unknown(f"parameter of {type(instance).__name__} named", name, instance.fields)
    return Part(instance, uses, prefix)


def _declaration(model: "Model", own: str, names: Mapping[str, str]) -> Any:
    """One field of a part, in the owner's names."""
    declared, given = model.fields[own], vars(model)
    if isinstance(declared, ArrayParameter):
        return replace(declared, name=names[own])
    if not isinstance(declared, Parameter):
        return getattr(model, own)
    if isinstance(given.get(own), Mapping):
        raise ModelError(f"Give a part's values for single cues with set, as {names[own]}[A]")
    if declared.slope_of:
        declared = replace(declared, slope_of=(names[declared.slope_of[0]], declared.slope_of[1]))
    if own in given:
        return declared.fixed_at(given[own])
    return replace(declared, tied=declared.tied and names[declared.tied])


def merged_columns(own: Columns, of_parts: Iterable[Columns]) -> Columns:
    """All the columns, in an order of time that suits each model. The owner's kinds come first."""
    kinds: Columns = {}
    joint = {name: names for names in own if isinstance(names, tuple) for name in names}
    order = graphlib.TopologicalSorter[Any]()
    for columns in (own, *of_parts):
        keys = [joint.get(key, key) if isinstance(key, str) else key for key in columns]
        for key, kind in zip(keys, columns.values(), strict=True):
            order.add(key)
            kinds[key] = own[key] if key in own else _stricter(key, kinds.get(key, kind), kind)
        for earlier, later in itertools.pairwise(keys):
            order.add(later, earlier)
    try:
        return {key: kinds[key] for key in order.static_order()}
    except graphlib.CycleError as error:
        cycle = listing(dict.fromkeys(error.args[1]))
        raise ModelError(f"The parts read these columns in different orders: {cycle}") from None


def _stricter(name: object, first: Any, second: Any) -> Any:
    """Of two parts' kinds for a column, the one that says what it assumes."""
    first, second = (kind() if isinstance(kind, type) else kind for kind in (first, second))
    if first == second or (type(first) is type(second) and second == type(second)()):
        return first
    if type(first) is type(second) and first == type(first)():
        return second
    raise ModelError(
        f"The parts read the column {name!r} in different ways. Say how in the model's `columns`"
    )
