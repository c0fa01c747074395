"""A user's model with twelve free parameters."""

import jax.numpy as jnp

import kamin as km


class Twelve(km.Model):
    """Fast and slow values and a choice kernel, with a bias and a bonus for winning last time."""

    gain: float = km.unit(0.5)
    lose: float = km.unit(0.3)
    decay: float = km.unit(0.1)
    slow_rate: float = km.unit(0.05)
    slow_decay: float = km.unit(0.02)
    kernel_rate: float = km.unit(0.3)
    beta: float = km.positive(3.0)
    slow_beta: float = km.positive(1.0)
    kernel_beta: float = km.real(0.5)
    win_stay: float = km.real(0.2)
    lose_stay: float = km.real(0.1)
    bias: float = km.real(0.1)

    def start(self, trial):
        return (jnp.zeros_like(trial.choice),) * 4

    def respond(self, state, trial):
        fast, slow, kernel, stay = state
        learned = self.beta * fast + self.slow_beta * slow + self.kernel_beta * kernel
        return km.Softmax(learned + stay + self.bias * jnp.arange(len(fast)))

    def learn(self, state, trial):
        (fast, slow, kernel, _), chosen = state, trial.choice
        error = trial.outcome - (fast * chosen).sum()
        rate = jnp.where(error > 0, self.gain, self.lose)
        fast += chosen * rate * error - (1 - chosen) * self.decay * fast
        slow += chosen * self.slow_rate * (trial.outcome - slow) - self.slow_decay * slow
        kernel += self.kernel_rate * (chosen - kernel)
        stay = chosen * jnp.where(trial.outcome > 0, self.win_stay, self.lose_stay)
        return (fast, slow, kernel, stay), {"prediction_error": error}
