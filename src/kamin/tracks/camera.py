"""Simulated rats as a tracker would record them, to be measured like real ones."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from kamin.errors import InputError, listing
from kamin.io.files import suffix
from kamin.io.read_table import read_table
from kamin.io.sheets import name_key
from kamin.remedies import Option
from kamin.tasks.sequential.water_maze import WaterMaze
from kamin.tracks.arena import Arena, Circle
from kamin.tracks.text import read_bytes
from kamin.tracks.track import Track, Tracks

_NEEDED = ("subject", "day", "trial", "x", "y", "next_x", "next_y", "platform_x", "platform_y")
_SIZES = ("time_step", "pool_radius", "platform_radius")


def film(
    steps: pd.DataFrame,
    task: WaterMaze | None = None,
    *,
    rate: float | None = None,
    noise: float = 0.0,
    lost: float = 0.0,
    delay: float = 0.0,
    seed: int = 0,
) -> Tracks:
    """The tracks of `simulate(model, task, rows="steps")`, without the guided steps.

    Args:
        task: the maze that was simulated, if the table has lost the columns of its sizes.
        rate: samples a second; by default, one at each step.
        noise: the SD of the error in each coordinate, in centimetres.
        lost: the share of the samples that are lost.
        delay: the seconds until the first sample, which put the camera out of step with the model.
    """
    needed = _NEEDED if task else (*_NEEDED, *_SIZES)
    if lacking := [name for name in needed if name not in steps]:
        raise InputError(
            f"The table lacks {listing(lacking)}. Simulate a water maze with ",
            Option("rows", "steps"),
            ".",
        )
    task = task or _maze_of(steps)
    rate = 1 / task.time_step if rate is None else rate
    if not (0 < rate <= 1000 and min(noise, delay) >= 0 and 0 <= lost < 1):
        raise InputError(
            "rate runs from above 0 to 1000, noise and delay from 0, and lost from 0 to below 1."
        )
    if "guided" in steps:
        steps = steps[~steps["guided"].astype(bool)]
    keys = [key for key in ("subject", "session", "trial") if key in steps]
    trials = list(steps.groupby(keys, observed=True, sort=False).indices.values())
    starts, ends = (
        100 * (steps[f"{p}x"].to_numpy() + 1j * steps[f"{p}y"].to_numpy()) for p in ("", "next_")
    )
    sizes = zip(_SIZES, (task.time_step, task.radius, task.platform_radius), strict=True)
    if not all(np.allclose(steps.get(name, size), size) for name, size in sizes):
        raise InputError("Some of these steps come from another maze. Film each on its own.")

    @functools.cache
    def arena(x: float, y: float) -> Arena:
        pool = Circle(0, 0, 100 * task.radius)
        goal = Circle(100 * x, 100 * y, 100 * task.platform_radius)
        return Arena(pool, goal, diameter=2 * pool.radius)

    firsts = steps.iloc[[rows[0] for rows in trials]].reset_index(drop=True)
    generator, tracks = np.random.default_rng(seed), []
    for rows, x, y in zip(trials, firsts["platform_x"], firsts["platform_y"], strict=True):
        moments = task.time_step * np.arange(len(rows) + 1)
        # The frame after the last step finds the rat where it stopped.
        time = delay + np.arange(max(np.ceil((moments[-1] - delay) * rate - 1e-6), 1) + 1) / rate
        path = np.interp(time, moments, np.append(starts[rows], ends[rows[-1]]))
        seen = np.array([path.real, path.imag]) + generator.normal(0, noise, (2, len(time)))
        seen[:, 1:-1][:, generator.random(len(time) - 2) < lost] = np.nan
        tracks.append(Track.of(time, seen[0], seen[1], arena(x, y)))

    labels = firsts[["subject", "day", "trial"]].astype({"subject": "string"})
    if "session" in firsts and firsts["session"].nunique() > 1:  # each is a naive animal
        labels["subject"] += "_" + firsts["session"].astype("string")
    labels.insert(0, "track", labels["subject"] + "_" + labels["trial"].astype("string"))
    labels["probe"] = firsts["probe"].astype(bool) if "probe" in firsts else False
    return Tracks(tracks, labels)


def _maze_of(steps: pd.DataFrame) -> WaterMaze:
    time_step, radius, platform_radius = (float(steps[name].iloc[0]) for name in _SIZES)
    sizes = {"time_step": time_step, "radius": radius, "platform_radius": platform_radius}
    return WaterMaze().traced(sizes)


def film_file(path: Path) -> Tracks | None:
    """The tracks in a table that `kamin simulate` wrote, or None if the file is something else."""
    if not path.is_file() or suffix(path) not in (".csv", ".tsv", ".txt"):
        return None
    top = read_bytes(path, 2**12)
    if b"platform_x" not in top or not (b"next_x" in top or b"total_outcome" in top):
        return None
    table = read_table(path, set(map(name_key, _NEEDED)), {})
    names = (*_NEEDED[1:], *_SIZES, "session", "step", "guided", "probe")
    steps = pd.DataFrame({name: table.numbers(name) for name in names if name in table.frame})
    for name in steps:
        table.refuse(steps[name].isna().to_numpy(), name, "this is blank. Simulate it again.")
    steps = steps.astype({n: int for n in ("session", "day", "trial", "step") if n in steps})
    codes, subjects = table.texts(table.require("subject"))
    steps["subject"] = pd.Categorical.from_codes(codes, subjects)
    return film(
        steps.sort_values([n for n in ("subject", "session", "trial", "step") if n in steps])
    )
