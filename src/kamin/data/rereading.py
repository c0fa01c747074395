"""The reading options with which a fit's trials are read again."""

from collections.abc import Mapping
from typing import Any

from kamin.core.model import Model
from kamin.data.dates import WAYS
from kamin.data.ignored import optional_roles, reads
from kamin.data.reading import as_list


def reading_of_fit(
    stored: Mapping[str, Any], given: Mapping[str, Any], read: Mapping[str, Any], model: Model
) -> Any:
    """The stored options under those now given, with answers to what the fit has settled.

    Args:
        stored: the options in the fit's record.
        given: those of this call.
        read: the fit's `Dataset.description`.
        model: the one of the fit's models that is wanted.
    """
    reading = {**stored, **given}
    if read["sessions"] > read["subjects"]:
        reading.setdefault("carry", False)
    columns = {**stored.get("columns", {}), **given.get("columns", {})}
    # Another model of a comparison may have been the one to read a role.
    for role in optional_roles(model):
        if role not in given.get("columns", {}) and not reads(model, role):
            columns[role] = "none"
    # A fit's own copy names its sessions anew, but their dates are written as they were.
    for part in as_list(stored.get("columns", {}).get("session")):
        way, _, name = part.partition(":")
        if way in WAYS and name in (names := as_list(columns["session"])):
            columns["session"] = [part if other == name else other for other in names]
    return reading | {"columns": columns}
