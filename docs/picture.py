"""Draws the README's picture: run `kamin demo`, and then this."""

from pathlib import Path

import kamin as km
from kamin.report.style import panels

fit = km.load("kamin-demo")
check = km.check(fit, ["delta+stickiness", "delta"])
figure, (groups, reversals, subject) = panels(3, 3.7, 3.0)
km.plot_estimates(fit, "alpha", ax=groups)
km.plot_check(check, "share choosing the new best option", ax=reversals)
km.plot_subject(fit, "1", "values", ax=subject)
reversals.set_ylabel("share of best choices")
subject.set_xlim(0, 120)
figure.savefig(Path(__file__).with_name("demo.png"), dpi=110)
