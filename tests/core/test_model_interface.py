"""Users' own models and tasks, of the shapes that the one loop has to carry."""

import math
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import plain
import pytest

import kamin as km

SOURCE = """
import jax.numpy as jnp
import numpy as np
import kamin as km

class Mine(km.Model):
    alpha: float = km.unit(0.3)
    beta: float = km.positive(2.0)

    def start(self, trial):
        return jnp.zeros_like(trial.choice)

    def respond(self, values, trial):
        return km.Softmax(self.beta * values)

    def learn(self, values, trial):
        error = trial.outcome - (values * trial.choice).sum()
        return values + self.alpha * error * trial.choice, {"prediction_error": error}
"""


def test_a_model_in_a_file_fits_as_the_built_in_one_does(write):
    table, name = plain.study(), f"{write(SOURCE, 'mine.py')}:Mine"
    assert km.replay(name, table)["log_lik"].sum() == pytest.approx(plain.total(table))
    fits = km.fit([name, "delta"], table, method="mle").subjects.set_index("model")
    np.testing.assert_allclose(fits.loc["Mine", "log_lik"], fits.loc["delta", "log_lik"], atol=1e-6)


def test_an_edited_helper_gives_the_new_answer():
    cell = {}
    exec(SOURCE.replace("self.beta * values", "self.beta * gain * boost[0] * values"), cell)
    table = plain.study()
    for gain, boost in ((1.0, 1.0), (1.0 + 1e-7, 1.0), (1.0, 0.25)):
        cell.update(gain=gain, boost=np.array([boost]))
        total = km.replay(cell["Mine"], table)["log_lik"].sum()
        assert total == pytest.approx(plain.total(table, beta=2 * gain * boost), rel=1e-12)


def test_new_numbers_and_lengths_compile_nothing():
    def work(trials, beta):
        table = km.simulate(
            "delta", "bandit", subjects=2, trials=trials, set={"beta": beta}, seed=0
        )
        km.fit("delta", table, set={"beta": beta})

    work(30, 1.0)
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, _, **__: events.append(name))
    work(2000, 2.0)
    assert [name for name in events if "jaxpr_trace" in name]
    assert not [name for name in events if "backend_compile" in name]


def test_the_library_leaves_jax_as_it_was():
    km.fit("delta", plain.study())
    assert jnp.ones(1).dtype == "float32"
    assert jax.config.jax_compilation_cache_dir is None


ERROR = "error = trial.outcome - (values * trial.choice).sum()"
SOFTMAX = "return km.Softmax(self.beta * values)"


@pytest.mark.parametrize(
    ("old", "new", "line", "advice"),
    [
        (ERROR, "error = 1.0 if trial.outcome > 0 else 0.0", 17, "jnp.where"),
        (ERROR, "error = np.exp(trial.outcome)", 17, "NumPy cannot"),
        (ERROR, "error = float(trial.outcome)", 17, "jax.numpy"),
        (ERROR, "error = trial.outcome - values[trial.choice]", 17, "arrives one-hot"),
        (ERROR, "values[0] = error = 1.0", 17, "in place"),
        (ERROR, "error = trial.reward", 17, "no column 'reward'"),
        (ERROR, "error = values + jnp.ones(3)", 17, "same shape"),
        (ERROR, "self.last = error = 0.0", 17, "cannot be assigned"),
        (
            ERROR,
            "error = jnp.ones((3, 1))",
            16,
            r"start gave it, \[2\], but comes back as \[3, 2\]",
        ),
        (ERROR, "error = = 1", 17, "SyntaxError"),
        (', {"prediction_error": error}', "", 16, "dict of latents"),
        (SOFTMAX, "return km.Softmax(values * trial.outcome)", 14, "not known yet"),
        (SOFTMAX, "return values", 13, "must return a distribution"),
        (SOFTMAX, "return km.Softmax(jnp.zeros(3))", 13, "one logit for each of the 2"),
        (SOFTMAX, "return km.Softmax(self.bta * values)", 14, "bta"),
        ("jnp.zeros_like(trial.choice)", "jnp.zeros(2, int)", 16, "Start it at 0.0"),
        ("km.unit(0.3)", "km.unit(3)", 7, "outside 0 to 1"),
    ],
)
def test_a_mistake_points_at_its_line(write, old, new, line, advice):
    name = f"{write(SOURCE.replace(old, new), 'mine.py')}:Mine"
    for run in (lambda: km.fit(name, plain.study()), lambda: km.simulate(name, "bandit")):
        with pytest.raises(km.ModelError, match=rf"(?s)mine\.py, line {line}:.*{advice}"):
            run()


