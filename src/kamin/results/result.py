"""What every result is: some tables and a record, which a folder can hold."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import msgspec
import pandas as pd

from kamin.fitting.record import Stored
from kamin.io.output import Writer
from kamin.io.run_file import verified
from kamin.io.write_table import read_written_table, write_table
from kamin.results.display import as_html
from kamin.version import FORMAT_VERSION, __version__


class RunRecord(Stored, frozen=True, kw_only=True):
    """What the `run.json` of every result has. `files` is known once it has been stored."""

    format_version: int
    kamin_version: str
    holds: str
    seed: int
    command: str = ""
    files: dict[str, str] = {}


def made_now(holds: str, seed: int, command: str) -> dict[str, Any]:
    """The fields of `RunRecord` for a new result."""
    versions = {"format_version": FORMAT_VERSION, "kamin_version": __version__}
    return versions | {"holds": holds, "seed": int(seed), "command": command}


class Result:
    """A subclass is a dataclass with a field for each of its `TABLES`, and one named `record`."""

    TABLES: ClassVar[tuple[str, ...]]
    TEXT: ClassVar[tuple[str, ...]]  # the columns that are text, even if they look like numbers
    RECORD: ClassVar[type[RunRecord]]
    record: Any

    @property
    def run(self) -> dict[str, Any]:
        """The contents of `run.json`."""
        return dict(msgspec.to_builtins(self.record))

    def recorded_as(self, **changes: Any) -> Self:
        """The same result with some fields of its record changed."""
        result: Any = self  # a dataclass
        return cast(Self, replace(result, record=msgspec.structs.replace(self.record, **changes)))

    def files(self) -> dict[str, Writer]:
        """What a folder holds of it, besides the record. A table with no rows has no file."""
        tables = {name: getattr(self, name) for name in self.TABLES}
        return {f"{name}.csv": partial(write_table, t) for name, t in tables.items() if len(t)}

    @classmethod
    def read(cls, folder: Path, run: dict[str, Any]) -> Self:
        """The inverse of `files`, given the folder's `run.json` in today's format."""
        tables = dict.fromkeys(cls.TABLES, pd.DataFrame())
        for name in cls.TABLES:
            if f"{name}.csv" in run["files"]:
                tables[name] = read_written_table(verified(folder, run, f"{name}.csv"), cls.TEXT)
        fields: dict[str, Any] = tables | {"record": msgspec.convert(run, cls.RECORD)}
        return cls(**fields)

    def _repr_html_(self) -> str:
        shown = {name: getattr(self, name) for name in self.TABLES if name != "trials"}
        return as_html(str(self), shown)
