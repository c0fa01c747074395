"""A real-time model's output with a row for each step, to lay beside a recording."""

import re

import numpy as np
import pandas as pd

from kamin.errors import InputError

_KEYS = ("model", "subject", "session", "group", "phase", "trial", "trial_type")


def step_columns(table: pd.DataFrame, latent: str) -> list[str]:
    """The columns `value_t1`, `value_t2`, ..., or those of a replay where both are there."""
    for ending in ("_replay", ""):
        if found := [name for name in table if re.fullmatch(rf"{latent}_t\d+{ending}", name)]:
            return found
    return []


def time_course(table: pd.DataFrame) -> pd.DataFrame:
    """From a simulated, replayed or fitted table to `row`, `step`, `value` and `error`.

    `row` counts the table's rows from 1, and `step` each trial's steps from 1. Steps past the end
    of a shorter trial hold 0. The model's `alignment` says which step an error belongs to.
    """
    series = {latent: step_columns(table, latent) for latent in ("value", "error")}
    steps = len(series["value"])
    if not steps:
        raise InputError("Only a real-time model, such as td, has a time course within a trial.")
    rows = np.arange(len(table)).repeat(steps)
    course = table[[name for name in _KEYS if name in table]].iloc[rows].reset_index(drop=True)
    course = course.assign(
        row=rows + 1,
        step=np.tile(np.arange(1, steps + 1), len(table)),
        **{latent: table[columns].to_numpy().ravel() for latent, columns in series.items()},
    )
    course.attrs = table.attrs
    return course
