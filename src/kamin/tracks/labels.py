"""Whose track each is: from an experiment sheet, a path, a file's header or a table of animals."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kamin.data.expressions import evaluate
from kamin.data.options import as_list
from kamin.data.vocabulary import usual_keys
from kamin.errors import InputError, counted, listing, unknown
from kamin.io.cells import MISSES, label_key, number
from kamin.io.read_table import read_table
from kamin.io.sheets import name_key
from kamin.io.table import Table
from kamin.remedies import Option
from kamin.tracks.animals import animal_fields, names_animal
from kamin.tracks.ethovision import recording_order
from kamin.tracks.experiment import cell_texts

ROLES = ("subject", "day", "trial", "probe")
STRUCTURE = ("track", *ROLES)
_NUMBERED = r"^(?P<before>\D*?)(?P<number>(?:^-)?\d+(?:\.\d+)?)(?P<after>\D*)$"
_COUNTING_WORDS = ("", "day", "d", "trial", "t")
_MENTIONS_PROBE = re.compile(r"^(?!.*(?:no|non|not|pre|post|before|after)[\W_]*probe).*probe", re.I)
_SAYS_PROBE = re.compile(r"^probe[\W_]*(?:trial|test|day)?[\W_]*\d*$", re.I)


def tidy_labels(
    given: Sequence[Mapping[str, str]],
    headers: Sequence[Mapping[str, str]],
    named: Mapping[str, str],
    notes: list[str],
) -> tuple[pd.DataFrame, list[str]]:
    """The table of labels, and its columns that only the files' headers gave. Adds to `notes`.

    Args:
        given: what a sheet or a path says of each track.
        headers: what its own file says.
        named: the field that the user has chosen for a role.
    """
    stated = pd.DataFrame(list(given), dtype="string")
    found = pd.DataFrame(list(headers), stated.index, dtype="string")
    found = found.replace("", pd.NA).dropna(axis=1, how="all")
    labels = stated[["track"]].copy()
    stated = stated.drop(columns="track")
    for role in ROLES:
        if role in named:
            labels[role] = _named_label(named[role], [stated, found])
            continue
        listed = _usual_fields(role, stated)[:1]
        labels[role] = _first_filled(stated, listed)
        stated = stated.drop(columns=listed)
        if labels[role].notna().all():
            continue
        fields = _usual_fields(role, found)
        if role == "subject":
            fields = animal_fields(found.set_axis(labels["track"]), headers)
        labels[role] = labels[role].fillna(_first_filled(found, fields))
        if fields:
            notes.append(f"The {role} is read from {listing(map(repr, fields))}.")
        if fields == [role] and not listed:
            found = found.drop(columns=role)  # the label is that very field

    if "trial" not in named and labels["trial"].isna().all():
        labels["trial"] = _trackers_count(labels, found)
    if "probe" in named:
        labels["probe"] = _stated_probes(labels).fillna(False).astype(bool)
    else:
        labels["probe"] = _probes(labels, pd.concat([stated, found], axis=1), notes)
    stated = stated.rename(columns={role: f"given_{role}" for role in ROLES})
    for role in ("day", "trial"):
        numbers, words = _numbers_and_words(labels[role])
        if not words.isin(_COUNTING_WORDS).all():
            stated[f"{role}_label"] = labels[role]
        labels[role] = numbers
    found = found.rename(columns={name: f"given_{name}" for name in (*stated, *labels)})
    factors = _typed(pd.concat([stated, found], axis=1))
    return pd.concat([labels, factors], axis=1), list(found)


def _usual_fields(role: str, fields: pd.DataFrame) -> list[str]:
    """The fields that have a usual name for a role, the plainest first."""
    names = sorted(fields, key=lambda name: (name != role, name_key(name) == "id"))
    return [name for name in names if usual_role(name) == role]


def usual_role(name: str) -> str | None:
    """The role that a field of this name has, unless the user says otherwise."""
    if names_animal(name):
        return "subject"
    match = re.fullmatch(
        r"(day|trial)(?:no\.?|nr\.?|num|number|#)?|(probe)(?:trial)?", name_key(name)
    )
    return (match[1] or match[2]) if match else None


def _first_filled(fields: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    label = pd.Series(index=fields.index, dtype="string")
    for name in names:
        label = label.fillna(fields[name].mask(fields[name].str.casefold().isin(MISSES)))
    return label


def _named_label(text: str, sources: Sequence[pd.DataFrame]) -> pd.Series:
    """The field that an option names, several joined by underscores, or none."""
    fields = pd.concat(sources, axis=1)
    fields = fields.loc[:, ~fields.columns.duplicated()]
    if text.lower() == "none":
        return _first_filled(fields, [])
    parts = []
    for name in [text] if text in fields else as_list(text):
        matches = [name] if name in fields else [f for f in fields if name_key(f) == name_key(name)]
        if not matches:
            raise unknown("filled-in field of the tracks named", name, fields)
        parts.append(_first_filled(fields, matches))
    label = parts[0]
    for part in parts[1:]:
        label = label + "_" + part
    return label


def _trackers_count(labels: pd.DataFrame, found: pd.DataFrame) -> pd.Series:
    """EthoVision's name for each trial, or its place in time if that name does not tell it."""
    trials = _first_filled(found, [name for name in found if name_key(name) == "trialname"])
    if "Experiment" not in found:
        return trials
    for _, own in found.groupby([labels["subject"], labels["day"].fillna("")]):
        if own["Experiment"].nunique() > 1:  # each experiment counts from 1
            order = recording_order(own)
            trials[own.index] = pd.NA if order is None else order.astype("string")
    return trials


