"""A fit of each family of choice models, and of real two-step, Iowa and go/no-go data."""

import numba
import numpy as np
import pandas as pd
from scipy import optimize, stats

import kamin as km
from benchmarks.measure import DATA, cpu_seconds, report
from kamin.data.dataset import open_table, read_dataset
from kamin.engine.likelihood import Likelihood
from kamin.parameters.assignment import assign

FAMILIES = """wilson_collins_1 wilson_collins_2 wilson_collins_5 fictitious ewa confirmation_bias
gains_and_losses go_nogo opal pvl_delta pvl_decay vpp orl two_step kalman_ucb kalman_thompson
exploration volatile_kalman hgf foraging_hattori loss_counting compare_to_threshold rlwm rlddm
aversive alt_gamma""".split()  # noqa: SIM905
TOLERANCE = 0.01  # nats
MOST_STARTS = 32


def time_family(name):
    model = km.models.BUILT_IN[name]()
    subjects = 8 if name == "kalman_thompson" else 200
    table = km.simulate(name, model.task, subjects=subjects, seed=0, progress=False)

    def fit():
        return km.fit(name, table, method="mle", progress=False)

    compiling = cpu_seconds(fit)[0]
    seconds = cpu_seconds(fit)[0]
    free = {n: p.default for n, p in model.parameters.items() if p.free}
    dataset = read_dataset(open_table(table, [model], {}), model, {})
    likelihood = Likelihood(assign(model, {}).varying(free), dataset)
    units = np.arange(subjects).repeat(8)
    theta = np.array([*free.values()])[None, :, None].repeat(len(units), axis=2)
    one_pass = cpu_seconds(lambda: likelihood(theta, units), 4)[0] / 8
    print(
        f"  {name:22} {len(free)} parameters, {len(table):6,} trials: "
        f"value and gradient {one_pass / len(table) * 1e9:5.0f} ns, whole fit "
        f"{seconds / len(table) * 1e9:7,.0f} ns a trial; first fit {compiling:.1f} s",
        flush=True,
    )


@numba.njit(fastmath=True)
def softplus(x):
    return max(x, 0.0) + np.log1p(np.exp(-abs(x)))


@numba.njit(fastmath=True)
def two_step(x, left, choice1, state2, choice2, win):
    beta, alpha, trace, w, stick, side_stick = x
    first, second = np.zeros(2), np.zeros((2, 2))
    total, lead, last, last_side = 0.0, 0, -1, -1
    for t in range(len(win)):
        a, s, b, side = choice1[t], state2[t], choice2[t], int(choice1[t] == left[t])
        best = max(second[a, 0], second[a, 1]) - max(second[1 - a, 0], second[1 - a, 1])
        ahead = w * 0.4 * np.sign(lead) * best + (1 - w) * (first[a] - first[1 - a])
        if last >= 0:
            ahead += stick if a == last else -stick
            ahead += side_stick if side == last_side else -side_stick
        total += softplus(-beta * ahead) + softplus(beta * (second[s, 1 - b] - second[s, b]))
        error = win[t] - second[s, b]
        first[a] += alpha * (second[s, b] - first[a] + trace * error)
        second[s, b] += alpha * error
        lead, last, last_side = lead + (1 if s == a else -1), a, side
    return total


@numba.njit(fastmath=True)
def prospect_valence(x, choices, net):
    rate, curvature, consistency, aversion = x
    values, beta, total = np.zeros(4), 3**consistency - 1, 0.0
    for t in range(len(net)):
        top, weight = values.max(), 0.0
        for value in values:
            weight += np.exp(beta * (value - top))
        total += np.log(weight) + beta * (top - values[choices[t]])
        size = abs(net[t]) ** curvature if net[t] else 0.0
        values[choices[t]] += rate * (
            (size if net[t] >= 0 else -aversion * size) - values[choices[t]]
        )
    return total


@numba.njit(fastmath=True)
def go_nogo(x, cues, went, outcomes):
    rho, pavlovian, bias, alpha, lapse = x
    actions, values, total = np.zeros((4, 2)), np.zeros(4), 0.0
    for t in range(len(cues)):
        s, a = cues[t], went[t]
        lead = actions[s, 1] - actions[s, 0] + bias + pavlovian * values[s]
        chosen = 1 / (1 + np.exp(min(-lead if a else lead, 700)))
        total -= np.log((1 - lapse) * chosen + lapse / 2)
        values[s] += alpha * (rho * outcomes[t] - values[s])
        actions[s, a] += alpha * (rho * outcomes[t] - actions[s, a])
    return total


