"""One study, written as PsychoPy, jsPsych, NWB and pyControl would write it."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd

import kamin as km


def study():
    table = km.simulate("delta", "reversal", subjects=2, trials=60, seed=3)
    return table[["subject", "trial", "choice", "outcome"]].astype({"subject": str, "choice": int})


def write_all():
    for subject, own in study().groupby("subject"):
        own = own.reset_index(drop=True)
        for write in (psychopy, jspsych, nwb, pycontrol):
            Path(write.__name__).mkdir(exist_ok=True)
            write(Path(write.__name__), subject, own)


def psychopy(folder, subject, own):
    left = np.random.default_rng(0).integers(1, 3, len(own))
    trials = pd.DataFrame(
        {
            "phase": "main",
            "trials.thisN": own.index,
            "left_img": [f"{arm}.png" for arm in left],
            "right_img": [f"{3 - arm}.png" for arm in left],
            "key_resp.keys": np.where(own.choice == left, "f", "j"),
            "reward": own.outcome,
        }
    )
    rows = pd.concat(
        [pd.DataFrame({"welcome.started": [0.1]}), trials[:5].assign(phase="practice")]
    )
    (folder / "data").mkdir(exist_ok=True)
    (folder / "data" / f"{subject}.log").write_text("0.1 \tEXP \tCreated window")
    whole = pd.concat([rows, trials]).assign(participant=subject, session="001")
    whole.to_csv(folder / "data" / f"{subject}.csv", index=False, encoding="utf-8-sig")


def jspsych(folder, subject, own):
    rows = [{"stimulus": "<p>Welcome</p>", "response": " ", "trial_type": "html-keyboard-response"}]
    for choice, outcome in zip(own.choice, own.outcome, strict=True):
        chosen = {"task": "choice", "response": choice - 1, "reward": outcome}
        rows.append({"stimulus": "<p>Pick one</p>", "trial_type": "html-button-response"} | chosen)
        rows.append(rows[0] | {"stimulus": f"<p>{outcome}</p>", "response": "", "points": outcome})
    table = pd.DataFrame(rows).assign(subject=subject).rename_axis("trial_index")
    table.to_csv(folder / f"{subject}.csv")


def nwb(folder, subject, own):
    import pynwb

    start = datetime.datetime(2024, 5, 1, 9, tzinfo=datetime.UTC)
    file = pynwb.NWBFile("bandit", subject, start, subject=pynwb.file.Subject(subject_id=subject))
    file.add_trial_column("lick_side", "the choice")
    file.add_trial_column("rewarded", "the outcome")
    for t, (choice, outcome) in enumerate(zip(own.choice, own.outcome, strict=True)):
        file.add_trial(5.0 * t, 5.0 * t + 4, lick_side="LR"[choice - 1], rewarded=bool(outcome))
    with pynwb.NWBHDF5IO(folder / f"{subject}.nwb", "w") as io:
        io.write(file)


def pycontrol(folder, subject, own):
    lines = ["time\ttype\tsubtype\tcontent", f"0.000\tinfo\tsubject_id\t{subject}"]
    lines += [
        "0.000\tinfo\tstart_time\t2024-05-01T09:00:00.000",
        '0.000\tvariable\trun_start\t{"n": 0}',
    ]
    for t, trial in enumerate(own[["choice", "outcome"]].to_dict("records")):
        lines += [f"{t}.1\tevent\tinput\tpoke", f"{t}.2\tvariable\tprint\t{json.dumps(trial)}"]
    (folder / f"{subject}.tsv").write_text("\n".join(lines))
