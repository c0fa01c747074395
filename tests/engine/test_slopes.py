"""Models whose values are finite where a slope is not, such as the root of a state at 0."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special

import kamin as km
from kamin.data.dataset import open_table, read_dataset
from kamin.engine import forward, kernels
from kamin.engine.likelihood import Likelihood
from kamin.parameters.assignment import assign


class Spread(km.Model):
    alpha: float = km.unit(0.3)
    beta: float = km.positive(3.0)

    def start(self, trial):
        return jnp.zeros_like(trial.choice)

    def worth(self, values):
        return jnp.sqrt(values) * (1 + jnp.std(values))

    def respond(self, values, trial):
        return km.Softmax(self.beta * self.worth(values))

    def learn(self, values, trial):
        return values + self.alpha * trial.choice * (trial.outcome - values), {}


class Relatives(Spread):
    def worth(self, values):
        entropy = jax.scipy.special.entr(values) - jax.scipy.special.xlogy(values, values)
        untaken = jnp.where(values > 0, values * jnp.log(values), 0)
        powers = values**0.5 + values**self.alpha + jnp.exp(self.alpha * jnp.log(values))
        return (entropy + untaken + powers) / (1 + jnp.linalg.norm(values))


class InLoops(Spread):
    def worth(self, values):
        rooted = jax.lax.fori_loop(0, 2, lambda _, x: jnp.sqrt(x), values)
        return jax.lax.cond(values.sum() < 5, jnp.cbrt, jnp.square, rooted)


@pytest.fixture(scope="module")
def table():
    return km.simulate(Spread(), "reversal", subjects=3, trials=80, seed=1)


def plain_loss(parameters, rows):
    (alpha, beta), values, total = parameters, np.zeros(2), 0.0
    for choice, outcome in zip(rows.choice.astype(int) - 1, rows.outcome, strict=True):
        logits = beta * np.sqrt(values) * (1 + values.std())
        total += np.logaddexp(*logits) - logits[choice]
        values[choice] += alpha * (outcome - values[choice])
    return total


def test_the_root_of_a_state_at_zero_reaches_the_optimum(table):
    fitted = km.fit(Spread, table, method="mle").subjects
    for (_, rows), found in zip(table.groupby("subject"), fitted.itertuples(), strict=True):
        best = optimize.minimize(plain_loss, [0.3, 3], (rows,), bounds=[(0.01, 1), (0, 50)])
        assert found.log_lik == pytest.approx(-best.fun, abs=1e-5)
        assert found.converged


@pytest.mark.parametrize("method", ["map", "em"])
def test_the_root_of_a_state_at_zero_fits_under_a_prior(table, method):
    fitted = km.fit(Spread, table, method=method).subjects
    assert abs(special.logit(fitted.alpha).mean() - special.logit(0.3)) < 1
    assert fitted.beta.between(1.5, 6).all()


@pytest.mark.parametrize(
    ("model", "most_state"), [(Relatives(), 32), (Relatives(), 0), (InLoops(), 32)]
)
def test_gradients_match_differences(table, model, most_state, monkeypatch, tmp_path):
    monkeypatch.setenv("KAMIN_CACHE", str(tmp_path))
    monkeypatch.setattr(kernels, "_in_memory", {})
    monkeypatch.setattr(forward, "MOST_STATE", most_state)  # at 0, the kernel is that of arrays
    dataset = read_dataset(open_table(table, [model], {}), model, {}, ())
    likelihood = Likelihood(assign(model, {}).varying(["alpha", "beta"]), dataset)
    theta, units = np.array([[[0.2, 0.4, 0.6], [1.0, 2.0, 3.0]]]), np.arange(3)
    for i, step in enumerate(1e-6 * np.eye(2)[:, :, None]):
        rise = likelihood(theta + step, units)[0] - likelihood(theta - step, units)[0]
        np.testing.assert_allclose(likelihood(theta, units)[1][0, i], rise / 2e-6, rtol=1e-5)
