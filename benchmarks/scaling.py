"""Wall time and peak memory of the commands, from a usual size to ten times that and more."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import run_process

KAMIN = [sys.executable, "-m", "kamin"]
SHAPES = [(20, 100), (400, 250), (4000, 250), (400, 2500), (25_000, 40), (1, 200_000)]


def main():
    print("  subjects x trials: seconds and MiB of simulate, replay, fit")
    with tempfile.TemporaryDirectory() as scratch:
        table, folder = Path(scratch) / "study.csv", Path(scratch)
        for subjects, trials in SHAPES:
            simulate = [
                "simulate",
                "--task",
                "reversal",
                "--subjects",
                subjects,
                "--trials",
                trials,
            ]
            commands = [
                [*simulate, "--set", "alpha=uniform(0.1, 0.7)", "--seed", 0, "--out", table],
                ["replay", table, "--out", folder / "replay.csv"],
                ["fit", table, "--no-report", "--out", folder / "fit"],
            ]
            cells = []
            for command in commands:
                runs = [[*KAMIN, *command, "--model", "delta"]] * 2  # the first may compile
                seconds, memory = [run_process(run, KAMIN_CACHE=scratch) for run in runs][-1]
                cells.append(f"{seconds:5.2f} s {memory:4.0f} MiB")
            print(f"  {subjects:>6,} x {trials:>7,}: {'   '.join(cells)}", flush=True)
