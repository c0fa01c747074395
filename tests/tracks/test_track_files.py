"""Reading swim tracks as trackers and labs write them."""

import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kamin
from kamin.tracks.arena import read_arena
from kamin.tracks.measures import measure_tracks
from kamin.tracks.reading import read_tracks

ARENA = "type = mwm\ntime.units = s\narena.bounds = circle 0 0 100  # pool\ngoal = circle 30 40 5\n"
# Steps of 50, 50 and 5 around one lost sample. The goal is first reached at 1.5 s.
SAMPLES = [(0, -30.5, -40), (0.5, -0.5, 0), (1, None, None), (1.5, 29.5, 40), (2, 32.5, 44)]
XT = [
    ["Number of header lines:", "6"],
    ["Trial name", "Trial     3"],
    ["Animal ID", "Ré12"],
    ["Treatment", "=drug"],
    ["Trial time", "Recording time", "X center", "Y center", "Area"],
    ["s", "s", "cm", "cm", "cm²"],
    *([t + 2, t, "-" if x is None else x, "-" if y is None else y, 41.2] for t, x, y in SAMPLES),
]


def text(rows, separator=",", lost="", end="\n"):
    cells = [[lost if cell is None else str(cell) for cell in row] for row in rows]
    return "".join(separator.join(row) + end for row in cells)


PLAIN = text([("Time", "X", "Y"), *SAMPLES])
CLOCK = [(f"0:01:{t + 7:06.3f}", x, y) for t, x, y in SAMPLES]
ANY_MAZE = ("Time", "Centre position X", "Centre position Y")
QUOTED = [[f'"{cell}"' if isinstance(cell, str) else cell for cell in row] for row in XT]
FILES = {
    "plain.csv": PLAIN,
    "packed.csv.gz": gzip.compress(PLAIN.encode()),
    "commas.csv": text([("t", "x", "y"), *SAMPLES], ";", "NA").replace(".", ","),
    "tabs.tab": text([("Y", "TIME", "X"), *((y, t, x) for t, x, y in SAMPLES)], "\t", end="\r\n"),
    "headless.csv": text(SAMPLES),
    "headless.tab": text(SAMPLES, "\t", "-"),
    "headless_commas.csv": text(SAMPLES, ";").replace(".", ","),
    "titled.csv": "\ufeffRat 12, day 1\n\n" + PLAIN.replace("\n", "\n,,\n"),
    "units.csv": text([("Time (s)", "X (cm)", "Y (cm)"), *SAMPLES], lost="lost"),
    "xt.txt": text(QUOTED, ";", end="\r\n").encode("utf-16"),
    "xt_commas.csv": text(QUOTED, ";").replace(".", ","),
    "xt_latin.csv": text(XT).encode("latin-1"),
    "anymaze.csv": text([ANY_MAZE, *CLOCK]),
    "anymaze_commas.csv": text([ANY_MAZE, *CLOCK], ";").replace(".", ","),
}


@pytest.fixture
def arena(write):
    return write(ARENA, "pool.txt")


def facts(tracks):
    table = measure_tracks(tracks)[["latency", "path_length", "duration", "samples", "lost"]]
    return np.unique(table.round(9), axis=0).tolist()


RIGHT = [[1.5, 105, 2, 4, 1]]


@pytest.mark.parametrize("name", FILES)
def test_formats(name, write, arena):
    """The second copy is read by the layout that the first has taught."""
    paths = [write(FILES[name], f"{copy}/{name}") for copy in "ab"]
    tracks = read_tracks(paths, arena)
    assert facts(tracks) == RIGHT
    assert tracks.labels.iloc[0, 1:].equals(tracks.labels.iloc[1, 1:])
    assert (tracks[0].arena.diameter == 200) == name.startswith(("xt", "units"))


def test_a_folder_of_every_format_and_other_files(write, arena, tmp_path):
    for name, content in FILES.items():
        write(content, name)
    write("rat,weight\n1,300\n", "weights.csv")
    tracks = read_tracks(tmp_path, arena, unit="cm")
    assert len(tracks) == len(FILES) and facts(tracks) == RIGHT
    assert "Skipped 1 file with no track: weights.csv" in repr(tracks)


