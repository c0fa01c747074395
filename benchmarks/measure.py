"""Timing that is fair to both sides."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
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


# A child's peak memory starts at its parent's, so a small process stands between the two.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def run_process(arguments, **environment):
    """The wall time and the peak memory in MiB of a whole process."""
    command = [sys.executable, "-c", _GO_BETWEEN, *map(str, arguments)]
    paths = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
    environment["PYTHONPATH"] = os.pathsep.join(paths)  # so that it can import benchmarks
    return tuple(map(float, subprocess.check_output(command, env=os.environ | environment).split()))


_TWO_CALLS = """
import importlib, json, pathlib, sys
from benchmarks.measure import cpu_seconds
module, name, arguments, out = sys.argv[1:]
work = getattr(importlib.import_module(module), name)(*json.loads(arguments))
pathlib.Path(out).write_text(json.dumps([cpu_seconds(work)[0] for _ in range(2)]))
"""


def two_calls(prepare, *arguments):
    """In a new process with an empty cache, call `prepare(*arguments)` and then its result twice.

    Returns the CPU time of the first and of the second call, and the peak memory in MiB.
    """
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "seconds.json"
        given = [prepare.__module__, prepare.__name__, json.dumps(arguments), out]
        _, peak = run_process([sys.executable, "-c", _TWO_CALLS, *given], KAMIN_CACHE=scratch)
        return *json.loads(out.read_text()), peak


def report(what, ours, theirs, peer):
    print(f"  {what}: kamin {ours:.3f} s, {peer} {theirs:.3f} s: {theirs / ours:.3g}x", flush=True)
