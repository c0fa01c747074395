"""The delta rule by maximum likelihood with cpm-toolbox: python cpm_fit.py FILE STARTS KIND OUT.

KIND is `built-in` for cpm's own Numba model, or `own` for one written as its manual shows.
"""

import sys

import numpy as np
import pandas as pd
from cpm.optimisation import FminBound, minimise

file, starts, kind, out = sys.argv[1:]
trials = pd.read_csv(file, sep="\t")
response = trials["choice"] - 1
table = pd.DataFrame({"ppt": trials["subjID"], "response": response, "observed": response})
table = table.assign(arm_1=1, arm_2=2, reward_1=trials["outcome"], reward_2=trials["outcome"])
first = table[table["ppt"] == 1]

if kind == "built-in":
    from cpm.applications import reinforcement_learning as application

    # Its values start at 1/2, and have no setting; the reference starts them at 0.
    parameters = application._rlrw_parameters([[0.5, 0, 1], [1, 0, 5]], 2)
    parameters.update(values=np.zeros(2))
    application._rlrw_parameters = lambda *_: parameters
    model = application.RLRW(data=first, dimensions=2)
else:
    from cpm.generators import Parameters, Value, Wrapper

    def one_trial(parameters, trial):
        values, chosen = np.array(parameters.values), int(trial["response"])
        second = 1 / (1 + np.exp(parameters.beta * (values[0] - values[1])))
        values[chosen] += parameters.alpha * (trial["reward_1"] - values[chosen])
        return {"values": values, "dependent": np.array([second])}

    alpha, beta = (Value(value=0.5, lower=0, upper=top, prior="uniform") for top in (1, 5))
    model = Wrapper(one_trial, first, Parameters(alpha=alpha, beta=beta, values=np.zeros(2)))

fit = FminBound(
    model=model,
    data=table.groupby("ppt"),
    minimisation=minimise.LogLikelihood.bernoulli,
    initial_guess=np.array([[0.3, 1.0], [0.1, 3.0], [0.7, 0.3], [0.03, 4.5]])[: int(starts)],
    number_of_starts=int(starts),
    hessian="finite_differences",
    approx_grad=True,
)
fit.optimise(display=False)
fit.export().to_csv(out)
