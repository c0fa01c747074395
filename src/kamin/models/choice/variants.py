"""Published members of each family, as presets."""

from kamin.models.choice.delta_rules import DeltaKernel
from kamin.models.choice.heuristics import Biased, WinStayLoseShift
from kamin.models.choice.presets import Free, preset

_VALUES = {"alpha": Free("alpha"), "beta": Free("beta")}
_KERNEL = {
    "alpha_c": Free("kernel_rate", default=0.3),
    "beta_c": Free("stickiness", low=0.0, default=1.0),
}

VARIANTS = [
    preset("wilson_collins_1", Biased, "Random responding with a bias.", {"b": Free("b")}),
    preset(
        "wilson_collins_2", WinStayLoseShift, "Noisy win-stay lose-shift.",
        {"epsilon": Free("lapse")},
    ),
    preset(
        "wilson_collins_3", DeltaKernel, "The delta rule, from values of 0.5.",
        _VALUES, initial=0.5,
    ),
    preset(
        "wilson_collins_4", DeltaKernel, "A choice kernel alone.",
        _KERNEL, alpha=0, beta=0, initial=0.5,
    ),
    preset(
        "wilson_collins_5", DeltaKernel, "The delta rule with a choice kernel.",
        _VALUES | _KERNEL, initial=0.5,
    ),
]  # fmt: skip