def test_a_workbook_has_a_track_and_its_header_on_each_sheet(arena, tmp_path):
    book = openpyxl.Workbook()
    for sheet, animal in ((book.active, "R1"), (book.create_sheet("Arena 2"), "R2")):
        for row in XT:
            sheet.append([animal if cell == "Ré12" else cell for cell in row])
    book.save(tmp_path / "xt.xlsx")
    tracks = read_tracks(tmp_path / "xt.xlsx", arena)
    assert facts(tracks) == RIGHT
    assert tracks.labels[["subject", "trial"]].to_numpy().tolist() == [["R1", 3], ["R2", 3]]


def test_units(write, arena):
    rows = [(t * 25, *(None if v is None else 2 * v + 320 for v in xy)) for t, *xy in SAMPLES]
    pixels = write(text([("frame", "u", "v"), *rows]))
    camera = "time.units = 50/2\narena.bounds = circle 320 320 200\ngoal = circle 380 400 10\n"
    columns = {"time": "frame", "x": "u", "y": "v"}
    sized = write(camera + "arena.diameter = 2 m", "camera.txt")
    assert facts(read_tracks(pixels, sized, columns=columns)) == RIGHT
    unsized = measure_tracks(read_tracks(pixels, write(camera, "camera.txt"), columns=columns))
    assert unsized.loc[0, ["unit", "path_length"]].tolist() == ["unknown", 210]
    assert unsized[["strategy", "thigmotaxis_share", "search_entropy"]].isna().all(axis=None)

    xt = write(FILES["xt.txt"], "xt.txt")
    with pytest.raises(kamin.InputError, match="lengths in cm"):
        read_tracks(xt, arena, unit="mm")
    with pytest.raises(kamin.InputError, match="time in s"):
        read_tracks(xt, sized)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= s", "= system('ls')", "row 2.*must be"),
        ("= s", "= 1/0", "time.units must be"),
        ("mwm", "barnes", "Only water mazes"),
        ("goal =", "gaol =", "Did you mean 'goal'"),
        ("goal =", "goal", "key = value"),
        ("circle 30 40 5", "square 30 40 5", "circle X Y RADIUS"),
        ("30 40 5", "300 40 5", "does not lie in the pool"),
        ("0 0 100", "0 0 -1", "radius above 0"),
        ("type = mwm", "arena.diameter = 1.8", "1.8 cm across"),
        ("type = mwm", "goal = circle 0 0 5", "given twice"),
        ("time.units = s", "", "time.units = s"),
    ],
)
def test_a_wrong_arena_is_named(write, old, new, message):
    with pytest.raises(kamin.InputError, match=message):
        read_arena(write(ARENA.replace(old, new), "pool.txt"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("Time,X,Y\n", "fewer than 4"),
        (PLAIN.replace("Y", "Z"), "no column 'Y center'"),
        ("a,b\n1,2\n", "'time': 'NAME'"),
        (PLAIN + PLAIN, "does not go forward after 2 s"),
    ],
)
def test_a_wrong_file_stops_alone_and_is_reported_in_a_batch(write, arena, content, message):
    with pytest.raises(kamin.InputError, match=message):
        read_tracks(write(content), arena)
    tracks = read_tracks([write(PLAIN, "good.csv"), write(content)], arena)
    assert "trials" in repr(tracks) and measure_tracks(tracks)["latency"].count() == 1


def test_a_diameter_given_as_the_radius_is_noticed(write):
    laps = [(i / 10, 95 * np.cos(i / 40), 95 * np.sin(i / 40)) for i in range(400)]
    paths = [write(text(laps), f"{i}.csv") for i in range(5)]
    assert not any(track.problem for track in read_tracks(paths, write(ARENA, "pool.txt")))
    tracks = read_tracks(paths, write(ARENA.replace("100", "200"), "pool.txt"))
    assert all("middle of the pool" in track.problem for track in tracks)


