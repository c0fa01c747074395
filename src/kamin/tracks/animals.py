"""Which field of the files' headers names the animal. A wrong choice would merge or split them."""

import itertools
import re
from collections.abc import Mapping, Sequence

import pandas as pd

from kamin.data.vocabulary import usual_keys
from kamin.errors import InputError, listing
from kamin.io.cells import is_numeral, label_key
from kamin.remedies import Option, Part
from kamin.tracks import ethovision

_ANIMAL = "(animal|mouse|mice|rat|fish|subject|subj|participant)"
_NUMBER = "(id|no|nr|num|number|name|code|tag|label|identifier)"
_ANIMAL_FIELD = re.compile(f"{_ANIMAL}{_NUMBER}*|{_NUMBER}(of)?{_ANIMAL}|targetid|eartag|rfid")
# An animal has one of each for the whole experiment.
_LASTING = ("group", "sex", "gender", "genotype", "strain", "cohort", "litter", "cage")
_NO_ANIMAL = re.compile(r"(day|trial|probe|session|phase|treatment|dose|drug|date|start).*")


def _letters(name: str) -> str:
    """`Rat no.` as `ratno`, also if it is the second field of its name."""
    return re.sub(r" \(\d+\)$|[\W_]+", "", name).casefold()


def names_animal(name: str) -> bool:
    """Whether a field is called something like `Animal ID`, `Mouse Number` or `Rat #`."""
    return _letters(name) in usual_keys("subject") or bool(_ANIMAL_FIELD.fullmatch(_letters(name)))


def animal_fields(fields: pd.DataFrame, headers: Sequence[Mapping[str, str]]) -> list[str]:
    """The field that names the animals, or several if the files call it by different names.

    `fields` is the table of the `headers`, indexed by the names of the tracks.
    """
    exports = [header for header in headers if ethovision.is_export(header)]
    slots = ethovision.slot_fields(fields) if exports else []
    candidates = [name for name in fields if names_animal(name) and name not in slots]
    if exports:
        candidates = [name for name in candidates if not _says_what_kind(fields[name])]
    if not candidates:
        _refuse_unusual_names(fields, exports)
        return []
    _refuse_rivals(fields, candidates)
    # A bare `id` may be any number, so a fuller name goes before it.
    candidates.sort(key=lambda name: (-fields[name].count(), _letters(name) == "id"))
    chosen: list[str] = []
    for name in candidates:
        if not (fields[name].notna() & fields[chosen].notna().any(axis=1)).any():
            chosen.append(name)
    for name in chosen:
        _refuse_two_spellings(fields[name].dropna(), name)
        _refuse_shared_name(fields, name)
    return chosen


def _says_what_kind(texts: pd.Series) -> bool:
    """Whether a field has only such values as `rat`, or XT's `Subject 1`."""
    return bool(texts.dropna().str.fullmatch(f"{_ANIMAL}s?|subject 1", case=False).all())


def _as_subject(name: str | None) -> Option:
    return Option("columns", {"subject": name})


def _refuse_unusual_names(fields: pd.DataFrame, exports: Sequence[Mapping[str, str]]) -> None:
    """Stop if something that differs between EthoVision's tracks could tell the animals apart."""
    if not exports:
        return
    names = [name for header in exports for name in ethovision.lab_fields(header)]
    possible = [
        name
        for name in dict.fromkeys([*names, "Subject name", "Arena name"])
        if name in fields
        and fields[name].nunique() > 1
        and _letters(name) not in _LASTING
        and not _NO_ANIMAL.fullmatch(_letters(name))
    ]
    if possible:
        readings: list[Part] = []
        for name in possible:
            readings += [_as_subject(name), f" ({listing(fields[name].dropna().unique(), 3)}); "]
        raise InputError(
            f"No field in the header of {fields.index[0]} and the other tracks is named as the "
            "animal, but one could be it. Choose with ",
            *readings,
            "or, to measure the tracks without knowing whose they are, ",
            _as_subject(None),
            ".",
        )


def _refuse_rivals(fields: pd.DataFrame, candidates: Sequence[str]) -> None:
    """Stop if two fields would divide the tracks among the animals differently."""
    for first, second in itertools.combinations(candidates, 2):
        pairs = fields[[first, second]].dropna().drop_duplicates()
        differs = pairs[first].duplicated() | pairs[second].duplicated()
        if differs.any():
            raise InputError(
                f"Track {differs.idxmax()}: both {first!r} and {second!r} could name the animal, "
                "and they disagree. Choose with ",
                _as_subject(first),
                " or ",
                _as_subject(second),
                "; or, if it takes both, ",
                _as_subject(f"{first},{second}"),
                ".",
            )


def _refuse_two_spellings(animals: pd.Series, name: str) -> None:
    spellings: dict[str, str] = {}
    for track, text in animals.drop_duplicates().items():
        key = text if is_numeral(text) else label_key(text).replace(" ", "")
        if spellings.setdefault(key, text) != text:
            raise InputError(
                f"Track {track}, field {name!r}: {text!r} and {spellings[key]!r} may be one "
                f"animal, spelled two ways. Correct the spelling, or keep them apart with ",
                _as_subject(name),
                ".",
            )


def _refuse_shared_name(fields: pd.DataFrame, name: str) -> None:
    """Stop if the animals seem to be numbered from 1 in each group or cage."""
    for trait in fields:
        if _letters(trait) not in _LASTING:
            continue
        pairs = fields[[name, trait]].dropna().map(label_key).drop_duplicates()
        again = pairs[name].duplicated().to_numpy()
        if again.any():
            raise InputError(
                f"Track {pairs.index[again][0]}: {name} {pairs[name][again].iloc[0]} has another "
                f"{trait} than in an earlier track. If these are different animals, use ",
                _as_subject(f"{trait},{name}"),
                "; if they are one, ",
                _as_subject(name),
                ".",
            )
