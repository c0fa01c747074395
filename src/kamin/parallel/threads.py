"""Running compiled code on every core."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import jax

from kamin.errors import InputError

T = TypeVar("T")
CGROUP = Path("/sys/fs/cgroup")
# Within a thread: what tells it that its result is no longer wanted.
_dropped: ContextVar[Event | None] = ContextVar("dropped", default=None)


def thread_count() -> int:
    """`KAMIN_THREADS`, or else the cores that this process may use; but 1 within a thread."""
    if _dropped.get():
        return 1
    if given := os.environ.get("KAMIN_THREADS"):
        if not given.isdecimal() or int(given) < 1:
            raise InputError(f"KAMIN_THREADS is {given!r}. Set it to a whole number of 1 or more.")
        return int(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cpu_quota(CGROUP) or cores or 1)


@cache
def cpu_quota(cgroup: Path) -> int | None:
    """The cores' worth of time that a container allows, which may be far fewer than it shows."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, v1
        with suppress(OSError, ValueError):  # "max" stands for no quota, and so does -1
            text = " ".join((cgroup / name).read_text(encoding="ascii") for name in names)
            quota, period = map(int, text.split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


@contextmanager
def inline(dropped: Event | None = None) -> Iterator[None]:
    """The other cores are busy already, so all work stays on this thread."""
    token = _dropped.set(dropped or Event())
    try:
        yield
    finally:
        _dropped.reset(token)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked child gets its own pool, as its parent's threads do not come along."""
    return ThreadPoolExecutor(threads, "kamin")


def side_by_side(work: Callable[[Any], T], parts: Sequence[Any]) -> Iterator[T]:
    """`work` on each part, in order. Compiled code frees the interpreter, so threads overlap."""

    def in_double_precision(part: Any) -> T:
        with jax.enable_x64(True):  # this holds per thread
            return work(part)

    def in_a_thread(part: Any) -> T:
        with inline(dropped):
            return in_double_precision(part)

    if (own := _dropped.get()) and own.is_set():
        raise CancelledError  # after Ctrl-C, a long piece ends at its next pass over the data
    threads, dropped = thread_count(), Event()
    if threads == 1 or len(parts) == 1:
        yield from map(in_double_precision, parts)
        return
    pool, running = _pool(threads, os.getpid()), deque[Future[T]]()
    try:
        for part in parts:
            running.append(pool.submit(copy_context().run, in_a_thread, part))
            if len(running) > 2 * threads:  # results that wait their turn take memory
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        dropped.set()
        for future in running:
            future.cancel()
