"""The example of docs/tracks.md: Gehring's 20 rats fitted, compared and simulated.

`python -m benchmarks.gehring FOLDER` keeps the results, with the picture latencies.png.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import kamin
from benchmarks.measure import DATA, run_process
from kamin.report.style import panels
from kamin.report.swims import plot_learning
from kamin.tracks.camera import film
from kamin.tracks.measures import measure_tracks

GEHRING = DATA / "watermaze-gehring2015"
ARENA = """\
time.units = s
arena.bounds = circle 100 100 100
goal = circle 46.26 110.5 7.24
arena.diameter = 200 cm
"""
MAZE = kamin.tasks.WaterMaze(
    platforms=[(-0.5374, 0.105)],
    platform_radius=0.0724,
    trials=12,
    limit=90,
    time_step=0.2,
    momentum=0,
)
MODELS = ("persistent_swimmer", "wall_follower", "swimming_actor_critic")
COPIES = 10  # simulated rats for each real one


def measure_and_fit(folder):
    (folder / "pool.txt").write_text(ARENA)
    command = [sys.executable, "-m", "kamin"]
    tracks = ["tracks", GEHRING / "set1/day{day}_*.csv", "--arena", folder / "pool.txt"]
    tracks += ["--calibration", GEHRING / "calibration_set1.csv"]
    tracks += ["--covariates", GEHRING / "animal_groups.csv", "--where", "Session == 1"]
    run_process([*command, *tracks, "--out", folder / "swims"])
    fit = ["fit", folder / "swims/steps.csv", *(f"--model={name}" for name in MODELS)]
    fit += ["--formula", "actor_rate ~ C(Group)", "--starts", "2"]
    seconds, memory = run_process([*command, *fit, "--out", folder / "fit"])
    print(f"  The fit takes {seconds:.0f} s and {memory:.0f} MiB")


def simulate_beside(folder):
    fit, real = kamin.load(folder / "fit"), pd.read_csv(folder / "swims/tracks.csv")
    print(fit)
    tables = {"real rats": real.assign(trial=4 * (real["day"] - 1) + real["trial"])}
    for name in MODELS:
        values = fit.subjects.loc[fit.subjects["model"] == name].dropna(axis=1)
        values = values[values.columns.intersection(kamin.models.BUILT_IN[name].parameters)]
        steps = kamin.simulate(name, MAZE, set=pd.concat([values] * COPIES), rows="steps", seed=1)
        tables[name] = measure_tracks(film(steps, MAZE))
    everyone = pd.concat(tables, names=["source"]).reset_index("source").reset_index(drop=True)
    for measure, across in (
        ("escape_time", "trial"),
        ("escape_time", "day"),
        ("wall_share", "day"),
    ):
        print(
            f"\n{measure}\n{everyone.pivot_table(measure, 'source', across).round(2).to_string()}"
        )
    figure, (ax,) = panels(1, 6.5, 4)
    plot_learning(everyone, by="source", ax=ax).set_ylabel("escape time (s)")
    figure.savefig(folder / "latencies.png")


def run(folder):
    folder.mkdir(parents=True, exist_ok=True)
    measure_and_fit(folder)
    simulate_beside(folder)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
