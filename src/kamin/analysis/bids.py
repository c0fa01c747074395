"""The BIDS names of recordings, spelled as the data and their files spell them.

A regressor finds its scan by name alone, so `run-02` must not become `run-2` or `run-1`.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from kamin.data.dataset import Dataset
from kamin.data.roles import combined, first_rows, varies_within
from kamin.errors import InputError
from kamin.io.table import Table
from kamin.remedies import Option

# The columns of a table of events that name its files, with their keys, in BIDS's order.
KEYS = {
    "subject": "sub",
    "session": "ses",
    "task": "task",
    "acquisition": "acq",
    "contrast_agent": "ce",
    "reconstruction": "rec",
    "direction": "dir",
    "run": "run",
}
_RUN_NAMES = {"run", "runid", "runno", "runnr", "runnum", "runnumber"}


def find_recordings(dataset: Dataset, runs: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """The labels of each recording, and each trial's recording. `runs` are columns."""
    table, rows = dataset.table, dataset.rows
    sessions = dataset.roles.get("session", [])
    runs = [table.require(name) for name in runs]
    for column in runs:
        blank = table.blank(column) & np.isin(np.arange(len(table)), rows)
        table.refuse(blank, column, "the run is missing. Fill it in.")
    subject = dataset.cells["subject"].to_numpy()[dataset.cell]
    codes = [table.labels(column)[0][rows] for column in (*sessions, *runs)]
    recording = combined([pd.factorize(subject)[0], table.file[rows], *codes], len(rows))
    runs = runs or _run_column(dataset, recording)

    first = first_rows(recording)
    files = pd.Series([table.files[file] for file in table.file[rows[first]]])
    stated = {
        "subject": list(subject[first]) if "subject" in dataset.roles else "",
        "session": _joined(table, [name for name in sessions if name not in runs], rows[first]),
        "run": _joined(table, runs, rows[first]),
    }
    labels = _with_file_names(pd.DataFrame(stated, files.index), files)
    labels["subject"] = labels["subject"].replace("", "1")
    if (labels["run"] == "").all() and labels.duplicated().any():
        labels["run"] = _runs_of_files(labels, files)
    if (again := labels.duplicated()).any():
        raise InputError(
            f"{files[again].iloc[0]} has the same subject, session and run as another file, so "
            "their events would share a name. Leave one out, or tell them apart with ",
            Option("run"),
            " or ",
            Option("columns", {"session": "NAME"}),
            ".",
        )
    return labels, recording


def _run_column(dataset: Dataset, recording: np.ndarray) -> list[str]:
    """A column called run, if it only names the recordings. To divide them takes `run`."""
    table, rows = dataset.table, dataset.rows
    for column in [table.from_path.get("run"), *table.matching(_RUN_NAMES)]:
        if column is None or table.blank(column)[rows].any():
            continue
        if not varies_within(table.labels(column)[0][rows], recording):
            return [column]
    return []


def _joined(table: Table, columns: Sequence[str], rows: np.ndarray) -> list[str]:
    cells = [table.texts(column) for column in columns]
    return [" ".join(texts[codes[row]] for codes, texts in cells) for row in rows]


def _with_file_names(stated: pd.DataFrame, files: pd.Series) -> pd.DataFrame:
    """What a BIDS path says, which is the scan's own name, unless a column is finer."""
    labels = pd.DataFrame(index=stated.index)
    for name, key in KEYS.items():
        in_path = pd.Series([_in_path(file, key) for file in files])
        if name in stated:
            groups = [in_path, *(labels[above] for above in labels)]
            is_finer = stated[name].groupby(groups).transform("nunique") > 1
            labels[name] = in_path.mask(is_finer | (in_path == ""), stated[name])
        elif (in_path != "").any():
            labels[name] = in_path
    return labels


def _in_path(file: str, key: str) -> str:
    """The label after a key such as `run`, if the path is one of BIDS."""
    path = PurePath(file)
    parts = path.name.partition(".")[0].split("_")
    if not any(part.startswith("sub-") for part in (*parts, *path.parts[-4:])):
        return ""
    if key in ("sub", "ses"):
        parts += reversed(path.parent.parts[-3:])
    matches = (re.fullmatch(f"{key}-([A-Za-z0-9]+)", part) for part in parts)
    return next((match[1] for match in matches if match), "")


def _runs_of_files(labels: pd.DataFrame, files: pd.Series) -> pd.Series:
    """Run labels for sessions of several files: as in `a_run2.csv`, or else by counting."""
    names = pd.Series([PurePath(file).name for file in files])
    in_names = names.str.extract(r"(?i)run[-_ ]?(\d+)")[0]
    if in_names.notna().all():
        return in_names
    sessions = labels.groupby(list(labels), sort=False)
    sizes = sessions["run"].transform("size")
    if sizes.nunique() > 1:
        raise InputError(
            f"Subject {labels['subject'][sizes.idxmin()]} has fewer files than subject "
            f"{labels['subject'][sizes.idxmax()]}, so it is not clear which run "
            f"{files[sizes.idxmin()]} is. Name the runs in a pattern such as "
            "'{subject}_{run}.csv' or with ",
            Option("run", "COLUMN"),
            "; or use ",
            Option("run", "file"),
            " for the files' names.",
        )
    return (sessions.cumcount() + 1).astype(str)


def file_names(labels: pd.DataFrame) -> list[str]:
    """A name such as `sub-01_task-learning_run-02` for each row. A blank label is left out."""
    names = pd.Series("", range(len(labels)))
    for column, key in KEYS.items():
        texts = labels[column].reset_index(drop=True)
        # Labels need only differ where the names are alike so far.
        for _, own in texts[texts != ""].groupby(names.copy()):
            names[own.index] += "_" + own.map(name_parts(own, key))
    return [name.removeprefix("_") for name in names]


def name_parts(texts: Iterable[str], key: str) -> dict[str, str]:
    """Each text as `key-label`, different even where a disk ignores case.

    A label that is valid keeps its own spelling.
    """
    wanted = {text: _without_key(text, key) for text in texts}
    parts: dict[str, str] = {}
    taken: set[str] = set()
    for text in sorted(wanted, key=lambda text: not re.fullmatch("[A-Za-z0-9]+", wanted[text])):
        letters = unicodedata.normalize("NFKD", wanted[text])
        label = stem = re.sub("[^A-Za-z0-9]", "", letters)[:60] or "x"
        while label.lower() in taken:
            label = f"{stem}x{len(taken)}" if label == stem else f"{label}x"
        taken.add(label.lower())
        parts[text] = f"{key}-{label}"
    return {text: parts[text] for text in wanted}


def _without_key(text: str, key: str) -> str:
    # 2.0 is how a column with blanks is often saved, and without its point it would be 20.
    text = re.sub(r"^(\d+)\.0+$", r"\1", text)
    if key == "run":
        text = re.sub(r"(?i)^run[-_ ]*(?=\d+$)", "", text)
    return text.removeprefix(f"{key}-")
