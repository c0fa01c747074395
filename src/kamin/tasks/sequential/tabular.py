"""Finite tasks that are given as a list of transitions."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kamin.errors import InputError, listing, unknown
from kamin.tasks.sequential.finite import Finite, Moves, Phase, World

_FORM = "(state, action, next state, reward) or (state, action, next state, reward, probability)"
# What a table may call each part of a row, without case, spaces and underscores.
COLUMNS = {
    "state": ("state", "stimulus", "from"),
    "action": ("action", "choice"),
    "next_state": ("nextstate", "nextstimulus", "next", "to"),
    "reward": ("reward", "outcome"),
    "probability": ("probability", "prob", "p"),
}


class Tabular(Finite):
    """Any finite task, from rows of (state, action, next state, reward[, probability]).

    `transitions` is a list of rows, or a table or file with those columns.

    A state that has no rows of its own is terminal. `starts` is a state, a list of equally likely
    ones, or a dict of probabilities; by default it is the first row's state. For rules that change,
    give a list of such lists of rows, which take turns for `every` trials each.
    """

    transitions: Any = None
    starts: Any = None

    def _accept(self, name: str, value: Any) -> Any:
        return value if name in ("transitions", "starts") else super()._accept(name, value)

    def world(self) -> World:
        phases = _phases(self.transitions)
        rows = [row for phase in phases for row in phase]
        states = _numbered([*(row[0] for row in rows), *(row[2] for row in rows)])
        actions = _numbered(row[1] for row in rows)
        _check_spelling(states, {row[0] for row in rows})
        starts = np.zeros(len(states))
        for state, share in _shares(rows[0][0] if self.starts is None else self.starts).items():
            if state not in states:
                raise unknown("state to start in named", state, states)
            starts[states[state]] = share
        if not ((starts >= 0).all() and math.isclose(starts.sum(), 1, abs_tol=1e-6)):
            raise InputError("The probabilities of the starts must be 0 or more, and sum to 1.")
        return World(
            list(states), list(actions), [Phase(_moves(p, states, actions), starts) for p in phases]
        )


def _phases(given: Any) -> list[list[tuple[str, str, str, float, float]]]:
    try:
        if hasattr(given, "itertuples"):
            found = find_columns(given)
            chances = given[found["probability"]].fillna(1) if "probability" in found else 1
            given = given[[found[part] for part in list(COLUMNS)[:4]]].assign(_chance=chances)
            given = given.itertuples(index=False, name=None)
        rows = list(given)
        is_nested = np.ndim(np.array(rows[0], object)) > 1 or isinstance(rows[0][0], list)
        return [list(map(_row, phase)) for phase in (rows if is_nested else [rows])]
    except (IndexError, KeyError, TypeError):
        raise InputError(
            f"transitions is a list of rows {_FORM}, or a DataFrame with the columns state, "
            "action, next_state, reward and, if needed, probability."
        ) from None


def find_columns(names: Iterable[Any]) -> dict[str, Any]:
    """The column for each part of a row that a table has."""
    keys = {re.sub(r"[\W_]", "", str(name).lower()): name for name in names}
    for key in {"terminal", "terminated", "done"} & keys.keys():
        raise InputError(
            f"A trial ends in any state that has no rows of its own. Leave out the column "
            f"{keys[key]!r}, and the rows that start from such states."
        )
    return {part: keys[k] for part, usual in COLUMNS.items() for k in usual[::-1] if k in keys}


def _label(given: Any) -> str:
    """As text. A blank in a table's column turns its 1 into 1.0."""
    return str(int(given) if isinstance(given, float) and given.is_integer() else given).strip()


def _check_spelling(states: Iterable[str], with_rows: set[str]) -> None:
    """A misspelled next state has no rows, and so would pass for a terminal one."""
    spelled = {state.casefold(): state for state in with_rows}
    for state in states:
        if state not in with_rows and (twin := spelled.get(state.casefold())):
            raise InputError(f"The states {state!r} and {twin!r} differ only in case. Rename one.")


def _row(row: Any) -> tuple[str, str, str, float, float]:
    try:
        state, action, following, reward, probability = (*row, 1) if len(row) == 4 else row
        if math.isfinite(float(reward)) and 0 <= float(probability) <= 1:
            labels = _label(state), _label(action), _label(following)
            return *labels, float(reward), float(probability)
    except (TypeError, ValueError):
        pass
    raise InputError(f"The transition {row} must be {_FORM}, with a probability from 0 to 1.")


def _numbered(labels: Iterable[str]) -> dict[str, int]:
    return {label: i for i, label in enumerate(dict.fromkeys(labels))}


def _shares(starts: Any) -> dict[str, float]:
    if isinstance(starts, Mapping):
        return {_label(state): share for state, share in starts.items()}
    shares: dict[str, float] = defaultdict(float)
    for state in (several := starts if isinstance(starts, list) else [starts]):
        shares[_label(state)] += 1 / len(several)
    return shares


def _moves(rows: list[Any], states: dict[str, int], actions: dict[str, int]) -> Moves:
    state, action, following = (
        np.array([numbers[row[i]] for row in rows])
        for i, numbers in enumerate([states, actions, states])
    )
    reward, probability = np.array([row[3:] for row in rows]).T
    totals = np.zeros((len(states), len(actions)))
    np.add.at(totals, (state, action), probability)
    is_end = np.bincount(state, minlength=len(states)) == 0
    for s, a in np.argwhere((np.abs(totals - 1) > 1e-6) & ~is_end[:, None]):
        raise InputError(
            f"The probabilities of action {list(actions)[a]!r} in state {list(states)[s]!r} sum to "
            f"{totals[s, a]:g}, not 1. Every state that is not terminal needs each of "
            f"{listing(actions)}; one that is not possible there can lead back to the same state."
        )
    own = state, action, following, probability / totals[state, action], reward, is_end[following]
    end, each = np.nonzero(is_end[:, None].repeat(len(actions), axis=1))
    stays = np.broadcast_arrays(end, each, end, 1.0, 0.0, True)
    return Moves(*map(np.concatenate, zip(own, stays, strict=True)))


class Maze(Finite):
    """The A/B/C maze of Dayan and Abbott: two turns, to rewards of 0, 5, 2 and 0."""

    rewards: Any = (0.0, 5.0, 2.0, 0.0)

    def world(self) -> World:
        ends = zip("BBCC", ["left", "right"] * 2, ["end"] * 4, self.rewards, strict=True)
        return Tabular(transitions=[("A", "left", "B", 0), ("A", "right", "C", 0), *ends]).world()

    def check(self) -> None:
        super().check()
        if np.shape(self.rewards) != (4,):
            raise InputError("rewards needs four numbers: left and right at B, and then at C.")
