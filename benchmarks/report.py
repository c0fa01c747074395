"""What report.html adds to `kamin fit`, and what a check and a recovery take."""

import compileall
import resource
import sys
import tempfile
from pathlib import Path

from scipy import stats

import kamin
from benchmarks.measure import DATA, cpu_seconds, run_process
from kamin.analysis.checks.check import check
from kamin.analysis.recovery.recover import recover

BAHRAMI = DATA / "bandit4-bahrami2020" / "DataAllSubjectsRewards.csv.gz"


def process_cpu(arguments):
    """The least CPU time of a few runs of a whole process."""
    times = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run_process(arguments, KAMIN_THREADS="1")
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


def main():
    compileall.compile_dir(Path(kamin.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = {"bandit2arm": DATA / "hbayesdm" / "bandit2arm_exampleData.txt"}
        for subjects in (1000, 10_000):
            files[f"{subjects:,} x 300"] = path = folder / f"{subjects}.parquet"
            table = kamin.simulate("delta", "reversal", subjects=subjects, trials=300, seed=0)
            kamin.save(table.filter(regex="^(subject|trial|choice|outcome|probability_.)$"), path)
        for name, path in files.items():
            fit = [sys.executable, "-m", "kamin", "fit", path, "--model", "delta"]
            fit += ["--method", "map", "--out", folder / "fit"]
            without, whole = process_cpu([*fit, "--no-report"]), process_cpu(fit)
            size = (folder / "fit" / "report.html").stat().st_size / 1e6
            print(f"  {name}: adds {whole - without:.2f} s to {without:.2f} s; {size:.2f} MB")

    fit = kamin.fit("delta", BAHRAMI, method="map", progress=False)
    seconds, _ = cpu_seconds(lambda: check(fit, progress=False))
    print(f"  check, Bahrami's 965 people 200 times: {seconds:.1f} s")

    truth = dict.fromkeys(["b", "epsilon", "alpha", "alpha_c"], "uniform(0, 1)")
    truth |= dict.fromkeys(["beta", "beta_c"], stats.expon(1))
    models = [f"wilson_collins_{i}" for i in range(1, 6)]
    task = "bandit(probabilities=[0.2, 0.8], trials=1000)"
    options = {"method": "mle", "subjects": 100, "studies": 2, "set": truth, "progress": False}
    seconds, found = cpu_seconds(lambda: recover(models, task, **options))
    print(f"  Wilson and Collins's recovery: {seconds:.0f} s\n{found.matrix().round(2).to_numpy()}")
