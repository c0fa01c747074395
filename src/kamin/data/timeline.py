"""Whose trial each row is, and in what order the trials were played."""

from dataclasses import dataclass

import numpy as np

from kamin.data import cells
from kamin.data.reading import option
from kamin.data.roles import Roles, combined, first_rows
from kamin.data.steps import complete_steps, number_steps


@dataclass(frozen=True)
class Timeline:
    """A code for each row of the table, and the rows in order of play."""

    subject: np.ndarray
    session: np.ndarray  # differs between subjects
    trial: list[np.ndarray]  # sort keys, the slowest first
    order: np.ndarray


def find_timeline(roles: Roles, carry: bool) -> Timeline:
    table, rows = roles.table, len(roles.table)
    subject = combined([_subject_codes(roles, column) for column in roles["subject"]], rows)
    for role in ("session", "trial"):
        for column in roles[role]:
            advice = f"Fill it in, or leave such rows out with {roles.filled_rows(column)}."
            table.refuse(table.blank(column), column, f"the {role} is missing. {advice}")
    sessions = [_session_key(roles, column, subject, carry) for column in roles["session"]]
    if roles.stated.get("session", "").lower() != "none" and len(table.files) > 1:
        sessions.append(table.file)
    session = combined([subject, *sessions], rows)
    has_steps = number_steps(roles, session)
    blocks = [table.order(column, session) for column in roles["trial"][:-1]]
    numbers = [_trial_key(roles, column, session) for column in roles["trial"][-1:]]
    slower = [*sessions, *_where_needed(blocks, numbers, session)]
    if carry:
        slower = _where_needed(slower, numbers, subject)
    keys = [subject, *slower, *numbers]
    order = np.arange(rows) if _is_sorted(keys) else np.lexsort(keys[::-1])
    complete_steps(roles, order, [session, *(blocks if has_steps else [])])
    return Timeline(subject, session, [*blocks, *numbers], order)


def _where_needed(
    keys: list[np.ndarray], numbers: list[np.ndarray], groups: np.ndarray
) -> list[np.ndarray]:
    """Sort keys, levelled in groups whose trial numbers never repeat: those tell the order."""
    if not keys or not numbers:
        return keys
    different = groups[first_rows(combined([groups, *numbers], len(groups)))]
    repeats = np.bincount(different) < np.bincount(groups)
    return [np.where(repeats[groups], key, 0) for key in keys]


def _subject_codes(roles: Roles, column: str) -> np.ndarray:
    table = roles.table
    codes, texts = table.texts(column)
    if "" in texts:
        problem = (
            "the subject is blank. Give every trial its subject, also under a merged cell, and "
            "delete a row of units or notes."
        )
        table.refuse(codes == texts.index(""), column, problem)
    first: dict[str, str] = {}
    for i, text in enumerate(texts):
        twin = first.setdefault(text if cells.is_numeral(text) else cells.label_key(text), text)
        if twin != text and "subject" not in roles.stated:
            table.refuse(
                codes == i,
                column,
                f"{{cell}} and {twin!r} may be one subject, spelled two ways. Correct the "
                f"spelling, or keep them apart with {option('--column', f'subject={column}')}.",
            )
    return codes


def _odd_one_out(roles: Roles, column: str) -> np.ndarray:
    """True for the words in a column that is mostly numbers."""
    codes, texts = roles.table.labels(column)
    words = np.array([not cells.is_numeral(text) for text in texts])[codes]
    return np.asarray(words & (words.mean() < 0.1))


def _session_key(roles: Roles, column: str, subject: np.ndarray, carry: bool) -> np.ndarray:
    if "session" not in roles.stated:
        roles.table.refuse(
            _odd_one_out(roles, column),
            column,
            "{cell} stands among numbered sessions. Correct it, or keep it as a session with "
            f"{option('--column', f'session={column}')}.",
        )
    return roles.table.order(column, subject, matters=carry)


def _trial_key(roles: Roles, column: str, session: np.ndarray) -> np.ndarray:
    """Numbers, or else dates or numbered labels such as t01."""
    table = roles.table
    numbers, bad = table.try_numbers(column)
    if not bad.any():
        return np.asarray(numbers)
    return table.order(column, session) if bad.all() else table.numbers(column)


def _is_sorted(keys: list[np.ndarray]) -> bool:
    tied = np.ones(len(keys[0]) - 1, bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
    return True
