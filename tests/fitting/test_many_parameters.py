"""Fits with a hundred parameters or more for each subject."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import kamin as km
from kamin.engine.program import Program
from kamin.parameters.assignment import assign

READING = {"columns": {"x": [f"x{i + 1}" for i in range(100)]}}
WEIGHTS = [f"w[{i + 1}]" for i in range(100)]


class Regression(km.Model):
    columns = {"x": km.Numbers, "choice": km.Choice}
    w = km.real(shape=100)

    def start(self, trial):
        return None

    def respond(self, state, trial):
        return km.Softmax(jnp.array([0, self.w @ trial.x]))

    def learn(self, state, trial):
        return state, {}


@pytest.fixture(scope="module")
def study():
    """The columns differ in size by a factor of up to 30."""
    generator, sizes = np.random.default_rng(0), np.geomspace(0.3, 9, 100)
    x, truth = sizes * generator.normal(size=(3000, 100)), generator.normal(0, 0.3, 100) / sizes
    choice = generator.binomial(1, special.expit(x @ truth))
    return pd.DataFrame(x, columns=READING["columns"]["x"]).assign(choice=choice), truth


@pytest.mark.parametrize(("method", "precision"), [("mle", 0), ("map", 1.5**-2)])
def test_a_regression_recovers_its_weights_and_agrees_with_scipy(study, method, precision):
    table, truth = study
    x, choice = table.drop(columns="choice").to_numpy(), table["choice"].to_numpy()

    def loss(w):
        value = np.logaddexp(0, x @ w).sum() - choice @ x @ w + precision * w @ w / 2
        return value, (special.expit(x @ w) - choice) @ x + precision * w

    def hessian(w):
        p = special.expit(x @ w)
        return (x.T * p * (1 - p)) @ x + precision * np.eye(100)

    best = optimize.minimize(loss, np.zeros(100), jac=True, hess=hessian, method="trust-exact").x
    found = km.fit(Regression, table, method=method, **READING).subjects
    weights = found[WEIGHTS].to_numpy()[0]
    errors = found[[f"{name}_se" for name in WEIGHTS]].to_numpy()[0]
    assert found["converged"].all()
    np.testing.assert_allclose(weights, best, atol=1e-4)
    np.testing.assert_allclose(errors, np.linalg.inv(hessian(best)).diagonal() ** 0.5, rtol=1e-3)
    assert np.corrcoef(weights, truth)[0, 1] > 0.95
    assert (np.abs(weights - truth) < 1.96 * errors).mean() > 0.88


def test_a_trace_does_not_grow_with_an_array_that_has_a_gap():
    model = Regression()
    program = Program(assign(model, {}).varying([*WEIGHTS[:40], *WEIGHTS[41:]]), ())
    theta = np.arange(1.0, 100)[None]
    np.testing.assert_array_equal(program.bound(theta, {}).w, np.insert(theta[0], 40, 0))
    assert len(jax.make_jaxpr(lambda theta: program.bound(theta, {}).w)(theta).eqns) < 15


def test_a_hundred_levels_within_a_session_reach_the_mode():
    table = km.simulate("delta", "drifting", trials=600, seed=1)[
        ["subject", "trial", "choice", "outcome"]
    ]
    table["level"] = (table["trial"] - 1) // 6
    priors = {"alpha": "link_normal(0, 1)", "beta": "link_normal(1, 1)"}
    fit = km.fit("delta", table, method="map", by="level", set={"initial": 0}, priors=priors)
    found = fit.subjects.sort_values("level", key=lambda level: level.astype(int))
    rows = list(zip(table.level, table.choice.astype(int) - 1, table.outcome, strict=True))

    def log_posterior(x):
        """Of points (parameter, level, point)."""
        alpha, beta = special.expit(x[0]), np.exp(x[1])
        values, total = np.zeros((2, x.shape[2])), -(x[0] ** 2 + (x[1] - 1) ** 2).sum(axis=0) / 2
        for level, choice, outcome in rows:
            total -= np.logaddexp(0, beta[level] * (values[1 - choice] - values[choice]))
            values[choice] += alpha[level] * (outcome - values[choice])
        return total

    mode = np.array([special.logit(found.alpha), np.log(found.beta)])[..., None]
    steps = 1e-5 * np.eye(200).reshape(2, 100, 200)
    slopes = (log_posterior(mode + steps) - log_posterior(mode - steps)) / 2e-5
    assert found["converged"].all()
    assert np.abs(slopes).max() < 1e-3
    assert np.isfinite(found[["alpha_se", "beta_se"]]).all(axis=None)


@pytest.mark.parametrize(
    ("levels", "method", "message"),
    [(101, "em", "limit of 200 for a group.*method='map'"), (1001, "map", "limit of 2,000")],
)
def test_too_many_parameters_are_refused(levels, method, message):
    table = km.simulate("delta", "drifting", subjects=2, trials=1001, seed=1)
    with pytest.raises(km.InputError, match=message):
        km.fit("delta", table.assign(level=table["trial"] % levels), method=method, by="level")


def test_a_threshold_among_too_many_parameters_is_refused():
    class Stepped(km.models.Delta):
        def respond(self, state, trial):
            return km.Softmax(jnp.array([0, self.beta * (self.alpha > 0.5)]))

    table = km.simulate("delta", "drifting", trials=1001, seed=1)
    with pytest.raises(km.InputError, match=r"jumps.*limit of 200"):
        km.fit(Stepped, table.assign(level=table["trial"] % 101), method="map", by="level")
