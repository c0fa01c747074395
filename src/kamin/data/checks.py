"""A table that could be read two ways stops here, with the option for each reading.

The checks on its structure are in this file; those on choices and outcomes have their own.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kamin.core.columns import Cues
from kamin.data.choice_checks import choice_doubts
from kamin.data.draft import Draft, use_column, without_files
from kamin.data.ignored import telling_rows
from kamin.data.offer_checks import offer_doubts
from kamin.data.options import option, quoted
from kamin.data.outcome_checks import outcome_doubts
from kamin.data.roles import combined, usual_keys, varies_within
from kamin.errors import InputError, counted, listing
from kamin.io import cells
from kamin.io.sheets import name_key

_BLOCKS = {"block", "run", "visit", "day", "blocknum", "blocknumber", "blockno", "game", "date"}
_BLOCKS |= {"blocks.thisn", "blocks.thisrepn", "block.thisn"}
_CONTEXTS = {"type", "state", "condition", "cond"}
_PRACTICE = re.compile(r"(?i)prac(ti[cs]e|proc|list|trial|block|(?![a-z]))")


def check_reading(draft: Draft) -> None:
    checks = [_subject, _copies, _practice, _blocks, _contexts, _context_cues, _stimulus]
    checks += [_carrying, _ignored_roles]
    if draft.choice:
        checks += [choice_doubts, offer_doubts]
    doubts = [doubt for check in (*checks, outcome_doubts) for doubt in check(draft)]
    if doubts:
        raise InputError(
            f"{draft.table.name} can be read in more than one way.\n"
            + "\n".join(f"- {doubt}" for doubt in doubts)
        )


def _subject(draft: Draft) -> Iterator[str]:
    table = draft.table
    if draft.roles["subject"] or "subject" in draft.roles.stated:
        return
    candidates = []
    for column in draft.roles.unused:
        if table.looks_numeric(column) and table.frame[column].nunique() > len(table) / 2:
            continue  # spares a large table the spelling of every number
        codes, texts = table.texts(column)
        in_runs = np.count_nonzero(np.diff(codes)) + 1 == len(texts)
        named = re.search(r"sub|partic|person|name|worker|prolific|(\b|_)id\b", column.lower())
        is_else = table.matching(_BLOCKS | _CONTEXTS | {"phase"}).count(column)
        could_be = 1 < len(texts) <= len(table) / 3 and not is_else
        if could_be and (named or (in_runs and not _is_setting(column, texts))):
            candidates.append(column)
    bids = [
        re.fullmatch(r"(.*?)\bsub-[^\W_]+([/\\_]).*?(_events)?(\.[\w.]+)", f) for f in table.files
    ]
    if candidates and len(bids) > 1 and all(bids) and (first := bids[0]):
        rest = "_*" if first[2] == "_" else "/**/*"
        pattern = f"{first[1]}sub-{{subject}}{rest}{first[3] or ''}{first[4]}"
        yield (
            f"No column is named as the subject. To take it from the path, give {quoted(pattern)} "
            "as the data; or, if all rows are one subject's, use --column subject=none."
        )
    elif candidates:
        options = " or ".join(use_column("subject", column) for column in candidates[:4])
        yield (
            f"No column is named as the subject, but {listing(candidates, 4)} could be it. Use "
            f"{options}; or, if all rows are one subject's, --column subject=none."
        )


def _is_setting(column: str, texts: list[str]) -> bool:
    """Whether a column holds a setting of the task, such as a probability of reward."""
    if re.search(r"(?i)prob|reward|^p[_.]?(left|right)", column):
        return True
    return all(map(cells.is_numeral, texts)) and any(0 < float(text) < 1 for text in texts)


def _copies(draft: Draft) -> Iterator[str]:
    table, roles, timeline, encoded = draft.table, draft.roles, draft.timeline, draft.encoded
    responses = [name for name, column in encoded.columns.items() if column.kind.response]
    if len(table.files) < 2 or table.from_path["file"] in roles["session"]:
        return
    values = [np.nan_to_num(encoded.values[name]) for name in (*responses, *draft.outcomes)]
    order = timeline.order[np.argsort(timeline.session[timeline.order], kind="stable")]
    seen: dict[tuple[int, int], int] = {}
    for rows in np.split(order, np.flatnonzero(np.diff(timeline.session[order])) + 1):
        # A short session, or one with a single response throughout, can recur by chance.
        if len(rows) < 10 or not np.ptp(values[0][rows]):
            continue
        key = timeline.subject[rows[0]], hash(b"".join(v[rows].tobytes() for v in values))
        pair = [seen.setdefault(key, rows[0]), rows[0]]
        if table.file[pair[0]] != table.file[pair[1]]:
            larger = max(table.file[pair], key=np.bincount(table.file).__getitem__)
            sessions = ",".join([*roles["session"], table.from_path["file"]])
            yield (
                f"One subject has the same session twice, from {table.place(pair[0])} and from "
                f"{table.place(pair[1])}. If one is a copy, leave it out with "
                f"{without_files(table, table.file == larger)}; if both were played, use "
                f"{use_column('session', sessions)}."
            )
            return


def _practice(draft: Draft) -> Iterator[str]:
    table = draft.table
    for column in draft.roles.unused:
        if column in draft.roles.mentioned or column in draft.by:
            continue
        if _PRACTICE.search(column):
            marked = table.try_numbers(column)[0] == 1
            remedy = f"`{column}` not in [1]"
            if "." in column:  # a loop of an experiment builder, such as practice.thisN
                marked, remedy = ~table.blank(column), f"`{column}`.isna()"
        elif not table.looks_numeric(column) and _may_say_practice(table.frame[column]):
            codes, texts = table.texts(column)
            said = [i for i, text in enumerate(texts) if _PRACTICE.search(text[:40])]
            marked = np.isin(codes, said)
            remedy = f"`{column}` not in {[texts[i] for i in said[:5]]}"
        else:
            continue
        if marked.any() and not marked.all():
            keep = option("--where", f"`{column}`.isna() or `{column}`.notna()")
            yield (
                f"Column {column!r} marks {counted(int(marked.sum()), 'row')} as practice (first: "
                f"{table.place(int(marked.argmax()))}). Leave them out with "
                f"{option('--where', remedy)}, or keep them with {keep}."
            )
            return


def _may_say_practice(column: pd.Series) -> bool:
    """A quick look, for columns such as time stamps that differ on every row."""
    return (
        not isinstance(column.dtype, pd.StringDtype)
        or column.str.contains("prac", case=False).any()
    )


def _blocks(draft: Draft) -> Iterator[str]:
    roles, order = draft.roles, draft.timeline.order
    same = [
        key[order][1:] == key[order][:-1] for key in (draft.timeline.session, *draft.timeline.trial)
    ]
    repeats = np.flatnonzero(np.all(same, axis=0) & bool(roles["trial"]))
    blocks = draft.varying(_BLOCKS)
    if len(repeats):
        blocks = blocks or draft.varying({"phase", "stage"})
        first, second = order[repeats[0]], order[repeats[0] + 1]
        sign = (
            f"Trial numbers repeat in column {roles['trial'][-1]!r} ({draft.table.place(first)} "
            f"and row {draft.table.line[second]})."
        )
    elif blocks and not _has_sessions(draft) and not {"session", "trial"} & set(roles.stated):
        sign = f"Column {blocks[0]!r} divides a subject's trials."
    else:
        return
    block = blocks[:1] or ["COLUMN"]
    carry_on = use_column("session", ",".join(roles["session"]) or "none")
    if roles["trial"]:
        carry_on = use_column("trial", ",".join(block + roles["trial"]))
    yield (
        f"{sign} If learning starts afresh with each {block[0] if blocks else 'block'}, use "
        f"{use_column('session', ','.join(roles['session'] + block))}; if it carries on, "
        f"{carry_on}." + " To go by file order, use --column trial=none." * (not blocks)
    )


def _carrying(draft: Draft) -> Iterator[str]:
    """A task of choice often has new options in each session. An animal remembers its cues."""
    timeline = draft.timeline
    has_cues = any(isinstance(column.kind, Cues) for column in draft.encoded.columns.values())
    has_sessions = timeline.session.max() > timeline.subject.max()
    if not (has_cues and has_sessions) or "carry" in draft.reading or draft.is_simulated:
        return
    # Naming the sessions is the way to ask for fresh starts, but not of a day of extinction.
    if "session" in draft.roles.stated and not _has_bare_session(draft):
        return
    parts = "sessions" if draft.roles["session"] else "files"
    yield (
        f"A subject has several {parts}. If what was learned in one carries on into the next, use "
        "--carry (carry=True); if learning starts afresh in each, --no-carry (carry=False)."
    )


def _has_bare_session(draft: Draft) -> bool:
    """Whether a subject has a session with no outcome at all, beside one with some."""
    if "outcome" not in draft.outcomes:
        return False
    timeline, given = draft.timeline, np.nan_to_num(draft.encoded.values["outcome"]) != 0
    in_session = np.bincount(timeline.session, given)[timeline.session]
    in_subject = np.bincount(timeline.subject, given)[timeline.subject]
    return bool(((in_session == 0) & (in_subject > 0)).any())


def _ignored_roles(draft: Draft) -> Iterator[str]:
    roles, table = draft.roles, draft.table
    for role in table.ignored:
        if roles.stated.get(role, "").lower() == "none":
            continue
        unused = [column for column in table.matching({name_key(role)}) if column in roles.unused]
        for column in roles[role] or unused:
            rows = telling_rows(table, role, column)
            if rows.any() and draft.is_simulated and role not in roles.stated:
                if role != "timing":  # which every simulated design has
                    table.notes.append(f"The model takes no account of column {column!r}.")
            elif rows.any():
                yield (
                    f"Column {column!r} gives the role {role} (first: "
                    f"{table.place(int(rows.argmax()))}), of which the model takes no account. "
                    f"Choose a model that does, or go without it: {use_column(role, 'none')}."
                )


def _has_sessions(draft: Draft) -> bool:
    """Experiment builders write a session column even where it divides nobody's trials."""
    codes = (draft.table.labels(column)[0] for column in draft.roles["session"])
    return any(varies_within(session, draft.timeline.subject) for session in codes)


