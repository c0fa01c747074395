"""Whole fits on a GPU, against the same machine's CPU."""

import json
import os
import subprocess
import sys
import time

CASES = [
    ("map", "delta", 23, 170),
    ("map", "delta", 2_700, 370),
    ("map", "delta+decay+stickiness+lapse", 20_000, 300),
    ("em", "delta", 270, 370),
    ("em", "delta", 5_000, 300),
    ("mcmc", "delta", 23, 170),
]


def measure():
    """Prints the wall seconds of each fit's second run, and its log-likelihood."""
    import kamin as km

    for method, model, subjects, trials in CASES:
        table = km.simulate("delta", "drifting", subjects=subjects, trials=trials, seed=1)
        for _ in range(2):
            start = time.perf_counter()
            fit = km.fit(model, table, method=method, progress=False)
        print(json.dumps([time.perf_counter() - start, fit.subjects["log_lik"].sum()]), flush=True)


def on(platforms):
    environment = os.environ | {"JAX_PLATFORMS": platforms}
    command = [sys.executable, "-m", "benchmarks.gpu"]
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    return [json.loads(line) for line in lines]


def main():
    from kamin.engine.kernels import has_gpu

    if not has_gpu():
        print("JAX sees no GPU.")
        return
    print("| Method | Model | Subjects x trials | CPU | GPU | Difference in log-likelihood |")
    for (method, model, subjects, trials), cpu, gpu in zip(CASES, on("cpu"), on(""), strict=True):
        times = f"{cpu[0]:.2f} s | {gpu[0]:.2f} s"
        print(f"| {method} | {model} | {subjects:,} x {trials} | {times} | {gpu[1] - cpu[1]:.1g} |")


if __name__ == "__main__":
    measure()
