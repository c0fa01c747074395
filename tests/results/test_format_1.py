"""Folders that kamin 0.1.0 wrote open whole, and serve as they did then."""

import json

import numpy as np
import pandas as pd
import plain
import pytest

import kamin as km

FITS = ["earliest", "mle_of_files", "map_by_session", "em", "mcmc", "nuts", "comparison"]


@pytest.mark.parametrize("name", [*FITS, "check", "recovery"])
def test_every_table_opens_and_is_saved_again_unchanged(name, tmp_path):
    folder = plain.STORED / name
    km.save(km.load(folder), tmp_path)
    tables = sorted(folder.glob("*.csv"))
    assert tables
    for path in tables:
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / path.name), pd.read_csv(path))
    assert str(km.load(tmp_path)) == str(km.load(folder))
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 2
    assert (tmp_path / "report.html").stat().st_size > 10_000


@pytest.mark.parametrize("name", FITS)
def test_the_stored_trials_are_read_as_they_were(name):
    fit = km.load(plain.STORED / name)
    for model in fit.comparison["model"]:
        figure = km.plot_subject(fit, what="prediction errors", model=model)
        assert figure.axes[0].collections
        # A model of another version is accepted only if it gives these trials' likelihoods.
        assert len(fit.fitted[model].dataset.table) == len(fit.trials) / len(fit.comparison)


@pytest.mark.parametrize("name", ["em", "mcmc", "nuts"])
def test_a_group_keeps_its_distributions(name):
    fit = km.load(plain.STORED / name)
    model = fit.comparison["model"][0]
    draws = fit.draw_subjects(model, 200)["alpha"]
    np.testing.assert_allclose(np.median(draws, axis=0), fit.subjects_of(model)["alpha"], atol=0.1)
    assert (model in fit.posteriors) == (name != "em")
