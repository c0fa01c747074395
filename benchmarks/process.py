"""The whole `kamin fit --no-report` process on bandit2arm, against cpm-toolbox scripts."""

import compileall
import sys
import tempfile
from pathlib import Path

import pandas as pd

import kamin
from benchmarks.measure import DATA, report, run_process

FILE = DATA / "hbayesdm" / "bandit2arm_exampleData.txt"


def main():
    compileall.compile_dir(Path(kamin.__file__).parent, quiet=1)  # as pip does for any install
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fit = [sys.executable, "-m", "kamin", "fit", FILE, "--model", "delta", "--method", "mle"]
        fit += ["--bound", "beta=0:5", "--no-report", "--out", folder / "fit"]
        cold, *warm = (run_process(fit, KAMIN_CACHE=scratch)[0] for _ in range(8))
        loss = -pd.read_csv(folder / "fit" / "subjects.csv")["log_lik"].sum()
        print(f"  kamin reaches {loss:.3f}; its first run, which compiles, takes {cold:.2f} s")

        for kind in ("built-in", "own"):
            for starts in range(1, 5):
                script = [
                    sys.executable,
                    Path(__file__).with_name("cpm_fit.py"),
                    FILE,
                    starts,
                    kind,
                ]
                script.append(folder / "cpm.csv")
                first = run_process(script, NUMBA_CACHE_DIR=scratch)[0]
                their_loss = pd.read_csv(folder / "cpm.csv")["fun"].sum()
                if their_loss < loss + 1e-3:
                    break
            theirs = min(run_process(script, NUMBA_CACHE_DIR=scratch)[0] for _ in range(5))
            report(f"cpm's {kind} model", min(warm), theirs, f"cpm with {starts} start(s)")
            print(f"    it reaches {their_loss:.3f}; its first run takes {first:.2f} s")
