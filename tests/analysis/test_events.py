import re
import warnings

import numpy as np
import pandas as pd
import plain
import pytest

import kamin as km
from kamin.analysis.regressors import events, save_events

LABELS = ["<script>", "=1+1", "$x^$", "../a", "Zoë", "a", "A "]


@pytest.fixture
def timed():
    table = plain.study(2, 30)
    table["shown"] = 8.0 * (table.groupby("subject").cumcount() + 1)
    table["paid"] = table["shown"] + 3
    table.loc[2, ["choice", "outcome", "paid"]] = np.nan
    return table


def test_events_hold_the_latents_and_nilearn_makes_regressors_of_them(timed, command, write):
    from nilearn.glm.first_level import make_first_level_design_matrix

    folder = write(timed.to_csv(index=False)).with_name("events")
    onsets = ["--onset", "value_chosen=shown", "--onset", "prediction_error=paid"]
    command(
        "replay", "trials.csv", "--model", "delta", "--events", "events", *onsets, "--duration", 1
    )
    read = pd.read_csv(folder / "sub-s0_task-learning_events.tsv", sep="\t")
    replayed = km.replay("delta", timed).query("subject == 's0'").dropna(subset="choice")
    errors = read[read.trial_type == "prediction_error"]
    np.testing.assert_allclose(errors.onset, replayed.paid)
    np.testing.assert_allclose(errors.latent, replayed.prediction_error)
    np.testing.assert_allclose(errors.modulation, errors.latent - errors.latent.mean())
    assert list(read.onset[read.trial_type == "shown_missed"]) == [24]
    with warnings.catch_warnings(action="ignore"):
        design = make_first_level_design_matrix(np.arange(130) * 2.0, read, drift_model=None)
    assert {*design} == {*read.trial_type, "constant"}
    assert np.linalg.matrix_rank(design) == 6


def test_labels_become_safe_and_different_names(tmp_path):
    table = plain.study(len(LABELS), 10).assign(time=lambda t: 5.0 * t.index)
    table["subject"] = [LABELS[int(name[1:])] for name in table["subject"]]
    made = events("delta", table, onset="time", columns={"subject": "subject"})
    save_events(made, tmp_path / "out")
    names = [path.name for path in tmp_path.rglob("*events.tsv")]
    assert len({name.lower() for name in names}) == len(LABELS)
    assert all(re.fullmatch(r"sub-[A-Za-z0-9]+_task-learning_events.tsv", name) for name in names)
    people = pd.read_csv(tmp_path / "out" / "participants.tsv", sep="\t", index_col="subject")
    assert people.participant_id[["a", "Zoë", "'=1+1"]].tolist() == ["sub-a", "sub-Zoe", "sub-11"]


def test_a_clock_that_restarts_or_counts_milliseconds_stops(timed, tmp_path):
    timed["part"], timed["clock"] = np.divmod(timed["shown"] - 8, 120)
    with pytest.raises(km.InputError, match=r"row 16: the onset clock is not later .* `run`"):
        events("delta", timed, onset="clock")
    save_events(events("delta", timed, onset="clock", run="part"), tmp_path)
    assert len(list(tmp_path.glob("sub-s1_task-learning_run-[01]_events.tsv"))) == 2
    with pytest.raises(km.InputError, match="/ 1000"):
        events("delta", timed.assign(ms=timed["shown"] * 1000), onset="ms")
    with pytest.raises(km.InputError, match="Did you mean 'prediction_error'"):
        events("delta", timed, onset={"prediction_eror": "paid"})
