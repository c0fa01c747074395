import shlex

import pandas as pd

import kamin as km


def test_the_demo_finds_what_it_simulated(command, tmp_path):
    printed = command("demo")
    fitted = km.load(tmp_path / "kamin-demo")
    assert fitted.comparison.model[0] == "delta+stickiness"
    effects = fitted.group.query("model == 'delta+stickiness' and p.notna()").set_index("parameter")
    assert effects.low["alpha"] < -0.898 < effects.high["alpha"] < 0  # logit 0.25 - logit 0.45
    assert effects.low["beta"] < 0 < effects.high["beta"]
    recovery = tmp_path / "kamin-demo" / "recovery"
    assert pd.read_csv(recovery / "parameters.csv").spearman.min() > 0.6
    assert "Model recovery" in (recovery / "report.html").read_text(encoding="utf-8")
    assert shlex.split(printed[printed.index("kamin fit") :])[2].endswith("study.csv")
