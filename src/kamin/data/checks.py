"""A table that could be read two ways stops here, with the option for each reading."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kamin.core.columns import Number
from kamin.data import cells
from kamin.data.encoding import Encoded, first_choice
from kamin.data.offers import label_sets
from kamin.data.roles import Roles, combined, first_rows, usual_keys, varies_within
from kamin.data.table import Table
from kamin.data.timeline import Timeline
from kamin.errors import InputError, counted, listing

_BLOCKS = {"block", "run", "visit", "day", "blocknum", "blocknumber", "blockno", "game", "date"}
_CONTEXTS = {"type", "state", "condition", "cond"}


@dataclass(frozen=True)
class Draft:
    """A table as it would be read if nothing were in doubt."""

    roles: Roles
    timeline: Timeline
    encoded: Encoded
    by: list[str]

    @property
    def table(self) -> Table:
        return self.roles.table

    @property
    def choice(self) -> str | None:
        return first_choice({name: column.kind for name, column in self.encoded.columns.items()})

    def varying(self, names: set[str]) -> list[str]:
        """The unused columns with one of these names that change within a session."""
        unused = [column for column in self.table.matching(names) if column in self.roles.unused]
        labels = {column: self.table.labels(column) for column in unused}
        return [
            column
            for column, (codes, texts) in labels.items()
            if len(texts) < len(codes) and varies_within(codes, self.timeline.session)
        ]


def check_reading(draft: Draft) -> None:
    checks = [_subject, _practice, _blocks, _contexts, _stimulus]
    if draft.choice:
        checks += [_blank_choices, _single_option, _miss_code]
        checks += [_ignored_offer, _swapped_sides, _separate_sets]
    doubts = [doubt for check in checks for doubt in check(draft)]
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
        codes, texts = table.texts(column)
        in_runs = np.count_nonzero(np.diff(codes)) + 1 == len(texts)
        named = re.search(r"sub|partic|person|name|worker|prolific|(\b|_)id\b", column.lower())
        is_else = table.matching(_BLOCKS | _CONTEXTS | {"phase"}).count(column)
        if 1 < len(texts) <= len(table) / 3 and (in_runs or named) and not is_else:
            candidates.append(column)
    if candidates:
        options = " or ".join(f'--column "subject={column}"' for column in candidates[:4])
        yield (
            f"No column is named as the subject, but {listing(candidates, 4)} could be it. Use "
            f"{options}; or, if all rows are one subject's, --column subject=none."
        )


def _practice(draft: Draft) -> Iterator[str]:
    table = draft.table
    for column in draft.roles.unused:
        if column in draft.roles.mentioned or column in draft.by:
            continue
        if "practice" in column.lower():
            marked = table.try_numbers(column)[0] == 1
            remedy = f"`{column}` != 1"
            if "." in column:  # a loop of an experiment builder, such as practice.thisN
                marked, remedy = ~table.blank(column), f"`{column}`.isna()"
        elif not table.looks_numeric(column):
            codes, texts = table.texts(column)
            said = [i for i, text in enumerate(texts) if re.search(r"(?i)practi[cs]e", text[:40])]
            marked = np.isin(codes, said)
            remedy = f"`{column}` not in {[texts[i] for i in said[:5]]}"
        else:
            continue
        if marked.any() and not marked.all():
            yield (
                f"Column {column!r} marks {counted(int(marked.sum()), 'row')} as practice (first: "
                f'{table.place(int(marked.argmax()))}). Leave them out with --where "{remedy}", '
                f'or keep them with --where "`{column}`.isna() or `{column}`.notna()".'
            ).replace(f"`{column}`", column if re.fullmatch(r"[\w.]+", column) else f"`{column}`")
            return


def _blocks(draft: Draft) -> Iterator[str]:
    roles, order = draft.roles, draft.timeline.order
    same = [
        key[order][1:] == key[order][:-1] for key in (draft.timeline.session, *draft.timeline.trial)
    ]
    repeats = np.flatnonzero(np.all(same, axis=0) & bool(roles["trial"]))
    blocks = draft.varying(_BLOCKS)
    if len(repeats):
        first, second = order[repeats[0]], order[repeats[0] + 1]
        sign = (
            f"Trial numbers repeat in column {roles['trial'][-1]!r} ({draft.table.place(first)} "
            f"and row {draft.table.line[second]})."
        )
    elif blocks and not roles["session"] and not {"session", "trial"} & set(roles.stated):
        sign = f"Column {blocks[0]!r} divides a subject's trials."
    else:
        return
    block = blocks[:1] or ["COLUMN"]
    carry_on = f"trial={','.join(block + roles['trial'])}" if roles["trial"] else "session=none"
    yield (
        f"{sign} If learning starts afresh with each {block[0] if blocks else 'block'}, use "
        f'--column "session={",".join(roles["session"] + block)}"; if it carries on, '
        f'--column "{carry_on}".' + " To go by file order, use --column trial=none." * (not blocks)
    )


def _contexts(draft: Draft) -> Iterator[str]:
    if draft.roles["stimulus"] or draft.roles["offered"] or "stimulus" in draft.roles.stated:
        return
    reads_stimulus = "stimulus" in draft.encoded.columns
    for column in draft.varying(_CONTEXTS | usual_keys("stimulus"))[:1] if draft.choice else []:
        own_values = (
            f'use --column "stimulus={column}"'
            if reads_stimulus
            else "the model needs a 'stimulus' among its columns, which this one lacks"
        )
        yield (
            f"Column {column!r} changes within a session. If each {column} has its own values, "
            f"{own_values}; if they share them, use --column stimulus=none."
        )


def _stimulus(draft: Draft) -> Iterator[str]:
    if not draft.roles["stimulus"] or "stimulus" in {*draft.roles.stated, *draft.encoded.declared}:
        return
    column, shown = draft.roles["stimulus"][0], draft.encoded.values["stimulus"]
    markup = any(re.search(r"<\w+[^>]*>", text) for text in draft.table.texts(column)[1])
    different = combined([draft.timeline.session, shown], len(shown)).max() + 1
    if markup or different > max(len(shown) / 2, draft.timeline.session.max() + 1):
        yield (
            f"Column {column!r} {'holds markup' if markup else 'seldom repeats'}. If each of its "
            f'labels has its own values, use --column "stimulus={column}"; if not, --column '
            "stimulus=none."
        )


def _blank_choices(draft: Draft) -> Iterator[str]:
    name = str(draft.choice)
    column, blank = draft.roles[name][0], draft.encoded.missing(name)
    unexplained = blank & draft.table.blank(column)
    if unexplained.mean() > 1 / 3 and column not in draft.roles.mentioned:
        yield (
            f"{unexplained.mean():.0%} of the rows have nothing in column {column!r}. If they "
            f'are misses or not trials, use --where "`{column}`.notna()"; if they are no-go '
            f'responses, --column "{name}=`{column}`.notna()".'
        )


def _single_option(draft: Draft) -> Iterator[str]:
    labels = draft.encoded.columns[str(draft.choice)].labels
    if len(labels) < 2:
        yield (
            f"Column {draft.roles[str(draft.choice)][0]!r} holds {listing(labels) or 'no choice'} "
            "and nothing else. List every option with --options, or name another column with "
            f"--column {draft.choice}=NAME."
        )


def _miss_code(draft: Draft) -> Iterator[str]:
    name, encoded = str(draft.choice), draft.encoded
    labels, codes = encoded.columns[name].labels, encoded.values[name]
    if len(labels) < 3 or name in encoded.declared:
        return
    outcomes = [n for n, c in encoded.columns.items() if type(c.kind) is Number]
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    constant = np.full(len(labels), bool(outcomes))
    for outcome in outcomes:
        values = np.nan_to_num(encoded.values[outcome], nan=np.inf)
        differs = values != values[first_rows(codes + 1)][codes + 1]
        constant[codes[differs & (codes >= 0)]] = False
    words = [not cells.is_numeral(label) for label in labels]
    for i, label in enumerate(labels):
        coded = label in ("-1", "0", "99", "999", "-99", "-999") or counts[i] >= 20
        stray = counts[i] * 20 < np.median(counts) or (words[i] and sum(words) == 1)
        said = re.fullmatch(r"(?i)miss(ed|ing)?|time.?out|no.?resp\w*|too.?\w+|\W+", label)
        if (constant[i] and coded) or stray or said:
            yield (
                f"The {name} {label} fills {counted(int(counts[i]), 'row')} (first: "
                f"{draft.table.place(int((codes == i).argmax()))})"
                f"{', always with the same outcome' * bool(constant[i] and counts[i] > 1)}. If it "
                f'marks a miss, use --missing="{label}"; if it is an option, --options '
                f'"{",".join(labels)}".'
            )
            return


def _ignored_offer(draft: Draft) -> Iterator[str]:
    if "offered" not in draft.roles.stated:
        for column in draft.varying({"offered"}):
            yield (
                f"Column {column!r} lists the options on offer, but the model has no 'offered' "
                "among its columns. Add it to them, or use --column offered=none."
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
        if re.search(r"(?i)prob|reward|outcome|payoff", column) or (
            numbers and numeric and not pictures
        ):
            continue
        codes, texts = table.texts(column)
        shown = frozenset(texts[i] for i in np.flatnonzero(np.bincount(codes[answered])))
        if 1 < len(shown) <= 200 and not shown & set(labels):
            by_labels.setdefault(shown, []).append((column, np.array(texts, object), codes))
    for columns in by_labels.values():
        for (left, a, i), (right, b, j) in itertools.combinations(columns, 2):
            if (a[i[answered]] != b[j[answered]]).all():
                offer = f"offered={labels[0]}:{left},{labels[1]}:{right}"
                yield (
                    f"The choices are {listing(labels)}, while columns {left!r} and {right!r} swap "
                    "their labels. If values belong to those labels, say which choice picks which "
                    f'column, as in --column "{offer}"; if they belong to the responses, use '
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
                f'--options "{listing(labels, 20).replace(", ", ",")}".'
            )
            return
