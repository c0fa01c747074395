"""With default starts, no subject's fit is worse than the reference's."""

import pandas as pd
import pytest

import kamin as km

BLOCKS = {"columns": {"session": "block"}, "bounds": {"beta": (0, 50)}}


@pytest.mark.parametrize(
    ("trials", "fits", "options", "total"),
    [
        (
            "hbayesdm/bandit2arm_exampleData.txt",
            "reference_fit_bandit2arm.csv",
            {"bounds": {"beta": (0, 5)}},
            1251.899,
        ),
        (
            "hbayesdm/prl_exampleData.txt",
            "reference_fit_prl.csv",
            {"bounds": {"beta": (0, 50)}},
            1118.860,
        ),
        ("bandit2-gershman2018/data1.csv", "reference_fit_data1.csv", BLOCKS, 4902.542),
        ("bandit2-gershman2018/data2.csv", "reference_fit_data2.csv", BLOCKS, 3231.353),
        (
            "bandit4-bahrami2020/DataAllSubjectsRewards.csv.gz",
            "reference_fit.csv",
            {
                "columns": {"outcome": "reward / 100"},
                "set": {"initial": 0.5},
                "bounds": {"beta": (0, 50)},
            },
            118374.436,
        ),
        (
            "foraging-mice-trepka2021/trials.csv.gz",
            "reference_fit.csv",
            {"set": {"initial": 0.5}, "bounds": {"beta": (0, 50)}},
            114465.994,
        ),
    ],
)
def test_delta_rule(data, trials, fits, options, total):
    expected = pd.read_csv((data / trials).with_name(fits), dtype={"subject": str})
    fitted = km.fit("delta", data / trials, method="mle", **options).subjects
    both = fitted.merge(expected, on="subject", validate="1:1")
    assert len(both) == len(expected)
    assert (both.n_trials_x == both.n_trials_y).all()
    assert (-both.log_lik - both.nll).max() < 1e-3
    assert -both.log_lik.sum() == pytest.approx(total, abs=2e-3)
    assert both.converged.all()


def test_mouse_sessions_against_the_authors_fits(data):
    folder = data / "foraging-mice-trepka2021"
    authors = pd.read_csv(folder / "authors_fits.csv", dtype={"session": str})
    fitted = km.fit(
        "delta+alpha_neg+decay",
        folder / "trials.csv.gz",
        method="mle",
        by="session",
        set={"initial": 0.5},
        bounds={"beta": (0, 100)},
    )
    both = fitted.subjects.merge(authors, on="session", validate="1:1")
    assert len(both) == 469
    assert (-both.log_lik - both.nll).max() < 1e-3
    assert -both.log_lik.sum() <= 88885
