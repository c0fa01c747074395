"""Doubts about which labels of a choice are options, and which are misses or slips."""

import re
from collections.abc import Iterator

import numpy as np

from kamin.core.columns import Choice
from kamin.data.draft import Draft, use_column
from kamin.data.encoding import recoded
from kamin.data.options import option
from kamin.data.preference import is_chosen_for_its_value
from kamin.data.roles import first_rows, response_sources
from kamin.errors import counted, listing
from kamin.io import cells

_NINES = re.compile(r"-?9{1,4}")
_MISS_WORD = re.compile(r"(?i)miss(ed|ing)?|time.?out|no.?resp\w*|too.?\w+|\W+")
_MOST_KEYS = 20  # a column with more values is a measure, not a set of responses


def choice_doubts(draft: Draft) -> Iterator[str]:
    checks = (_blank_choices, _single_option, _miss_code, _recoded_miss, _unlisted, _shifted_codes)
    for check in checks:
        yield from check(draft)


def _blank_choices(draft: Draft) -> Iterator[str]:
    name = str(draft.choice)
    column, blank = draft.roles[name][0], draft.encoded.missing(name)
    unexplained = blank & draft.roles.left_blank(column)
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
    if name in encoded.declared:
        return
    for i, sign in _suspects(draft, labels, codes):
        remedy = option("--missing", labels[i])
        if draft.roles[name][0] in draft.roles.sources:
            remedy = "--missing with the code that it has before the expression"
            if code := _code_behind(draft, draft.roles[name][0], codes == i):
                remedy = option("--missing", code)
        yield (
            f"The {name} {labels[i]} {_where(draft, codes == i)}{sign}. If it marks a miss, use "
            f"{remedy}; if it is an option, {option('--options', ','.join(labels))}."
        )
        return


def _code_behind(draft: Draft, column: str, rows: np.ndarray) -> str | None:
    """The one label that an expression's column has on these rows."""
    for source in response_sources(draft.table, draft.roles.sources[column], draft.reading):
        codes, labels = draft.table.labels(source)
        if not np.ptp(codes[rows]):
            return labels[int(codes[rows][0])]
    return None


def _recoded_miss(draft: Draft) -> Iterator[str]:
    """An expression such as `key % 2` can hide a miss among the real choices."""
    roles, table = draft.roles, draft.table
    for name, column in draft.encoded.columns.items():
        if not isinstance(column.kind, Choice) or roles[name][0] not in roles.sources:
            continue
        chosen = draft.encoded.values[name]
        for source in response_sources(table, roles.sources[roles[name][0]], draft.reading):
            if source in roles.selected_by or table.frame[source].nunique() > _MOST_KEYS:
                continue
            codes, found = table.labels(source)
            used = (chosen >= 0) & ~table.blank(source)
            labels = cells.sorted_labels([found[i] for i in np.unique(codes[used])])
            codes = np.where(used, recoded(codes, found, labels), -1)
            for i, sign in _suspects(draft, tuple(labels), codes):
                rows = codes == i
                is_hidden = np.isin(chosen[used & ~rows], chosen[rows]).any()
                # Any rare key would be a suspect, and the expression may well mean to merge it.
                if is_hidden and (_is_usual_code(labels[i]) or rows.sum() >= 5):
                    keep = option("--where", f"`{source}`.isna() or `{source}`.notna()")
                    yield (
                        f"In column {source!r}, {labels[i]} {_where(draft, rows)}{sign}, and "
                        f"{roles[name][0]!r} makes a {name} of it. If it marks a miss, use "
                        f"{option('--missing', labels[i])}; if it is a response, {keep}."
                    )
                    return


