"""Fits of format 1 kept only the user's options, and not the reading that those resolved to."""

import plain
import pytest

import kamin as km
from kamin.analysis.fitted import fitted_models

FITS = ["earliest", "mle_of_files", "map_by_session", "em", "mcmc", "nuts", "comparison"]


@pytest.mark.parametrize("name", FITS)
def test_an_old_fit_reads_its_trials_as_it_did(name, tmp_path):
    old = km.load(plain.STORED / name)
    km.save(old, tmp_path / "again", report=False)
    for fit in (km.load(plain.STORED / name), km.load(tmp_path / "again")):
        then, now = fit.record.data, fitted_models(fit)[0].dataset.description()
        assert (now.sessions, now.scored, now.missed) == (then.sessions, then.scored, then.missed)
        assert (now.roles, now.labels) == (then.roles, then.labels)
