"""Whether the data is sound in itself: it has its columns, no gaps, and no row twice."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.assertions.base import covering
from mlbehave.assertions.details import Detail, add_failing_rows, identifying
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.data import columns
from mlbehave.project.setup import Setup


def judge_columns(setup: Setup, typed: Sequence[str], wanted: bool) -> Evidence:
    """Judge whether the data has all of these columns or, if they are not `wanted`, none of them."""
    table, aliases = setup.table, setup.project.settings.columns
    absent = [name for name in typed if table.find(name, aliases) is None]
    for name in () if wanted else absent:
        if names.typo_of(name, table.names):  # It would pass for the wrong reason.
            raise names.unknown(f"In {table.title} there is no column", name, table.names)
    wrong = absent if wanted else [name for name in typed if name not in absent]
    named = wrong or typed
    summary = f"It has {words.listed(named)}." if wanted != bool(wrong) else f"It has no {words.listed(named, 'or')}."
    return Evidence(not wrong, summary, {"columns_differing": len(wrong)}, table.length, layer="data")


def judge_gaps(setup: Setup, typed: Sequence[str]) -> Evidence:
    """Judge whether every row has a value in these columns, or with none named in all."""
    checked, positions = [setup.column(name) for name in typed] or setup.table.names, setup.rows.positions
    setup.table.prefetch(checked)
    has_a_gap, counts = np.zeros(len(positions), bool), {}
    for name in checked:
        missing = columns.is_missing(setup.values(name))
        has_a_gap |= missing
        counts[setup.title(name)] = int(missing.sum())
    broken, rows = int(has_a_gap.sum()), words.count(len(positions), "row")
    summary = f"A value is missing in {f'{broken:,}' if broken else 'none'} of {rows}."
    evidence = Evidence(not broken, summary, {"rows_broken": broken}, len(positions), setup.left_out({}))
    evidence.notes.append(f"Looked at {words.listed(counts) if typed else words.count(len(counts), 'column')}.")
    if broken:
        lines = [[title, f"{counts[title]:,}"] for title in sorted(counts, key=lambda t: -counts[t]) if counts[title]]
        evidence.listings.append(Listing.of("columns", ["column", "rows with no value"], lines))
        add_failing_rows(evidence, identifying(setup, positions[has_a_gap]))
    return covering(evidence, setup, "data", data=checked)


def judge_duplicates(setup: Setup, typed: Sequence[str]) -> Evidence:
    """Judge whether no two rows agree in these columns, or with none named in all. Two missing values agree."""
    compared, positions = [setup.column(name) for name in typed] or setup.table.names, setup.rows.positions
    # Each column is read only for the rows that still agree with another.
    alike, keys = positions, np.zeros(len(positions), np.intp)
    for name in compared:
        ranks, held = columns.ranks(columns.at(setup.table.column(name), alike))
        keys = pd.factorize(keys * (len(held) + 1) + ranks + 1)[0]
        is_shared = np.bincount(keys)[keys] > 1
        alike, keys = alike[is_shared], keys[is_shared]
        if not len(alike):
            break
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    originals = alike[firsts[groups]]
    is_repeat = alike != originals
    broken, rows = int(is_repeat.sum()), words.count(len(positions), "row")
    on = words.listed(map(setup.title, compared)) if typed else "every column"
    summary = f"{f'{broken:,}' if broken else 'None'} of {rows} repeat{'s' * (broken < 2)} an earlier one in {on}."
    evidence = Evidence(not broken, summary, {"rows_broken": broken}, len(positions), setup.left_out({}))
    if broken:
        details = [*identifying(setup, alike[is_repeat]), Detail("same as row", pd.Series(originals[is_repeat] + 1))]
        add_failing_rows(evidence, details)
    return covering(evidence, setup, "data", data=compared if typed else ())
