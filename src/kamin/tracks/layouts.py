"""The quick way through a file that is laid out like an earlier one.

Finding a header and a separator takes several times longer than reading a whole track.
"""

import csv
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_HEAD_WITHIN = 2**14  # bytes
_CLOCK = r"^(?:[\d./-]+[ T])?(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>\d+(?:\.\d*)?)$"


@dataclass(frozen=True)
class Layout:
    """Where a text file has its time, x and y.

    Attributes:
        clock: whether time is written as h:mm:ss.
        first_line: the row of the first sample, in the file that this was found in.
        head: the rows of names and units, as they are spelled.
    """

    separator: str
    decimal: str
    width: int
    places: tuple[int, ...]
    clock: bool
    first_line: int
    head: bytes = b""

    def read(self, data: bytes) -> tuple[list[list[str]], list[np.ndarray]] | None:
        """The rows above the names, and the three columns. None if anything is out of the way."""
        at = data.find(self.head, 0, _HEAD_WITHIN)
        if at < 0 or data[at - 1 : at] not in (b"", b"\n"):
            return None
        try:
            table = pyarrow.csv.read_csv(pa.py_buffer(data)[at + len(self.head) :], *self._options)
        except pa.ArrowInvalid:
            return None
        time, x, y = table.columns
        top = list(csv.reader(data[:at].decode().splitlines(), delimiter=self.separator))
        seconds = clock_seconds(time) if self.clock else time.to_numpy()
        if self.clock and np.isnan(seconds).any():
            return None
        return top, [seconds, x.to_numpy(), y.to_numpy()]

    @cached_property
    def _options(self) -> tuple[Any, ...]:
        wanted = [str(place) for place in self.places]
        types = [pa.string() if self.clock else pa.float64(), pa.float64(), pa.float64()]
        names = [str(place) for place in range(self.width)]
        return (
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self.separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(wanted, types, strict=True)),
                include_columns=wanted,
                null_values=["", "-", "NA", "NaN"],
                decimal_point=self.decimal,
            ),
        )


def clock_seconds(cells: Any) -> np.ndarray:
    """Cells such as 0:01:02.5 or 01:02,5 in seconds, also after a date, and NaN for any other."""
    parts = pc.extract_regex(pc.replace_substring(cells, ",", "."), _CLOCK).flatten()
    hours, minutes, seconds = (
        pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False)
        for part in parts
    )
    return np.asarray(3600 * hours + 60 * minutes + seconds)
