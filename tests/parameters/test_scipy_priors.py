"""SciPy's newer distributions work wherever its frozen ones do, and other objects stop."""

import pandas as pd
import pytest
from scipy import stats

import kamin as km

needs_newer_kind = pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
TWINS = {
    "normal": (lambda: stats.Normal(mu=0.3, sigma=0.1), stats.norm(0.3, 0.1)),
    "uniform": (lambda: stats.Uniform(a=0.1, b=0.6), stats.uniform(0.1, 0.5)),
    "made": (lambda: 0.2 * stats.make_distribution(stats.gamma)(a=2), stats.gamma(2, scale=0.2)),
}


def simulated(alpha):
    return km.simulate("delta", "reversal", subjects=6, trials=60, set={"alpha": alpha}, seed=1)


@needs_newer_kind
@pytest.mark.parametrize("name", TWINS)
def test_both_kinds_give_the_same_subjects_and_fits(name):
    newer, frozen = TWINS[name][0](), TWINS[name][1]
    table = simulated(newer)
    pd.testing.assert_frame_equal(table, simulated(frozen))
    found, expected = (km.fit("delta", table, priors={"alpha": p}) for p in (newer, frozen))
    pd.testing.assert_frame_equal(found.subjects, expected.subjects, rtol=1e-4)


@needs_newer_kind
def test_the_newer_kind_is_recorded_and_recovered(tmp_path):
    prior, text = TWINS["normal"][0](), "scipy.stats.Normal(mu=0.3, sigma=0.1)"
    km.save(km.fit("delta", simulated(0.3), priors={"alpha": prior}), tmp_path / "f", report=False)
    run = km.load(tmp_path / "f").run
    assert text in run["command"]
    assert run["settings"]["models"]["delta"]["free"]["alpha"]["prior"] == text
    found, expected = (
        km.recover("delta", set={"alpha": p}, priors={"alpha": p}, subjects=6, trials=60, studies=1)
        for p in (prior, TWINS["normal"][1])
    )
    pd.testing.assert_frame_equal(found.parameters, expected.parameters, rtol=1e-3)


@needs_newer_kind
@pytest.mark.parametrize(
    "make",
    [
        lambda: stats.Normal,
        lambda: stats.norm,
        lambda: stats.Normal(mu=[0.2, 0.4]),
        lambda: stats.norm([0.2, 0.4]),
        lambda: stats.Normal(sigma=-1),
        lambda: stats.Uniform(a=2, b=3),
        lambda: stats.poisson(1),
        lambda: stats.multivariate_normal([0, 0]),
        lambda: km.Normal(0.3, 0.1),
        lambda: abs,
    ],
)
def test_what_is_no_prior_stops(make):
    with pytest.raises(km.InputError):
        km.fit("delta", simulated(0.3), priors={"alpha": make()})
    with pytest.raises(km.InputError):
        simulated(make())
