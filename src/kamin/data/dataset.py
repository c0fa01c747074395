"""A trial table, read for one model's columns and ready for the engine."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kamin.core.columns import Choice, Column, Cues, Label, Number, Occasional, Offered, Response
from kamin.core.model import Model
from kamin.data import assumptions
from kamin.data.checks import check_reading
from kamin.data.cues import encode_cues
from kamin.data.description import Description
from kamin.data.draft import Draft, without_files
from kamin.data.encoding import Encoded, encode, first_choice
from kamin.data.ignored import ignored_roles
from kamin.data.offers import encode_offer
from kamin.data.options import Reading, as_stored, option, settle
from kamin.data.roles import Roles, combined, expected_names, find_roles, first_rows, varies_within
from kamin.data.timeline import Timeline, find_timeline
from kamin.errors import InputError, counted, listing
from kamin.io import cells
from kamin.io.read_table import read_table
from kamin.io.table import Table


@dataclass(frozen=True)
class Dataset:
    """Trials in order of play. Every array has one entry for each trial, unless it says otherwise.

    A *sequence* is a run of trials from one fresh start. A *cell* is a subject, or a subject's
    level of `by`: it has one set of parameters. A *unit* is the cells that must be fitted
    together because they share a sequence, and a cell's *slot* is its place in its unit.
    """

    table: Table  # every input row
    rows: np.ndarray  # each trial's row in `table`
    columns: tuple[Column, ...]
    values: dict[str, np.ndarray]  # a missing label is -1 and a missing number is 0
    missing: dict[str, np.ndarray]
    scored: np.ndarray  # where any response is
    learns: np.ndarray
    missed: np.ndarray
    sequence: np.ndarray
    cell: np.ndarray
    cells: pd.DataFrame  # the subject and levels of each cell
    unit: np.ndarray  # of each cell
    slot: np.ndarray  # of each cell
    roles: dict[str, list[str]]
    sessions: int
    notes: list[str]
    reading: dict[str, Any]  # the options that it was read with, as a record stores them
    carry: bool = False
    order_doubt: str = ""  # why the order of a subject's sessions is only the likeliest, if it is

    @property
    def scored_per_cell(self) -> np.ndarray:
        return np.bincount(self.cell[self.scored], minlength=len(self.cells))

    def digest(self) -> str:
        """A hash of the trials as they were read."""
        digest = hashlib.sha256(self.cells.to_csv(lineterminator="\n").encode())
        for array in (*self.values.values(), self.scored, self.learns, self.sequence, self.cell):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def response_masks(self, responses: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
        """For each response of a model, under its first name: the trials on which it is scored."""
        masks = {}
        for names in responses:
            masks[names[0]] = self.scored
            for name in self.missing.keys() & names:
                masks[names[0]] = masks[names[0]] & ~self.missing[name]
        return masks

    def description(self) -> Description:
        return Description(
            source=self.table.name,
            rows=len(self.table),
            subjects=int(self.cells["subject"].nunique()),
            sessions=self.sessions,
            carry=self.carry,
            scored=int(self.scored.sum()),
            missed=int(self.missed.sum()),
            not_scored=int((~self.scored & ~self.missed).sum()),
            not_teaching=int((~self.learns & ~self.missed).sum()),
            roles=self.roles,
            labels={
                column.name: list(column.labels)
                for column in self.columns
                if isinstance(column.kind, Label | Cues) and not column.absent
            },
            notes=self.notes,
        )


def open_table(data: Any, models: Sequence[Model], reading: Reading) -> Table:
    settle(reading)
    kinds = {name: kind for model in models for name, kind in model.kinds.items()}
    table = read_table(data, expected_names(kinds, reading), reading)
    return replace(table, ignored=ignored_roles(table, models, reading))


def read_dataset(table: Table, model: Model, reading: Reading, by: Sequence[str] = ()) -> Dataset:
    """Find the roles, order the trials and encode them, or stop if the table is ambiguous."""
    roles = find_roles(table, model.kinds, reading, type(model).__name__)
    _drop_other_rows(roles, model)
    carry = bool(reading.get("carry"))
    timeline = find_timeline(roles, carry)
    restarts = timeline.subject if carry else timeline.session
    encoded = encode(roles, model.kinds, reading)
    for name, kind in model.kinds.items():
        if isinstance(kind, Offered):
            encode_offer(encoded, roles, name, str(first_choice(model.kinds)), timeline.session)
        elif isinstance(kind, Cues):
            encode_cues(encoded, roles, name, int(np.bincount(restarts).max()))
        elif isinstance(kind, Response) and roles[name]:
            bad, needed = model.impossible(encoded.values[name])
            problem = f"this model's noise needs a response that is {needed}, not {{cell}}."
            roles.table.refuse(
                bad, roles[name][0], f"{problem} Transform it, or choose another noise."
            )
    levels = _levels(roles, timeline, by)
    check_reading(Draft(roles, timeline, encoded, list(levels), _flag(roles, "probe"), reading))
    missing = {name: encoded.missing(name) for name in encoded.values}
    scored, learns, missed = _flags(roles, model, encoded, missing)
    _check_assumptions(roles, model, encoded, ~missed, learns)

    # A table that is in order needs no copies.
    order = timeline.order if (timeline.order[1:] < timeline.order[:-1]).any() else slice(None)
    sequence = np.cumsum(np.diff(restarts[order], prepend=restarts[order][0]) != 0)
    cell = combined(
        [key[order] for key in (timeline.subject, *(c for c, _ in levels.values()))], len(sequence)
    )
    first = timeline.order[first_rows(cell)]
    labels = {"subject": _joined_text(roles.table, roles["subject"], first)}
    labels |= {name: np.array(texts)[codes[first]] for name, (codes, texts) in levels.items()}
    shared = varies_within(cell, sequence)
    unit = timeline.subject[first] if shared else np.arange(len(first))
    return Dataset(
        table=table,
        rows=roles.table.frame.index.to_numpy()[order],
        columns=tuple(encoded.columns.values()),
        values={
            name: np.array(v[order])
            if isinstance(model.kinds[name], Occasional)
            else np.nan_to_num(v[order])
            for name, v in encoded.values.items()
        },
        missing={name: gaps[order] for name, gaps in missing.items() if gaps.any()},
        scored=scored[order],
        learns=learns[order],
        missed=missed[order],
        sequence=sequence,
        cell=cell,
        cells=pd.DataFrame(labels),
        unit=unit,
        slot=np.arange(len(unit)) - first_rows(unit)[unit],
        roles={role: columns for role, columns in roles.columns.items() if columns},
        sessions=int(timeline.session.max()) + 1,
        notes=list(dict.fromkeys([*table.notes, *_order_notes(roles, timeline, carry)])),
        reading=as_stored(reading),
        carry=carry,
        order_doubt=timeline.order_doubt,
    )


def _order_notes(roles: Roles, timeline: Timeline, carry: bool) -> list[str]:
    """The order of one subject's sessions, where a result rests on it or it is in doubt."""
    if timeline.session.max() == timeline.subject.max() or not (carry or timeline.order_doubt):
        return []
    in_order = timeline.order[np.sort(first_rows(timeline.session[timeline.order]))]
    busiest = np.bincount(timeline.subject[in_order]).argmax()
    rows = in_order[timeline.subject[in_order] == busiest]
    columns = roles["session"] or [roles.table.from_path["file"]]
    subject = _joined_text(roles.table, roles["subject"], rows)[0]
    sessions = listing(_joined_text(roles.table, columns, rows), 6)
    notes = [f"Sessions of subject {subject}, in order: {sessions}."]
    return [*notes, timeline.order_doubt] if timeline.order_doubt else notes


