"""A track as the rows of a model of the water maze: moves of equal duration, by the compass."""

import math

import numpy as np
import pandas as pd

from kamin.data.encoding import JOIN
from kamin.data.vocabulary import USUAL_NAMES, usual_keys
from kamin.errors import InputError
from kamin.io.sheets import name_key
from kamin.remedies import Option
from kamin.tasks.sequential.water_maze import COMPASS
from kamin.tracks.animals import names_animal
from kamin.tracks.ethovision import recording_order
from kamin.tracks.labels import STRUCTURE
from kamin.tracks.track import Track, Tracks

STEP = 0.2  # seconds, in which a rat swims several times a tracker's error
SLOWEST, FASTEST = 0.25, 3.0  # of the usual step: a float has no heading, and a jump is a glitch
STAY = 2.0  # seconds by the platform that tell an escape from a brush against it
NEAR = 1.3  # radii of the goal
MOST_STEPS = 100_000  # of one track
# Names that would make a fit read a factor as something else.
_TAKEN = {key for role in USUAL_NAMES for key in usual_keys(role)}
_TAKEN |= {
    "forced",
    "type",
    "state",
    "condition",
    "cond",
    "trialtype",
    "block",
    "run",
    "visit",
    "date",
    "day",
    "probe",
}


class Unordered(InputError):
    """Tracks that cannot be put in the order in which each animal swam them."""


def track_steps(tracks: Tracks, *, step: float = STEP, guidance: bool = True) -> pd.DataFrame:
    """The table that `fit` and `replay` read: a row for each step, with positions in pool radii.

    A trial ends where the animal reaches the goal and stays. `choice` is the compass direction of
    the step. Steps with no heading to score (lost, floating or guided) are `forced`: they teach.

    Args:
        step: its duration in seconds.
        guidance: whether an animal that did not find the platform was then led to it.
    """
    if not 0 < step < math.inf:
        raise InputError("step is a time in seconds above 0, such as 0.2.")
    labels = _ordered(tracks)
    parts = [
        _steps(tracks.tracks[row], step, guidance, probe) for row, probe in labels["probe"].items()
    ]
    owner = np.repeat(np.arange(len(parts)), [len(part["step"]) for part in parts])
    moves = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    moves["choice"] = pd.Categorical.from_codes(moves["choice"], COMPASS)
    moves["choice_labels"] = pd.Categorical([JOIN.join(COMPASS)]).repeat(len(moves))
    # A fit would ask whether learning starts afresh with a column named day.
    first = labels[["subject", "day", "trial"]].rename(columns={"day": "training_day"})
    first = first.dropna(axis=1)
    factors = [
        name
        for name in labels.columns.drop([*STRUCTURE, "arena"], errors="ignore")
        if name not in tracks.headers or _is_of_animals(labels, name)
    ]
    last = labels[["probe", "track", *factors]]
    if not labels["probe"].any():
        last = last.drop(columns="probe")
    taken = _TAKEN | set(map(name_key, moves))
    last = last.rename(columns={n: f"given_{n}" for n in factors if name_key(n) in taken})
    before, after = (part.iloc[owner].reset_index(drop=True) for part in (first, last))
    table = pd.concat([before, moves, after], axis=1)
    table.attrs["inputs"] = [str(path) for path in tracks.inputs]
    return table


def _is_of_animals(labels: pd.DataFrame, name: str) -> bool:
    """Whether a field of the files' headers tells animals apart, as a group does."""
    if names_animal(name):  # the column `subject` says as much
        return False
    within = labels.groupby("subject")[name].nunique(dropna=False).max()
    return bool(within == 1 < labels[name].nunique())


def _ordered(tracks: Tracks) -> pd.DataFrame:
    """The labels of the usable tracks, with each animal's trials numbered across its days."""
    labels = tracks.labels
    if len(labels) == 1:
        labels = labels.fillna({"subject": "1"})
    if labels["subject"].isna().any():
        raise _no_place(labels[labels["subject"].isna()])
    rows = [row for _, swims in labels.groupby("subject", sort=False) for row in _in_order(swims)]
    labels = labels.loc[rows]
    labels["trial"] = labels.groupby("subject").cumcount() + 1
    labels = labels[[not tracks.tracks[row].problem for row in labels.index]]
    if labels.empty:
        raise Unordered("No track fits its arena.")
    return labels


