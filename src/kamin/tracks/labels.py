"""Whose track each is: from an experiment sheet, a path, a file's header or a table of animals."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kamin.data.cells import TRUTHS, is_miss, label_key, number
from kamin.data.expressions import evaluate
from kamin.data.reading import Reading
from kamin.data.roles import usual_keys
from kamin.data.sheets import name_key
from kamin.data.sources import read_table
from kamin.data.table import Table
from kamin.errors import InputError, listing

STRUCTURE = ("track", "subject", "day", "trial", "probe")
_ROLES = dict.fromkeys(usual_keys("subject") | {"targetid"}, "subject")
_ROLES |= {"day": "day", "trial": "trial", "probe": "probe"}
_SHEET = (
    "_TrackID _TargetID _Day _Trial _Arena _TrackFile _TrackFileFormat _TrackIndex _PathStart "
    "_PathEnd"
)


@dataclass(frozen=True)
class Entry:
    """A track that is yet to be read. Only a sheet gives more than the path and labels."""

    path: Path
    labels: Mapping[str, str] = field(default_factory=dict)
    arena: Path | None = None
    code: str = ""
    index: int | None = None
    times: tuple[float, float] = (np.nan, np.nan)


def read_experiment(sheet: Path, data_folder: Path | None, reading: Reading) -> list[Entry]:
    """The rows of Rtrack's experiment sheet."""
    table = read_table(sheet, set(map(name_key, _SHEET.split())), reading)
    # A user's own `Trial` may stand beside `_Trial`, and has then been renamed "Trial (2)".
    spelled = {name_key(re.sub(r" \(\d+\)$", "", c)): c for c in table.frame if c.startswith("_")}
    own = {name: spelled.get(name_key(name), table.find(name)) for name in _SHEET.split()}
    blank = np.full(len(table), "", object)
    cells = {name: _texts(table, column) if column else blank for name, column in own.items()}
    file_column = table.require(own["_TrackFile"] or "_TrackFile")
    table.refuse(cells["_TrackFile"] == "", file_column, "the file is not named. Fill it in.")
    if column := own["_TrackID"]:
        again = pd.Series(cells["_TrackID"]).duplicated().to_numpy() & (cells["_TrackID"] != "")
        table.refuse(again, column, "{cell} names two tracks. Give each its own name.")
    numbers = {
        name: table.numbers(column) if column else np.full(len(table), np.nan)
        for name, column in own.items()
        if name in ("_Day", "_Trial", "_TrackIndex", "_PathStart", "_PathEnd")
    }
    labels = {"track": cells["_TrackID"], "subject": cells["_TargetID"]}
    for name in ("day", "trial"):
        labels[name] = np.array([f"{n:.15g}" for n in numbers[f"_{name.title()}"]], object)
    for column in table.frame:
        if column not in own.values():
            labels[f"given_{column}" if column in labels else column] = _texts(table, column)
    folder = data_folder or sheet.parent
    return [
        Entry(
            folder / cells["_TrackFile"][i].replace("\\", "/"),
            {name: column[i] for name, column in labels.items() if not is_miss(column[i])},
            sheet.parent / cells["_Arena"][i].replace("\\", "/") if cells["_Arena"][i] else None,
            cells["_TrackFileFormat"][i],
            int(np.nan_to_num(numbers["_TrackIndex"][i], nan=1)),
            (numbers["_PathStart"][i], numbers["_PathEnd"][i]),
        )
        for i in range(len(table))
    ]


def _texts(table: Table, column: str) -> np.ndarray:
    codes, texts = table.texts(column)
    return np.asarray(np.array(["" if is_miss(text) else text for text in texts], object)[codes])


def tidy_labels(
    given: Sequence[Mapping[str, str]], headers: Sequence[Mapping[str, str]]
) -> tuple[pd.DataFrame, list[str]]:
    """The table of labels, and its columns that only the files' headers gave."""
    stated, found = (pd.DataFrame(list(rows), dtype="string") for rows in (given, headers))
    found = found.reindex(stated.index)
    labels = pd.DataFrame(
        {name: pd.Series(index=stated.index, dtype="string") for name in STRUCTURE}
    )
    for frame in (stated, found):
        # The plainer name goes first: `Animal ID` is not always filled in.
        for column in sorted(
            frame, key=lambda name: (name not in STRUCTURE, name_key(name) == "id")
        ):
            role = (
                "track" if frame is stated and column == "track" else _ROLES.get(name_key(column))
            )
            if role and (frame is found or labels[role].isna().all()):
                labels[role] = labels[role].fillna(frame.pop(column))
    counter = next((column for column in found if name_key(column) == "trialname"), None)
    if counter and labels["trial"].isna().all():
        labels["trial"] = found[counter]
    for name in ("day", "trial"):
        order = labels[name].str.extract(r"^\D*?(-?\d+(?:\.\d+)?)\D*$")[0]
        if (order.isna() & labels[name].notna()).any():
            stated[f"{name}_label"] = labels[name]
        labels[name] = pd.to_numeric(order.astype(object).where(order.notna(), np.nan))
    labels["probe"] = labels["probe"].fillna("").map(_is_probe).astype(bool)
    found = found[[column for column in found if column not in (*stated, *labels)]]
    factors = _typed(pd.concat([stated, found], axis=1))
    return pd.concat([labels, factors], axis=1), list(found)


def _is_probe(text: str) -> bool:
    value = TRUTHS.get({"t": "true", "f": "false"}.get(text.lower(), ""), number(text))
    if value is None and text.lower() != "probe":
        raise InputError(f"Probe is {text!r}, but must be TRUE or FALSE. Correct or rename it.")
    return value is None or value > 0


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        return frame
    typed = read_table(frame.astype(pd.StringDtype("pyarrow")), (), {}).typed()
    return typed.set_axis(frame.columns, axis=1)


def selected(labels: pd.DataFrame, covariates: Any, where: str | None) -> pd.DataFrame:
    """The rows that `where` keeps, each with its animal's covariates and its first index."""
    if covariates is not None:
        labels = _with_covariates(labels, read_table(covariates, _ROLES, {}))
    if where:
        keep = evaluate(read_table(labels, (), {}), where)[0]
        if not keep.dropna().isin([True, False]).all():
            raise InputError(f"--where {where!r} must be true or false, as in 'day > 1'.")
        labels = labels[keep.isin([True]).to_numpy(bool)]
        if labels.empty:
            raise InputError(f"--where {where!r} leaves no tracks.")
    if (twice := labels.index.duplicated()).any():
        raise InputError(
            f"--covariates has several rows for subject {labels['subject'][twice].iloc[0]}. Keep "
            "one, or choose among them as in --where 'cohort == 1'."
        )
    return labels


def _with_covariates(labels: pd.DataFrame, table: Table) -> pd.DataFrame:
    keys = [column for column in table.frame if _ROLES.get(name_key(column)) == "subject"]
    if len(keys) != 1:
        raise InputError(
            f"{table.name} needs one column named subject. It has: {listing(table.frame)}."
        )
    animals = table.typed(keys).drop(columns=keys).set_axis(map(label_key, _texts(table, keys[0])))
    subjects = labels["subject"].fillna("").map(label_key)
    if (absent := ~subjects.isin(animals.index) | (subjects == "")).any():
        raise InputError(
            f"{table.name} has no row for the subject of track {labels['track'][absent].iloc[0]}"
            f" ({labels['subject'].fillna('which is not known')[absent].iloc[0]}). Add it."
        )
    animals.columns = [f"given_{name}" if name in labels else name for name in animals]
    return labels.assign(_key=subjects).join(animals, on="_key").drop(columns="_key")
