"""Undoing a lens's distortion, from offsets that were measured at some points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kamin.errors import InputError
from kamin.io.read_table import read_table

_COLUMNS = ("x", "y", "dx", "dy")


def read_calibration(source: Any) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """From a table of x, y, dx and dy, the function that moves x and y to where they belong.

    Offsets are linear between the points. Beyond them, the nearest point's holds.
    """
    from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator
    from scipy.spatial import QhullError

    table = read_table(source, _COLUMNS, {})
    values = np.column_stack([table.numbers(table.require(name)) for name in _COLUMNS])
    for name, column in zip(_COLUMNS, values.T, strict=True):
        table.refuse(np.isnan(column), table.require(name), "a number is missing. Fill it in.")
    try:
        linear = LinearNDInterpolator(values[:, :2], values[:, 2:])
    except QhullError:
        raise InputError(f"{table.name} needs three or more points, not on one line.") from None
    nearest = NearestNDInterpolator(values[:, :2], values[:, 2:])

    def corrected(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        points = np.column_stack([x, y])
        seen = np.isfinite(points).all(axis=1)
        offsets = np.full_like(points, np.nan)
        offsets[seen] = linear(points[seen])
        if (beyond := seen & np.isnan(offsets[:, 0])).any():
            offsets[beyond] = nearest(points[beyond])
        return np.asarray((points + offsets).T)

    return corrected
