"""Writing results: whole or not at all, and never over a file that kamin did not write."""

import contextlib
import hashlib
import json
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from kamin.data.writing import TABLE_ENDINGS
from kamin.errors import InputError, listing

Writer = Callable[[Path], object]
RECORD = "run.json"


def check_file(
    path: Path, inputs: Iterable[Path] = (), endings: Iterable[str] = TABLE_ENDINGS
) -> None:
    """Refuse a path that a result must not be written to."""
    if not path.name.lower().endswith(tuple(endings)):
        raise InputError(f"{path} must end in one of {listing(endings)}.")
    _spare_inputs([path], inputs)
    if any(folder.is_dir() and folder.resolve() in path.resolve().parents for folder in inputs):
        raise InputError(f"{path} would be read as data next time. Write it outside that folder.")
    receipt = _receipt(path)
    _spare_foreign(path, receipt.read_text() if receipt.is_file() else None)


def save_file(
    path: Path, write: Writer, inputs: Iterable[Path] = (), endings: Iterable[str] = TABLE_ENDINGS
) -> None:
    """Write one file, and remember its hash so that the same command may replace it."""
    check_file(path, inputs, endings)
    with _draft_beside(path) as draft:
        write(draft / path.name)
        digest = _digest(draft / path.name)
        with _uninterrupted():
            (draft / path.name).replace(path)
            with contextlib.suppress(OSError):  # without a receipt it is merely never replaced
                _receipt(path).parent.mkdir(parents=True, exist_ok=True)
                _receipt(path).write_text(digest)


def check_folder(
    folder: Path, names: Iterable[str], inputs: Iterable[Path] = (), holds: str | None = None
) -> list[Path]:
    """Refuse a folder that these files must not go into, or list kamin's earlier files in it.

    `holds` is the record's entry of that name: results replace only those of their own kind.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the results.")
    try:
        record = json.loads((folder / RECORD).read_bytes())
        earlier = dict(record["files"]) | {RECORD: _digest(folder / RECORD)}
    except (OSError, ValueError, KeyError, TypeError):
        earlier = {}
    if earlier and record.get("holds") != holds:
        raise InputError(
            f"{folder} holds results of another kind, which would be lost. Choose another --out."
        )
    present = [path for path in folder.glob("*") if path.name in {*names, *earlier, RECORD}]
    _spare_inputs(present, inputs)
    for path in present:
        _spare_foreign(path, earlier.get(path.name))
    return present


def save_folder(
    folder: Path, files: Mapping[str, Writer], record: dict[str, Any], inputs: Iterable[Path] = ()
) -> None:
    """Write the files and their record in place of kamin's earlier ones. Other files stay."""
    earlier = check_folder(folder, files, inputs, record.get("holds"))
    with _draft_beside(folder / RECORD if folder.exists() else folder) as scratch:
        (draft := scratch / "new").mkdir()
        for name, write in files.items():
            write(draft / name)
        record = record | {"files": {name: _digest(draft / name) for name in files}}
        (draft / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        with _uninterrupted():
            if not folder.exists():
                draft.rename(folder)
                return
            moves = [(path, scratch / path.name) for path in earlier]
            _move_all(moves + [(draft / name, folder / name) for name in (*files, RECORD)])


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Move every file or none, as one may be open in a spreadsheet and locked."""
    for done, (source, target) in enumerate(moves):
        try:
            source.replace(target)
        except OSError:
            for source, target in reversed(moves[:done]):
                target.replace(source)
            raise


def _spare_inputs(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    for path in paths:
        if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"{path} is one of the inputs. Write the results somewhere else.")


def _spare_foreign(path: Path, digest: str | None) -> None:
    if path.is_dir() or (path.exists() and path.stat().st_size and _digest(path) != digest):
        reason = "was changed since kamin wrote it" if digest else "was not written by kamin"
        raise InputError(f"{path} {reason}, so it is kept. Move it, or choose another --out.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("KAMIN_CACHE") or platformdirs.user_cache_dir("kamin"))


def _receipt(path: Path) -> Path:
    return cache_folder() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


@contextlib.contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    """A scratch folder on the same disk, from which a move is a single step."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".kamin-", dir=path.parent) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(
            f"Cannot write to {path.parent}: {error.strerror or error}. Close any program that "
            "has the results open, or choose another --out."
        ) from error


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C for the instant in which finished files move into place."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
