"""Whose trial each row is, and in what order the trials were played."""

from dataclasses import dataclass

import numpy as np

from kamin.data.dates import WAYS, date_readings
from kamin.data.moves import complete_steps, number_steps
from kamin.data.options import option
from kamin.data.order import Order, find_order
from kamin.data.roles import Roles, combined, first_rows, varies_within
from kamin.errors import InputError
from kamin.io import cells


@dataclass(frozen=True)
class Timeline:
    """A code for each row of the table, and the rows in order of play."""

    subject: np.ndarray
    session: np.ndarray  # differs between subjects
    trial: list[np.ndarray]  # sort keys, the slowest first
    order: np.ndarray
    order_doubt: str  # why the order of sessions is only the likeliest, if it is


def find_timeline(roles: Roles, carry: bool) -> Timeline:
    table, rows = roles.table, len(roles.table)
    subject = combined([_subject_codes(roles, column) for column in roles["subject"]], rows)
    for role in ("session", "trial"):
        for column in roles[role]:
            advice = f"Fill it in, or leave such rows out with {roles.filled_rows(column)}."
            table.refuse(table.blank(column), column, f"the {role} is missing. {advice}")
    _check_stated_dates(roles)
    sessions, doubt = _session_keys(roles, subject)
    is_one_session = roles.stated.get("session", "").lower() == "none"
    if doubt and (carry or is_one_session):
        raise InputError(doubt)
    session = subject if is_one_session else combined([subject, *sessions], rows)
    has_steps = number_steps(roles, session)
    blocks = [_sure_key(roles, column, session) for column in roles["trial"][:-1]]
    numbers = [_trial_key(roles, column, session) for column in roles["trial"][-1:]]
    slower = [*sessions, *_where_needed(blocks, numbers, session)]
    if carry:
        slower = _where_needed(slower, numbers, subject)
    keys = [subject, *slower, *numbers]
    order = np.arange(rows) if _is_sorted(keys) else np.lexsort(keys[::-1])
    complete_steps(roles, order, [session, *(blocks if has_steps else [])])
    return Timeline(subject, session, [*blocks, *numbers], order, doubt)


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


def _session_keys(roles: Roles, subject: np.ndarray) -> tuple[list[np.ndarray], str]:
    """The sort keys of the sessions and files, and any doubt about their dates."""
    table = roles.table
    keys: list[np.ndarray] = []
    doubts = []
    for column in roles["session"]:
        if "session" not in roles.stated:
            table.refuse(
                _odd_one_out(roles, column),
                column,
                "{cell} stands among numbered sessions. Correct it, or keep it as a session with "
                f"{option('--column', f'session={column}')}.",
            )
        order = find_order(table, column, subject, roles.date_ways.get(column))
        if _is_doubted(order, keys, subject):
            doubts.append(_date_doubt(roles, "session", column, order))
        keys.append(order.keys)
    # Trial numbers alone order the files of one session.
    is_one_session = roles.stated.get("session", "").lower() == "none"
    if len(table.files) > 1 and not (is_one_session and roles["trial"]):
        column = table.from_path["file"]
        order = find_order(table, column, combined([subject, *keys], len(table)), as_given=True)
        if order.unclear_row is not None:
            doubts.append(_date_doubt(roles, "session", column, order))
        keys += [order.keys, table.file]
    return keys, next(iter(doubts), "")


def _is_doubted(order: Order, slower: list[np.ndarray], subject: np.ndarray) -> bool:
    """Unclear dates do not matter if earlier columns already tell the sessions apart."""
    if order.unclear_row is None:
        return False
    return varies_within(order.keys, combined([subject, *slower], len(subject)))


def _date_doubt(roles: Roles, role: str, column: str, order: Order) -> str:
    table, row = roles.table, int(order.unclear_row or 0)
    cell = cells.as_text(table.frame[column].iloc[row])
    start = f"{table.place(row)}, column {column!r}: {cell!r}"
    if not set(order.ways) <= set(WAYS):
        return f"{start} may lie before or after a new year. Write the dates as 2024-01-31."
    columns = list(dict.fromkeys([*roles[role], column]))
    remedies = []
    for way in order.ways:
        stated = ",".join(f"{way}:{name}" if name == column else name for name in columns)
        remedies.append(f"if {WAYS[way]}, use {option('--column', f'{role}={stated}')}")
    first = "its day or its month" if "ymd" not in order.ways else "its day, month or year"
    return f"{start} could have {first} first, and that changes the order: {'; '.join(remedies)}."


def _sure_key(roles: Roles, column: str, session: np.ndarray) -> np.ndarray:
    order = find_order(roles.table, column, session, roles.date_ways.get(column))
    if order.unclear_row is not None:
        raise InputError(_date_doubt(roles, "trial", column, order))
    return order.keys


def _check_stated_dates(roles: Roles) -> None:
    for column, way in roles.date_ways.items():
        labels = roles.table.texts(column)[1]
        if not date_readings(labels, way):
            bad = np.array([not date_readings([label], way) for label in labels])
            problem = f"{{cell}} holds no date in which {WAYS[way]}. Correct it, or drop {way}:."
            roles.table.refuse(bad[roles.table.texts(column)[0]], column, problem)


def _trial_key(roles: Roles, column: str, session: np.ndarray) -> np.ndarray:
    """Numbers, or else dates or numbered labels such as t01."""
    table = roles.table
    numbers, bad = table.try_numbers(column)
    if bad.all() or column in roles.date_ways:
        return _sure_key(roles, column, session)
    return table.numbers(column) if bad.any() else np.asarray(numbers)


def _is_sorted(keys: list[np.ndarray]) -> bool:
    tied = np.ones(len(keys[0]) - 1, bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
    return True