def _check_assumptions(
    roles: Roles, model: Model, encoded: Encoded, answered: np.ndarray, learns: np.ndarray
) -> None:
    for name, kind in model.kinds.items():
        if isinstance(kind, Label) and roles[name]:
            assumptions.check_count(roles, name, kind, encoded.columns[name].labels)
        elif isinstance(kind, Number) and kind.coding and roles[name]:
            counts = learns if name == "outcome" else answered
            assumptions.check_coding(
                roles, name, kind, np.where(counts, encoded.values[name], np.nan)
            )
    if model.may_object():  # spares a large table the copy
        assumptions.check_model(roles, model, encoded.values, learns)


def _drop_other_rows(roles: Roles, model: Model) -> None:
    """Leave out instructions and the like: rows with no response and no place in the order."""
    table = roles.table
    responses = [column for names in model.responses for name in names for column in roles[name]]
    other = np.ones(len(table), bool)
    for column in responses:
        other &= table.blank(column)
    if other.any():
        given = [c for n, k in model.kinds.items() if not k.response for c in roles[n]]
        if responses and len(table.files) > 1:
            unanswered = (np.bincount(table.file, ~other) == 0)[table.file]
            if first_choice(model.kinds) and not other.all():
                _refuse_lost_file(table, unanswered, responses[0], given + roles["trial"])
            table.notes.extend(
                f"{table.files[file]} has nothing in column {responses[0]!r}."
                for file in np.unique(table.file[unanswered])
            )
        places = [table.blank(c) for role in ("subject", "session", "trial") for c in roles[role]]
        unplaced = np.any(places, axis=0) if places else False
        if not first_choice(model.kinds):  # a row that lacks only its rating still teaches
            unplaced = np.all([table.blank(column) for column in given], axis=0)
        other &= unplaced
    if other.all():
        raise InputError(f"{table.name}: every cell that the model reads is blank.")
    if other.any():
        table.notes.append(f"Left out {counted(int(other.sum()), 'row')} with no trial.")
        roles.table = table.take(~other)