def _unlisted(draft: Draft) -> Iterator[str]:
    """A number that `--options` lacks is a miss only if the table shows it to be one."""
    if draft.encoded.unlisted is None:
        return
    label, rows = draft.encoded.unlisted
    options = draft.encoded.columns[str(draft.choice)].labels
    outcomes = [np.nan_to_num(draft.encoded.values[name], nan=np.inf) for name in draft.outcomes]
    is_constant = bool(outcomes) and all((v[rows] == v[rows][0]).all() for v in outcomes)
    is_code = _is_usual_code(label) or rows.sum() >= 20
    if _stands_apart(label, options) or (is_constant and is_code):
        return
    yield (
        f"The {draft.choice} {label} {_where(draft, rows)}, and is not among the options "
        f"{listing(options)}. If it marks a miss, add {option('--missing', label)}; if it is an "
        "option, add it to those listed."
    )


def _where(draft: Draft, rows: np.ndarray) -> str:
    first = draft.table.place(int(rows.argmax()))
    return f"fills {counted(int(rows.sum()), 'row')} (first: {first})"


def _is_usual_code(label: str) -> bool:
    return label in ("-1", "0") or bool(_NINES.fullmatch(label) or _MISS_WORD.fullmatch(label))


def _suspects(
    draft: Draft, labels: tuple[str, ...], codes: np.ndarray
) -> Iterator[tuple[int, str]]:
    """The labels that may mark a miss, each with the sign of it."""
    if len(labels) < 3:
        return
    encoded = draft.encoded
    is_maze = "terminal" in encoded.columns  # where it is usual for a move never to pay
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    constant = np.full(len(labels), bool(draft.outcomes))
    unpaid = np.zeros(len(labels), bool)
    for outcome in draft.outcomes:
        paid = np.bincount(codes[(codes >= 0) & ~encoded.missing(outcome)], minlength=len(labels))
        unpaid |= (paid == 0) & paid.any()
        values = np.nan_to_num(encoded.values[outcome], nan=np.inf)
        differs = values != values[first_rows(codes + 1)][codes + 1]
        constant[codes[differs & (codes >= 0)]] = False
    words = [not cells.is_numeral(label) for label in labels]
    repeated = counts[counts > 1]
    rest_frequent = len(repeated) > max(1, len(labels) / 2) and repeated.min() >= 5
    for i, label in enumerate(labels):
        is_code = label == "-1" if is_maze else _is_usual_code(label)
        is_scarce = counts[i] * 20 < np.median(counts)
        stray = (is_scarce and not is_code) or (words[i] and sum(words) == 1)
        stray = stray or (counts[i] == 1 and rest_frequent) or _stands_apart(label, labels)
        if unpaid[i]:
            yield i, ", never with an outcome"
        elif constant[i] and counts[i] > 1 and (is_code or (counts[i] >= 20 and not is_maze)):
            yield i, ", always with the same outcome"
        elif stray or (constant[i] and is_code) or _MISS_WORD.fullmatch(label):
            yield i, ""
        elif is_code and (is_scarce or _is_rare(counts, i)) and not _is_option(draft, codes, i):
            yield i, ", and nothing shows that it is chosen for its outcomes"


def _is_option(draft: Draft, codes: np.ndarray, label: int) -> bool:
    return codes.max() < _MOST_KEYS and is_chosen_for_its_value(draft, codes, label)


def _is_rare(counts: np.ndarray, i: int) -> bool:
    """Whether a label is the rarest, and far rarer than an even share explains."""
    others = np.delete(counts, i)
    is_beyond_chance = others.mean() - counts[i] > 3 * np.sqrt(others.mean())
    return bool(counts[i] < others.min() and counts[i] < others.mean() / 2 and is_beyond_chance)


def _stands_apart(label: str, labels: tuple[str, ...]) -> bool:
    """Whether a label is a code such as 9 or -99, or -1 beside options that count from 1."""
    rest = [float(other) for other in labels if other != label and cells.is_numeral(other)]
    if label == "-1":
        return min(rest, default=1) >= 1
    return bool(_NINES.fullmatch(label)) and abs(float(label)) > 2 * max(map(abs, rest), default=0)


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
