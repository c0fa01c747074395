"""Whose track each is, and in what order they were swum, from EthoVision XT's headers."""

import csv
import io

import openpyxl
import pandas as pd
import pytest
from conftest import _shared

import kamin as km
from kamin.tracks.ethovision import ENGLISH

POOL = km.Arena((0, 0, 75), (30, 30, 6))
ANIMALS = ["007", "m2", "7", "007", "m2", "7"]


def export(number, fields, **own):
    """The rows of XT's raw data for one trial: its own fields, the lab's, and a short swim."""
    top = {
        "Experiment": "Pool",
        "System Independent Variable": "",
        "Trial name": f"Trial {number:5}",
        "Trial ID": number - 1,
        "Arena name": "Arena 1",
        "Arena ID": 0,
        "Subject name": "Subject 1",
        "Subject ID": 0,
        "Arena settings": "Arena Settings 1",
        "Start time": f"05/25/2019 14:{number:02}:10.041",
        "Trial duration": f"+ 00:00:{number:02}.000",
        "User-defined Independent Variable": "",
    } | {name.replace("_", " "): value for name, value in own.items()}
    return [
        ["Number of header lines:", len(top) + len(fields) + 4],
        *map(list, [*top.items(), *fields.items()]),
        [" "],
        ["Trial time", "Recording time", "X center", "Y center"],
        ["s", "s", "cm", "cm"],
        *([3 + i / 5, i / 5, 6.0 * i - 30, 30.0] for i in range(11)),
    ]


@pytest.fixture
def read(tmp_path):
    """Save exports as XT does, and read them."""

    def read(exports, ending="txt", **columns):
        paths = [tmp_path / f"track{i}.{ending}" for i in range(1, len(exports) + 1)]
        for path, rows in zip(paths, exports, strict=True):
            if ending == "xlsx":
                book = openpyxl.Workbook()
                for row in rows:
                    book.active.append(row)
                book.save(path)
            else:
                text = io.StringIO()
                style = {"delimiter": ";", "quoting": csv.QUOTE_NONNUMERIC}
                for row in rows:  # each ends in a separator, as EthoVision's do
                    csv.writer(text, lineterminator="", **style).writerow(row)
                    text.write(";\r\n")
                path.write_bytes(text.getvalue().encode("utf-16"))
        return km.read_tracks(paths, POOL, columns=columns)

    return read


def study(**fields):
    """An export for each value of the lab's fields."""
    rows = pd.DataFrame(fields).rename(columns=lambda name: name.replace("_", " "))
    return [export(i, row) for i, row in enumerate(rows.to_dict("records"), 1)]


def swum(tracks):
    """The tracks' names in the order in which a model meets them."""
    return list(km.track_steps(tracks)["track"].unique())


@pytest.mark.parametrize("ending", ["txt", "xlsx"])
@pytest.mark.parametrize(
    "field", ["Animal ID", "Mouse Number", "Rat #", "id", "Subject", "Subject ID", "ear tag"]
)
def test_the_labs_field_names_the_animal(read, field, ending):
    tracks = read(study(**{field: ANIMALS}), ending)
    assert list(tracks.labels["subject"]) == ANIMALS
    assert swum(tracks) == [f"track{i}" for i in (1, 4, 2, 5, 3, 6)]


def test_no_field_is_dropped(read):
    exports = study(Animal_ID=ANIMALS, Day=[1, 1, 1, 2, 2, 2], arena=["pool"] * 6)
    table = km.measure_tracks(read(exports))
    assert list(table["Animal ID"]) == ANIMALS
    filled = {row[0].rstrip(":") for row in exports[0][:-14] if row[1] != ""}
    assert filled - set(table) == set() and set(table["given_arena"]) == {"pool"}


def test_a_slot_in_the_arena_is_no_animal(read):
    tracks = read(study(Treatment=["drug", "saline"]))
    assert tracks.labels["subject"].isna().all()
    with pytest.raises(km.InputError, match="columns="):
        km.track_steps(tracks)


@pytest.mark.parametrize(
    ("fields", "message", "subject", "animals"),
    [
        ({"Tier": "aabb"}, r"'Tier'} \(a, b\).*'subject': None", "tier", "a a b b"),
        ({"Rat": "aabb", "id": "wxyz"}, "'Rat'} or .*'id'}", "Rat", "a a b b"),
        ({"Rat": "aAbb"}, "track2, field 'Rat': 'A' and 'a' may be one", "Rat", "a A b b"),
        (
            {"Rat": "1212", "Cage": "xxyy"},
            "track3.*'Cage,Rat'",
            "Cage,Rat",
            "x_1 x_2 y_1 y_2",
        ),
    ],
)
def test_a_doubt_about_the_animals_stops(read, fields, message, subject, animals):
    exports = study(**{name: list(values) for name, values in fields.items()})
    with pytest.raises(km.InputError, match=message):
        read(exports)
    assert list(read(exports, subject=subject).labels["subject"]) == animals.split()
    assert read(exports, subject="none").labels["subject"].isna().all()


def test_a_species_is_no_animal(read):
    with pytest.raises(km.InputError, match="'subject': 'Nr'"):
        read(study(Animal=["Rat", "Rat"], Nr=[1, 2]))


