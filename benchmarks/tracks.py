"""Reading and measuring 2,400 swim tracks, against merely reading their files with pandas."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import DATA, cpu_seconds
from kamin.tracks.arena import Arena
from kamin.tracks.measures import measure_tracks
from kamin.tracks.reading import read_tracks

GEHRING = DATA / "watermaze-gehring2015"
ARENA = Arena((100, 100, 100), (46.26, 110.5, 7.24), diameter=200)
ROOMY = Arena((100, 100, 135), (46.3, 113.3, 7.6), diameter=270)  # holds the distorted tracks
EXPORT = {"skiprows": 6, "encoding": "latin-1", "na_values": "-"}


def compare(what, folder, options, arena, **reading):
    files = sorted(folder.iterdir())
    theirs, _ = cpu_seconds(lambda: [pd.read_csv(file, **options) for file in files], 3)
    ours, table = cpu_seconds(lambda: measure_tracks(read_tracks(folder, arena, **reading)), 3)
    assert table["strategy"].count() == len(files)
    print(f"  {len(files):,} {what}: {ours:.2f} s, pandas {theirs:.2f} s: {ours / theirs:.2f}x")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        exports, plain = Path(scratch, "exports"), Path(scratch, "plain")
        exports.mkdir()
        plain.mkdir()
        for file in (GEHRING / "set1").iterdir():
            table = pd.read_csv(file, **EXPORT)[["Time", "X", "Y"]].to_csv(index=False)
            for copy in range(10):
                shutil.copy(file, exports / f"{copy}_{file.name}")
                (plain / f"{copy}_{file.name}").write_text(table)
        compare("EthoVision exports", exports, EXPORT, ROOMY)
        compare("calibrated", exports, EXPORT, ARENA, calibration=GEHRING / "calibration_set1.csv")
        compare("plain tables", plain, {}, ROOMY)
