"""The hidden folder in which output is made, so that it can appear whole or not at all.

.kamin-1f3a9c/new/    the files being written
.kamin-1f3a9c/old/    made once those are finished: the earlier files that they replace
.kamin-1f3a9c.lock    held for as long as the process that writes them lives
"""

import contextlib
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from kamin.errors import InputError

PREFIX = ".kamin-"


@contextlib.contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An empty folder on the same disk as `folder`, from which a move is a single step."""
    # Not from tempfile: on Windows, what is made in its folders stays the owner's alone.
    scratch = folder / f"{PREFIX}{secrets.token_hex(6)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(scratch):
            try:
                (scratch / "new").mkdir(parents=True)
                yield scratch / "new"
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Close any program that has "
            "the results open, or write them elsewhere."
        ) from error


def move_into_place(draft: Path, names: Sequence[str], earlier: Sequence[Path]) -> None:
    """Swap the earlier files for the draft's, all or none, as one may be open and locked."""
    folder, old = draft.parents[1], draft.with_name("old")
    moves = [(path, old / path.name) for path in earlier]
    moves += [(draft / name, folder / name) for name in names]
    old.mkdir()
    for done, (source, target) in enumerate(moves):
        try:
            source.replace(target)
        except OSError:
            for source, target in reversed(moves[:done]):
                target.replace(source)
            raise


def clear_leftovers(folder: Path) -> None:
    """Remove what killed runs left in a folder. Results that were moving into place go on in."""
    names = {path.name.removesuffix(".lock") for path in folder.glob(f"{PREFIX}*")}
    for scratch in (folder / name for name in names):
        # A lock that is held belongs to a run that is still writing.
        with contextlib.suppress(OSError), _locked(scratch):
            if (scratch / "old").is_dir():
                for path in (scratch / "new").iterdir():
                    path.replace(folder / path.name)
            shutil.rmtree(scratch)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C for the instant in which finished files move into place."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextlib.contextmanager
def _locked(scratch: Path) -> Iterator[None]:
    """Raises `TimeoutError` at once if another process holds the lock."""
    lock = FileLock(f"{scratch}.lock", timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