def test_animals_that_only_their_arenas_tell_apart(read):
    exports = [export(1, {}, Arena_name=name) for name in ("A1", "A2")]
    with pytest.raises(km.InputError, match="'subject': 'Arena name'"):
        read(exports)
    assert list(read(exports, subject="Arena name").labels["subject"]) == ["A1", "A2"]


def test_a_field_may_be_renamed_between_files_or_left_blank(read):
    renamed = [export(1, {"Animal ID": "a"}), export(2, {"Rat": "a"})]
    assert list(read(renamed).labels["subject"]) == ["a", "a"]
    assert list(read(study(Animal_ID=["a", ""], id=[5, 5])).labels["subject"]) == ["5", "5"]


def test_any_field_can_take_a_role(read):
    exports = study(Tier=["a"] * 3, Tag=[2, 1, 1], Lauf=[1, 2, 1], Ohne=["yes", "no", "no"])
    tracks = read(exports, subject="Tier", day="Tag", trial="Lauf", probe="Ohne")
    assert swum(tracks) == ["track3", "track2", "track1"]
    assert list(tracks.labels["probe"]) == [True, False, False]
    with pytest.raises(km.InputError, match="Did you mean 'Tier'"):
        read(exports, subject="Tiere")


def test_a_named_column_divides_a_table_into_tracks(write):
    rows = [f"{rat},{i},{6 * i},0\n" for rat in "ab" for i in range(5)]
    path = write("Tier,t,x,y\n" + "".join(rows))
    tracks = km.read_tracks(path, POOL, columns={"subject": "Tier"})
    assert list(tracks.labels["subject"]) == ["a", "b"]


def test_trials_with_names_are_kept_and_ordered_by_the_clock(read):
    names = ["Habituation 2", "1", "2", "Dark Probe", "3", "probe1", "R180 1", "Reversal 1"]
    tracks = read(study(Rat=["a"] * 8, Trial=names)[::-1])
    labels = tracks.labels[::-1]
    assert list(labels["trial_label"]) == names
    assert list(labels["trial"].fillna(0)) == [0, 1, 2, 0, 3, 0, 0, 0]
    steps = km.track_steps(tracks)
    assert list(steps["trial_label"].unique()) == names
    assert set(steps["trial_label"][steps["probe"]]) == {"Dark Probe", "probe1"}
    assert steps["outcome"][steps["probe"]].sum() == 0 and steps["outcome"].sum() == 6
    curve = km.plot_learning(km.measure_tracks(tracks)).lines[0]
    assert list(curve.get_xdata()) == [1, 2, 3]


@pytest.mark.parametrize(
    ("fields", "probes"),
    [
        ({"Phase": ["Training", "Probe trial"]}, [False, True]),
        ({"Day": ["1", "probe"]}, [False, True]),
        ({"Trial": ["pre-probe", "Probe 24 h"]}, [False, True]),
        ({"Trial": ["probe1", "probe2"], "Probe": ["no", ""]}, [False, True]),
        ({"Surgery": ["probe implanted", "sham"]}, [False, False]),
    ],
)
def test_a_label_that_says_probe(read, fields, probes):
    exports = study(Rat=["a", "a"], **fields)
    assert list(read(exports).labels["probe"]) == probes
    assert not read(exports, probe="none").labels["probe"].any()


def test_each_experiment_counts_its_trials_from_one(read):
    first = export(9, {"Rat": "a"}, Experiment="Mon", Start_time="05/20/2019 10:00:00.000")
    second = export(2, {"Rat": "a"}, Experiment="Tue", Start_time="05/21/2019 09:00:00.000")
    assert swum(read([second, first])) == ["track2", "track1"]
    first = export(9, {"Rat": "a"}, Experiment="Mon", Start_time="05/06/2019 10:00:00.000")
    second = export(2, {"Rat": "a"}, Experiment="Tue", Start_time="06/05/2019 09:00:00.000")
    with pytest.raises(km.InputError, match="place of its own"):
        swum(read([second, first]))


def test_one_name_twice_on_a_trial_is_not_one_animal(read):
    with pytest.raises(km.InputError, match="track2 do not give it a place"):
        swum(read(study(Rat=["a", "a"], Trial=[1, 1])))


def test_an_export_in_chinese(read):
    chinese = {english: name for name, english in ENGLISH.items()}
    exports = [
        [[chinese.get(cell, cell) for cell in row] for row in rows]
        for rows in study(Animal=["a", "b"])
    ]
    table = km.measure_tracks(read(exports))
    found = table[["subject", "trial", "unit", "path_length"]].to_numpy().tolist()
    assert found == [["a", 1, "cm", 60], ["b", 2, "cm", 60]]


def test_the_shared_exports(command, tmp_path):
    folder = _shared("faults/plain")
    options = ["--arena", folder / "pool.txt", "--no-report", "--out", "out"]
    for choice in ([], ["--column", "subject=Animal ID"]):
        command("tracks", folder / "ethovision", *options, *choice)
        assert list(pd.read_csv(tmp_path / "out/tracks.csv")["subject"]) == ["r1", "r2", "r3"] * 2
    steps = km.track_steps(km.read_tracks(folder / "ethovision_probe.txt", folder / "pool.txt"))
    assert steps["probe"].all() and set(steps["trial_label"]) == {"probe1"}
