"""A finite task's table of transitions, from a file."""

import os

import numpy as np
import pandas as pd

from kamin.core.task import Task
from kamin.errors import InputError, listing
from kamin.io.read_table import read_table
from kamin.tasks.sequential.tabular import COLUMNS, Tabular, find_columns


def with_transitions_read(task: Task) -> Task:
    """The task with a table in place of the name of its file, if it has one."""
    if not (isinstance(task, Tabular) and isinstance(task.transitions, str | os.PathLike)):
        return task
    table = read_table(task.transitions, {key for keys in COLUMNS.values() for key in keys}, {})
    found, frame = find_columns(table.frame), pd.DataFrame()
    if lacking := [part for part in COLUMNS if part not in {*found, "probability"}]:
        raise InputError(
            f"{table.name} needs a column named {lacking[0]}. It has: {listing(table.frame)}."
        )
    for part, column in found.items():
        if part in ("state", "action", "reward"):
            table.refuse(table.blank(column), column, f"the {part} is missing. Fill it in.")
        if part in ("reward", "probability"):
            frame[part] = table.numbers(column)
        else:
            codes, labels = table.labels(column)
            frame[part] = np.array([label or "(end)" for label in labels], object)[codes]
    return task.replace(transitions=frame)
