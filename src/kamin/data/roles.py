"""Which column plays which role: as the user says, or by its usual name."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kamin.core.columns import GAINS, LOSSES, Block, Kind, Number, Numbers, is_optional
from kamin.data.dates import WAYS
from kamin.data.expressions import evaluate, with_methods
from kamin.data.misses import coded_cells, is_two_valued, miss_codes, takes_codes
from kamin.data.options import Reading, as_list, option
from kamin.data.syntax import columns_of, parse
from kamin.errors import InputError, counted, listing, unknown
from kamin.io.cells import first_seen
from kamin.io.sheets import name_key
from kamin.io.table import Table

STRUCTURE = ("subject", "session", "trial", "forced", "probe")
USUAL_NAMES = {
    "subject": (
        "subjID subj sub subject_id sub_id participant participant_id ppt pid id user user_id "
        "animal animal_id mouse mouse_id rat rat_id monkey"
    ),
    "session": "session_id sess ses",
    "trial": "trial_num trial_number trial_no trial_nr trial_index n_trial trials.thisN",
    "choice": "choices action response resp chosen key_resp.keys",
    "outcome": "outcomes reward rewards rewarded feedback us ucs shock",
    "stimulus": "stim pair cue context",
    "cues": "cue cs cs_type stimulus stim",
    "response": "rating expectancy scr dv",
    "rt": "response_time reaction_time key_resp.rt",
}


def usual_keys(role: str) -> set[str]:
    return {name_key(name) for name in (role, *USUAL_NAMES.get(role, "").split())}


@dataclass
class Roles:
    """The rows in use, and the columns of each role. An expression becomes a column."""

    table: Table
    columns: dict[str, list[str]] = field(default_factory=dict)
    stated: dict[str, str] = field(default_factory=dict)  # what the user said of each role
    mentioned: set[str] = field(default_factory=set)  # columns that an option names
    sources: dict[str, list[str]] = field(default_factory=dict)  # the columns of each expression
    coded: dict[str, np.ndarray] = field(default_factory=dict)  # where an expression met a code
    selected_by: list[str] = field(default_factory=list)  # the columns that `where` names
    date_ways: dict[str, str] = field(default_factory=dict)  # as in session=dmy:date

    def __getitem__(self, role: str) -> list[str]:
        return self.columns.get(role, [])

    @property
    def unused(self) -> list[str]:
        used = {column for columns in self.columns.values() for column in columns}
        return [column for column in self.table.frame if column not in used]

    def has_own_name(self, role: str, kind: Kind) -> bool:
        """Whether a role's column is named, and so coded, as in the model's own files."""
        return len(self[role]) == 1 and name_key(self[role][0]) in map(name_key, kind.names)

    def behind(self, column: str) -> list[str]:
        """The columns of the user's own table that a column comes from."""
        return self.sources.get(column, [column])

    def left_blank(self, column: str) -> np.ndarray:
        """True where a column is blank, other than through a code of `--missing`."""
        blank = self.table.blank(column)
        if column in self.coded:
            return np.asarray(blank & ~self.coded[column])
        return blank

    def written(self, column: str, methods: Mapping[str, str]) -> str:
        """A column as an expression, with a method after some of those behind it."""
        if column in self.sources:
            return with_methods(self.table, column, methods)
        return f"`{column}`{methods.get(column, '')}"

    def is_filled(self, column: str) -> str:
        """An expression that is true where a column is not blank."""
        return " and ".join(f"`{source}`.notna()" for source in self.behind(column))

    def filled_rows(self, column: str) -> str:
        """The option that leaves out the rows where a column is blank."""
        return option("--where", self.is_filled(column))


def expected_names(kinds: Mapping[str, Kind], reading: Reading) -> set[str]:
    """The names that mark a row as the header."""
    names = {key for role in (*STRUCTURE, *kinds) for key in usual_keys(role)}
    names |= {name_key(name) for kind in kinds.values() for name in kind.names}
    if any(isinstance(kind, Number) and kind.net for kind in kinds.values()):
        names |= {*GAINS, *LOSSES}
    for given in reading.get("columns", {}).values():
        for text in as_list(given):
            names |= {name_key(word) for word in (text, *re.findall(r"[\w.]+", text))}
    return names


