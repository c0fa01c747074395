"""What the order of a sequential task's rows tells: where each step led, and which were last."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kamin.data.options import option
from kamin.data.roles import Roles, combined, first_rows
from kamin.io import cells

_STEP_NAMES = ("step", "stepnumber", "stepnum", "stepno", "stepindex", "timestep", "move", "t")


def number_steps(roles: Roles, session: np.ndarray) -> bool:
    """Add to the role `trial` a column that orders the rows of each trial, if it has several."""
    table = roles.table
    if "terminal" in roles.columns:
        return _number_moves(roles, session)
    # To a model of single trials, only a count of 1, 2, 3 or 0, 1, 2 explains a repeated number.
    column = table.find("step")
    if not column or not roles["trial"] or column in roles["trial"]:
        return False
    trial = _trials(roles, session)
    steps, length = table.try_numbers(column)[0], np.bincount(trial)
    counting = (steps >= 0) & (steps - min(steps.min(), 1) < length[trial]) & (steps % 1 == 0)
    if length.max() == 1 or not counting.all():
        return False
    roles.columns["trial"] = [*roles["trial"], column]
    return True


def _number_moves(roles: Roles, session: np.ndarray) -> bool:
    table, column = roles.table, _step_column(roles)
    if "trial" not in roles.stated and not roles["trial"]:
        roles.columns["trial"] = [c for c in table.matching({"episode"}) if c in roles.unused][:1]
    if not roles["trial"] or column in roles["trial"]:
        return len(roles["trial"]) > 1
    trial = _trials(roles, session)
    if trial.max() + 1 == len(trial):
        return False
    if not column:
        if (np.diff(trial) < 0).any():  # a number comes back, as in a new block
            return False
        column = "(the row)"
        roles.table = replace(table, frame=table.frame.assign(**{column: table.frame.index}))
    roles.columns["trial"] = [*roles["trial"], column]
    return True


def _step_column(roles: Roles) -> str | None:
    table, free = roles.table, roles.unused + roles["trial"][-1:]
    named = (c for name in _STEP_NAMES for c in table.matching({name}) if c in free)
    return next((c for c in named if np.isfinite(table.try_numbers(c)[0]).all()), None)


def _trials(roles: Roles, session: np.ndarray) -> np.ndarray:
    labels = (roles.table.labels(column)[0] for column in roles["trial"])
    return combined([session, *labels], len(session))


def complete_steps(roles: Roles, order: np.ndarray, runs: list[np.ndarray]) -> None:
    """Fill in `terminal`, `truncated` and `next_stimulus`, for a model that reads them.

    Rows follow on from each other while they agree in all of `runs`.
    """
    if not roles["terminal"] or not {"truncated", "next_stimulus"} & roles.columns.keys():
        return
    rows = len(order)
    is_last, following = np.empty(rows, bool), np.empty(rows, int)
    is_last[order] = np.diff(combined(runs, rows)[order], append=-1) != 0
    following[order] = np.roll(order, -1)
    is_terminal, timed_out = _flag(roles, "terminal"), _flag(roles, "truncated")
    jumps = np.where(is_last, np.nan, _jumps(roles, following))
    if len(runs) > 1 and not (jumps == 0).any():  # numbers that repeat have their own message
        _check_ends(roles, is_terminal, following, is_last)
    # To a learner, the step before a lost one, or before the count restarts, is a time-out.
    is_counted = (jumps == 1).sum() >= (jumps > 1).sum()
    is_cut = ((jumps <= 0) | (jumps > 1) & is_counted) & ~is_terminal
    if roles["truncated"]:
        if is_cut.any():
            _add(roles, "truncated", "(a time-out, or a gap)", 1 * (timed_out | is_cut))
    elif "truncated" in roles.columns:
        _add(roles, "truncated", "(a trial's last step)", 1 * (is_last & ~is_terminal | is_cut))
    if "next_stimulus" in roles.columns and roles["stimulus"]:
        _complete_states(roles, following, is_terminal, is_last | timed_out | is_cut)


def _flag(roles: Roles, role: str) -> np.ndarray:
    """A column of true and false, in which a blank is false."""
    if not roles[role]:
        return np.zeros(len(roles.table), bool)
    column = roles[role][0]
    values, bad = roles.table.try_numbers(column)
    example = option("--column", f"{role}={roles.written(column, {})} == 2")
    problem = f"{{cell}} is neither true nor false. Say which rows are meant, as in {example}."
    roles.table.refuse(bad | ~np.isin(np.nan_to_num(values), (0, 1)), column, problem)
    if np.isnan(values).any():
        _add(roles, role, f"({column} is true)", 1 * (values == 1))
    return np.asarray(values == 1)


def _check_ends(
    roles: Roles, is_terminal: np.ndarray, following: np.ndarray, is_last: np.ndarray
) -> None:
    """Stop where `terminal` does not mark the move that ends a trial."""
    if not roles["choice"] or not is_terminal.any():
        return
    table, column, moves = roles.table, roles["terminal"][0], ~roles.table.blank(roles["choice"][0])
    if not moves[is_terminal].any():
        problem = (
            "no row that ends a trial has a choice, so nothing would be learned from the ends. Put "
            "each outcome and end on the row of the choice that led to it."
        )
        table.refuse(is_terminal, column, problem)
    problem = (
        "this step ends its trial, but the trial has more moves. Mark only the last one, as in "
        f"{option('--column', 'terminal=reward > 0')}."
    )
    table.refuse(is_terminal & ~is_last & moves[following], column, problem)


def _jumps(roles: Roles, following: np.ndarray) -> np.ndarray:
    """How far the count of steps moves on after each row."""
    column = roles["trial"][-1] if roles["trial"] else _step_column(roles)
    steps = roles.table.try_numbers(column)[0] if column else np.full(len(following), np.nan)
    return np.asarray(steps[following] - steps)


def _complete_states(
    roles: Roles, following: np.ndarray, is_terminal: np.ndarray, is_last: np.ndarray
) -> None:
    """Spell each next state as the stimuli are spelled, and take a blank one from the next row."""
    (here, states), (given, others) = _labels(roles, "stimulus"), _labels(roles, "next_stimulus")
    spelling = {cells.label_key(state): state for state in states}
    respelled = [spelling.get(cells.label_key(state), state) for state in others]
    if respelled == others and "" not in others:
        return
    codes, labels = cells.merged(np.r_[here, len(states) + given, -1], [*states, *respelled, ""])
    here, given, blank = codes[: len(here)], codes[len(here) : -1], labels.index("")
    # After an end any state will do. After a time-out it is unknown: the row cannot teach.
    known = np.where(is_terminal, here, np.where(is_last, blank, here[following]))
    states_after = pd.Categorical.from_codes(np.where(given == blank, known, given), labels)
    name = f"({roles['next_stimulus'][0]}, completed)" if any(others) else "(the next row's)"
    _add(roles, "next_stimulus", name, states_after)


def _labels(roles: Roles, role: str) -> tuple[np.ndarray, list[str]]:
    """A code for each row, and the label of each code, which is empty if it has none."""
    parts = [roles.table.labels(column) for column in roles[role]]
    codes = combined([part for part, _ in parts], len(roles.table))
    cells_of = ([texts[part[row]] for part, texts in parts] for row in first_rows(codes))
    return codes, ["" if any(map(cells.is_miss, row)) else "_".join(row) for row in cells_of]


def _add(roles: Roles, role: str, name: str, values: Any) -> None:
    roles.mentioned.update(roles[role])
    roles.table = replace(roles.table, frame=roles.table.frame.assign(**{name: values}))
    roles.columns[role] = [name]