def _refuse_lost_file(table: Table, unanswered: np.ndarray, choice: str, rest: list[str]) -> None:
    """Stop at a file that has no choices but otherwise holds trials."""
    for column in rest if unanswered.any() else ():
        if (lost := unanswered & ~table.blank(column)).any():
            raise InputError(
                f"{table.files[table.file[lost.argmax()]]} has trials, but nothing in column "
                f"{choice!r}. If it calls that column something else, rename it; or leave it out "
                f"with {without_files(table, lost)}."
            )


def _flags(
    roles: Roles, model: Model, encoded: Encoded, missing: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows are scored, which teach, and which are misses."""
    kinds = {name: encoded.columns[name].kind for name in encoded.columns if name in missing}
    missed = np.zeros(len(roles.table), bool)
    responses = [i for i, kind in enumerate(kinds.values()) if kind.response]
    last_response = responses[-1]
    for i, (name, kind) in enumerate(kinds.items()):
        if isinstance(kind, Choice) and not kind.occasional:
            missed |= missing[name]
        elif isinstance(kind, Label) and responses[0] < i < last_response and roles[name]:
            # A state with the code of a miss was never reached.
            missed |= missing[name] & ~roles.left_blank(roles[name][0])
    # A joint response needs all its parts, and a row is scored if it has any response.
    lacking = [np.any([missing[name] for name in names], axis=0) for names in model.responses]
    scored = ~missed & ~_flag(roles, "forced") & ~np.all(lacking, axis=0)
    learns = ~missed & ~_flag(roles, "probe")
    for i, (name, kind) in enumerate(kinds.items()):
        if kind.response:
            continue
        if i > last_response:
            learns &= ~missing[name]
        elif roles[name]:
            needed = ~missed if isinstance(kind, Label) else learns
            roles.table.refuse(
                missing[name] & needed,
                roles[name][0],
                f"the {name} is missing. Fill it in, or leave such rows out with --where.",
            )
    return scored, learns, missed


def _flag(roles: Roles, role: str) -> np.ndarray:
    flag = np.zeros(len(roles.table), bool)
    for column in roles[role]:
        values, bad = roles.table.try_numbers(column)
        example = f"{role}={roles.written(column, {})} == 'a'"
        roles.table.refuse(
            bad | ~np.isin(np.nan_to_num(values), (0, 1)),
            column,
            f"{{cell}} is neither true nor false. Say which rows are meant, as in "
            f"{option('--column', example)}, or use --column {role}=none.",
        )
        flag |= values == 1
    return flag


def _joined_text(table: Table, columns: list[str], rows: np.ndarray) -> list[str]:
    """The cells of some rows, joined across columns; "1" where there is no such column."""
    parts = [np.array(texts, object)[codes[rows]] for codes, texts in map(table.texts, columns)]
    return ["_".join(row) for row in zip(*parts, strict=True)] if parts else ["1"] * len(rows)


def _names_role(roles: Roles, name: str, role: str) -> bool:
    """Whether a name means a role as it was read, and not another column of exactly that name."""
    is_other = name != role and name in roles.unused and bool(roles[role])
    return name.lower() == role and not is_other


def _levels(
    roles: Roles, timeline: Timeline, by: Sequence[str]
) -> dict[str, tuple[np.ndarray, list[str]]]:
    """The codes and labels of each column of `by`, where `session` means the sessions as read."""
    table, levels = roles.table, {}
    for name in by:
        if _names_role(roles, name, "session"):
            columns = list(roles["session"])
            named = combined([timeline.subject, *(table.labels(c)[0] for c in columns)], len(table))
            if named.max() < timeline.session.max() and "file" in table.from_path:
                columns.append(table.from_path["file"])
            texts = _joined_text(
                table, columns or [table.require(name)], first_rows(timeline.session)
            )
            levels["session"] = cells.merged(timeline.session, texts)
        elif not _names_role(roles, name, "subject"):
            column = table.require(name)
            levels[column] = table.labels(column)
    return levels
