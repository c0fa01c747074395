"""Ten times the subjects, or the trials, must cost at most 12 times the time and memory.

Time is the CPU time of a second call on one core. Memory is the peak of the whole process.
"""

import sys

import kamin as km
from benchmarks.measure import two_calls

ALLOWED = 12
TRUTH = {"alpha": "link_normal(-0.5, 0.7)", "beta": "link_normal(1.3, 0.4)"}
# Subjects and trials before they are multiplied: enough that the fixed costs do not hide the rest.
SIZES = {
    "simulate": (1000, 300),
    "replay": (1000, 300),
    "mle": (500, 300),
    "map": (500, 300),
    "em": (150, 200),
    "mcmc": (30, 100),
    "nuts": (10, 40),
}


def prepare(method, subjects, trials):
    def simulate():
        sizes = {"subjects": subjects, "trials": trials}
        return km.simulate("delta", "reversal", **sizes, set=TRUTH, seed=0, progress=False)

    if method == "simulate":
        return simulate
    table = simulate()[["subject", "trial", "choice", "outcome"]].copy()
    if method == "replay":
        return lambda: km.replay("delta", table, progress=False)
    lengths = {"chains": 2, "draws": 200} if method == "nuts" else {}
    return lambda: km.fit("delta", table, method=method, progress=False, **lengths)


def main(*methods):
    print(
        "\n| Method | Subjects x trials | Cost | 10 x subjects | 10 x trials |\n" + "|---" * 5 + "|"
    )
    worst = 0
    for method in methods or SIZES:
        subjects, trials = SIZES[method]
        _, seconds, memory = two_calls(prepare, method, subjects, trials)
        cells = [method, f"{subjects:,} x {trials}", f"{seconds:.2f} s, {memory:.0f} MiB"]
        for size in (10 * subjects, trials), (subjects, 10 * trials):
            _, longer, larger = two_calls(prepare, method, *size)
            cells.append(f"{longer / seconds:.1f} x time, {larger / memory:.1f} x memory")
            worst = max(worst, longer / seconds, larger / memory)
        print(f"| {' | '.join(cells)} |", flush=True)
    if worst > ALLOWED:
        sys.exit(f"Ten times the size cost {worst:.1f} times as much, which is over {ALLOWED}.")
