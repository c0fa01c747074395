"""Events must have the names of their scans."""

import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import _shared

import kamin as km

RUNS = [("01", "01"), ("01", "02"), ("01", "10"), ("02", "02"), ("02", "10")]


def trials(run, /, **labels):
    """Six trials, whose onsets tell the run: 5.02 is the first of run 2."""
    onsets = 5 + 6 * np.arange(6) + int(run) / 100
    moves = {"trial": range(1, 7), "choice": [1, 2, 1, 1, 2, 1], "outcome": [1, 0, 0, 1, 1, 0]}
    return pd.DataFrame(labels | moves | {"onset": onsets})


def written(data, folder, task=None, **options):
    """The first onset in each file, by its name."""
    km.save_events(km.events("delta", data, onset="onset", **options), folder, task)
    return {
        path.name.removesuffix("_events.tsv"): pd.read_csv(path, sep="\t")["onset"][0]
        for path in folder.glob("*_events.tsv")
    }


def expected(name):
    return {name.format(subject, run): pytest.approx(5 + int(run) / 100) for subject, run in RUNS}


@pytest.fixture
def table(write):
    parts = [trials(run, subject=subject, run=run) for subject, run in RUNS]
    return write(pd.concat(parts).to_csv(index=False))


@pytest.mark.parametrize(
    "options",
    [
        {"run": "run", "columns": {"trial": "run,trial"}},
        {"run": "run", "columns": {"session": "run"}},
        {"columns": {"session": "run"}},
    ],
)
def test_runs_keep_their_labels(table, tmp_path, options):
    assert written(table, tmp_path / "out", **options) == expected("sub-{}_task-learning_run-{}")


@pytest.mark.parametrize(
    ("run", "part"), [("02", "run-02"), ("2.0", "run-2"), ("Run 02", "run-02"), ("B", "run-B")]
)
def test_a_single_run_keeps_its_label(write, tmp_path, run, part):
    data = write(trials(2, subject="007", session="01", scan=run).to_csv(index=False))
    names = written(data, tmp_path / "out", run="scan")
    assert list(names) == [f"sub-007_ses-01_task-learning_{part}"]


@pytest.mark.parametrize(
    ("pattern", "has_columns"), [("sub-{subject}/**/*.tsv", False), ("**/*.tsv", True)]
)
def test_a_bids_path_gives_the_whole_name(write, tmp_path, pattern, has_columns):
    name = "sub-{}_ses-03_task-bandit_acq-mb4_run-{}"
    for subject, run in RUNS:
        columns = {"subject": int(subject), "session": 3} if has_columns else {}
        path = f"bids/sub-{subject}/ses-03/func/{name.format(subject, run)}_events.tsv"
        write(trials(run, **columns).to_csv(sep="\t", index=False), path)
    data = tmp_path / "bids" / pattern
    assert written(data, tmp_path / "out", carry=True) == expected(name)
    alone = written(tmp_path / path, tmp_path / "one", task="other")
    assert list(alone) == ["sub-02_ses-03_task-other_acq-mb4_run-10"]


def test_runs_in_other_file_names(write, tmp_path):
    for subject, run in RUNS:
        for name in (f"a/{subject}_run{run}.csv", f"b/{subject}_{run}.csv"):
            write(trials(run).to_csv(index=False), name)
    for pattern in ("a/{subject}_*.csv", "b/{subject}_{run}.csv"):
        names = written(tmp_path / pattern, tmp_path / "out", carry=True)
        assert names == expected("sub-{}_task-learning_run-{}")
    with pytest.raises(km.InputError, match=r"02 has fewer files .*run='file'"):
        written(tmp_path / "b/{subject}_*.csv", tmp_path / "out", carry=True)
    assert (
        len(written(tmp_path / "b/{subject}_*.csv", tmp_path / "out", run="file", carry=True)) == 5
    )


def test_two_recordings_never_share_a_file(write, tmp_path):
    def save(number, name):
        write(trials(number, subject="01").to_csv(index=False), f"a/sub-01_{name}.csv")

    save(1, "task-gain_run-1_events")
    save(2, "task-loss_run-1_events")
    assert len(written(tmp_path / "a", tmp_path / "out", carry=True)) == 2
    with pytest.raises(km.InputError, match="several tasks"):
        written(tmp_path / "a", tmp_path / "out", task="both", carry=True)
    save(3, "task-loss_run-1_beh")
    with pytest.raises(km.InputError, match="same subject, session and run"):
        written(tmp_path / "a", tmp_path / "out", carry=True)


def test_a_missing_run_stops(table, write, tmp_path):
    data = write(table.read_text().replace("01,02,3,", "01,,3,"))
    with pytest.raises(km.InputError, match=r"row 10, column 'run': the run is missing"):
        written(data, tmp_path / "out", run="run", columns={"trial": None, "session": None})


def test_nilearn_pairs_each_scan_with_its_own_events(table, tmp_path):
    import nibabel
    from nilearn.glm.first_level import first_level_from_bids

    written(table, tmp_path / "events", run="run", columns={"trial": "run,trial"})
    study = tmp_path / "study"
    image = nibabel.Nifti1Image(np.random.default_rng(0).random((2, 2, 2, 20)), np.eye(4))
    for subject, run in RUNS:
        folder = study / f"derivatives/sub-{subject}/func"
        folder.mkdir(parents=True, exist_ok=True)
        name = f"sub-{subject}_task-learning_run-{run}_space-MNI_desc-preproc_bold.nii.gz"
        image.to_filename(folder / name)
    for path in (tmp_path / "events").glob("sub-*"):
        folder = study / path.name.split("_")[0] / "func"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)

    with warnings.catch_warnings(action="ignore"):  # of the confounds and masks that it lacks
        models, scans, events, _ = first_level_from_bids(
            study, "learning", space_label="MNI", t_r=2.0
        )
    assert [model.subject_label for model in models] == ["01", "02"]
    pairs = [pair for both in zip(scans, events, strict=True) for pair in zip(*both, strict=True)]
    for (subject, run), (scan, own) in zip(RUNS, pairs, strict=True):
        assert f"sub-{subject}_task-learning_run-{run}_" in scan
        np.testing.assert_allclose(own["onset"].unique(), trials(run)["onset"])


def test_the_shared_studies_with_a_missing_run(tmp_path):
    folder = _shared("faults/plain")
    runs = [("01", 1), ("01", 2), ("01", 3), ("02", 2), ("02", 3)]
    names = written(folder / "runs.csv", tmp_path, run="run", columns={"trial": "run,trial"})
    assert names == {f"sub-{s}_task-learning_run-{r}": pytest.approx(5 + r / 10) for s, r in runs}
    names = written(folder / "bids/sub-{subject}/**/*_events.tsv", tmp_path, carry=True)
    assert names == {f"sub-{s}_task-learning_run-0{r}": pytest.approx(5 + r / 10) for s, r in runs}
