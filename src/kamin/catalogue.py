"""From the name of a model or task, or a user's `file.py:Class`, to the object."""

import ast
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kamin import models, tasks
from kamin.core.mistakes import blamed_on
from kamin.core.model import Model
from kamin.core.record import Record
from kamin.core.task import Task
from kamin.errors import InputError, unknown
from kamin.user_files import run_file

AnyTask = str | Task | type[Task]
R = TypeVar("R", bound=Record)

_NAME = re.compile(
    r"(?:(?P<file>.+\.py):)?(?P<name>[\w-]+)(?P<freed>(?:\+[\w.]+)*)(?P<settings>\(.*\))?",
    re.I | re.S,
)


@dataclass(frozen=True)
class Named:
    """A model, the name that results give it, and the parameters that the name frees."""

    model: Model
    name: str
    freed: tuple[str, ...] = ()


AnyModel = str | Model | type[Model] | Named


def find_model(model: AnyModel) -> Named:
    """Resolve `delta`, `delta+decay`, `delta(initial=0.5)`, `file.py:Class`, a class or a model."""
    if isinstance(model, Named):
        return model
    if isinstance(model, str):
        found, parts = _from_text(model, Model, models.BUILT_IN)
        name = "".join(parts[part] or "" for part in ("name", "freed", "settings"))
        return Named(found, name, tuple(parts["freed"].split("+")[1:]))
    found = _instance(model, Model)
    names = [name for name, built_in in models.BUILT_IN.items() if built_in is type(found)]
    return Named(found, names[0] if names else type(found).__name__)


def find_models(given: AnyModel | Sequence[AnyModel]) -> list[Named]:
    """One model or several, each under a name of its own."""
    several = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
    found = list(map(find_model, several))
    if not found or len({named.name for named in found}) < len(found):
        raise InputError("Give one or more models, each under its own name.")
    return found


def find_task(task: AnyTask) -> Task:
    """Resolve `reversal`, `reversal(every=20)`, `file.py:Class`, a class or a task."""
    if not isinstance(task, str):
        return _instance(task, Task)
    found, parts = _from_text(task, Task, tasks.BUILT_IN)
    if parts["freed"]:
        raise InputError(f'A task takes settings in brackets: "{parts["name"]}(trials=50)".')
    return found


def _instance(given: Any, base: type[R]) -> R:
    found = given() if isinstance(given, type) and issubclass(given, base) else given
    if not isinstance(found, base):
        raise InputError(
            f"Expected a {base.__name__.lower()} (a name, 'file.py:Class' or a subclass of "
            f"kamin.{base.__name__}), but got {getattr(given, '__name__', type(given).__name__)}."
        )
    return found


def _from_text(text: str, base: type[R], built_in: Mapping[str, Any]) -> tuple[R, re.Match[str]]:
    what = base.__name__.lower()
    parts = _NAME.fullmatch(text.strip())
    if parts is None:
        raise InputError(
            f"Cannot read the {what} {text!r}. Give a name such as {next(iter(built_in))}, or "
            'file.py:Class. Settings follow in brackets: "name(trials=50)".'
        )
    name, known = parts["name"], built_in
    if parts["file"]:
        what, known = f"{what} in {parts['file']} named", _classes(Path(parts["file"]), base)
    else:
        name = name.lower().replace("-", "_")
        name = next((key for key in known if key.lower() == name), name)
    if name not in known:
        raise unknown(what, name, known)
    settings = read_settings(parts["settings"] or "()")
    with blamed_on(Path(parts["file"])) if parts["file"] else contextlib.nullcontext():
        return known[name](**settings), parts


def read_settings(text: str) -> dict[str, Any]:
    try:
        # Python reserves the name of a parameter that many papers use.
        call = ast.parse(re.sub(r"\blambda(?=\s*=)", "λ", f"call{text}"), mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            names = {"λ": "lambda"} if "lambda" in text else {}
            given = {str(word.arg): _literal(word.value) for word in call.keywords}
            return {names.get(name, name): value for name, value in given.items()}
    except (SyntaxError, ValueError):
        pass
    raise InputError(f"Cannot read the settings {text}. Write them as (name=1, other=[0.8, 0.2]).")


def as_setting(value: Any) -> Any:
    """A setting that may have been typed as text: "3" is a number, and "csc" stays a word."""
    try:
        return read_settings(f"(value={value})")["value"] if isinstance(value, str) else value
    except InputError:
        return value


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)


def _classes(path: Path, base: type[R]) -> dict[str, type[R]]:
    return {
        name: value
        for name, value in vars(run_file(path)).items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