SHEET = """\
_TrackID;_TargetID;_Day;_Trial;_Arena;_TrackFile;_TrackFileFormat;_TrackIndex;_PathEnd;Group;Probe
T1;007;2;1;pool.txt;raw\\a.csv;raw.csv;;;drug;TRUE
T2;007;1;1;pool.txt;raw/a.csv;RAW.CSV;;;drug;FALSE
T3;7;1;1;far.txt;raw/b.csv;anymaze.csv_UTF-16;;;control;FALSE
T4;7;1;2;pool.txt;raw/gone.csv;raw.csv;;;control;FALSE
T5;7;1;3;pool.txt;raw/c.csv;actimetrics.watermaze.csv;2;2;control;FALSE
"""


@pytest.fixture
def sheet(write, arena):
    write(ARENA.replace("30 40", "-30 40"), "far.txt")
    write(PLAIN, "raw/a.csv")
    write(text([("Zeit", "Mitte X", "Mitte Y"), *CLOCK]).encode("utf-16"), "raw/b.csv")
    beside = [(1, 1, t, x, y, t) for t, x, y in [*SAMPLES, (2.5, 0, 0)]]
    write(text([("R7", "", "", "R7", "", ""), "xytxyt", *beside]), "raw/c.csv")
    return write(SHEET, "experiment.csv")


def test_an_experiment_sheet(sheet):
    table = measure_tracks(read_tracks(sheet, cut=True)).set_index("track")
    assert list(table["subject"]) == ["007", "007", "7", "7", "7"]
    assert list(table["Group"]) == ["drug"] * 2 + ["control"] * 3
    np.testing.assert_allclose(table["latency"], [1.5, 1.5, np.nan, np.nan, 1.5])
    np.testing.assert_allclose(table["path_length"], [105, 100, 105, np.nan, 100])  # T1 is a probe
    assert "gone.csv cannot be read" in table["problem"]["T4"]


def test_labels_from_a_pattern_and_covariates(write, arena, tmp_path):
    for name in ("a/d1_t1", "a/d2_t1", "b/d1_t1"):
        write(PLAIN, f"{name}.csv")
    pattern = tmp_path / "{subject}/d{day}_t{trial}.csv"
    animals = write("cohort,Rat,group\n1,A,drug\n1,b,control\n2,a,sham\n", "animals.csv")
    labels = read_tracks(pattern, arena, covariates=animals, where="cohort == 1").labels
    assert labels[["subject", "day", "group"]].to_numpy().tolist() == [
        ["a", 1, "drug"],
        ["a", 2, "drug"],
        ["b", 1, "control"],
    ]
    with pytest.raises(kamin.InputError, match="several rows for subject a"):
        read_tracks(pattern, arena, covariates=animals)
    with pytest.raises(kamin.InputError, match="no row for the subject"):
        read_tracks(pattern, arena, covariates=write("rat,group\na,drug\n", "animals.csv"))


def test_the_command(sheet, command, tmp_path):
    said = command("tracks", sheet, "--unit", "cm", "--rule", "direct_path=off", "--out", "out")
    assert "5 tracks of 2 subjects" in said and "T4" in said
    pictures = {f"{name}.png" for name in ("paths", "occupancy", "learning", "strategies")}
    written = json.loads((tmp_path / "out/run.json").read_text())["files"]
    assert set(written) == {"tracks.csv", "steps.csv", *pictures}
    assert pd.read_csv(tmp_path / "out/tracks.csv")["strategy"][0] == "directed_search"
    assert "has no arena" in command("tracks", "raw/a.csv", "--out", "out", status=2)


def test_rtracks_example(data):
    folder = data / "watermaze-rtrack"
    row = measure_tracks(read_tracks(folder, folder / "Arena.txt")).iloc[0]
    assert row["path_length"] == pytest.approx(335.080, abs=5e-4)
    assert row[["latency", "duration"]].tolist() == pytest.approx([14.64, 15.76])


