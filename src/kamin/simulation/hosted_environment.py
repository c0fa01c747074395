"""Playing an environment that is stepped in Python. The model still goes through the one loop."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kamin.core.mistakes import blamed_on
from kamin.errors import InputError
from kamin.parallel.progress import progress_bar
from kamin.simulation.episodes import Episodes
from kamin.simulation.player import LATENT
from kamin.simulation.table import limit_rows
from kamin.tasks.sequential.environments import Hosted

COLUMNS = {
    "stimulus": "int32",
    "choice": "int32",
    "outcome": "float64",
    "next_stimulus": "int32",
    "terminal": "bool",
    "truncated": "bool",
}


def play_hosted(
    player: Episodes, task: Hosted, lanes: Any, trials: int, label: str | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """As `play_episodes`."""
    program, host, names = player.program, task.host, list[str]()
    if others := [c.name for c in program.columns if not c.absent and c.name not in COLUMNS]:
        raise InputError(f"The model reads {others[0]!r}, which an environment does not supply.")

    @jax.jit
    def choose(lane: Any, state: Any, stimulus: Any, time: Any) -> Any:
        trial = program.trial({"stimulus": stimulus}).before("choice")
        model = program.bound(lane[0], {})
        with blamed_on(model.respond):
            return model.respond(state, trial).sample(player.key(lane, time))

    @jax.jit
    def learn(lane: Any, state: Any, move: Any) -> Any:
        """Also chooses what to do next, which spares a call."""
        row = {name: move[i].astype(kind) for i, (name, kind) in enumerate(COLUMNS.items())}
        state, latents, log_lik = program.step(lane[0], state, row)
        names[:] = [LATENT + name for name in (*latents, "log_lik")]
        following = choose(lane, state, row["next_stimulus"], move[-1].astype("uint32") + 1)
        return state, following, [*latents.values(), log_lik]

    measure = jax.jit(player.measured)
    rows: list[dict[str, Any]] = []
    lengths = []
    with jax.enable_x64(True), progress_bar(label, len(lanes[0]) * trials) as bar:
        for theta, seed in zip(*lanes, strict=True):
            lane, state, time = (
                jax.device_put((theta, seed)),
                program.start(jnp.array(theta), {}),
                0,
            )
            for trial in range(1, trials + 1):
                stimulus, total = host.reset(int(seed[0]) if trial == 1 else None), 0.0
                action = choose(lane, state, np.int32(stimulus), np.uint32(time))
                for step in range(1, task.steps + 1):
                    if (choice := int(action)) < 0:
                        raise InputError("A probability was not a number. Check the parameters.")
                    following, reward, terminal, timed_out = host.step(choice)
                    truncated = (timed_out or step == task.steps) and not terminal
                    move = stimulus, choice, reward, following, terminal, truncated
                    state, action, latents = learn(lane, state, np.array([*move, time]))
                    stimulus, total, time = following, total + reward, time + 1
                    if player.rows == "steps":
                        values = trial, step, *move, *map(np.array, latents)
                        rows.append(
                            dict(zip(["trial", "step", *COLUMNS, *names], values, strict=True))
                        )
                    if terminal or truncated:
                        break
                if player.rows == "trials":
                    row = {"trial": trial, "steps": step, "total_outcome": total}
                    rows.append(row | {"terminal": terminal} | jax.device_get(measure(lane, state)))
                limit_rows(len(rows))
                bar.update()
            lengths.append(len(rows))
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return columns, np.diff(lengths, prepend=0)