def test_stepping_through_allows_print_and_if(write, capsys):
    lines = f"{ERROR}\nif error > 0:\n    print('good news', float(error))"
    source = SOURCE.replace(ERROR, textwrap.indent(lines, " " * 8).strip())
    table = pd.DataFrame({"choice": [1, 2, 1], "outcome": [1, 0, 1]})
    steps = list(km.step_through(f"{write(source, 'mine.py')}:Mine", table))
    assert capsys.readouterr().out == "good news 1.0\ngood news 0.7\n"
    assert [step.log_lik for step in steps] == pytest.approx(plain.delta([0, 1, 0], [1, 0, 1]))
    assert steps[-1].next_state == pytest.approx([0.51, 0])


def test_a_role_that_the_model_would_ignore_is_an_error(write):
    name = f"{write(SOURCE, 'mine.py')}:Mine"
    table = plain.study().assign(pair=lambda t: t.trial % 2)
    with pytest.raises(km.InputError, match="no role that Mine reads named 'stimulus'"):
        km.replay(name, table, columns={"stimulus": "pair"})
    with pytest.raises(km.InputError, match="needs a 'stimulus' among its columns"):
        km.replay(name, table)
    total = km.replay(name, table, columns={"stimulus": None})["log_lik"].sum()
    assert total == pytest.approx(plain.total(table))


def assert_law(model, table):
    replayed = km.replay(model, table)
    copies = [name for name in replayed if name.endswith("_replay")]
    assert "log_lik_replay" in copies
    for name in copies:
        np.testing.assert_allclose(replayed[name], table[name.removesuffix("_replay")], atol=1e-12)


class TwoStep(km.Task):
    def labels(self):
        return {"choice1": "ab", "state2": "xy", "choice2": "cd"}

    def step(self, state, trial, key):
        if trial.asked == "choice1":
            return state, {"state2": trial.choice1.argmax() ^ jax.random.bernoulli(key, 0.3)}
        return state, {"outcome": 1.0 * jax.random.bernoulli(key, 0.2 + 0.6 * trial.state2[0])}


class TwoChoices(km.Model):
    columns = {"choice1": km.Choice, "state2": km.Label, "choice2": km.Choice, "outcome": km.Number}
    alpha: float = km.unit(0.4)

    def start(self, trial):
        return jnp.zeros(2), jnp.zeros((2, 2))

    def respond(self, state, trial):
        return km.Softmax(3 * (state[0] if trial.asked == "choice1" else trial.state2 @ state[1]))

    def learn(self, state, trial):
        pair = jnp.outer(trial.state2, trial.choice2)
        first = km.rules.delta(state[0], trial.choice1, trial.outcome - state[0], self.alpha)
        return (first, km.rules.delta(state[1], pair, trial.outcome - state[1], self.alpha)), {}


def test_two_choices_in_a_trial():
    table = km.simulate(TwoChoices, TwoStep, subjects=1, trials=3000, seed=0)
    assert_law(TwoChoices, table)
    codes = {name: table[name].cat.codes for name in ("choice1", "state2", "choice2")}
    expected = sum(plain.delta(codes["choice1"], table.outcome, alpha=0.4, beta=3))
    for state in (0, 1):
        there = codes["state2"] == state
        expected += sum(
            plain.delta(codes["choice2"][there], table.outcome[there], alpha=0.4, beta=3)
        )
    assert table["log_lik"].sum() == pytest.approx(expected)
    assert km.fit(TwoChoices, table).subjects["alpha"][0] == pytest.approx(0.4, abs=0.05)


class Timed(km.Distribution):
    def __init__(self, choice, time):
        self.parts = choice, time

    def log_prob(self, value):
        return sum(part.log_prob(v) for part, v in zip(self.parts, value, strict=True))

    def sample(self, key):
        return tuple(p.sample(k) for p, k in zip(self.parts, jax.random.split(key), strict=True))


class ChoiceAndTime(km.Model):
    columns = {("choice", "rt"): (km.Choice, km.Response), "outcome": km.Number}
    mean: float = km.real(0.5)
    sd: float = km.positive(0.1)

    def start(self, trial):
        return None

    def respond(self, state, trial):
        return Timed(km.Categorical(jnp.array([0.25, 0.75])), km.Normal(self.mean, self.sd))

    def learn(self, state, trial):
        return state, {}


def test_a_joint_response_has_the_closed_form_estimates_and_errors():
    table = km.simulate(ChoiceAndTime, "bandit", trials=400, seed=0)
    assert_law(ChoiceAndTime, table)
    fitted = km.fit(ChoiceAndTime, table, method="mle").subjects.iloc[0]
    sd = table["rt"].std(ddof=0)
    assert [fitted["mean"], fitted["sd"]] == pytest.approx([table["rt"].mean(), sd], rel=1e-5)
    assert [fitted["mean_se"], fitted["sd_se"]] == pytest.approx(
        [sd / 20, sd / math.sqrt(800)], rel=1e-3
    )


class Corridor(km.Task):
    def labels(self):
        return {"stimulus": range(60), "choice": ["back", "on"]}

    def start(self, key):
        return 0

    def show(self, place, key):
        return {"stimulus": place, "probe": jax.random.bernoulli(key, 0.1)}

    def step(self, place, trial, key):
        place = (place + 2 * trial.choice - 1) % 60
        return place, {"outcome": 1.0 * (place % 5 == 0), "next_stimulus": place}


