"""A few lines on how a table was read and what a fit found."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from kamin.errors import counted, listing

METHOD_NAMES = {"mle": "maximum likelihood", "map": "maximum a posteriori"}
CRITERIA = {"bic": "BIC", "log_evidence": "log evidence"}


def reading_lines(data: Mapping[str, Any]) -> list[str]:
    """From `Dataset.description`."""
    counts = [counted(data["subjects"], "subject"), counted(data["sessions"], "session")]
    counts += [counted(data["scored"], "scored trial"), f"{data['missed']:,} missed"]
    for key, words in (("not_scored", "forced or unrated"), ("not_teaching", "with no learning")):
        counts += [f"{data[key]:,} {words}"] if data[key] else []
    roles = ", ".join(f"{role}={','.join(columns)}" for role, columns in data["roles"].items())
    labels = [
        f"{'options' if name == 'choice' else name}: {listing(labels, 8)}"
        for name, labels in data["labels"].items()
    ]
    details = [f"columns: {roles}", *labels, ", ".join(counts), *data["notes"]]
    return [f"Read {data['source']}: {counted(data['rows'], 'row')}", *indented(details)]


def indented(paragraphs: Iterable[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(96, "  ", "    ", break_on_hyphens=False, break_long_words=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]


def values_text(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{n}={v if isinstance(v, str) else format(v, 'g')}" for n, v in values.items()
    )


def summary(run: Mapping[str, Any], subjects: pd.DataFrame, comparison: pd.DataFrame) -> str:
    settings, lines = run["settings"], reading_lines(run["data"])
    each = " and ".join(["subject", *settings["by"]])
    for name, model in settings["models"].items():
        lines += ["", f"{name}, by {METHOD_NAMES[settings['method']]} for each {each}"]
        lines += _model_lines(model, subjects[subjects["model"] == name])
    if len(comparison) > 1:
        best = comparison.iloc[0]
        fits = counted(best["n_fits"], "fit")
        lines += ["", f"Best by {CRITERIA[best['ranked_by']]} over {fits}: {best['model']}"]
        if lacking := listing(
            subjects["model"][subjects["log_evidence"].isna() & subjects["bic"].notna()].unique()
        ):
            lines += indented(
                [f"Some fits of {lacking} have no evidence: no smooth peak was found."]
            )
        if lost := len(subjects) // len(comparison) - best["n_fits"]:
            lines += indented(
                [f"That leaves out {counted(lost, 'fit')} for which a model has none."]
            )
        shown = comparison.set_index("model").drop(columns=["ranked_by", "n_fits"])
        lines += _table(shown, "{:,.1f}")
    return "\n".join(lines)


def _table(frame: pd.DataFrame, number: str) -> list[str]:
    text = frame.rename_axis(None).to_string(float_format=number.format, na_rep="-")
    return [f"  {line}" for line in text.splitlines()]


def _model_lines(model: Mapping[str, Any], fits: pd.DataFrame) -> list[str]:
    free, lines = list(model["free"]), []
    if len(fits) == 1 and free:
        errors = [fits[f"{name}_se"].iloc[0] for name in free]
        lines += _table(pd.DataFrame({"estimate": fits[free].iloc[0], "se": errors}), "{:.3g}")
    elif free:
        quartiles = fits[free].quantile([0.5, 0.25, 0.75]).set_axis(["median", "25%", "75%"])
        lines += _table(quartiles.T, "{:.3g}")
    else:
        lines.append("  No parameter is free, so this is the likelihood at the values below.")
    totals = fits[["log_lik", "log_lik_chance", "aic", "bic"]].sum(min_count=1)
    chance = f" (chance {totals['log_lik_chance']:,.1f})" * int(totals.notna().all())
    details = [
        f"log-likelihood {totals['log_lik']:,.1f}{chance}, AIC {totals['aic']:,.1f}, "
        f"BIC {totals['bic']:,.1f}"
    ]
    if held := model["fixed"] | model["tied"]:
        details.append(f"fixed: {values_text(held)}")
    flagged = fits["flags"][fits["flags"] != ""]
    counts = Counter(flag for flags in flagged for flag in flags.split("; ")).most_common()
    reasons = ", ".join(f"{count:,} {flag}" for flag, count in counts)
    details.append(
        f"flagged: {len(flagged):,} of {len(fits):,} ({reasons})" if counts else "flagged: none"
    )
    return lines + indented([*details, *model["notes"]])
