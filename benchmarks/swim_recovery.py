"""Learning rates recovered from simulated rats, as cameras would record them."""

import numpy as np
import pandas as pd

import kamin
from kamin.tracks.camera import film
from kamin.tracks.swim_steps import track_steps

LEARNER, RATS = "swimming_actor_critic", 24
MAZE = kamin.tasks.WaterMaze(momentum=0, time_step=0.2, limit=90, trials=20)
CAMERAS = {
    "no error": {},
    "5 Hz": {"rate": 5, "noise": 0.5, "lost": 0.03},
    "25 Hz, out of step": {"rate": 25, "noise": 0.3, "lost": 0.03, "delay": 0.07},
}
HABITS = {"inertia": [8], "lapse": [0.03], "wall_following": [3], "wall_avoidance": [2]}
STARTS = {"alpha": [0.015], "actor_rate": [0.03], **HABITS}


def fitted(model, steps, starts):
    return kamin.fit(model, steps, method="map", starts=starts, progress=False).subjects


def main():
    draws = np.random.default_rng(1).uniform(np.log([0.01, 0.02]), np.log([0.08, 0.2]), (RATS, 2))
    true = pd.DataFrame(np.exp(draws), columns=["alpha", "actor_rate"])
    simulated = kamin.simulate(LEARNER, MAZE, set=true, rows="steps", seed=1)
    for name, camera in CAMERAS.items():
        found = fitted(LEARNER, track_steps(film(simulated, MAZE, **camera)), STARTS)
        for rate in true:
            r, ratio = np.log(true[rate]).corr(np.log(found[rate])), found[rate] / true[rate]
            print(f"  {name}, {rate}: r = {r:.2f}, median found / true {ratio.median():.2f}")

    # These rats move by another rule: eight commands, smoothed by momentum every 0.1 s.
    published = kamin.tasks.WaterMaze(limit=90, trials=12)
    for rate in (0, 0.15):
        model = kamin.models.PlaceActorCritic(actor_rate=rate)
        simulated = kamin.simulate(model, published, subjects=12, rows="steps", seed=1)
        steps = track_steps(film(simulated, published, **CAMERAS["5 Hz"]))
        learner, rival = fitted(LEARNER, steps, STARTS), fitted("wall_follower", steps, HABITS)
        gain = learner["log_evidence"] - rival["log_evidence"]
        print(
            f"  place_actor_critic at actor_rate {rate}: learning gains {gain.sum():.0f} nats on "
            f"wall_follower and wins {(gain > 0).sum()} of {len(gain)}, "
            f"with a median rate of {learner['actor_rate'].median():.3f}"
        )
