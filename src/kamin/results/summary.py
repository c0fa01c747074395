"""A few lines on how a table was read and what a fit found."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from kamin.errors import counted, listing

METHOD_NAMES = {
    "mle": "maximum likelihood",
    "map": "maximum a posteriori",
    "em": "hierarchical EM",
    "mcmc": "hierarchical MCMC",
    "nuts": "hierarchical MCMC with NumPyro's NUTS",
}
CRITERIA = {
    "bic": "BIC",
    "log_evidence": "log evidence",
    "log_evidence_sampled": "log evidence",
    "ibic": "integrated BIC",
}
HELD_OUT = {"cv_subjects": "new subjects", "cv_later": "later trials"}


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
    details = [f"columns: {roles}", *labels, ", ".join(counts)]
    if data["sessions"] > data["subjects"]:
        carried = "Learning carries on from one session to the next."
        details.append(carried if data["carry"] else "Learning starts afresh in each session.")
    details += data["notes"]
    return [f"Read {data['source']}: {counted(data['rows'], 'row')}", *indented(details)]


def indented(paragraphs: Iterable[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(96, "  ", "    ", break_on_hyphens=False, break_long_words=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]


def values_text(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{n}={v if isinstance(v, str) else format(v, 'g')}" for n, v in values.items()
    )


def summary(
    run: Mapping[str, Any], subjects: pd.DataFrame, group: pd.DataFrame, comparison: pd.DataFrame
) -> str:
    settings = run["settings"]
    # An older folder has `carry` only among its options.
    lines = reading_lines({"carry": settings["reading"].get("carry", False)} | run["data"])
    for name, model in settings["models"].items():
        own, fits = settings | model, subjects[subjects["model"] == name]
        method = METHOD_NAMES[own["method"]]
        if "group" in model:
            lines += [
                "",
                f"{name}, by {method} over {counted(model['group']['subjects'], 'subject')}",
            ]
            lines += _group_lines(model, group[group["model"] == name], fits)
        else:
            lines += ["", f"{name}, by {method} for each {' and '.join(['subject', *own['by']])}"]
            lines += _single_lines(model, fits)
        lines += _closing_lines(model, fits)
    if settings.get("why_method") and run["data"]["subjects"] > 2:
        lines += indented([f"No group was fitted, as {settings['why_method']}. See --method em."])
    if len(comparison) > 1:
        lines += ["", *_comparison_lines(comparison, subjects)]
    return "\n".join(lines)


def _comparison_lines(comparison: pd.DataFrame, subjects: pd.DataFrame) -> list[str]:
    best, table = comparison.iloc[0], comparison.set_index("model")
    criterion, fits = best["ranked_by"], counted(best["n_fits"], "fit")
    lines, notes = [f"Best by {CRITERIA[criterion]} over {fits}: {best['model']}"], []
    lacking = subjects["model"][subjects["log_evidence"].isna() & subjects["bic"].notna()].unique()
    if len(lacking):
        notes.append(
            f"Some fits of {listing(lacking)} have no Laplace evidence: no smooth peak was found."
        )
    scores = subjects[criterion if criterion in subjects else "log_evidence"]
    if lost := subjects["subject"][scores.isna() & (subjects["n_trials"] > 0)].nunique():
        notes.append(
            f"That leaves out fits of {counted(lost, 'subject')}, for which a model has none."
        )
    usual = (
        ["n_parameters", "ibic"]
        if criterion == "ibic"
        else ["n_parameters", "log_lik", "aic", "bic"]
    )
    shown = table[list(dict.fromkeys([*usual, criterion, "n_best"]))].rename(
        columns={"log_evidence_sampled": "log_evidence"}
    )
    for name, words in HELD_OUT.items():
        if name in table:
            gaps = zip(table[f"{name}_difference"], table[f"{name}_se"], strict=True)
            shown[words] = ["0", *(f"{gap:+,.1f} ({se:,.1f})" for gap, se in list(gaps)[1:])]
    if shown.columns[-1] in HELD_OUT.values():
        notes.append(
            "Held-out log-likelihoods are relative to the first model, with standard errors."
        )
    if "frequency" in table:
        shown["frequency"] = table["frequency"].map("{:.2f}".format)
        shown["pxp"] = table["protected_exceedance"].map("{:.3f}".format)
        notes.append("pxp is the protected probability that a model is the most frequent one.")
    if "log_evidence_laplace" in table:
        gap = (
            (subjects["log_evidence_laplace"] - subjects["log_evidence_sampled"])
            .groupby(subjects["model"])
            .sum()
        )
        notes.append(
            "The evidence is by importance sampling. Laplace's approximation is off by "
            f"{gap.min():+,.1f} to {gap.max():+,.1f} nats."
        )
    return lines + _table(shown, "{:,.1f}") + indented(notes)


def _group_lines(model: Mapping[str, Any], rows: pd.DataFrame, fits: pd.DataFrame) -> list[str]:
    record, lines = model["group"], []
    if len(rows):

        def interval(row: pd.Series) -> str:
            return f"{row['low']:.3g} to {row['high']:.3g}" if pd.notna(row["low"]) else "-"

        medians = rows[rows["term"] == "median"].set_index("parameter")
        spread = rows[rows["term"].str.startswith("link_sd")].groupby("parameter")
        overview = {
            "median": medians["estimate"],
            "95% interval": medians.apply(interval, axis=1),
            "SD": spread["estimate"].mean(),
            "on scale": spread["scale"].first(),
            "reliability": pd.Series(record["reliability"]).clip(0).map("{:.2f}".format),
        }
        lines += _table(pd.DataFrame(overview, medians.index), "{:.3g}")
        test = "p" if "p" in rows and rows["p"].notna().any() else "p_positive"
        effects = rows[rows[test].notna()] if test in rows else rows[:0]
        together = rows[rows["term"].str.match(r"(reliability|correlation)\[")]
        if len(shown := pd.concat([effects, together])):
            table = shown[["estimate", "se"]].assign(
                **{"95% interval": shown.apply(interval, axis=1)}
            )
            table = table.join(shown[[test]]) if len(effects) else table
            lines += [
                "",
                *_table(table.set_axis(shown["parameter"] + ": " + shown["term"]), "{:.3g}"),
            ]
            lines += [*indented(effects["statement"]), ""]
    rounds = counted(record["rounds"], "round")
    state = "converged" if record["converged"] else "NOT converged"
    details = [f"log evidence {fits['log_evidence'].sum():,.1f}; EM {state} in {rounds}"]
    if run := record.get("mcmc"):
        details.append(
            f"{run['chains']} chains of {run['sweeps']:,} steps: R-hat at most {run['r_hat']:.3f} "
            f"and effective sample size at least {run['ess']:,.0f} for the group; "
            f"{run['subjects_r_hat']:.3f} and {run['subjects_ess']:,.0f} for the subjects"
        )
    return lines + indented(details)


def _table(frame: pd.DataFrame, number: str) -> list[str]:
    text = frame.rename_axis(None).to_string(float_format=number.format, na_rep="-")
    return [f"  {line}" for line in text.splitlines()]


def _single_lines(model: Mapping[str, Any], fits: pd.DataFrame) -> list[str]:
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
    scores = f"AIC {totals['aic']:,.1f}, BIC {totals['bic']:,.1f}"
    return lines + indented([f"log-likelihood {totals['log_lik']:,.1f}{chance}, {scores}"])


def _closing_lines(model: Mapping[str, Any], fits: pd.DataFrame) -> list[str]:
    details = []
    if held := model["fixed"] | model["tied"]:
        details.append(f"fixed: {values_text(held)}")
    flagged = fits["flags"][fits["flags"] != ""]
    counts = Counter(flag for flags in flagged for flag in flags.split("; ")).most_common()
    reasons = ", ".join(f"{count:,} {flag}" for flag, count in counts)
    details.append(
        f"flagged: {len(flagged):,} of {len(fits):,} ({reasons})" if counts else "flagged: none"
    )
    return indented([*details, *model["notes"]])
