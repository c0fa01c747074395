"""Wall time of a large fit on one thread and on two, and the kernel beside the hardware's limit."""

import os
import subprocess
import tempfile
import time

import numpy as np

import kamin as km
from benchmarks.measure import SHARED, cpu_seconds
from benchmarks.study import Sticky
from kamin.data.dataset import open_table, read_dataset
from kamin.engine.likelihood import Likelihood
from kamin.parameters.assignment import assign

TRUTH = {"alpha": "beta(3, 3)", "beta": "gamma(4, 1)"}
FLAGS = "-O3 -march=native -mprefer-vector-width=512 -ffast-math -fopenmp-simd"


def wall_seconds(work, threads):
    os.environ["KAMIN_THREADS"], times = str(threads), []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    del os.environ["KAMIN_THREADS"]
    return min(times)


def main():
    table = km.simulate("delta", "reversal", subjects=5000, trials=300, set=TRUTH, seed=1)
    table = table[["subject", "choice", "outcome"]]
    for model, method in ((Sticky, "map"), ("delta+decay", "em")):

        def fit(model=model, method=method):
            km.fit(model, table, method=method, progress=False)

        one, two = wall_seconds(fit, 1), wall_seconds(fit, 2)
        print(f"  {method}, 5,000 x 300: {one:.2f} s on one, {two:.2f} s on two: {one / two:.2f}x")

    dataset = read_dataset(open_table(table[:300_000], [Sticky()], {}), Sticky(), {})
    likelihood = Likelihood(assign(Sticky(), {}).varying(Sticky.parameters), dataset)
    theta, unit = np.random.default_rng(0).uniform(0.1, 0.9, (1, 5, 4000)), np.arange(4000) // 4
    seconds, _ = cpu_seconds(lambda: likelihood(theta, unit), 30)
    print(
        f"  value and gradient: kamin {seconds / 4000 / 300 * 1e9:.1f} ns a trial; limit.c ",
        end="",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        source = SHARED / "bench" / "limit.c"
        subprocess.run(
            ["gcc", *FLAGS.split(), source, "-o", f"{folder}/limit", "-lmvec", "-lm"], check=True
        )
        subprocess.run([f"{folder}/limit"], check=True)
