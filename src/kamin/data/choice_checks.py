"""Doubts about which labels of a choice are options, and which are misses or slips."""

import re
from collections.abc import Iterator

import numpy as np

from kamin.data import cells
from kamin.data.draft import Draft, use_column
from kamin.data.reading import option
from kamin.data.roles import first_rows
from kamin.errors import counted, listing

_NINES = re.compile(r"-?9{1,4}")


def choice_doubts(draft: Draft) -> Iterator[str]:
    for check in (_blank_choices, _single_option, _miss_code, _shifted_codes):
        yield from check(draft)


def _blank_choices(draft: Draft) -> Iterator[str]:
    name = str(draft.choice)
    column, blank = draft.roles[name][0], draft.encoded.missing(name)
    unexplained = blank & draft.table.blank(column)
    if unexplained.mean() > 1 / 3 and column not in draft.roles.mentioned:
        yield (
            f"{unexplained.mean():.0%} of the rows have nothing in column {column!r}. If they "
            f"are misses or not trials, use {draft.roles.filled_rows(column)}; if they are no-go "
            f"responses, {use_column(name, draft.roles.is_filled(column))}."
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
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    constant = np.full(len(labels), bool(draft.outcomes))
    unpaid = np.zeros(len(labels), bool)
    for outcome in draft.outcomes:
        paid = np.bincount(codes[draft.answered & ~encoded.missing(outcome)], minlength=len(labels))
        unpaid |= (paid == 0) & paid.any()
        values = np.nan_to_num(encoded.values[outcome], nan=np.inf)
        differs = values != values[first_rows(codes + 1)][codes + 1]
        constant[codes[differs & (codes >= 0)]] = False
    words = [not cells.is_numeral(label) for label in labels]
    repeated = counts[counts > 1]
    rest_frequent = len(repeated) > max(1, len(labels) / 2) and repeated.min() >= 5
    for i, label in enumerate(labels):
        coded = label in ("-1", "0") or _NINES.fullmatch(label) or counts[i] >= 20
        if "terminal" in encoded.columns:  # in a maze, it is usual for a move never to pay
            coded = label == "-1"
        stray = counts[i] * 20 < np.median(counts) or (words[i] and sum(words) == 1)
        stray = stray or (counts[i] == 1 and rest_frequent) or _stands_apart(label, labels)
        said = re.fullmatch(r"(?i)miss(ed|ing)?|time.?out|no.?resp\w*|too.?\w+|\W+", label)
        if (constant[i] and coded) or unpaid[i] or stray or said:
            sign = ", always with the same outcome" * bool(constant[i] and counts[i] > 1)
            yield (
                f"The {name} {label} fills {counted(int(counts[i]), 'row')} (first: "
                f"{draft.table.place(int((codes == i).argmax()))})"
                f"{', never with an outcome' if unpaid[i] else sign}. If it marks a miss, use "
                f"{option('--missing', label)}; if it is an option, "
                f"{option('--options', ','.join(labels))}."
            )
            return


def _stands_apart(label: str, labels: tuple[str, ...]) -> bool:
    """Whether a label is a code such as 9 or -99, well beyond the numbers of the options."""
    rest = [abs(float(other)) for other in labels if other != label and cells.is_numeral(other)]
    return bool(_NINES.fullmatch(label)) and abs(float(label)) > 2 * max(rest, default=0)


def _shifted_codes(draft: Draft) -> Iterator[str]:
    name, roles, subject = str(draft.choice), draft.roles, draft.timeline.subject
    labels, codes = draft.encoded.columns[name].labels, draft.encoded.values[name]
    from_zero = labels == tuple(map(str, range(len(labels))))
    if len(labels) < 3 or not from_zero or name in draft.encoded.declared:
        return
    used = np.zeros((subject.max() + 1, len(labels) + 1), bool)
    used[subject, codes] = True
    used = used[:, :-1]  # without the misses
    low, high = used[:, 0], used[:, -1]
    if (low & high).any() or not all(
        part.all(axis=1).any() for part in (used[:, 1:], used[:, :-1])
    ):
        return
    texts_of, texts = draft.table.texts(roles["subject"][0])
    names = [texts[i] for i in texts_of[first_rows(subject)[low]]]
    shifted = f"`{roles[name][0]}` + `{roles['subject'][0]}`.isin({names})"
    yield (
        f"Some subjects ({listing(names, 4)}) choose from 0 to {labels[-2]}, and the others from 1 "
        f"to {labels[-1]}. If those are the same options, use {use_column(name, shifted)}; if "
        f"there are {len(labels)}, {option('--options', ','.join(labels))}."
    )
