"""Doubts about which options were on offer, and what their values belong to."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kamin.data.draft import Draft, use_column
from kamin.data.encoding import recoded
from kamin.data.offers import label_sets
from kamin.data.options import option
from kamin.errors import listing
from kamin.io import cells

# Such columns describe the task or the response, and not what stood on each side.
_NOT_SHOWN = re.compile(r"(?i)prob|reward|outcome|payoff|correct|wrong|better|worse|best|worst")


def offer_doubts(draft: Draft) -> Iterator[str]:
    """The first doubt only, because one statement of the offer settles them all."""
    checks = (_ignored_offer, _listed_offer, _mirrored_pairs, _swapped_sides, _separate_sets)
    return itertools.islice((doubt for check in checks for doubt in check(draft)), 1)


def _ignored_offer(draft: Draft) -> Iterator[str]:
    if "offered" not in draft.roles.stated:
        for column in draft.varying({"offered"}):
            yield (
                f"Column {column!r} lists the options on offer, but the model has no 'offered' "
                "among its columns. Add it to them, or use --column offered=none."
            )


def _listed_offer(draft: Draft) -> Iterator[str]:
    name, roles = str(draft.choice), draft.roles
    keys = list(map(cells.label_key, draft.encoded.columns[name].labels))
    rows = np.flatnonzero(draft.answered)
    if "offered" in roles.stated or roles["offered"] or len(keys) < 3 or len(rows) < 10:
        return

    def holds_choice(column: str, rows: np.ndarray) -> np.ndarray:
        codes, texts = cells.distinct(draft.table.frame[column].iloc[rows])
        held = recoded(codes, list(map(cells.label_key, texts)), keys)
        return np.asarray(held == draft.encoded.values[name][rows])

    sample = rows[:: len(rows) // 200 + 1]
    hits = {column: holds_choice(column, sample) for column in roles.unused}
    candidates = [column for column, hit in hits.items() if hit.any() and not hit.all()]
    candidates = sorted(candidates, key=lambda column: -hits[column].sum())[:10]
    for size in range(2, len(np.unique(draft.encoded.values[name][sample]))):
        for group in itertools.combinations(sorted(candidates, key=list(hits).index), size):
            count = np.sum([hits[column] for column in group], axis=0)
            # Columns that often agree, such as the best and the last choice, list no offer.
            if count.min() == 0 or count.mean() > 1.1:
                continue
            if np.any([holds_choice(column, rows) for column in group], axis=0).all():
                yield (
                    f"There are {len(keys)} options, but the choice is always the label in one of "
                    f"the columns {listing(group)}. If only those are on offer, use "
                    f"{use_column('offered', ','.join(group))}; if all are, --column offered=none."
                )
                return


def _mirrored_pairs(draft: Draft) -> Iterator[str]:
    name, roles, encoded = str(draft.choice), draft.roles, draft.encoded
    if (
        not roles["stimulus"]
        or roles["offered"]
        or "stimulus" in {*roles.stated, *encoded.declared}
    ):
        return
    column, shown = roles["stimulus"][0], encoded.columns["stimulus"].labels
    parts = [frozenset(map(cells.label_key, cells.label_parts(label))) for label in shown]
    if len(set(parts)) == len(parts):
        return
    keys = list(map(cells.label_key, encoded.columns[name].labels))
    rows = draft.answered & ~encoded.missing("stimulus")
    met = pd.unique((encoded.values["stimulus"] * len(keys) + encoded.values[name])[rows])
    if all(keys[pair % len(keys)] in parts[pair // len(keys)] for pair in met):
        yield (
            f"Column {column!r} names the options in more than one order ({listing(shown, 4)}). If "
            f"values belong to the options, use {use_column('offered', f'split:{column}')}; if "
            f"each order has its own, {use_column('stimulus', column)}."
        )


def _swapped_sides(draft: Draft) -> Iterator[str]:
    name, table = str(draft.choice), draft.table
    labels, answered = draft.encoded.columns[name].labels, ~draft.encoded.missing(name)
    if "offered" in draft.roles.stated or draft.roles["offered"] or len(labels) < 2:
        return
    numeric = all(map(cells.is_numeral, labels))
    by_labels: dict[frozenset[str], list[tuple[str, np.ndarray, np.ndarray]]] = {}
    for column in draft.roles.unused:
        pictures = re.search(r"(?i)stim|img|image|pic|item|option|symbol", column)
        numbers = table.looks_numeric(column)
        if _NOT_SHOWN.search(column) or (numbers and numeric and not pictures):
            continue
        if numbers and table.frame[column].iloc[:: len(table) // 5000 + 1].nunique() > 400:
            continue  # spares turning a long column of measurements into text
        codes, texts = table.texts(column)
        shown = frozenset(texts[i] for i in np.flatnonzero(np.bincount(codes[answered])))
        if 1 < len(shown) <= 200 and not shown & set(labels):
            by_labels.setdefault(shown, []).append((column, np.array(texts, object), codes))
    for columns in by_labels.values():
        for (left, a, i), (right, b, j) in itertools.combinations(columns, 2):
            if (a[i[answered]] != b[j[answered]]).all():
                offer = use_column("offered", f"{labels[0]}:{left},{labels[1]}:{right}")
                yield (
                    f"The choices are {listing(labels)}, while columns {left!r} and {right!r} swap "
                    "their labels. If values belong to those labels, say which choice picks which "
                    f"column, as in {offer}; if they belong to the responses, use "
                    "--column offered=none."
                )
                return


def _separate_sets(draft: Draft) -> Iterator[str]:
    name = str(draft.choice)
    labels, codes = draft.encoded.columns[name].labels, draft.encoded.values[name]
    if name in draft.encoded.declared or "offered" in draft.roles.stated or len(labels) < 4:
        return
    signs = {"one session": draft.timeline.session}
    if draft.roles["stimulus"]:
        signs["one stimulus"] = draft.encoded.values["stimulus"] + 1
    for (where, groups), remedy in zip(signs.items(), ("session", "stimulus"), strict=False):
        sets = label_sets(codes, groups, len(labels))
        several = [group for group in np.unique(sets) if (sets == group).sum() > 1]
        if len(several) > 1:
            named = [f"({listing(np.array(labels)[sets == group], 4)})" for group in several]
            yield (
                f"The choices fall into sets that never meet in {where}: {listing(named, 3)}. If "
                f"only one set is on offer at a time, use --column offered={remedy}; if all are, "
                f"{option('--options', ','.join(labels))}."
            )
            return
