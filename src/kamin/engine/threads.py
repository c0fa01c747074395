"""Running compiled code on every core."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import jax

from kamin.errors import InputError

T = TypeVar("T")


def thread_count() -> int:
    """`KAMIN_THREADS`, or else the cores that this process may use."""
    if given := os.environ.get("KAMIN_THREADS"):
        if not given.isdecimal() or int(given) < 1:
            raise InputError(f"KAMIN_THREADS is {given!r}. Set it to a whole number of 1 or more.")
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked child gets its own pool, as its parent's threads do not come along."""
    return ThreadPoolExecutor(threads, "kamin")


def side_by_side(work: Callable[[Any], T], parts: Sequence[Any]) -> Iterable[T]:
    """`work` on each part, in order. Compiled code frees the interpreter, so threads overlap."""

    def in_double_precision(part: Any) -> T:
        with jax.enable_x64(True):  # this holds per thread
            return work(part)

    threads = thread_count()
    if threads == 1 or len(parts) == 1:
        return map(in_double_precision, parts)
    return _pool(threads, os.getpid()).map(in_double_precision, parts)
