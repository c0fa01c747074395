"""The names and codes that tables usually have. Every guess about a table draws on these."""

import re

from kamin.io.sheets import name_key

# Names of columns

STRUCTURE = ("subject", "session", "trial", "forced", "probe")  # the roles of every model
USUAL_NAMES = {
    "subject": (
        "subjID subj sub subject_id sub_id participant participant_id ppt pid id user user_id "
        "animal animal_id mouse mouse_id rat rat_id monkey"
    ),
    "session": "session_id sess ses",
    "trial": "trial_num trial_number trial_no trial_nr trial_index n_trial trials.thisN",
    "choice": "choices action response resp chosen key_resp.keys",
    "outcome": "outcomes reward rewards rewarded feedback us ucs shock",
    "stimulus": "stim pair cue context",
    "cues": "cue cs cs_type stimulus stim",
    "response": "rating expectancy scr dv",
    "rt": "response_time reaction_time key_resp.rt",
}
BLOCK_NAMES = {"block", "run", "visit", "day", "blocknum", "blocknumber", "blockno", "game", "date"}
BLOCK_NAMES |= {"blocks.thisn", "blocks.thisrepn", "block.thisn"}
CONTEXT_NAMES = {"type", "state", "condition", "cond"}
STEP_NAMES = ("step", "stepnumber", "stepnum", "stepno", "stepindex", "timestep", "move", "t")
LIKE_A_SUBJECT = re.compile(r"(?i)sub|partic|person|name|worker|prolific|(\b|_)id\b")
LIKE_A_SETTING = re.compile(r"(?i)prob|reward|^p[_.]?(left|right)")
LIKE_A_PICTURE = re.compile(r"(?i)stim|img|image|pic|item|option|symbol")
# Such columns describe the task or the response, and not what stood on each side.
NOT_SHOWN = re.compile(r"(?i)prob|reward|outcome|payoff|correct|wrong|better|worse|best|worst")
SIMULATED = ("true_model", "cues_labels")  # either shows that kamin made the table

# Under these names, a covariate's numbers other than 0 and 1 are codes and not amounts.
LASTING_NAMES = {"group", "grp", "cohort", "diagnosis", "dx", "sex", "gender", "genotype", "strain"}
LABEL_NAMES = LASTING_NAMES | {"condition", "cond", "session", "visit", "site", "arm"}
LABEL_NAMES |= {"treatment", "drug"}

# Words in cells

PRACTICE = re.compile(r"(?i)prac(ti[cs]e|proc|list|trial|block|(?![a-z]))")
GOOD_OUTCOME = re.compile(r"(?i)win|won|gain|reward|correct|hit|success|shock")

# Codes for a miss. The words that always are one, such as NA, are `io.cells.MISSES`.

NINES = (99, 999, 9999, -99, -999, -9999)  # among amounts, if they lie far from the rest
COVARIATE_CODES = (*NINES, 888)
KEY_NINES = {str(code) for code in (9, -9, *NINES)}  # among responses, where 9 is a code too
MISS_WORD = re.compile(r"(?i)miss(ed|ing)?|time.?out|no.?resp\w*|too.?\w+|\W+")


def usual_keys(role: str) -> set[str]:
    return {name_key(name) for name in (role, *USUAL_NAMES.get(role, "").split())}


def is_usual_miss(label: str) -> bool:
    """Whether a response's label is one that often marks a miss."""
    return label in ("-1", "0") or label in KEY_NINES or bool(MISS_WORD.fullmatch(label))
