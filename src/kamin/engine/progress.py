"""Progress on standard error, for work that lasts long enough to need it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_is_quiet = ContextVar("is_quiet", default=False)


@contextmanager
def quiet() -> Iterator[None]:
    """No new bar shows, as one for the whole work is showing already."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def progress_bar(label: str | None, total: float) -> Any:
    """A bar that appears after two seconds. Without a label it never does."""
    return tqdm(
        desc=label,
        total=total,
        delay=2,
        mininterval=0.2 if sys.stderr.isatty() else 5,  # a log file needs fewer lines
        miniters=0,
        leave=False,
        disable=label is None or _is_quiet.get(),
        bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed}, about {remaining} left",
    )
