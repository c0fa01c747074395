"""A fit belongs to the model as it was fitted, whatever is edited afterwards."""

import importlib
import os
import sys

import jax.numpy as jnp
import numpy as np
import plain
import pytest

import kamin as km

SOURCE = """
import jax.numpy as jnp
import kamin as km

class M(km.Model):
    alpha: float = km.unit(0.3)
    beta: float = km.positive(3.0)

    def start(self, trial):
        return jnp.zeros_like(trial.choice)

    def respond(self, v, trial):
        return km.Softmax(self.beta * v)

    def learn(self, v, trial):
        return v + self.alpha * trial.choice * (trial.outcome - v), {}
"""
START = {"number": 0.0, "array": np.zeros(2)}


class Global(km.models.Delta):
    def start(self, trial):
        state = super().start(trial)
        return state._replace(values=state.values + START["number"] + jnp.asarray(START["array"]))


@pytest.mark.parametrize("changed", START)
def test_every_table_comes_from_the_model_as_fitted(changed, tmp_path, monkeypatch):
    monkeypatch.setitem(START, "number", 0.0)
    monkeypatch.setitem(START, "array", np.zeros(2))
    fit = km.fit(Global, plain.study(), method="mle")
    START[changed] += 1
    km.save(fit, tmp_path / "fit")
    stored = km.load(tmp_path / "fit")
    assert stored.trials["value_0"][0] == 0
    assert stored.trials["log_lik"].sum() == pytest.approx(stored.subjects["log_lik"].sum())
    with pytest.raises(km.InputError, match="not the Global that was fitted"):
        km.replay(Global, plain.study(), fit=fit)


def test_a_stored_fit_refuses_an_edited_model_but_not_a_new_latent(write, tmp_path):
    table = km.simulate("delta", "reversal", subjects=3, trials=40, seed=1)
    model, folder = f"{write(SOURCE, 'm.py')}:M", tmp_path / "fit"
    km.save(fit := km.fit(model, table), folder, report=False)
    write(SOURCE.replace("{}", "{'value': v}  # new"), "m.py")
    replayed = km.replay(model, table[["subject", "choice", "outcome"]], fit=folder)
    assert replayed["log_lik"].sum() == pytest.approx(fit.subjects["log_lik"].sum())
    write(SOURCE.replace("self.beta * v", "v / self.beta"), "m.py")
    for use in (
        lambda: km.replay(model, table, fit=folder),
        lambda: km.replay(model, table.query("subject == '2'"), fit=folder),
        lambda: km.check(folder, model),
        lambda: km.check(folder, model, data=table),
        lambda: km.recover(model, fit=folder),
    ):
        with pytest.raises(km.InputError, match="not the M that was fitted"):
            use()


def with_rate(write, folder, rate):
    write(f"RATE = {rate}", f"{folder}/deep_rates.py")
    write("from deep_rates import RATE", f"{folder}/own_rates.py")
    source = "from own_rates import RATE\n" + SOURCE.replace("{}", "{'rate': RATE}")
    return f"{write(source, f'{folder}/mine.py')}:M"


def test_an_edit_to_an_imported_file_counts(write):
    for folder, rate in [("a", 0.1), ("a", 0.2), ("b", 0.3), ("a", 0.2)]:
        assert km.replay(with_rate(write, folder, rate), plain.study())["rate"][0] == rate


def test_a_module_that_the_user_imported_keeps_its_values_until_edited(write, monkeypatch):
    path = write("RATE = 0.1", "own_settings.py")
    source = "import own_settings\n" + SOURCE.replace("{}", "{'rate': own_settings.RATE}")
    model = f"{write(source, 'mine.py')}:M"
    km.describe(model)  # clears what other tests imported
    monkeypatch.delitem(sys.modules, "own_settings")
    monkeypatch.syspath_prepend(path.parent)
    importlib.import_module("own_settings").RATE = 0.7
    assert km.replay(model, plain.study())["rate"][0] == 0.7
    stamp = path.stat()
    path.write_text("RATE = 0.2")
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as within the same second
    assert km.replay(model, plain.study())["rate"][0] == 0.2


class Strict(km.models.Delta):
    def miscoded(self, columns):
        return "These outcomes are too tame."


@pytest.mark.parametrize("models", [[Strict, "delta"], ["delta", Strict]])
def test_any_model_may_object_to_the_table(models):
    with pytest.raises(km.InputError, match="too tame"):
        km.fit(models, plain.study())


@pytest.mark.parametrize(
    "use",
    [
        lambda fit: km.replay("delta", plain.study(), fit=fit),
        lambda fit: km.check(fit),
        lambda fit: km.recover(fit=fit),
        lambda fit: km.compare([fit, fit]),
    ],
)
def test_a_table_is_no_fit(use):
    with pytest.raises(km.InputError, match="Give a fit"):
        use(plain.study())