def compare(name, model, table, bounds, loss, sequences):
    """Add Sobol starts one at a time, until no subject is worse than kamin has it."""

    def fit():
        return km.fit(model, table, method="mle", bounds=bounds, progress=False)

    fit()
    ours, fitted = cpu_seconds(fit, 3)
    our_loss, (low, high) = -fitted.subjects["log_lik"].to_numpy(), np.array([*bounds.values()]).T
    at_ours = loss(fitted.subjects[list(bounds)].to_numpy(float)[0], *sequences[0])
    assert abs(at_ours - our_loss[0]) < 1e-6, "both sides must fit the same model"
    # Starts crowd toward 0, where the optima are: even ones need far more.
    shares = stats.qmc.Sobol(len(bounds), seed=0).random(MOST_STARTS)
    starts = np.where(low < 0, high * (2 * shares - 1) ** 3, low + (high - low) * shares**2)
    limits, best, theirs = optimize.Bounds(low, high), np.inf, 0.0
    for count, start in enumerate(starts, 1):
        seconds, losses = cpu_seconds(
            lambda start=start: [
                optimize.minimize(loss, start, args, method="L-BFGS-B", bounds=limits).fun
                for args in sequences
            ]
        )
        best, theirs = np.minimum(best, losses), theirs + seconds
        worse, better = (best > our_loss + TOLERANCE).sum(), (best < our_loss - TOLERANCE).sum()
        if count in (1, 4, 8, 16, MOST_STARTS) or not worse:
            result = f"{worse} worse, {better} better, total {best.sum():.2f}"
            report(name, ours, theirs, f"Numba and SciPy with {count} starts ({result})")
        if not worse:
            break
    print(f"    kamin's total is {our_loss.sum():.2f}; {ours / len(table) * 1e9:,.0f} ns a trial")


def sequences_of(table, *columns):
    return [tuple(rows[c].to_numpy() for c in columns) for _, rows in table.groupby("subject")]


def real_data():
    table = pd.read_csv(DATA / "twostep-kool2016/trials.csv.gz").query("included == 1")
    labels = ["stim_1_left", "choice1", "state2", "choice2"]
    table = table.query("choice1 > 0 and choice2 > 0")[["subject", *labels, "win"]]
    bounds = {"beta": (0, 20), "alpha": (0, 1), "trace": (0, 1), "w": (0, 1)}
    bounds |= {"stickiness": (-5, 5), "side_stickiness": (-5, 5)}
    from_zero = table.assign(**{name: table[name] - 1 for name in labels})
    sequences = sequences_of(from_zero, *labels, "win")
    compare("Kool, two-step", "two_step_kool", table, bounds, two_step, sequences)

    pattern, people = DATA / "igt-steingroever2015/*_{n}.csv", {"subject": "n,subject"}
    table = km.replay("igt_pvl_delta", pattern, columns=people)
    table["subject"] = table.groupby(["n", "subject"], sort=False, observed=True).ngroup()
    table = table[["subject", "Choice", "Wins", "Losses"]]
    net = table.eval("deck = Choice - 1").eval("net = (Wins + Losses) / 100")
    bounds = {"A": (0, 1), "alpha": (0, 2), "cons": (0, 5), "lambda": (0, 10)}
    sequences = sequences_of(net, "deck", "net")
    compare("Steingroever, Iowa", "igt_pvl_delta", table, bounds, prospect_valence, sequences)

    table = pd.read_csv(DATA / "gonogo-guitartmasip/trials.csv").eval("s = s - 1").eval("a = a - 1")
    bounds = {"rho": (0.001, 50), "pavlovian": (0, 10), "bias": (-5, 5)}
    bounds |= {"alpha": (0.001, 0.999), "lapse": (0, 0.2)}
    named = table.rename(columns={"s": "cue", "a": "keyPressed", "r": "outcome"})
    sequences = sequences_of(table, "s", "a", "r")
    compare("Guitart-Masip, go/no-go", "go_nogo", named, bounds, go_nogo, sequences)


def main():
    real_data()
    for name in FAMILIES:
        time_family(name)
