"""Timing that is fair to both sides."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

SHARED = Path(__file__).parents[2] / "shared"
DATA = SHARED / "data"


@contextlib.contextmanager
def one_core():
    """No worker threads for kamin, and no idle BLAS threads to inflate SciPy's CPU time."""
    os.environ["KAMIN_THREADS"] = "1"
    try:
        with threadpool_limits(1):
            yield
    finally:
        del os.environ["KAMIN_THREADS"]


def cpu_seconds(work, repeats=1):
    """The least CPU time of some runs, and the last result."""
    times = []
    with one_core():
        for _ in range(repeats):
            start = time.process_time()
            result = work()
            times.append(time.process_time() - start)
    return min(times), result


def run_process(arguments, **environment):
    """The wall time, peak memory in MiB and output of a whole process."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def report(what, ours, theirs, peer):
    print(f"  {what}: kamin {ours:.3f} s, {peer} {theirs:.3f} s: {theirs / ours:.1f}x", flush=True)
