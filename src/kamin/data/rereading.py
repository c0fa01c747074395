"""Opening a fit's trials again, without asking what the fit has settled."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kamin.core.model import Model
from kamin.data.dataset import open_table
from kamin.data.dates import WAYS
from kamin.data.options import Reading, as_list
from kamin.io.table import Table


def reopen(
    data: Any, model: Model, stored: Reading, given: Reading, read: Mapping[str, Any]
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
    if read["sessions"] > read["subjects"]:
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