def test_gehrings_tracks(data, write):
    folder = data / "watermaze-gehring2015"
    published = pd.read_csv(folder / "latencies.csv").sort_values("file", ignore_index=True)
    pool = "time.units = s\narena.bounds = circle 100 100 100\ngoal = circle {}\n"
    pattern = folder / "set1/day{day}_*.csv"

    raw = measure_tracks(read_tracks(pattern, write(pool.format("50 110 6"), "pool.txt")))
    assert not raw["fits_arena"].any() and raw["latency"].isna().all()
    assert list(raw["subject"]) == list(published["rat"].astype(str))
    assert (
        raw[["day", "trial", "lost"]]
        .eq(published[["day", "trial_in_day", "n_missing"]].values)
        .all(axis=None)
    )
    assert list(raw["samples"] + raw["lost"]) == list(published["n_samples"])
    np.testing.assert_allclose(raw["path_length"], published["path_length"], atol=0.0051)

    arena = write(pool.format("46.26 110.5 7.24"), "pool.txt")
    table = measure_tracks(read_tracks(pattern, arena, calibration=folder / "calibration_set1.csv"))
    assert table["fits_arena"].all()
    # The published times count from the first row, even if that sample was lost.
    np.testing.assert_allclose(
        table["start_time"] + table["latency"], published["first_platform_s"]
    )
    whole = table["lost"] == 0
    np.testing.assert_allclose(table["duration"][whole], published["duration_s"][whole])


CAMERA = kamin.Arena((320, 240, 200), (380, 240, 15), diameter=200)
TIME = np.arange(251) / 25
SWIM = pd.DataFrame({"Time": TIME, "X": 150 + 23 * TIME, "Y": 240.0})  # 115 cm


def measured(table, write):
    return measure_tracks(read_tracks(write(table.to_csv(index=False)), CAMERA))


@pytest.mark.parametrize("code", [0, -1, 9999])
def test_a_code_for_a_lost_sample_is_no_position(code, write):
    table = SWIM.copy()
    table.loc[[20, 21, 90], ["X", "Y"]] = code
    found = measured(table, write).iloc[0]
    assert (found["path_length"], found["lost"]) == (pytest.approx(115), 3)


@pytest.mark.parametrize("per_second", [50, 1000])
def test_frames_and_milliseconds_do_not_pass_for_seconds(per_second, write):
    with pytest.raises(kamin.InputError, match=r"time\.units = ms"):
        measured(SWIM.assign(Time=(TIME * per_second).round()), write)


@pytest.mark.parametrize(
    "table",
    [
        SWIM.set_axis(["time_s", "x_px", "y_px"], axis=1),
        SWIM.set_axis(["Time (seconds)", "X position", "Y position"], axis=1),
        SWIM.assign(Time=pd.Timestamp("2024-01-02 10:00") + pd.to_timedelta(TIME, unit="s")),
        SWIM.assign(id=SWIM.index),
    ],
)
def test_a_labs_own_columns(table, write):
    found = measured(table, write)
    assert found[["duration", "path_length"]].to_numpy().tolist() == [pytest.approx([10, 115])]


def test_one_table_may_hold_many_tracks(write):
    swims = [("007", 1), ("007", 2), ("b", 1)]
    parts = [SWIM.assign(Time=TIME + 60 * trial, Animal=rat, Trial=trial) for rat, trial in swims]
    found = measured(pd.concat(parts), write)
    assert list(zip(found["subject"], found["trial"], strict=True)) == swims
    np.testing.assert_allclose(found["path_length"], 115)


def test_a_reflection_beyond_the_wall_is_no_position(write):
    table = SWIM.copy()
    table.loc[[20, 21, 90], ["X", "Y"]] = 500, 400
    found = measured(table, write).iloc[0]
    assert (found["path_length"], found["lost"]) == (pytest.approx(115), 3)


def test_a_swim_a_little_beyond_the_wall_is_kept(write):
    found = measured(SWIM.assign(X=SWIM["X"] - 45), write).iloc[0]
    assert found["outside_share"] > 0
    assert (found["path_length"], found["lost"]) == (pytest.approx(115), 0)


def test_rows_of_units_and_totals_are_no_animals(write):
    rows = [(rat, t, x, y) for rat in "ab" for t, x, y in SAMPLES]
    table = [("Rat", "Time", "X", "Y"), ("", "[secs]", "", ""), *rows, ("Total", 10, 62, 88)]
    assert list(read_tracks(write(text(table)), CAMERA).labels["subject"]) == ["a", "b"]
