"""Steps per second of tabular Q-learners and of rats, against Python, NumPy and Numba."""

import contextlib
import io
import random
import sys

import gymnasium
import numba
import numpy as np

import kamin as km
from benchmarks.measure import cpu_seconds, run_process
from kamin.models.sequential.place_cells import spiral
from kamin.tasks.sequential.water_maze import DIRECTIONS

CENTRES = np.array(spiral(493))
PLATFORM = km.tasks.WaterMaze.usual_platforms[0]
STARTS = 0.95 * DIRECTIONS[::2]


def python_q(trials=500):
    env, steps = gymnasium.make("CliffWalking-v1"), 0
    q = [[0.0] * 4 for _ in range(48)]  # lists, which beat NumPy at this size
    for _ in range(trials):
        state, done = env.reset()[0], False
        while not done:
            row = q[state]
            action = random.randrange(4) if random.random() < 0.1 else row.index(max(row))
            state, reward, done, _, _ = env.step(action)
            row[action] += 0.5 * (reward + 0.95 * max(q[state]) * (not done) - row[action])
            steps += 1
    return steps


@numba.njit(fastmath=True)
def numba_q(following, rewards, ends, learners, trials, rng):
    steps = np.zeros((learners, trials), np.int64)
    for learner in range(learners):
        q = np.zeros((48, 4))
        for trial in range(trials):
            state, done = 36, False
            while not done:
                action, ties = 0, 1
                for a in range(1, 4):
                    if q[state, a] > q[state, action]:
                        action, ties = a, 1
                    elif q[state, a] == q[state, action]:
                        ties += 1
                        action = a if rng.random() * ties < 1 else action
                if rng.random() < 0.1:
                    action = int(4 * rng.random())
                there, done = following[state, action], ends[state, action]
                best = 0.0 if done else max(q[there, 0], q[there, 1], q[there, 2], q[there, 3])
                q[state, action] += 0.5 * (rewards[state, action] + 0.95 * best - q[state, action])
                state = there
                steps[learner, trial] += 1
    return steps.sum()


def ratinabox_steps(steps=500):
    """Only moving and the place cells' rates: no learning, which favours it."""
    from ratinabox import Agent, Environment, PlaceCells

    with contextlib.redirect_stdout(io.StringIO()):
        rat = Agent(Environment({"scale": 2}), {"dt": 0.1, "save_history": False})
        settings = {"n": 493, "widths": 0.16, "wall_geometry": "euclidean", "save_history": False}
        cells = PlaceCells(rat, settings)
    for _ in range(steps):
        rat.update()
        cells.update()
    return steps


def numpy_rats(rats, steps):
    """Every rat restarts at once, so all of the batch is always at work."""
    rng, each = np.random.default_rng(0), np.arange(rats)
    w, z = np.zeros((rats, 493)), np.zeros((rats, 8, 493))
    p = STARTS[rng.integers(4, size=rats)]
    h = -p / 0.95

    def fields(p):
        return np.exp(((p[:, :1] - CENTRES[0]) ** 2 + (p[:, 1:] - CENTRES[1]) ** 2) / -0.0512)

    f = fields(p)
    for _ in range(steps):
        odds = np.exp(2 * (z @ f[..., None])[..., 0])
        chances = odds / odds.sum(axis=1, keepdims=True)
        action = (chances.cumsum(axis=1)[:, :-1] < rng.random((rats, 1))).sum(axis=1)
        h = 0.75 * h + 0.25 * DIRECTIONS[action]
        h /= np.hypot(*h.T)[:, None]
        p = p + 0.03 * h
        r = np.hypot(*p.T)[:, None]
        h = np.where(r > 1, h - 2 * (h * p).sum(axis=1, keepdims=True) * p / r**2, h)
        p = np.where(r > 1, (2 - r) * p / r, p)
        done = np.hypot(*(p - PLATFORM).T) <= 0.05
        if done.any():
            p[done] = STARTS[rng.integers(4, size=done.sum())]
            h[done] = -p[done] / 0.95
        following = fields(p)
        error = np.where(done, 1, 0.9975 * np.vecdot(w, following)) - np.vecdot(w, f)
        w += (0.015 * error)[:, None] * f
        chances[each, action] -= 1
        z -= (0.15 * error[:, None] * chances)[..., None] * f[:, None]
        f = following
    return rats * steps


