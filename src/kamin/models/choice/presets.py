"""A preset is a family of models under other parameter names, with some of its parts fixed."""

from dataclasses import dataclass, replace
from typing import Any

from kamin.core.model import Model
from kamin.core.parameters import Parameter
from kamin.core.parts import Part


@dataclass(frozen=True, init=False)
class Free:
    """A free parameter of a preset: the family's that it stands for, and what it declares anew."""

    meaning: str
    changes: dict[str, Any]

    def __init__(self, meaning: str, **changes: Any) -> None:
        vars(self).update(meaning=meaning, changes=changes)


def preset(
    name: str, family: type[Model], summary: str, free: dict[str, Free], **rest: Any
) -> type[Model]:
    """A model whose one part is the family, and whose free parameters are `free`.

    `rest` holds class attributes such as `columns`, and under the family's own names its
    settings, its constants, and ties to a parameter in `free`.
    """
    own = {given.meaning: own_name for own_name, given in free.items()}
    fields: dict[str, Any] = {}
    for own_name, given in free.items():
        declared = replace(family.parameters[given.meaning], free=True, tied=None, **given.changes)
        note = "" if own_name == given.meaning else f" ({given.meaning})"
        fields[own_name] = replace(declared, doc=declared.doc + note)
    for field, default in family.fields.items():
        value = rest.pop(field, default)
        if field not in own and field not in free:
            fields[field] = _held(default, value, own) if field in family.parameters else value
    body = {
        "__doc__": summary,
        "__module__": __package__,
        "__annotations__": dict.fromkeys(fields, Any),
        "family": Part(
            family(), {free[n].meaning if n in free else n: n for n in fields}, is_hidden=True
        ),
        **{key: getattr(family, key) for key in ("columns", "task", "citation")},
    }
    return type(name, (Model,), body | fields | rest)


def _held(parameter: Parameter, value: Any, own: dict[str, str]) -> Parameter:
    """One of the family's parameters, fixed or tied."""
    if isinstance(value, str):
        return replace(parameter, free=False, tied=value)
    if isinstance(value, Parameter):
        return replace(value, free=False, tied=own.get(value.tied or "", value.tied))
    return parameter.fixed_at(value)
