"""Whether the data is still like the training data: in its columns, and by the population stability index (PSI)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.assertions.base import covering
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.data import columns, copies, numbers
from mlbehave.data.columns import Floats
from mlbehave.data.groups import quantile_edges
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.expressions.values import Column, Value, Values
from mlbehave.inference.inputs import has_no_effect
from mlbehave.project.other_data import columns_in_common, on_all_rows_of, on_other_data, other_table
from mlbehave.project.setup import Setup

BINS, LEAST_SHARE = 10, 1e-4
#: Of more categories than these, one has a bin to itself only if the smaller table should have so many rows of it.
FEW_CATEGORIES, ROWS_FOR_A_BIN = 50, 100
#: The others share these bins, each around a ratio of a value's share now to its share in training.
RARE_BINS = {"much rarer now": 0.25, "rarer now": 0.5, "about as common": 1, "commoner now": 2, "much commoner now": 4}
#: The bins' names, and their rows in training and now.
Binned = tuple[list[str], Floats, Floats]


@dataclass(frozen=True)
class Drift:
    names: list[str]
    then: Floats
    now: Floats

    @property
    def parts(self) -> Floats:
        least = min(LEAST_SHARE, 0.1 / len(self.then))  # Thousands of bins may all hold less than the usual floor.
        then, now = np.maximum(self.then, least), np.maximum(self.now, least)
        return np.asarray((now - then) * np.log(now / then))

    @property
    def psi(self) -> float:
        return float(self.parts.sum())

    def listing(self, column: str | None) -> Listing:
        worst = np.argsort(-self.parts, kind="stable")[:3]
        lines = [[self.names[n], words.percent(self.then[n]), words.percent(self.now[n])] for n in worst]
        return Listing("largest moves", ["where it is", "in training", "now"], lines, column=column)


def drift(
    training: pd.Series, current: pd.Series, show: Callable[[float], str], is_category: bool, source: str
) -> Drift:
    """Both are numbers, which `show` puts in words, or both are text. Missing values have a bin of their own."""
    is_quantity = columns.is_number(training) and training.count() and not is_category
    known = training.dropna(), current.dropna()
    names, *counts = (
        _by_size(*known, show) if is_quantity else _by_value(*known, partial(sensitive.quoted, source=source))
    )
    shares = (
        np.append(rows, len(column) - column.count()) / len(column)
        for column, rows in zip((training, current), counts, strict=True)
    )
    return Drift([*names, "missing"], *shares)


def _by_value(training: pd.Series, current: pd.Series, show: Callable[[object], str]) -> Binned:
    counts = [column.value_counts(sort=False) for column in (training, current)]
    both = pd.concat([each[each > 0].set_axis(each.index[each > 0].astype(object)) for each in counts], axis=1)
    both = both.fillna(0).sort_index()
    then, now = both.to_numpy(float).T
    if np.count_nonzero(then) <= FEW_CATEGORIES or not len(current):
        own = then > 0
        names = [*map(show, both.index[own]), "a new value"]
        return names, np.append(then[own], 0), np.append(now[own], now[~own].sum())
    sizes = len(training), len(current)
    own = (then + now) / sum(sizes) * min(sizes) >= ROWS_FOR_A_BIN
    names = [*map(show, both.index[own]), *(f"a rare value, {each}" for each in RARE_BINS), "a unique value"]
    rare_then, rare_now = then[~own], now[~own]
    return (
        names,
        np.r_[then[own], _in_rare_bins(rare_then, rare_then - 1, rare_now, sizes)],
        np.r_[now[own], _in_rare_bins(rare_now, rare_then, rare_now - 1, sizes)],
    )


def _in_rare_bins(rows: Floats, others_then: Floats, others_now: Floats, sizes: tuple[int, int]) -> Floats:
    """A bin for each rare value would find drift by chance alone, and one bin for them all would hide any.

    So a row is binned by how the other rows with its value divide between the tables. Without drift, that is alike
    for a row of either table. A row between two bins is shared by them, so that one row cannot tip a whole value over.
    """
    is_unique, half_a_row = others_then + others_now == 0, 0.5 / min(sizes)
    ratio = (np.maximum(others_now, 0) / sizes[1] + half_a_row) / (np.maximum(others_then, 0) / sizes[0] + half_a_row)
    centres = np.log(list(RARE_BINS.values()))
    shared = [(rows * ~is_unique) @ np.interp(np.log(ratio), centres, each) for each in np.eye(len(centres))]
    return np.array([*shared, rows @ is_unique])


def _by_size(training: pd.Series, current: pd.Series, show: Callable[[float], str]) -> Binned:
    """Between deciles. A value that fills half a decile by itself has a bin, or it would hide all below it.

    So do values far beyond each end, which would hide in the first or the last decile.
    """
    known = np.sort(training.to_numpy(float))
    few = np.unique(known)
    edges = few if len(few) <= BINS else np.unique(quantile_edges(known, BINS))
    ties = np.searchsorted(known, edges, "right") - np.searchsorted(known, edges)
    stands_alone = (len(few) <= BINS) | ((ties > 1) & (ties >= len(known) / BINS / 2))
    lowest, highest = _usual_range(known)

    def counts(column: pd.Series) -> Floats:
        values = column.to_numpy(float)
        below = np.searchsorted(edges, values)
        within = 2 * below + (np.append(np.where(stands_alone, edges, np.nan), np.nan)[below] == values)
        bins = np.select([values < lowest, values > highest], [2 * len(edges) + 1, 2 * len(edges) + 2], within)
        return np.bincount(bins, minlength=2 * len(edges) + 3).astype(float)

    names, above = [], ""
    for edge, alone in zip(map(show, edges), stands_alone, strict=True):
        names += [f"{above}{'below' if alone else 'at most'} {edge}", edge]
        above = f"above {edge}, "
    names += [above.removesuffix(", "), f"far out, below {show(lowest)}", f"far out, above {show(highest)}"]
    return names, counts(training), counts(current)


def _usual_range(known: Floats) -> tuple[float, float]:
    """The outer deciles at twice their width. The outermost thousandth is not counted, since it may be stray values."""
    finite = known[np.isfinite(known)]
    if not len(finite):
        return 0.0, 0.0
    skipped = np.array([len(finite) // 1000, len(finite) // BINS])
    (least, low), (most, high) = finite[skipped], finite[-1 - skipped]
    return 2 * least - low, 2 * most - high


def judge_schema(setup: Setup) -> Evidence:
    """Whole and decimal numbers are one type, since a blank cell turns one into the other."""
    ours, training = setup.table, on_all_rows_of(setup, other_table(setup, None))
    partners = {name: ours.find(name) for name in training.table.names}
    expected = {*partners.values(), *setup.logged_columns}
    lines = [[name, "absent", copies.kind(ours.column(name))] for name in ours.names if name not in expected]
    notes = []
    for name, partner in partners.items():
        if partner is None and name in training.withheld:
            notes.append("The true answer is absent here, which is allowed.")
        elif difference := _difference(training.table.column(name), ours.column(partner) if partner else None):
            lines.append([name, *difference])
    agree = f"All {words.count(len(partners) - len(notes), 'column')} agree."
    return Evidence(
        holds=not lines,
        summary=f"It differs in {words.count(len(lines), 'column')}." if lines else agree,
        measured={"columns_differing": len(lines)},
        rows_counted=ours.length,
        notes=notes,
        listings=[Listing.of("columns", ["column", "in training", "now"], lines)] if lines else [],
        layer="data",
    )


def _difference(then: pd.Series, now: pd.Series | None) -> list[str]:
    kinds = [copies.kind(then), "absent" if now is None else copies.kind(now)]
    if now is not None and kinds == ["numbers", "text"] and numbers.is_mostly_numbers(now):
        kinds[1] += f", since {numbers.first_word(now)}"
    return kinds if kinds[0] != kinds[1] else []


def judge_drift(source: Source, subject: Value | None, bound: float) -> Evidence:
    """Judge the PSI of a value or, with none, of each of the model's inputs or else of each column."""
    if bound <= 0:
        raise CannotJudge("The PSI is 0 only for the very same values. Give a bound above that, such as 0.2.")
    if source.change:
        source.change.check_single_dataset()
    setup, rows = source.setup, source.rows
    training, notes = on_other_data(setup, None, may_be_same=source.change is not None)
    subjects, on_new_columns = ([subject], []) if subject else _columns(setup, training)
    drifts = dict(_drift(each.evaluate(source), each.evaluate(Source(training))) for each in subjects)
    checked = [name for each in subjects for name in each.columns]
    titles = {words.quoted(title): title for title in (setup.title(setup.column(name)) for name in checked)}
    order = sorted(drifts, key=lambda title: -drifts[title].psi)
    shown = {title: words.distinct_number(round(drifts[title].psi, 12), bound) for title in order}
    worst, over = drifts[order[0]], sum(each.psi > bound for each in drifts.values())
    sizes = f"{words.count(len(rows.positions), 'row')} against {len(training.rows.positions):,} in training"
    evidence = Evidence(
        holds=not over,
        summary=f"The PSI of {order[0]} is {shown[order[0]]}, on {sizes}.",
        measured={"value": worst.psi},
        rows_counted=len(rows.positions),
        rows_left_out=setup.left_out({}),
        notes=notes + on_new_columns,
        listings=[worst.listing(titles.get(order[0]))],
    )
    if not subject:
        evidence.summary = (
            f"{over or 'None'} of {words.count(len(drifts), 'column')} drifted that far. {evidence.summary}"
        )
        evidence.listings.insert(0, Listing.of("values", ["column", "PSI"], list(map(list, shown.items()))))
    return covering(evidence, setup, "data", data=checked)


