"""Describing models and tasks from their own definitions."""

import inspect

from kamin import models, tasks
from kamin.catalogue import AnyModel, find_model, find_task
from kamin.core.parameters import Parameter


def describe(name: AnyModel | None = None) -> str:
    """The list of built-in models and tasks, or the equations and parameters of one."""
    if name is None:
        lines = []
        for title, built_in in (("Models", models.BUILT_IN), ("Tasks", tasks.BUILT_IN)):
            entries = [[key, _doc(found).partition("\n")[0]] for key, found in built_in.items()]
            lines += [title, *_aligned(entries), ""]
        return "\n".join([*lines, "`kamin models NAME` shows one in full."])
    if isinstance(name, str) and name in tasks.BUILT_IN:
        task = find_task(name)
        defaults = [[key, str(value)] for key, value in task.fields.items()]
        return "\n".join([f"{name}: {_doc(type(task))}", "", "Settings", *_aligned(defaults)])
    named = find_model(name)
    model = named.model
    parameters = [
        [
            key,
            f"{getattr(model, key):g}",
            p.range,
            "unused" if key in model.unused() else _status(p, key in named.freed),
            p.doc + ", for each cue" * bool(p.per),
        ]
        for key, p in model.parameters.items()
    ]
    settings = {key: getattr(model, key) for key in model.fields if key not in model.parameters}
    columns = [f"{key} (scored)" if kind.response else key for key, kind in model.kinds.items()]
    return "\n".join(
        [
            f"{named.name}: {_doc(type(model))}",
            "",
            f"Columns: {', '.join(columns)}",
            f"Settings: {', '.join(f'{key}={value}' for key, value in settings.items()) or 'none'}",
            "",
            *_aligned([["parameter", "default", "range", "in a fit", "meaning"], *parameters]),
        ]
    )


def _doc(found: type) -> str:
    return inspect.cleandoc(found.__doc__ or "(no description)")


def _status(parameter: Parameter, freed: bool) -> str:
    if parameter.free or freed:
        return "free"
    return f"= {parameter.tied}" if parameter.tied else "fixed"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