def _in_order(swims: pd.DataFrame) -> pd.Index:
    """One animal's tracks by day and trial, or by the tracker's clock if some have no number."""
    day = "day_label" if "day_label" in swims else "day"
    repeated = swims.duplicated([day, "trial"]) & swims["trial"].notna()
    if repeated.any():  # a clock would order them, but they may be two animals of one name
        raise _no_place(swims[repeated])
    unclear = swims.duplicated(["day", "trial"])
    unclear |= swims["day"].isna() & swims["day"].notna().any()
    unclear |= swims["trial"].isna() & swims.duplicated("day", keep=False)
    if not unclear.any():
        return swims.sort_values(["day", "trial"]).index
    order = recording_order(swims)
    if order is None:
        raise _no_place(swims[unclear])
    return order.sort_values().index


def _no_place(labels: pd.DataFrame) -> Unordered:
    return Unordered(
        f"The subject, day and trial of track {labels['track'].iloc[0]} do not give it a place of "
        "its own. List them in an experiment sheet, name them in a pattern such as "
        "'tracks/{subject}_day{day}_{trial}.csv', or name a field of the files' headers, as in ",
        Option("columns", {"subject": "Animal ID"}),
        ".",
    )


def _steps(track: Track, step: float, guidance: bool, probe: bool) -> dict[str, np.ndarray]:
    goal, reach = (value / track.arena.radius for value in track.arena.placed(track.arena.goal))
    probe = probe or track.arena.goal is None
    time, seen = track.time - track.time[0], track.position / track.arena.radius
    if time[-1] / step > MOST_STEPS:
        raise InputError(
            f"A track of {time[-1]:g} s has over {MOST_STEPS:,} steps. Check time.units and ",
            Option("step"),
            ".",
        )
    # What is left over at the end is a step if it is half of one.
    clock = np.minimum(step * np.arange(max(round(time[-1] / step), 1) + 1), time[-1])
    path = np.interp(clock, time, seen)
    arrival = (
        None if probe else _arrival(clock, abs(path - goal) / reach, abs(seen[-1] - goal) / reach)
    )
    if arrival is not None:
        clock, path = clock[: arrival + 1], path[: arrival + 1]
    speed = abs(np.diff(path)) / np.diff(clock)
    usual = float(np.median(speed))
    doubtful = _is_in_gap(time, clock, step)
    doubtful = doubtful[:-1] | doubtful[1:] | (speed <= SLOWEST * usual) | (speed > FASTEST * usual)

    swum, led = len(speed), guidance and arrival is None and not probe
    if led:
        stride, left = max(usual * step, 0.01), goal - path[-1]
        along = stride * np.arange(1, max(math.ceil((abs(left) - reach) / stride), 1) + 1)
        path = np.append(path, path[-1] + np.minimum(along, abs(left)) * np.sign(left))
    number = np.arange(1, len(path))
    guided, last = number > swum, number == number[-1]
    terminal = last & (led or arrival is not None)
    choice = np.round(np.angle(np.diff(path), deg=True) / 45).astype(int) % len(COMPASS)
    forced = guided | np.append(doubtful, guided[swum:])
    return {
        "step": number,
        "time": np.where(guided, np.nan, np.round(step * (number - 1), 9)),
        "pool_radius": np.ones(len(number)),
        "x": path.real[:-1],
        "y": path.imag[:-1],
        "choice": choice,
        "outcome": 1.0 * terminal,
        "next_x": path.real[1:],
        "next_y": path.imag[1:],
        "terminal": terminal,
        "truncated": last & ~terminal,
        "guided": guided,
        "forced": forced,
    }


def _arrival(clock: np.ndarray, distance: np.ndarray, at_end: float) -> int | None:
    """The step that ends the swim, from distances to the goal in its own radii."""
    leaves = np.minimum.accumulate(np.where(distance > 2, clock, np.inf)[::-1])[::-1]
    arrived = (distance <= 1) & (leaves - clock >= STAY)
    # A recording that stops by the platform was stopped by the arrival, whatever the last
    # samples' errors make of the edge.
    if at_end <= NEAR:
        arrived[-2:] = False, True
    return int(arrived[1:].argmax()) + 1 if arrived[1:].any() else None


def _is_in_gap(time: np.ndarray, clock: np.ndarray, step: float) -> np.ndarray:
    """Whether each moment lies between samples that are more than a step apart."""
    after = np.searchsorted(time, clock - 1e-6).clip(1, len(time) - 1)
    is_sampled = np.minimum(time[after] - clock, clock - time[after - 1]) < step / 10
    return np.asarray((time[after] - time[after - 1] > 1.01 * step) & ~is_sampled)
