"""Opening a fit's trials again, without asking what the fit has settled."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from kamin.core.model import Model
from kamin.data.dataset import Dataset, open_table, read_dataset
from kamin.data.dates import WAYS
from kamin.data.description import Description
from kamin.data.options import Reading, as_list
from kamin.io.table import Table


def read_again(
    data: Any, model: Model, stored: Any, given: Reading, by: Sequence[str], read: Description
) -> Dataset:
    """Any of a fit's trials, from the user's own data. The arguments are those of `_reopen`."""
    table, reading = _reopen(data, model, stored, given, read)
    dataset, options = read_dataset(table, model, reading, by), read.labels.get("choice")
    found = dataset.description().labels.get("choice", ())
    if options and {*found} < {*options} and "offered" not in reading["columns"]:
        # A part of the data may lack an option that entered the fit's softmax.
        return read_dataset(table, model, reading | {"options": options}, by)
    return dataset


def read_own_copy(
    frame: pd.DataFrame, model: Model, stored: Any, by: Sequence[str], read: Description
) -> Dataset:
    """The input as a fit's `trials` has it, which is no longer in several files."""
    roles, stated = read.roles, stored.get("columns", {})
    columns = {role: roles[role] for role in ("subject",) if role in roles}
    if re.match(r"[\d,]+ files in ", read.source) and stated.get("session") not in ("", "none"):
        file = "path_file" if "path_file" in frame else "file"
        keys = frame.filter({*roles.get("subject", ()), *roles.get("session", ())} - {file})
        with_file = keys.assign(**{file: frame[file]})
        if with_file.duplicated().sum() < keys.assign(_=0).duplicated().sum():
            columns["session"] = list(dict.fromkeys([*roles.get("session", ()), file]))
    return read_again(frame, model, stored, {"columns": columns}, by, read)


def _reopen(
    data: Any, model: Model, stored: Reading, given: Reading, read: Description
) -> tuple[Table, Reading]:
    """The table, and the options to read it with.

    Args:
        data: the trials.
        model: the one of the fit's models that is wanted.
        stored: the options in the fit's record.
        given: those of this call, which come first.
        read: the fit's `Dataset.description`.
    """
    reading = stored | given
    if read.sessions > read.subjects:
        reading.setdefault("carry", False)
    columns = {**stored.get("columns", {}), **given.get("columns", {})}
    # A fit's own copy names its sessions anew, but their dates are written as they were.
    for part in as_list(stored.get("columns", {}).get("session")):
        way, _, name = part.partition(":")
        if way in WAYS and name in (names := as_list(columns["session"])):
            columns["session"] = [part if other == name else other for other in names]
    reading["columns"] = columns
    # Another model of a comparison may have been the one to read a role.
    return replace(open_table(data, [model], reading), ignored=()), reading
