import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kamin as km

LATENTS = ["value_1", "value_2", "value_chosen", "p_chosen", "prediction_error", "log_lik"]
DRAWN = {"alpha": "uniform(0.1, 0.6)", "stickiness": "prior"}


@pytest.mark.parametrize("model", ["delta", "direct_actor"])
@pytest.mark.parametrize("task", ["bandit(noise=0.3)", "reversal(every=9)", "drifting(arms=5)"])
def test_replay_of_the_saved_table_reproduces_a_simulation(model, task, tmp_path):
    table = km.simulate(model, task, subjects=5, sessions=2, trials=70, set=DRAWN, seed=3)
    km.save(table, tmp_path / "study.csv")
    for source in (table, tmp_path / "study.csv"):
        replayed = km.replay(model, source)
        for name in LATENTS:
            np.testing.assert_allclose(replayed[f"{name}_replay"], table[name], atol=1e-12)


def test_an_option_that_nobody_chose_survives_the_file(tmp_path):
    task = km.tasks.Bandit(probabilities=[1, 1, 1, 1])
    table = km.simulate("delta", task, trials=20, set={"beta": 500, "alpha": 1}, seed=0)
    assert table["choice"].nunique() == 1
    km.save(table, tmp_path / "study.csv")
    assert km.replay("delta", tmp_path / "study.csv")["log_lik_replay"][0] == pytest.approx(
        -np.log(4)
    )


def test_a_seed_fixes_the_table_whatever_the_batch_and_threads(monkeypatch):
    def simulate(subjects, seed):
        return km.simulate("delta", "drifting", subjects=subjects, trials=90, set=DRAWN, seed=seed)

    many = simulate(300, 1)
    monkeypatch.setenv("KAMIN_THREADS", "1")
    pd.testing.assert_frame_equal(simulate(300, 1), many, check_exact=True)
    np.testing.assert_allclose(simulate(3, 1)[LATENTS], many[LATENTS][:270], atol=1e-12)
    assert (simulate(300, 2)["choice"] != many["choice"]).mean() > 0.3
    unseeded = simulate(3, None)
    assert simulate(3, unseeded.attrs["seed"]).equals(unseeded)


def test_parameters_on_a_grid_drawn_listed_and_tied():
    def truth(**options):
        return km.simulate("delta", "bandit", trials=1, seed=0, **options)

    grid = truth(subjects=2, set={"alpha": [0.1, 0.5], "beta": "1,2,3", "decay": "alpha"})
    assert list(grid["true_alpha"]) == [0.1] * 6 + [0.5] * 6 == list(grid["true_decay"])
    assert list(grid["true_beta"]) == [1, 1, 2, 2, 3, 3] * 2
    drawn = truth(subjects=2000, set={"alpha": "beta(2, 5)", "beta": stats.gamma(3)})
    assert stats.kstest(drawn["true_alpha"], stats.beta(2, 5).cdf).pvalue > 0.001
    assert stats.kstest(drawn["true_beta"], stats.gamma(3).cdf).pvalue > 0.001
    assert abs(drawn["true_alpha"].corr(drawn["true_beta"])) < 0.1
    listed = truth(set=pd.DataFrame({"alpha": [0.2, 0.9], "beta": [4, 5]}))
    assert listed[["true_alpha", "true_beta"]].to_numpy().tolist() == [[0.2, 4], [0.9, 5]]


def test_bandits_pay_as_stated():
    def play(task):
        return km.simulate("delta", task, subjects=200, trials=90, set={"beta": 0}, seed=0)

    table = play("bandit(probabilities=[0.1, 0.5, 0.7], loss=-1)")
    means = table.groupby("choice", observed=True)["outcome"].mean()
    np.testing.assert_allclose(means, [-0.8, 0, 0.4], atol=0.05)
    noisy = play("bandit(win=10, noise=2)").query("choice == '1'")["outcome"]
    assert (noisy.mean(), noisy.std()) == pytest.approx((8, 2), abs=0.07)

    table = play("reversal(every=30)")
    assert list(table["probability_1"][:90]) == [0.8] * 30 + [0.2] * 30 + [0.8] * 30
    assert table.query("30 < trial <= 60 and choice == '2'").outcome.mean() == pytest.approx(
        0.8, abs=0.03
    )

    walk = play("drifting(drift=0.01)")["probability_2"].to_numpy().reshape(200, 90)
    assert 0.1 <= walk.min() < walk.max() <= 0.9
    assert np.diff(walk).std() == pytest.approx(0.01, rel=0.04)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("reversl", {}, "Did you mean 'reversal'"),
        ("reversal(evry=3)", {}, "Did you mean 'every'"),
        ("reversal(every=2.5)", {}, "every cannot be 2.5"),
        ("bandit(probabilities=[2, 0])", {}, "from 0 to 1"),
        ("bandit(probabilities=0.5)", {}, "two or more arms"),
        ("bandit(3)", {}, "Cannot read the settings"),
        ("bandit", {"subjects": 0}, "1 or more"),
        ("bandit", {"subjects": 10**9}, "50,000,000 rows"),
        ("bandit", {"set": {"alpha": 3}}, "outside its range"),
        ("bandit", {"set": {"alpha": "uniform(4, 5)"}}, "no mass"),
        ("bandit", {"set": {"alpha": "alpha_neg"}}, "circle"),
    ],
)
def test_bad_requests_are_explained(task, options, message):
    with pytest.raises(km.InputError, match=message):
        km.simulate("delta", task, **options)


def test_replay_takes_settings_and_values_only_from_its_own_models_table():
    table = km.simulate("td(representation=presence, alpha=0.2)", design="5A+")
    np.testing.assert_allclose(km.replay("td", table).prediction_replay, table.prediction)
    assert km.replay("rescorla_wagner", table).prediction_replay[1] == 0.4
