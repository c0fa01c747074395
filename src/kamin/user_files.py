"""Running a user's Python file afresh, so that an edit to it or to what it imports counts."""

import contextlib
import importlib
import linecache
import site
import sys
import types
from pathlib import Path
from typing import NamedTuple

import jax

from kamin.core.mistakes import blamed_on, is_users
from kamin.errors import InputError


class _Import(NamedTuple):
    """One of the user's own modules, as it was when a file last ran."""

    path: Path
    source: bytes | None
    beside: Path  # the folder of the file that ran


_imports: dict[str, _Import] = {}


def run_file(path: Path) -> types.ModuleType:
    """The file as a module. Like a script, it may import its neighbours."""
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    folder = path.resolve().parent
    _forget_edited_modules(folder)
    module = types.ModuleType(f"kamin_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    before, writes_no_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # bytecode hides an edit that is made within the same second
    try:
        with jax.enable_x64(True), blamed_on(path):
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = writes_no_bytecode
        sys.path.remove(str(folder))
        for name, file in own_modules().items():
            if name not in before:
                _imports[name] = _Import(file, _source(file), folder)
    return module


def own_modules() -> dict[str, Path]:
    """The file of each loaded module that is the user's own, and not an installed package's."""
    installed = (*site.getsitepackages(), site.getusersitepackages())
    files = {
        name: vars(module).get("__file__") or ""
        for name, module in list(sys.modules.items())
        if type(module) is types.ModuleType
    }
    return {
        name: Path(file)
        for name, file in files.items()
        if file.endswith(".py") and not file.startswith(installed) and is_users(file)
    }


def _forget_edited_modules(folder: Path) -> None:
    """Make Python import the user's modules again, if any of them is out of date.

    Unchanged ones stay, as the user may have set values in them. One edit takes all along, because
    any may have imported names from the edited one.
    """
    nearby = {
        name: file
        for name, file in own_modules().items()
        if folder in file.parents and _is_imported_as(name, file, folder)
    }
    is_edited = any(_is_newer_than_bytecode(name, file) for name, file in nearby.items())
    for name, known in _imports.items():
        is_shadowed = known.beside != folder and (folder / f"{name}.py").exists()
        is_edited |= is_shadowed or _source(known.path) != known.source
    if is_edited:
        for name in {*_imports, *nearby}:
            if bytecode := getattr(sys.modules.pop(name, None), "__cached__", None):
                with contextlib.suppress(OSError):
                    Path(bytecode).unlink()
        _imports.clear()
    else:
        for name, file in nearby.items():
            _imports.setdefault(name, _Import(file, _source(file), folder))
    importlib.invalidate_caches()
    linecache.checkcache()


def _is_imported_as(name: str, file: Path, folder: Path) -> bool:
    """Whether `import name` in that folder finds this file."""
    stem = folder.joinpath(*name.split("."))
    return file in (stem.with_suffix(".py"), stem / "__init__.py")


def _is_newer_than_bytecode(name: str, file: Path) -> bool:
    """For a module that the user imported, the only sign of an edit since then."""
    bytecode = getattr(sys.modules[name], "__cached__", None)
    if name in _imports or not bytecode or not Path(bytecode).exists():
        return False
    return file.exists() and file.stat().st_mtime > Path(bytecode).stat().st_mtime


def _source(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None