def find_roles(table: Table, kinds: Mapping[str, Kind], reading: Reading, model: str) -> Roles:
    """Select the rows, and then map every role that the model reads."""
    roles = Roles(table)
    if where := reading.get("where"):
        _select(roles, where)
    wanted = (*STRUCTURE, *kinds)
    for role, given in reading.get("columns", {}).items():
        text = ",".join(as_list(given)) if not isinstance(given, str) else given.strip()
        role = role.strip() if role.strip() in wanted else role.strip().lower()
        roles.stated[role] = text = text or "none"
        if text.lower() != "none":
            if role not in wanted:
                raise unknown(f"role that {model} reads named", role, wanted)
            roles.columns[role] = _stated_columns(roles, role, text, kinds.get(role), reading)
    for role in wanted:
        if role not in roles.stated and role in table.from_path:
            roles.columns[role] = [table.from_path[role]]
    for role, kind in kinds.items():
        is_open = role not in roles.stated and role not in roles.columns
        if is_open and (own := _first_named(roles, role, kind.names) or _net(roles, role, kind)):
            roles.columns[role] = own
    for role in wanted:
        if role not in roles.stated and role not in roles.columns:
            roles.columns[role] = _by_name(roles, role, others=set(wanted) - {role})
            if isinstance(kinds.get(role), Numbers):
                roles.columns[role] = [c for c in table.frame if c.lower().startswith(f"{role}_")]
        if not roles[role] and not is_optional(role, kinds.get(role)):
            raise no_column(table, role)
    for role, kind in kinds.items():
        if isinstance(kind, Block):
            _place_blocks(roles, roles[role], kind.resets)
    return roles


def _first_named(roles: Roles, role: str, names: Collection[str]) -> list[str]:
    found = filter(None, (roles.table.matching({name_key(name)}) for name in names))
    return _only(roles.table, role, next(found, []))


def _net(roles: Roles, role: str, kind: Kind) -> list[str]:
    """The gain less the loss, as a new column, if the model takes that and the table has both."""
    if not (isinstance(kind, Number) and kind.net):
        return []
    parts = _first_named(roles, role, GAINS) + _first_named(roles, role, LOSSES)
    if len(parts) < 2:
        return []
    gains, _ = map(roles.table.numbers, parts)
    roles.table.refuse(
        gains < 0,
        parts[0],
        "the gain is {cell}. If this column already has the losses taken off, use "
        f"{option('--column', f'{role}={parts[0]}')}.",
    )
    names = (name if name.isidentifier() else f"`{name}`" for name in parts)
    text = "{} - {}.abs()".format(*names)
    _add_expression(roles, text, keep_blanks=True)
    return [text]


def _place_blocks(roles: Roles, blocks: list[str], resets: bool) -> None:
    """Make blocks sessions, or part of the order of trials, unless the user has done either."""
    if set(blocks) & {*roles["session"], *roles["trial"]}:
        return
    if resets:
        roles.columns["session"] = roles["session"] + blocks
    elif roles["trial"]:
        roles.columns["trial"] = blocks + roles["trial"]


def no_column(table: Table, role: str) -> InputError:
    if table.find("steps") and table.find("total_outcome"):
        return InputError(
            f"{table.name} has a row for each trial, and a model needs one for each step. "
            "Simulate it with --rows steps."
        )
    return InputError(
        f"{table.name} has no column for the {role}. Name it with --column {role}=NAME. "
        f"The columns are: {listing(table.frame, 40)}."
        + """ For one cue on every trial, use --column "cues='A'".""" * (role == "cues")
        + """ To end each trial at its reward, use --column "terminal=reward > 0"."""
        * (role == "terminal")
    )


def _select(roles: Roles, where: str) -> None:
    keep, columns = evaluate(roles.table, where, held_labels=True)
    if not keep.dropna().isin([True, False]).all():
        raise InputError(f"--where {where!r} must be true or false on each row, as in 'rt > 0.2'.")
    keep = keep.isin([True]).to_numpy(bool)
    if not keep.any():
        held = "; ".join(f"{c} holds {listing(roles.table.texts(c)[1], 6)}" for c in columns)
        raise InputError(f"--where {where!r} leaves no rows of {roles.table.name}: {held}.")
    if not keep.all():
        roles.table.notes.append(f"Left out {counted(int((~keep).sum()), 'row')} by --where.")
    roles.table = roles.table.take(keep)
    roles.mentioned.update(columns)
    roles.selected_by = columns