@numba.njit(fastmath=True)
def _fields(x, y, out):
    for i in range(493):
        out[i] = np.exp(((x - CENTRES[0, i]) ** 2 + (y - CENTRES[1, i]) ** 2) / -0.0512)


@numba.njit(fastmath=True)
def _dot(a, b):
    total = 0.0
    for i in range(493):
        total += a[i] * b[i]
    return total


@numba.njit(fastmath=True)
def numba_rats(rats, trials, rng):
    steps, f, following, odds = 0, np.empty(493), np.empty(493), np.empty(8)
    for _ in range(rats):
        w, z = np.zeros(493), np.zeros((8, 493))
        for trial in range(trials):
            x, y = STARTS[trial % 4]
            east, north = -x / 0.95, -y / 0.95
            _fields(x, y, f)
            for _ in range(1200):
                for a in range(8):
                    odds[a] = np.exp(2 * _dot(z[a], f))
                odds /= odds.sum()
                action, draw = 0, rng.random() - odds[0]
                while draw > 0 and action < 7:
                    action += 1
                    draw -= odds[action]
                east = 0.75 * east + 0.25 * DIRECTIONS[action, 0]
                north = 0.75 * north + 0.25 * DIRECTIONS[action, 1]
                east, north = east / np.hypot(east, north), north / np.hypot(east, north)
                x, y = x + 0.03 * east, y + 0.03 * north
                r = np.hypot(x, y)
                if r > 1:
                    outward = 2 * (east * x + north * y) / r**2
                    east, north = east - outward * x, north - outward * y
                    x, y = x * (2 - r) / r, y * (2 - r) / r
                done = np.hypot(x - PLATFORM[0], y - PLATFORM[1]) <= 0.05
                _fields(x, y, following)
                error = (1 if done else 0.9975 * _dot(w, following)) - _dot(w, f)
                for a in range(8):
                    rate = 0.15 * error * ((a == action) - odds[a])
                    for i in range(493):
                        z[a, i] += rate * f[i]
                for i in range(493):
                    w[i] += 0.015 * error * f[i]
                f, following, steps = following, f, steps + 1
                if done:
                    break
    return steps


def compare(what, ours, peers):
    def each_step(work):
        seconds, steps = cpu_seconds(work, 3)
        return seconds / steps * 1e9

    own = each_step(ours)
    print(f"  {what}: kamin {own:,.0f} ns a step")
    for peer, work in peers.items():
        print(f"    {peer}: {(theirs := each_step(work)):,.0f} ns, {theirs / own:.3g}x", flush=True)


def steps_of(*arguments, **keywords):
    return km.simulate(*arguments, rows="trials", seed=0, progress=False, **keywords).steps.sum()


def main():
    rng, model = np.random.default_rng(0), "q_learning(policy=greedy, epsilon=0.1)"
    table = gymnasium.make("CliffWalking-v1").unwrapped.P
    arrays = [np.array([[table[s][a][0][i] for a in range(4)] for s in table]) for i in (1, 2, 3)]
    compare(
        "2,000 Q-learners x 500 trials of cliff walking",
        lambda: steps_of(model, "cliff", subjects=2000),
        {"Python over Gymnasium": python_q, "Numba": lambda: numba_q(*arrays, 2000, 500, rng)},
    )
    compare(
        "10 Q-learners on Gymnasium's own environment",
        lambda: steps_of(model, "gymnasium(env='CliffWalking-v1', trials=500)", subjects=10),
        {"Python over Gymnasium": python_q},
    )
    compare(
        "50 rats x 36 trials",
        lambda: steps_of("place_actor_critic", "water_maze", subjects=50),
        {
            "RatInABox": ratinabox_steps,
            "NumPy, 16 at once": lambda: numpy_rats(16, 4000),
            "NumPy, 64 at once": lambda: numpy_rats(64, 1000),
            "NumPy, 200 at once": lambda: numpy_rats(200, 400),
            "Numba": lambda: numba_rats(30, 28, rng),
        },
    )
    for steps in (100_000, 100_000, 1_000_000, 10_000_000):  # the first compiles
        task = f"crawler(trials=10, steps={steps})"
        code = (
            f"import kamin; kamin.simulate('q_learning', '{task}', rows='trials', progress=False)"
        )
        seconds, memory = run_process([sys.executable, "-c", code])
        print(f"  one crawler, {10 * steps:,} steps: {seconds:.1f} s, {memory:.0f} MiB")
