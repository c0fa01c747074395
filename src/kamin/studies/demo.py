"""The demonstration: simulate a study, fit it, and lay the estimates beside the truth."""

import os
from functools import partial
from pathlib import Path

import pandas as pd

from kamin.data.output import Writer
from kamin.data.writing import write_table
from kamin.engine.simulated_table import TRUE
from kamin.engine.simulation import simulate
from kamin.inference.fitting import fit
from kamin.report.plots import recovery_figure
from kamin.report.saving import save_fit

TRUTH = {"alpha": "uniform(0.1, 0.7)", "beta": "uniform(2, 8)"}


def demo(out: str | os.PathLike[str] = "kamin-demo", *, seed: int = 1) -> str:
    """Write a simulated study, its fit and `recovery.png` to a folder, and return a summary."""
    study = simulate("delta", "reversal", subjects=60, trials=400, set=TRUTH, seed=seed)
    study = study[["subject", "trial", "choice", "outcome", *(TRUE + name for name in TRUTH)]]
    fitted = fit("delta", study)

    first_rows = study.drop_duplicates("subject", ignore_index=True)
    true = pd.DataFrame({name: first_rows[TRUE + name] for name in TRUTH})
    recovered = fitted.subjects[list(TRUTH)]
    files: dict[str, Writer] = {
        "study.csv": partial(write_table, study),
        "recovery.png": recovery_figure(true, recovered).savefig,
    }
    folder = Path(out).expanduser()
    save_fit(fitted, folder, report=True, more=files)

    agreement = pd.DataFrame(
        {
            "true mean": true.mean(),
            "recovered mean": recovered.mean(),
            "correlation": true.corrwith(recovered),
        }
    )
    return (
        f"Simulated {len(true)} delta-rule learners on a two-armed bandit that reverses.\n\n"
        f"{fitted}\n\nTrue against recovered\n{agreement.to_string(float_format='{:.2f}'.format)}"
        f"\n\nSee {folder / 'recovery.png'}. Then fit the same file yourself:\n"
        f'  kamin fit "{folder / "study.csv"}" --model delta --model delta+decay --out my-fit'
    )