def _columns(setup: Setup, training: Setup) -> tuple[list[Value], list[str]]:
    """The model's inputs, or else all columns but the answers. With a note on any that had nothing to drift from."""
    if setup.model.live and setup.model.live.reads_named_columns:
        return [Column(name) for name in setup.model.inputs.column_forms], []
    common = columns_in_common(setup, training)
    way_out = 'or write a step for each column: `the column "COLUMN" should not ...`'
    gone = [name for name in training.table.names if name not in training.withheld and not setup.table.find(name)]
    if gone:
        raise CannotJudge(
            f"Only the training data has {words.listed(gone)}, so drift cannot be checked in every column. Give a "
            f"model whose settings list its `inputs`, or name such a column as its `target`, {way_out}."
        )
    new = [name for name in setup.table.names if name not in {*common, *setup.answer_columns}]
    titles, places = [setup.title(name) for name in new], np.arange(len(setup.rows.positions))
    for name, title in zip(new, titles, strict=True) if setup.model.live else ():
        if name in setup.model.inputs.column_forms and not has_no_effect(setup.model.inputs, setup.rows, places, name):
            raise CannotJudge(
                f"The model reads {words.quoted(title)}, which the training data lacks, so its drift cannot be "
                f"checked. Add it to the training data, {way_out}."
            )
    notes = [f"The training data lacks {words.listed(titles)}, so there is nothing to drift from."] if new else []
    return [Column(name) for name in common], notes


def _drift(now: Values, then: Values) -> tuple[str, Drift]:
    setup, training = now.source.setup, then.source.setup
    title = words.quoted(now.title) if now.column else f"the {now.title}"
    pair = then.decode(then.first), now.decode(now.first)
    kinds = [copies.kind(each) for each in pair]
    are_numbers = all(columns.is_number(each) or columns.is_flag(each) for each in pair)
    if kinds[0] != kinds[1] and "no values" not in kinds and not are_numbers:
        raise CannotJudge(f"In the training data {title} holds {kinds[0]}, and here {kinds[1]}.")
    show = _as_date if kinds[0] == "dates" else words.number
    is_code = now.column is not None and setup.row_source.form(now.column) == "code"
    pair = copies.comparable(*pair, (training.table.day_first, setup.table.day_first))
    return title, drift(*pair, show, is_code, now.title)


def _as_date(ticks: float) -> str:
    return words.plain(pd.Timestamp(int(ticks), unit="us"))
