"""A preset is a family of models under other parameter names, with some of its parts fixed."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from kamin.core.columns import Trial
from kamin.core.distributions import Distribution
from kamin.core.model import Model
from kamin.core.parameters import Parameter


@dataclass(frozen=True, init=False)
class Free:
    """A free parameter of a preset: the family's that it stands for, and what it declares anew."""

    meaning: str
    changes: dict[str, Any]

    def __init__(self, meaning: str, **changes: Any) -> None:
        vars(self).update(meaning=meaning, changes=changes)


class Preset(Model):
    """Hands every step to its `family`, whose parts that are off can still be set or freed."""

    family: ClassVar[type[Model]]
    meanings: ClassVar[dict[str, str]]  # from each of its fields to the family's

    @property
    def member(self) -> Model:
        """The model of the family that has this preset's values."""
        values = {meaning: getattr(self, name) for name, meaning in self.meanings.items()}
        return self.family().traced(values)

    def start(self, trial: Trial) -> Any:
        return self.member.start(self._completed(trial))

    def respond(self, state: Any, trial: Trial) -> Distribution:
        return self.member.respond(state, self._completed(trial))

    def learn(self, state: Any, trial: Trial) -> tuple[Any, dict[str, Any]]:
        return self.member.learn(state, self._completed(trial))

    def skip(self, state: Any, trial: Trial) -> Any:
        return self.member.skip(state, self._completed(trial))

    def check(self) -> None:
        self.member.check()

    def unused(self) -> set[str]:
        unused = self.member.unused()
        return {name for name, meaning in self.meanings.items() if meaning in unused}

    def miscoded(self, columns: dict[str, np.ndarray]) -> str:
        return self.member.miscoded(columns)

    def is_separable(self) -> bool:
        return self.runs_as(Preset) and self.member.is_separable()

    def _completed(self, trial: Trial) -> Trial:
        """The row with stand-ins for the family's columns that the preset does not read."""
        sizes = {"stimulus": 1, "offered": trial.sizes.get("choice", 1)} | dict(trial.sizes)
        unread = {
            name: kind.absent(sizes.get(name, 1))
            for name, kind in self.family.kinds.items()
            if name not in self.kinds
        }
        return replace(trial.plus(unread, trial.asked), sizes=sizes)


def preset(
    name: str, family: type[Model], summary: str, free: dict[str, Free], **rest: Any
) -> type[Model]:
    """A model whose free parameters are `free`.

    `rest` holds class attributes such as `columns`, and under the family's own names its
    settings, its constants, and ties to a parameter in `free`.
    """
    own = {given.meaning: own_name for own_name, given in free.items()}
    fields: dict[str, Any] = {}
    for own_name, given in free.items():
        declared = replace(family.parameters[given.meaning], free=True, tied=None, **given.changes)
        note = f" ({given.meaning})" * (own_name != given.meaning)
        fields[own_name] = replace(declared, doc=declared.doc + note)
    for field, default in family.fields.items():
        value = rest.pop(field, default)
        if field not in own and field not in free:
            fields[field] = _held(default, value, own) if field in family.parameters else value
    body = {
        "__doc__": summary,
        "__module__": __package__,
        "__annotations__": dict.fromkeys(fields, Any),
        "family": family,
        "meanings": {n: free[n].meaning if n in free else n for n in fields},
        **{key: getattr(family, key) for key in ("columns", "task", "citation")},
    }
    return type(name, (Preset,), body | fields | rest)


def _held(parameter: Parameter, value: Any, own: dict[str, str]) -> Parameter:
    """One of the family's parameters, fixed or tied."""
    if isinstance(value, str):
        return replace(parameter, free=False, tied=value)
    if isinstance(value, Parameter):
        return replace(value, free=False, tied=own.get(value.tied or "", value.tied))
    return replace(parameter, free=False, tied=None, default=float(value))
