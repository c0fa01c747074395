"""Which options are on offer on each row, and which of them a response picked."""

import numpy as np
import pandas as pd

from kamin.core.columns import Column, Offered
from kamin.data.encoding import JOIN, Encoded, recoded
from kamin.data.options import MOST_ONE_HOT_LABELS, as_list, option
from kamin.data.roles import Roles
from kamin.errors import InputError, listing
from kamin.io import cells


def label_sets(codes: np.ndarray, groups: np.ndarray, labels: int) -> np.ndarray:
    """Number the labels so that two share a number if a chain of groups connects them."""
    groups, codes = np.divmod(pd.unique((groups * labels + codes)[codes >= 0]), labels)
    sets = np.arange(labels)
    while True:
        lowest = np.full(groups.max(initial=0) + 1, labels)
        np.minimum.at(lowest, groups, sets[codes])
        if (sets[codes] == lowest[groups]).all():
            return sets
        np.minimum.at(sets, codes, lowest[groups])


def encode_offer(
    encoded: Encoded, roles: Roles, name: str, choice: str, session: np.ndarray
) -> None:
    """Add the offer to the encoded columns. `session` numbers each subject's sessions."""
    mask, scope = None, roles.stated.get(name, "").lower()
    if roles[name]:
        mask = _offer_from_columns(encoded, roles, name, choice)
    elif scope in ("session", "stimulus"):
        if scope == "stimulus" and not roles["stimulus"]:
            raise InputError("--column offered=stimulus also needs --column stimulus=NAME.")
        groups = session if scope == "session" else encoded.values["stimulus"] + 1
        chosen = encoded.values[choice]
        # An option that a session never chose is still on offer if it goes with those it did.
        sets = label_sets(chosen, groups, len(encoded.columns[choice].labels))
        set_of_group = np.full(groups.max() + 1, -1)
        set_of_group[groups[chosen >= 0]] = sets[chosen[chosen >= 0]]
        mask = set_of_group[groups, None] == sets
    labels = encoded.columns[choice].labels
    if mask is None or mask[encoded.values[choice] >= 0].all():
        encoded.columns[name] = Column(name, Offered(), labels, absent=True)
    else:
        encoded.put(name, Offered(), list(labels), mask | ~mask.any(axis=1, keepdims=True))


def _is_split(roles: Roles, name: str) -> bool:
    return roles.stated.get(name, "").startswith("split:")


def _picks(encoded: Encoded, roles: Roles, name: str) -> tuple[str, ...]:
    """The choice that picks each option in turn, if the column is one of the model's own."""
    kind = encoded.columns[name].kind
    is_own = name not in roles.stated and roles.has_own_name(name, kind)
    return kind.picks if isinstance(kind, Offered) and is_own else ()


def _offer_from_columns(encoded: Encoded, roles: Roles, name: str, choice: str) -> np.ndarray:
    """The mask of options on offer. The choice is recoded as the option that it picked."""
    table, said = roles.table, encoded.columns[choice]
    shown = []
    for column in roles[name]:
        codes, texts = table.labels(column)
        is_split = _is_split(roles, name) or _picks(encoded, roles, name)
        split = cells.label_parts if is_split else lambda text: text.split(JOIN)
        parts = [[] if cells.is_miss(text) else split(text) for text in texts]
        if picks := _picks(encoded, roles, name):
            odd = np.array([len(part) != len(picks) for part in parts])[codes]
            table.refuse(
                odd & (encoded.values[choice] >= 0),
                column,
                f"{{cell}} must name the {len(picks)} options on offer, as 12 does. Correct it, or "
                "leave such rows out with --where.",
            )
        for i in range(max(map(len, parts))):
            shown.append((codes, [part[i] if i < len(part) else "" for part in parts]))
    spelling = {cells.label_key(word): word for _, words in shown for word in words if word}
    options = cells.sorted_labels(list(spelling.values()))
    if choice in encoded.declared and set(options) <= set(said.labels):
        options = list(said.labels)
    if not 0 < len(options) <= MOST_ONE_HOT_LABELS:
        raise InputError(
            f"{table.name}: the offered columns {listing(roles[name])} name {len(options):,} "
            f"options, but must name from 1 to {MOST_ONE_HOT_LABELS:,}. Check --column offered."
        )
    keys = list(map(cells.label_key, options))
    slots = np.stack([recoded(c, list(map(cells.label_key, w)), keys) for c, w in shown], axis=1)
    mask = np.zeros((len(table), len(options) + 1), bool)
    np.put_along_axis(mask, slots, True, axis=1)
    picked = _picked(encoded, roles, name, choice, slots, keys)
    encoded.put(choice, said.kind, options, picked)
    encoded.declared.add(choice)
    return mask[:, :-1]


def _picked(
    encoded: Encoded, roles: Roles, name: str, choice: str, slots: np.ndarray, keys: list[str]
) -> np.ndarray:
    """The option chosen on each row, whether the choice is its label, its position or a key."""
    table, codes = roles.table, encoded.values[choice]
    said = list(map(cells.label_key, encoded.columns[choice].labels))

    def at_positions(positions: list[str]) -> np.ndarray:
        position = recoded(codes, said, positions)
        return np.where(position >= 0, slots[np.arange(len(slots)), position], -1)

    parts = [part.rpartition(":") for part in as_list(roles.stated.get(name))]
    if picks := _picks(encoded, roles, name):
        readings = [at_positions(list(picks))]
        table.refuse(
            (codes >= 0) & (readings[0] < 0),
            roles[choice][0],
            f"this model reads the choice as {listing(picks)}, for the options of column "
            f"{roles[name][0]!r} in turn, so {{cell}} has no meaning. Recode it with --column "
            f"{choice}=EXPRESSION, or declare a miss with --missing.",
        )
    elif parts and all(key for key, _, _ in parts) and not _is_split(roles, name):
        readings = [at_positions([cells.label_key(key) for key, _, _ in parts])]
    else:
        label = recoded(codes, said, keys)
        readings = [np.where((slots == label[:, None]).any(axis=1), label, -1)]
        if choice not in encoded.declared:
            count = slots.shape[1]
            readings += [at_positions([str(i + first) for i in range(count)]) for first in (1, 0)]
    failures = [(codes >= 0) & (reading < 0) for reading in readings]
    example = ",".join(f"KEY{i + 1}:{column}" for i, column in enumerate(roles[name]))
    by_key = option("--column", f"offered={example}")
    table.refuse(
        min(failures, key=np.sum),
        roles[choice][0],
        "{cell} is not one of the options on offer. Declare a miss with --missing, or say which "
        f"response picks which column: {by_key}.",
    )
    first, *others = [r for r, failed in zip(readings, failures, strict=True) if not failed.any()]
    for other in others:
        table.refuse(
            first != other,
            roles[choice][0],
            "{cell} could be a label or a position. For a label, add "
            f"{option('--options', ','.join(keys))}. For a position, write {by_key}.",
        )
    return first.astype(np.int32)