def _stated_columns(
    roles: Roles, role: str, text: str, kind: Kind | None, reading: Reading
) -> list[str]:
    table = roles.table
    if role == "offered" and text.lower() in ("session", "stimulus"):
        return []
    names = [text] if table.find(text) else as_list(text)
    if role == "offered" or re.search(r"\b(letters|whole):", text):
        names = [name.rpartition(":")[2] if not table.find(name) else name for name in names]
    ways = {}
    for i, name in enumerate(names):
        way, _, rest = name.partition(":")
        if role in ("session", "trial") and way in WAYS and not table.find(name):
            names[i], ways[i] = rest, way
    names = [table.from_path.get(name, name) if not table.find(name) else name for name in names]
    if all(table.find(name) or re.fullmatch(r"[\w. ]+", name) for name in names):
        columns = [table.require(name) for name in names]
        roles.date_ways |= {columns[i]: way for i, way in ways.items()}
        return columns
    misses = {}
    if kind is not None and takes_codes(kind) and (codes := miss_codes(reading)):
        sources = response_sources(table, columns_of(parse(table, text)), reading)
        misses = coded_cells(table, sources, codes, kind)
    if misses:
        roles.coded[text] = np.any(list(misses.values()), axis=0)
    _add_expression(roles, text, role not in ("forced", "probe"), misses)
    return [text]


def response_sources(table: Table, columns: list[str], reading: Reading) -> list[str]:
    """Of the columns behind a response, those in which a miss may be marked.

    A subject 0, a loss of -1 or a side 0 is no miss, even where it helps to tell the choice.
    """
    if len(columns) == 1:
        return columns
    others = set()
    for role in (*STRUCTURE, "outcome", "stimulus"):
        others |= set(table.matching(usual_keys(role)))
        stated = as_list(reading.get("columns", {}).get(role))
        others |= set(filter(None, map(table.find, stated)))
    return [c for c in columns if c not in others and not is_two_valued(table, c)]


def _add_expression(
    roles: Roles, text: str, keep_blanks: bool, misses: Mapping[str, np.ndarray] | None = None
) -> None:
    values, columns = evaluate(roles.table, text, keep_blanks, misses=misses)
    if values.dtype == bool:
        values = values.astype(int)
    roles.table = replace(roles.table, frame=roles.table.frame.assign(**{text: values}))
    roles.mentioned.update(columns)
    roles.sources[text] = columns


def _by_name(roles: Roles, role: str, others: Collection[str]) -> list[str]:
    # A column that orders the trials may still be a model's own, as in session=visit,cue.
    table, free = (
        roles.table,
        roles.unused + (roles["session"] + roles["trial"]) * (role not in STRUCTURE),
    )
    found = [c for c in table.matching(usual_keys(role) - set(others)) if c in free]
    if role == "subject":
        found = [c for c in found if name_key(c) != "id" or not _numbers_rows(table, c)]
    exact = [column for column in table.matching({role}) if column in free]
    if role == "trial" and exact:
        found = exact
    return _only(table, role, sorted(found, key=lambda column: column not in exact))


def _only(table: Table, role: str, found: list[str]) -> list[str]:
    """The first of a role's candidates, if it makes no difference which is taken."""
    if len(found) > 1 and not _alike(table, found, as_groups=role in STRUCTURE):
        options = " or ".join(option("--column", f"{role}={column}") for column in found)
        raise InputError(
            f"{table.name}: {len(found)} columns could be the {role}. Choose with {options}."
        )
    return found[:1]


def _numbers_rows(table: Table, column: str) -> bool:
    """Whether a column differs on every row of a file, as a database's key does."""
    codes = pd.factorize(table.frame[column])[0]
    different = combined([table.file, codes], len(table)).max() + 1
    return bool(different == len(table) > len(table.files))


def _alike(table: Table, columns: list[str], as_groups: bool) -> bool:
    """Whether it makes no difference which of the columns is taken."""
    (codes, texts), *rest = map(table.texts, columns)
    return all(np.array_equal(codes, c) and (as_groups or texts == t) for c, t in rest)


def combined(keys: list[np.ndarray], rows: int) -> np.ndarray:
    """One code for each combination of codes, in order of first appearance."""
    codes = None
    for key in keys:
        key = pd.factorize(key)[0] if key.dtype.kind == "f" else key
        codes = first_seen(key if codes is None else codes * (int(key.max()) + 2) + key)[0]
    return np.zeros(rows, np.int64) if codes is None else codes


def first_rows(codes: np.ndarray) -> np.ndarray:
    """The first row of each code from 0 up."""
    first = np.zeros(codes.max() + 1, np.int64)
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)[::-1]
    first[codes[starts]] = starts
    return first


def varies_within(codes: np.ndarray, groups: np.ndarray) -> bool:
    return bool((codes != codes[first_rows(groups)][groups]).any())
