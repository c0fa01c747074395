"""What the order of a sequential task's rows tells: where each step led, and which were last."""

from dataclasses import replace

import numpy as np

from kamin.data import cells
from kamin.data.roles import Roles, combined


def number_steps(roles: Roles, session: np.ndarray) -> bool:
    """Order a trial's rows by a column `step`, if that counts 1, 2, 3 or 0, 1, 2 within each."""
    table, column = roles.table, roles.table.find("step")
    if not column or not roles["trial"] or column in roles["trial"]:
        return len(roles["trial"]) > 1 and column == roles["trial"][-1]
    trial = combined([session, *(table.labels(c)[0] for c in roles["trial"])], len(table))
    steps, length = table.try_numbers(column)[0], np.bincount(trial)
    counting = (steps >= 0) & (steps - min(steps.min(), 1) < length[trial]) & (steps % 1 == 0)
    if length.max() == 1 or not counting.all():
        return False
    roles.columns["trial"] = [*roles["trial"], column]
    return True


def complete_steps(roles: Roles, order: np.ndarray, runs: list[np.ndarray]) -> None:
    """Fill in `truncated` and `next_stimulus`, for a model that reads them.

    Rows follow on from each other while they agree in all of `runs`.
    """
    wanted = {"truncated", "next_stimulus"} & roles.columns.keys()
    if not wanted or not roles["terminal"]:
        return
    table = roles.table
    is_last, following = np.empty(len(table), bool), np.empty(len(table), int)
    is_last[order] = np.diff(combined(runs, len(table))[order], append=-1) != 0
    following[order] = np.roll(order, -1)
    is_terminal = np.nan_to_num(table.numbers(roles["terminal"][0])) != 0
    if roles["truncated"]:
        is_last |= np.nan_to_num(table.numbers(roles["truncated"][0])) != 0
    elif "truncated" in wanted:
        _add(roles, "truncated", "(a trial's last step)", 1 * (is_last & ~is_terminal))
    if "next_stimulus" in wanted and len(roles["stimulus"]) == 1 >= len(roles["next_stimulus"]):
        given = _labels(roles, "next_stimulus")
        if (given == "").any():
            # After an end any state will do. After a time-out it is unknown: the row cannot teach.
            here = _labels(roles, "stimulus")
            known = np.where(is_terminal, here, np.where(is_last, "", here[following]))
            _add(roles, "next_stimulus", "(the next row's)", np.where(given == "", known, given))


def _labels(roles: Roles, role: str) -> np.ndarray:
    """Each row's label, which is empty if it has none."""
    if not roles[role]:
        return np.full(len(roles.table), "", object)
    codes, texts = roles.table.labels(roles[role][0])
    return np.asarray(np.array(["" if cells.is_miss(t) else t for t in texts], object)[codes])


def _add(roles: Roles, role: str, name: str, values: np.ndarray) -> None:
    roles.mentioned.update(roles[role])
    roles.table = replace(roles.table, frame=roles.table.frame.assign(**{name: values}))
    roles.columns[role] = [name]
