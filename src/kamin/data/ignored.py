"""Columns that are roles for some models, and that the model in hand would pass over."""

from collections.abc import Sequence

import jax
import numpy as np

from kamin.core.columns import Choice, Column, Cues, Number, Offered, Trial, cue_sizes
from kamin.core.model import Model
from kamin.core.timing import Schedule, timing_sizes
from kamin.data.options import ReadingOptions, stated_roles
from kamin.io.table import Table

# Each role, and the value with which it says nothing.
CUE_ROLES = {"wait": 0.0, "us_rate": 1.0, "timing": None}


def optional_roles(model: Model) -> list[str]:
    """The given columns that a model of this sort may or may not read."""
    kinds = model.kinds.values()
    if any(isinstance(kind, Cues) for kind in kinds):
        return list(CUE_ROLES)
    has_offer = any(isinstance(kind, Offered) for kind in kinds)
    return ["offered"] if not has_offer and any(isinstance(k, Choice) for k in kinds) else []


def ignored_roles(table: Table, models: Sequence[Model], options: ReadingOptions) -> list[str]:
    """The roles that a table supplies and no model reads. In a comparison, one reader is enough."""
    stated = stated_roles(options)
    return [
        role
        for role in optional_roles(models[0])
        if role in stated or table.find(role)
        if all(role in optional_roles(model) and not reads(model, role) for model in models)
    ]


def reads(model: Model, role: str) -> bool:
    """Whether a model uses a column. All conditioning models list `wait`, but few look at it."""
    if role not in model.kinds:
        return False
    if not isinstance(model.kinds[role], Number):
        return True
    columns = [Column(name, kind, ("A", "B")) for name, kind in model.kinds.items() if name != role]
    sizes = {column.name: 2 for column in columns} | cue_sizes(2, 2)
    sizes |= timing_sizes([Schedule.read("", ["A"], reinforced=True)])

    def run_without_it() -> None:
        values = {column.name: column.present({column.name: column.blank()}) for column in columns}
        trial = Trial(values, tuple(values), sizes)
        state = model.start(trial)
        for names in model.responses:
            model.respond(state, trial.before(names[0]))
        model.learn(state, trial)
        model.skip(state, trial)

    try:
        with jax.enable_x64(True):
            jax.eval_shape(run_without_it)
    except Exception:  # it asked for the column, or has a mistake that running it will explain
        return True
    return False


def telling_rows(table: Table, role: str, column: str) -> np.ndarray:
    """The rows on which a role's column says something."""
    filled = ~table.blank(column)
    if role == "offered":
        codes = table.labels(column)[0]
        return np.asarray(filled & (codes != codes[filled.argmax()]))
    if CUE_ROLES[role] is None:
        return filled
    return np.asarray(filled & (table.try_numbers(column)[0] != CUE_ROLES[role]))
