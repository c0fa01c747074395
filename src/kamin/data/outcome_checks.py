"""Doubts about outcomes that are absent, or stand for an absent one."""

from collections.abc import Iterator

import numpy as np

from kamin.core.columns import Response
from kamin.data.draft import Draft, use_column
from kamin.data.options import option
from kamin.data.outcomes import far_codes
from kamin.errors import counted
from kamin.io import cells


def outcome_doubts(draft: Draft) -> Iterator[str]:
    names = list(draft.encoded.columns)
    last_response = max(i for i, c in enumerate(draft.encoded.columns.values()) if c.kind.response)
    for name in draft.outcomes:
        # An outcome that comes before the response cannot simply be left out.
        yield from _blank_outcomes(draft, name, needed=names.index(name) < last_response)
        yield from _coded_outcomes(draft, name)
    for name, column in draft.encoded.columns.items():
        if isinstance(column.kind, Response) and draft.roles[name]:
            yield from _coded_outcomes(draft, name)


def _blank_outcomes(draft: Draft, name: str, needed: bool) -> Iterator[str]:
    table, roles, column = draft.table, draft.roles, draft.roles[name][0]
    due = draft.answered & ~draft.probe
    blank = due & draft.encoded.missing(name)
    if blank.any():
        blank &= table.blank(column)  # a code under --missing is explained
    if not blank.any():
        return
    present = due & ~draft.encoded.missing(name)
    in_bare_file = blank & (np.bincount(table.file, present) == 0)[table.file]
    if in_bare_file.any():
        sign = (
            f"{table.files[table.file[in_bare_file.argmax()]]} has trials, but none with anything "
            f"in column {column!r}. If the {name} is on another row or under another name, move or "
            "rename it."
        )
    # Where all other outcomes are equal, a blank probably stands for the opposite one.
    elif (
        needed
        or 3 * blank.sum() > due.sum()
        or (blank.sum() >= 5 and not np.ptp(draft.encoded.values[name][present]))
    ):
        sign = (
            f"{blank.sum() / due.sum():.0%} of the trials have nothing in column {column!r} "
            f"(first: {table.place(int(blank.argmax()))})."
        )
    else:
        return
    sources = [source for source in roles.behind(column) if table.blank(source)[blank].any()]
    filled = roles.written(column, dict.fromkeys(sources, ".fillna(0)"))
    probes = [f"({roles.written(probe, {})}) == 1" for probe in roles["probe"]]
    probes += [f"`{source}`.isna()" for source in sources]
    yield (
        f"{sign} If a blank means 0, use {use_column(name, filled)}; if those trials had no "
        f"feedback, {use_column('probe', ' or '.join(probes))}."
    )


def _coded_outcomes(draft: Draft, name: str) -> Iterator[str]:
    roles, column = draft.roles, draft.roles[name][0]
    for code in far_codes(roles, column):
        counts = draft.encoded.columns[name].kind.response | ~draft.probe
        used = code.rows & draft.answered & counts & ~draft.encoded.missing(name)
        # An expression that spells the number out has dealt with it.
        if used.any() and not (column in roles.sources and code.label in column):
            low, high = map(cells.as_text, (code.low, code.high))
            first = draft.table.place(int(used.argmax()))
            ends = cells.sorted_labels([low, high, code.label])
            kept = roles.written(column, {code.column: f".clip({ends[0]}, {ends[-1]})"})
            yield (
                f"Column {code.column!r} lies from {low} to {high}, but for {code.label} on "
                f"{counted(int(used.sum()), 'row')} (first: {first}). If that marks a missing "
                f"{name}, use {option('--missing', code.label)}; if it is real, "
                f"state the range: {use_column(name, kept)}."
            )
            return
