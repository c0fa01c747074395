"""The `.rw` files of PALMS, as designs. A setting applies to the groups below it."""

import math
import re

from kamin.designs.design import Cue, Design, Group, Outcome, Phase, TrialType
from kamin.designs.scanner import NUMBER, Scanner

_CUE = r"[A-Za-zÑñ]'*(?:\^\d+)?"
_ALIASES = {"adaptive_type": "model", "betap": "beta", "beta_neg": "betan", "lambda": "lamda"}
_DEFAULTS = {
    **{"alpha": 0.1, "alpha_mack": 0.1, "alpha_hall": 0.1, "salience": 0.5, "beta": 0.3},
    **{"betan": 0.2, "lamda": 1.0, "gamma": 0.15, "thetaE": 0.3, "thetaI": 0.1, "num_trials": 100},
    **dict.fromkeys(["habituation", "rho", "nu", "kay", "xi_hall"], 0.0),  # no model uses these
}
_PER_CUE = ("alpha_mack", "alpha_hall", "alpha", "salience", "habituation")
_RATES = {"beta_ex": "beta", "beta_in": "betan"}
_ATTENTION = _RATES | {"theta_ex": "thetaE", "theta_in": "thetaI"}
# For each of PALMS's models: kamin's, the setting behind each parameter, and fixed values.
_MODELS: dict[str, tuple[str, dict[str, str], dict[str, float]]] = {
    "Rescorla Wagner": (
        "rescorla_wagner",
        {"alpha": "alpha", "beta_on": "beta", "beta_off": "betan"},
        {},
    ),
    "Pearce Kaye Hall": (
        "pearce_hall",
        {"alpha": "alpha", "salience": "salience", "gamma": "gamma", **_RATES},
        {"alpha_max": 1e9},
    ),
    "Mackintosh Extended": (
        "le_pelley",
        {"alpha": "alpha", **_ATTENTION},
        {"sigma": 1, "gamma": 0},
    ),
    "Le Pelley's Hybrid": (
        "le_pelley",
        {"alpha": "alpha_mack", "sigma": "alpha_hall", "gamma": "gamma", **_ATTENTION},
        {},
    ),
    "MLAB Model": ("", {}, {}),
    "Rescorla Wagner w/ Variable Learning Rate": ("", {}, {}),
}


def parse_palms(text: str, source: str = "The design") -> Design:
    values, model, configural = dict(_DEFAULTS), "Rescorla Wagner", False
    groups: dict[str, Group] = {}
    for number, line in enumerate(text.splitlines(), 1):
        scanner = Scanner(line, f"{source}, line {number}")
        if scanner.take("#|$"):
            continue
        if scanner.take("@"):
            while not scanner.take("$"):
                key = scanner.need(r"([^=;\s]+)\s*=", "Expected a setting, as in alpha=0.3.")[1]
                key = _ALIASES.get(key, key)
                if key == "model":
                    names = "|".join(sorted(_MODELS, reverse=True)).replace("Le P", "Le ?P")
                    model = scanner.need(names, f"Expected one of: {', '.join(_MODELS)}.")[0]
                    model = model.replace("LeP", "Le P")
                elif key == "configural_cues":
                    said = scanner.need(r"(?i)true|false|[01]", "Expected True or False.")[0]
                    configural = said.lower() in ("true", "1")
                else:
                    key = _numeric_key(scanner, key)
                    values[key] = float(
                        scanner.need(rf"({NUMBER})([eE]-?\d\d?)?", "Expected a number.")[0]
                    )
                scanner.need(";|$", "Expected ; or the end of the line.")
            continue
        name = scanner.need(r"[^|/]*[^|/\s]", "Expected a group's name.")[0]
        if name in groups:
            raise scanner.error("Two groups have this name.", scanner.start)
        compounds = bool(scanner.take(r"(/\s*(configural|conf|cc)\b\s*)+")) or configural
        phases: list[Phase] = []
        while not phases or not scanner.take("$"):
            scanner.need(r"\|", "Expected | and a phase, as in Name|10A+/5AB-|B-.")
            phases.append(_phase(scanner, values, compounds))
        # Cues of earlier groups count too, because a setting stays in force for those below.
        seen = [*phases, *(phase for group in groups.values() for phase in group.phases)]
        groups[name] = Group(name, tuple(phases), _settings(model, values, seen))
    return Design(tuple(groups.values()))


def _numeric_key(scanner: Scanner, key: str) -> str:
    """A general setting as it is, and one for a cue as `alpha[A]`."""
    if key in _DEFAULTS:
        return key
    per_cue = re.fullmatch(rf"({'|'.join(_PER_CUE)})_(?:({_CUE})|\(((?:{_CUE})+)\))", key)
    if per_cue is None:
        raise scanner.error("PALMS has no such setting.", scanner.start)
    return f"{per_cue[1]}[{'&'.join(_cues(per_cue[2] or per_cue[3]))}]"


def _cues(text: str) -> list[str]:
    return sorted(cue.upper() for cue in re.findall(_CUE, text))


def _phase(scanner: Scanner, values: dict[str, float], configural: bool) -> Phase:
    shuffled, own, items = False, {}, []
    while not scanner.take(r"(?=\||$)"):
        if scanner.take(r"rand(?=\s*(/|\||$))"):
            shuffled = True
        elif setting := scanner.take(rf"(lambda|lamda|beta)\s*=\s*({NUMBER})"):
            own[_ALIASES.get(setting[1], setting[1])] = float(setting[2])
        elif item := scanner.take(rf"([0-9]{{0,12}})((?:{_CUE})+)(\+\+|\+|-)?"):
            cues = _cues(item[2])
            if len(set(cues)) < len(cues):
                raise scanner.error("A cue is repeated in this compound.", scanner.start)
            if configural and len(cues) > 1:
                cues.append("&".join(cues))
            items.append((int(item[1] or 1), tuple(map(Cue, cues)), (item[3] or "").count("+")))
        scanner.need(r"/|(?=\||$)", "Expected trials such as 10AB+, or rand, lambda= or beta=.")
    if "beta" in own and not values["beta"]:
        raise scanner.error("A phase can set beta only if the general beta is above 0.")
    size, rate = (
        own.get("lamda", values["lamda"]),
        own["beta"] / values["beta"] if "beta" in own else 1,
    )
    trials = [
        TrialType((cues, ()), Outcome(1, size, rate=float(rate * plusses)), count=count)
        if plusses
        else TrialType((cues,), count=count)
        for count, cues, plusses in items
    ]
    # PALMS runs a phase as one block, where kamin's notation would interleave.
    return Phase(tuple(trials), shuffled, blocks=1 if len(trials) > 1 else None)


def _settings(
    model: str, values: dict[str, float], phases: list[Phase]
) -> tuple[tuple[str, str], ...]:
    name, sources, fixed = _MODELS[model]
    found = dict(fixed)
    cues = {cue for phase in phases for trial in phase.trials for cue in trial.cues}
    for parameter, key in sources.items():
        found[parameter] = values[key]
        for cue in cues if key in _PER_CUE else ():
            # A configural cue's default is the product of its elements' values.
            product = math.prod(
                values.get(f"{key}[{part}]", values[key]) for part in cue.split("&")
            )
            if (value := values.get(f"{key}[{cue}]", product)) != values[key]:
                found[f"{parameter}[{cue}]"] = value
    if any(phase.shuffled for phase in phases):
        found["subjects"] = int(values["num_trials"])
    settings = {key: str(value) for key, value in found.items()} | ({"model": name} if name else {})
    return tuple(sorted(settings.items()))