def _contexts(draft: Draft) -> Iterator[str]:
    roles = draft.roles
    if not draft.choice or roles["stimulus"] or roles["offered"] or "stimulus" in roles.stated:
        return
    reads_stimulus = "stimulus" in draft.encoded.columns
    found = draft.varying(_CONTEXTS | usual_keys("stimulus")) + draft.varying({"trialtype"}, 12)
    for column in found[:1]:
        own_values = (
            f"use {use_column('stimulus', column)}"
            if reads_stimulus
            else "the model needs a 'stimulus' among its columns, which this one lacks"
        )
        yield (
            f"Column {column!r} changes within a session. If each {column} has its own values, "
            f"{own_values}; if they share them, use --column stimulus=none."
        )


def _context_cues(draft: Draft) -> Iterator[str]:
    cues = draft.roles["cues"]
    if cues and "cues" not in draft.roles.stated:
        for column in draft.table.matching({"context", "ctx"}):
            if column in draft.roles.unused and varies_within(
                draft.table.labels(column)[0], draft.timeline.subject
            ):
                yield (
                    f"Column {column!r} changes within a subject. If a context is a cue too, use "
                    f"{use_column('cues', f'{cues[0]},whole:{column}')}; if not, "
                    f"{use_column('cues', cues[0])}."
                )


def _stimulus(draft: Draft) -> Iterator[str]:
    if not draft.roles["stimulus"] or "stimulus" in {*draft.roles.stated, *draft.encoded.declared}:
        return
    if "terminal" in draft.encoded.columns:  # a short walk through a large maze seldom repeats
        return
    column, shown = draft.roles["stimulus"][0], draft.encoded.values["stimulus"]
    markup = any(re.search(r"<\w+[^>]*>", text) for text in draft.table.texts(column)[1])
    different = combined([draft.timeline.session, shown], len(shown)).max() + 1
    if markup or different > max(len(shown) / 2, draft.timeline.session.max() + 1):
        yield (
            f"Column {column!r} {'holds markup' if markup else 'seldom repeats'}. If each of its "
            f"labels has its own values, use {use_column('stimulus', column)}; if not, --column "
            "stimulus=none."
        )