def _numbers_and_words(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The number of each day or trial, if it has one, and the words of those that are filled in.

    `Trial 2` is the second trial. `Reversal 2` is not, unless all the trials are called so.
    """
    parts = texts.str.extract(_NUMBERED)
    words = (parts["before"] + parts["after"]).fillna(texts)
    words = words.str.replace(r"[\W_]+", "", regex=True).str.casefold()
    is_probe = _matches(texts, _MENTIONS_PROBE)
    has_one_wording = words[~is_probe].nunique() == 1
    counts = words.isin(_COUNTING_WORDS) | (has_one_wording & ~is_probe)
    numbers = parts["number"].astype(object).where(counts & parts["number"].notna(), np.nan)
    return pd.to_numeric(numbers), words.dropna()


def _matches(texts: pd.Series, pattern: re.Pattern[str]) -> pd.Series:
    found = [text for text in texts.dropna().unique() if pattern.search(text)]
    return texts.isin(found).astype(bool)


def _probes(labels: pd.DataFrame, fields: pd.DataFrame, notes: list[str]) -> pd.Series:
    """True where a field for probes says so, or else where another label calls the track one."""
    stated = _stated_probes(labels)
    called = _matches(labels["trial"], _MENTIONS_PROBE) | _matches(labels["day"], _MENTIONS_PROBE)
    for _, texts in fields.items():
        called |= _matches(texts, _SAYS_PROBE)
    called &= stated.isna()
    if called.any():
        notes.append(
            f"A label marks {counted(int(called.sum()), 'track')} as a probe, which does not "
            f"teach: {listing(labels['track'][called], 3)}. If the platform was there, give "
            "none as the column of probe."
        )
    return stated.fillna(called).astype(bool)


def _stated_probes(labels: pd.DataFrame) -> pd.Series:
    """The field for probes as true, false or blank. It may hold words, if one of them is probe."""
    texts = labels["probe"]
    says_probe = _matches(texts, _MENTIONS_PROBE)
    probes = says_probe.astype("boolean").mask(texts.isna())
    for text in texts[~says_probe].dropna().unique():
        value = number({"t": "1", "y": "1", "f": "0", "n": "0"}.get(text.lower(), text))
        rows = texts.isin([text])
        if value is not None:
            probes[rows] = value > 0
        elif not says_probe.any():
            raise InputError(
                f"Track {labels['track'][rows].iloc[0]}: the field for probes says {text!r}, and "
                "must be TRUE or FALSE. Correct it, or use ",
                Option("columns", {"probe": None}),
                ".",
            )
    return probes


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        return frame
    typed = read_table(frame.astype(pd.StringDtype("pyarrow")), (), {}).typed()
    return typed.set_axis(frame.columns, axis=1)


def selected(labels: pd.DataFrame, covariates: Any, where: str | None) -> pd.DataFrame:
    """The rows that `where` keeps, each with its animal's covariates and its first index."""
    if covariates is not None:
        labels = _with_covariates(labels, read_table(covariates, usual_keys("subject"), {}))
    if where:
        keep = evaluate(read_table(labels, (), {}), where)[0]
        if not keep.dropna().isin([True, False]).all():
            raise InputError(
                Option("where"), f" must be true or false, as in 'day > 1', not {where!r}."
            )
        labels = labels[keep.isin([True]).to_numpy(bool)]
        if labels.empty:
            raise InputError(f"The test {where!r} leaves no tracks.")
    if (twice := labels.index.duplicated()).any():
        raise InputError(
            f"The covariates have several rows for subject {labels['subject'][twice].iloc[0]}. "
            "Keep one, or choose among them as in ",
            Option("where", "cohort == 1"),
            ".",
        )
    return labels


def _with_covariates(labels: pd.DataFrame, table: Table) -> pd.DataFrame:
    keys = table.matching(usual_keys("subject")) or list(filter(names_animal, table.frame))
    if len(keys) != 1:
        raise InputError(
            f"{table.name} needs one column named subject. It has: {listing(table.frame)}."
        )
    animals = (
        table.typed(keys).drop(columns=keys).set_axis(map(label_key, cell_texts(table, keys[0])))
    )
    subjects = labels["subject"].fillna("").map(label_key)
    if (absent := ~subjects.isin(animals.index) | (subjects == "")).any():
        raise InputError(
            f"{table.name} has no row for the subject of track {labels['track'][absent].iloc[0]}"
            f" ({labels['subject'].fillna('which is not known')[absent].iloc[0]}). Add it."
        )
    animals.columns = [f"given_{name}" if name in labels else name for name in animals]
    return labels.assign(_key=subjects).join(animals, on="_key").drop(columns="_key")