class Table(km.Model):
    columns = {
        "stimulus": km.Label(index=True),
        "choice": km.Choice(index=True),
        "outcome": km.Number,
        "next_stimulus": km.Label(index=True, like="stimulus"),
    }
    alpha: float = km.unit(0.4)

    def start(self, trial):
        return jnp.zeros((trial.sizes["stimulus"], trial.sizes["choice"]))

    def respond(self, q, trial):
        return km.Softmax(2 * q[trial.stimulus])

    def learn(self, q, trial):
        error = trial.outcome + 0.5 * q[trial.next_stimulus].max() - q[trial.stimulus, trial.choice]
        return q.at[trial.stimulus, trial.choice].add(self.alpha * error), {"error": error}


def test_steps_through_a_large_indexed_table():
    table = km.simulate(Table, Corridor, trials=4000, seed=0)
    assert_law(Table, table)
    q, expected = np.zeros((60, 2)), 0
    steps = [table[name].cat.codes for name in ("stimulus", "choice", "next_stimulus")]
    for s, a, after, r, probe in zip(*steps, table.outcome, table.probe, strict=True):
        expected += math.log(plain.softmax(2 * q[s])[a])
        q[s, a] += 0.4 * (r + 0.5 * q[after].max() - q[s, a]) * (not probe)
    assert table["log_lik"].sum() == pytest.approx(expected)
    assert km.fit(Table, table).subjects["alpha"][0] == pytest.approx(0.4, abs=0.1)


class Pairs(km.tasks.Bandit):
    probabilities = (0.9, 0.6, 0.4, 0.1)

    def show(self, state, key):
        pair = jax.random.permutation(key, 4)
        return {"offered": pair < 2, "forced": pair[0] == 0, "choice": pair.argmin()}


def test_a_task_may_offer_some_options_and_force_a_choice(tmp_path):
    table = km.simulate("delta", Pairs, subjects=2, trials=80, seed=0)
    assert all(choice in offer for choice, offer in zip(table.choice, table.offered, strict=True))
    assert set(table.choice[table.forced]) == {"1"}
    assert (table.log_lik[table.forced] == 0).all()
    km.save(table, tmp_path / "pairs.csv")
    np.testing.assert_allclose(
        km.replay("delta", tmp_path / "pairs.csv").log_lik_replay, table.log_lik
    )


class Dreamer(km.models.Delta):
    """Draws while it learns, so it keeps a key in its state."""

    def start(self, trial):
        return super().start(trial), jax.random.key(0)

    def respond(self, state, trial):
        return super().respond(state[0], trial)

    def learn(self, state, trial):
        key, dream = jax.random.split(state[1])
        noisy = trial.plus({"outcome": trial.outcome + jax.random.normal(dream)})
        learned, latents = super().learn(state[0], noisy)
        return (learned, key), latents


def test_a_model_may_keep_a_key_in_its_state():
    table = km.simulate(Dreamer, "bandit", subjects=10, trials=150, seed=0)
    assert_law(Dreamer, table)
    assert km.fit(Dreamer, table, method="mle").subjects.log_lik.sum() >= table.log_lik.sum()


def test_a_task_that_lacks_a_column_is_named():
    with pytest.raises(km.InputError, match=r"TwoChoices cannot play Bandit.*'choice1'"):
        km.simulate(TwoChoices, "bandit")


class InPlace(km.Model):
    def start(self, trial):
        return {"values": jnp.zeros_like(trial.choice)}

    def respond(self, state, trial):
        return km.Categorical(jnp.exp(2 * state["values"]))  # not normalised

    def learn(self, state, trial):
        state["values"] += 0.3 * trial.choice * (trial.outcome - state["values"])
        return state, {}


def test_a_state_that_is_assigned_into_still_rests_on_a_probe():
    table = plain.study(1).assign(probe=lambda t: t.trial % 4 == 0)
    outcomes = [None if probe else r for r, probe in zip(table.outcome, table.probe, strict=True)]
    np.testing.assert_allclose(
        km.replay(InPlace, table).log_lik, plain.delta(table.choice, outcomes)
    )


def test_a_task_that_draws_with_numpy_is_refused():
    class Frozen(km.tasks.Bandit):
        def step(self, state, trial, key):
            return state, {"outcome": np.random.default_rng().random()}

    with pytest.raises(km.ModelError, match="once for all trials"):
        km.simulate("delta", Frozen)


def test_a_column_that_has_no_effect_is_harmless():
    class Deaf(InPlace):
        def learn(self, state, trial):
            return {"values": state["values"] + 0 * trial.outcome.astype(int)}, {}

    assert km.fit(Deaf, plain.study(1)).subjects.log_lik[0] == pytest.approx(-40 * math.log(2))
