"""The water maze."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import pandas as pd

import kamin as km
from kamin.models.sequential.place_cells import spiral
from kamin.report.mazes import draw_pool, pool_points
from kamin.report.style import BLUE, GREY, ORANGE
from kamin.studies.textbook.conditioning import Numbers
from kamin.tasks.sequential.water_maze import DIRECTIONS

PLATFORM = km.tasks.WaterMaze.usual_platforms[0]
PUBLISHED = pd.Series([63, 37, 26, 22, 19, 16, 15, 106, 84], range(1, 10))  # Foster et al., roughly


def water_maze(
    ax: Any,
    seed: int,
    alpha: float = 0.015,
    actor_rate: float = 0.15,
    beta: float = 2,
    gamma: float = 0.9975,
    width: float = 0.16,
) -> Numbers:
    rat = km.models.PlaceActorCritic(
        alpha=alpha, actor_rate=actor_rate, beta=beta, gamma=gamma, width=width
    )
    table = km.simulate(rat, "water_maze", subjects=200, seed=seed)
    days = table.groupby(["day", "subject"], observed=True)["latency"].mean().groupby("day")
    ax.errorbar(PUBLISHED.index, days.mean(), days.std(), color=BLUE, label="200 rats, ± SD")
    ax.plot(PUBLISHED, "o", color=ORANGE, label="published model, roughly")
    ax.axvline(7.5, color=GREY, linewidth=0.6, linestyle=":")
    ax.set(xlabel="day (the platform moves after day 7)", ylabel="latency (s)", ylim=(0, 130))
    trials = table["latency"].groupby(table["trial"])
    return {
        "latency on day {}": days.mean(),
        "RMS distance from the published curve": np.sqrt(((days.mean() - PUBLISHED) ** 2).mean()),
        "SD of the latency on day {}": days.std(),
        "latency on trial {}": trials.mean(),
        "share of time-outs on trial {}": trials.agg(lambda latency: (latency == 120).mean()),
    }


class _Northward(km.models.PlaceCells, km.models.Critic):
    def respond(self, state: Any, trial: km.Trial) -> km.Distribution:
        return km.Categorical(np.eye(8)[2])


class _ChosenOnly(km.models.PlaceActorCritic):
    def teach(self, actor: Any, trial: km.Trial, direction: Any, error: Any) -> Any:
        return super().teach(actor, trial, trial.choice, error)


def water_maze_numbers(seed: int) -> Numbers:
    rat, pool = km.models.PlaceActorCritic(), km.tasks.WaterMaze()
    with jax.enable_x64(True):
        at_centre, at_wall = np.array(rat.activity(0, 0)), np.array(rat.activity(0.95, 0))
        bounces = [
            np.ravel(pool.swim(np.array([0.99, 0]), h)) for h in np.array([[1, 0], [0.6, 0.8]])
        ]
    empty = pool.replace(starts=[(0.95, 0)], probes=1)
    path = km.simulate(_Northward, empty, trials=1, rows="steps").set_index("step")

    def measure(rat: Any, state: Any) -> Numbers:
        east = rat.policy(state, rat.activity(*PLATFORM)).probabilities[0]
        return {"seen": [rat.value_at(state, *PLATFORM), rat.value_at(state, 0.0, 0.0), east]}

    led = pool.replace(starts=[(-0.95, 0)], limit=0, trials=3)
    steps, seen = km.simulate(rat, led, rows="steps"), km.watch(rat, led, measure)["seen"]
    variants = [
        (rat.replace(alpha=0.02, actor_rate=0.1), pool),
        (rat.replace(alpha=0.02, actor_rate=0.05), pool),
        (_ChosenOnly(), pool),
        (rat, pool.replace(guidance=False)),
        (rat.replace(alpha=0, actor_rate=0), pool),
    ]
    runs = (km.simulate(*variant, subjects=100, seed=seed) for variant in variants)
    return {
        "centre of cell {}: {}": np.transpose(spiral(rat.cells))[[1, 492]],
        "sum of {}": [at_centre.sum(), (at_centre**2).sum(), at_wall.sum()],
        "bounce {}: {}": bounces,
        "always north, step {}: {}": path,
        "always north, step 1: heading {}": (
            path.loc[1, ["next_x", "next_y"]].to_numpy() - [0.95, 0]
        )
        / 0.03,
        "guided: steps credited to east in a trial": (steps["choice"] == "E").sum() / 3,
        "guided trial {}: last error": steps["prediction_error"][steps["terminal"]].to_numpy(),
        "guided trial {}: {}": seen,
        "{}: latency on day {}": [run.groupby("day")["latency"].mean() for run in runs],
    }


def swim_paths(
    axes: Any, seed: int, alpha: float = 0.015, actor_rate: float = 0.15, width: float = 0.16
) -> Numbers:
    rat = km.models.PlaceActorCritic(alpha=alpha, actor_rate=actor_rate, width=width)
    fine, coarse = pool_points(81), pool_points(14)

    def maps(rat: Any, state: Any) -> Numbers:
        return {"value": rat.value_at(state, *fine), "action": rat.action_at(state, *coarse)}

    seen = km.watch(rat, "water_maze", maps, subjects=9, trials=22, seed=seed)
    steps = km.simulate(rat, "water_maze", subjects=9, trials=22, rows="steps", seed=seed)
    median = seen["latency"].mean(axis=1).argsort()[4]
    values, arrows = seen["value"][median], DIRECTIONS[seen["action"][median]]
    steps = steps[(steps["subject"] == str(median + 1)) & ~steps["forced"]]
    for (top, middle, bottom), trial in zip(axes.T, [2, 7, 22], strict=True):
        image = top.imshow(values[trial - 1], origin="lower", extent=(-1, 1, -1, 1))
        image.set_clim(0, np.nanmax(values))
        middle.quiver(*coarse, *arrows[trial - 1].transpose(2, 0, 1), pivot="mid", scale=18)
        path = steps[steps["trial"] == trial]
        bottom.plot(path["x"], path["y"], color=BLUE, linewidth=1, marker="o", markevery=[0])
        for ax, title in zip(
            [top, middle, bottom], ["value after", "policy after", "path on"], strict=True
        ):
            draw_pool(ax, PLATFORM)
            ax.set_title(f"{title} trial {trial}")
    top.figure.colorbar(image, ax=axes[0], label="value v", shrink=0.8)
    return {}


def probe_trial(axes: Any, seed: int, alpha: float = 0.015, actor_rate: float = 0.15) -> Numbers:
    rat, found = km.models.PlaceActorCritic(alpha=alpha, actor_rate=actor_rate), []
    for ax, (name, trial) in zip(axes, {"naive": 1, "after day 7": 29}.items(), strict=True):
        pool = km.tasks.WaterMaze(platforms=[PLATFORM], probes=trial, trials=trial)
        trials = km.simulate(rat, pool, subjects=200, seed=seed)
        found.append(trials[trials["probe"]][["quadrant_share", "proximity"]].mean())
        steps = km.simulate(rat, pool, subjects=10, rows="steps", seed=seed)
        for _, path in steps[steps["probe"]].groupby("subject", observed=True):
            ax.plot(path["x"], path["y"], color=BLUE, linewidth=0.5, alpha=0.5)
        draw_pool(ax, PLATFORM)
        ax.set_title(f"{name}: {found[-1]['quadrant_share']:.0%} in the platform's quarter")
    return {"{}: {}": found}


def matching_to_place(
    ax: Any,
    seed: int,
    coordinate_rate: float = 0.01,
    coordinate_decay: float = 0.9,
    near: float = 0.02,
) -> Numbers:
    rat = km.models.Navigator(
        coordinate_rate=coordinate_rate, coordinate_decay=coordinate_decay, near=near
    )
    runs = {
        "with coordinates": km.watch(rat, "matching_to_place", _map_error, subjects=200, seed=seed),
        "without": km.watch("place_actor_critic", "matching_to_place", subjects=200, seed=seed),
    }
    latencies = [run["latency"].mean(axis=0).reshape(9, 4) for run in runs.values()]
    trials = np.arange(1, 10)[:, None] + np.linspace(-0.3, 0.3, 4)
    for name, latency, colour in zip(runs, latencies, [BLUE, ORANGE], strict=True):
        ax.plot(trials.T, latency.T, "o-", markersize=3, color=colour)[0].set_label(name)
    ax.set(
        xlabel="day, with its four trials", ylabel="latency (s)", ylim=(0, 120), xticks=range(1, 10)
    )
    seen = runs["with coordinates"]
    return {
        "days 6 to 9, {}: latency on trial {}": [each[5:, :2].mean(axis=0) for each in latencies],
        "trial {}: latency on day {}": latencies[0].T,
        "trial 2 without coordinates: latency on day {}": latencies[1][:, 1],
        "coordinate error on day {} (cm)": 100 * seen["error"][:, 3::4].mean(axis=0),
        "day 9: preference for homing": seen["homing"][:, -1].mean(),
        "day 9: median latency on trial 2": np.median(seen["latency"][:, -3]),
    }


def _map_error(rat: Any, state: Any) -> Numbers:
    """How far learned coordinates lie from true ones, apart from a common offset."""
    x, y = np.array(spiral(rat.cells))[:, ::10, None]
    misses = rat.activity(x, y) @ state.coordinates.w.T - np.hstack([x, y])
    return {"error": misses.var(axis=0).sum() ** 0.5, "homing": state.homing}


def rat_swimming(
    axes: Any, seed: int, alpha: float = 0.015, actor_rate: float = 0.15
) -> Iterator[None]:
    rat = km.models.PlaceActorCritic(alpha=alpha, actor_rate=actor_rate)
    steps = km.simulate(rat, "water_maze", trials=28, rows="steps", seed=seed)
    paths = [steps[(steps["trial"] == trial) & ~steps["forced"]] for trial in (1, 28)]
    lines = [ax.plot([], [], color=BLUE, linewidth=1, marker="o", markevery=[-1])[0] for ax in axes]
    for ax in axes:
        draw_pool(ax, PLATFORM)
    axes[0].figure.get_layout_engine().set(h_pad=0.15)  # or the titles' tops are cut off
    for now in np.linspace(1, max(map(len, paths)), 70).astype(int):
        for ax, line, path in zip(axes, lines, paths, strict=True):
            line.set_data(path["next_x"][:now], path["next_y"][:now])
            ax.set_title(f"trial {path['trial'].iloc[0]}: {min(now, len(path)) / 10:.0f} s")
        yield
