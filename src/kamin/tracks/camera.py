"""Simulated rats as a tracker would record them, to be measured like real ones."""

import functools

import numpy as np
import pandas as pd

from kamin.errors import InputError, listing
from kamin.tasks.sequential.water_maze import WaterMaze
from kamin.tracks.arena import Arena, Circle
from kamin.tracks.track import Track, Tracks

_NEEDED = ("subject", "day", "trial", "x", "y", "next_x", "next_y", "platform_x", "platform_y")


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
        task: the maze that was simulated, if not the usual one.
        rate: samples a second; by default, one at each step.
        noise: the SD of the error in each coordinate, in centimetres.
        lost: the share of the samples that are lost.
        delay: the seconds until the first sample, which put the camera out of step with the model.
    """
    task = task or WaterMaze()
    if lacking := [name for name in _NEEDED if name not in steps]:
        raise InputError(f"The table lacks {listing(lacking)}. Simulate a maze with rows='steps'.")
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
    strides = abs(ends - starts) / 100
    if not np.isclose(np.median(strides), task.speed * task.time_step) or not np.allclose(
        steps.get("pool_radius", task.radius), task.radius
    ):
        raise InputError("These steps come from another maze. Give the task that was simulated.")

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
