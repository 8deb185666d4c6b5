"""The evidence of a rule that a search has broken: each counterexample as a real row with a few other values."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.assertions.details import Detail, as_frame, as_listing
from mlbehave.assertions.evidence import Evidence
from mlbehave.assertions.row_evidence import row_details
from mlbehave.assertions.tally import Tally
from mlbehave.data import columns
from mlbehave.data.columns import Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import HowMany
from mlbehave.search.climbing import Found, Search
from mlbehave.search.plainness import nearest_real_rows, plainer
from mlbehave.search.space import MadeUpRows, MadeUpTable
from mlbehave.search.trials import Trial

MOST_COUNTEREXAMPLES, MOST_MADE_PLAINEST, MOST_CELLS_SHOWN, DIGITS = 20, 5, 12, 12


def with_counterexamples(evidence: Evidence, search: Search, data: Trial | None) -> Evidence:
    """Return the evidence of the worst counterexamples and the plainest, once the model has confirmed each."""
    rows, question = _chosen(search).rows, search.question
    # In its own batch and through every value of a sweep, as it would be judged if it were in the data.
    if (trial := question.on(rows)) is None or not trial.outcome.broken.any():
        raise CannotJudge(
            "Some made-up rows broke the rule, but not when they were tried again. A When that draws at random "
            "cannot be searched, so state the change, as in `is increased by 1%`."
        )
    tally = Tally.of(trial.comparator, trial.outcome, HowMany(), None, None)
    places = trial.outcome.worst_first(trial.outcome.broken)
    rows, source = rows.take(trial.positions[places]), trial.source.on(trial.plan.rows)
    answers = [each for each in row_details(source, tally, places) if each.title != "row"]
    edits = [_cells(search, rows, n, differs) for n, differs in enumerate(rows.differs)]
    plainest = int(rows.differs.sum(axis=1).argmin())
    shown = ", ".join(f"{each.title} {each.in_words(plainest)}" for each in answers)
    but = f", but with {edits[plainest]}" if edits[plainest] else ""
    is_changed = np.isin([each.name for each in rows.space.domains], trial.plan.rows.changed_columns)
    others = _cells(search, rows, plainest, ~rows.differs[plainest] & ~is_changed)
    tried = f"The search tried {words.count(search.tried, 'made-up row')}."
    origin = Detail("like row", pd.Series(rows.like + 1))
    listing = as_listing([origin, Detail("but with", pd.Series(["" for _ in edits])), *answers], "counterexamples")
    for line, said in zip(listing.lines, edits, strict=False):
        line[1] = said or "no change"
    measured = {key: evidence.measured[key] for key in ("rows_tried", "predictions")} | {"rows_broken": len(rows)}
    if tally.comparator.scale.kind != "label":
        measured["worst"] = float(trial.outcome.violation[places[0]])
    return replace(
        evidence,
        holds=False,
        summary=f"It {tally.verbs.broke} for row {rows.like[plainest] + 1:,}{but}: {shown}.",
        measured=measured,
        example=None,
        notes=[*[f"That row also has {others}."] * bool(others), f"{_on_the_data(data)} {tried}"],
        listings=[listing],
        pictures=[],
        failing_rows=_as_cases(rows, as_frame([origin, *answers])),
    )


def _chosen(search: Search) -> Found:
    """Return a few of the worst counterexamples, each like another real row, and the plainest that those lead to."""
    found = search.best.take(search.best.broken)
    found = found.take(np.flatnonzero(~pd.Series(found.rows.like).duplicated())[:MOST_COUNTEREXAMPLES])
    if search.moves.most_edits > 2:
        like = nearest_real_rows(found.rows.space, found.rows.values, search.moves.starts)
        found = replace(found, rows=replace(found.rows, like=like))
    found = plainer(search, found, keep_size=True)
    plainest = plainer(search, found.take(slice(MOST_MADE_PLAINEST)), keep_size=False)
    found = found.joined(plainest.take(np.argsort(plainest.rows.differs.sum(axis=1), kind="stable")[:1]))
    return found.take(~pd.DataFrame(found.rows.values).duplicated().to_numpy())


def _cells(search: Search, rows: MadeUpRows, row: int, chosen: Mask) -> str:
    """Return words such as `"debt" 6 and "region" "north"` for some cells of one row."""
    setup, said = search.question.source.setup, []
    for place in np.flatnonzero(chosen):
        domain = rows.space.domains[place]
        value, title = domain.decoded(rows.values[[row], place]).iloc[0], words.quoted(setup.title(domain.name))
        shown = (
            words.plain(value, DIGITS if domain.column.dtype != np.float32 else 9)
            if domain.is_quantity
            else words.quoted(value)
        )
        said.append(f"no {title}" if pd.isna(value) else f"{title} {sensitive.marked(shown, domain.name)}")
    return words.listed(said, show=str, most=max(MOST_CELLS_SHOWN, int(rows.differs[row].sum())))


def _on_the_data(data: Trial | None) -> str:
    if data is None:
        return "The rule is about none of the data's own rows."
    broken, count = int(data.outcome.broken.sum()), words.count(int(data.outcome.counted.sum()), "row")
    return (
        f"It is broken in {broken:,} of the data's own {count}." if broken else f"It holds in the data's own {count}."
    )


def _as_cases(rows: MadeUpRows, answers: pd.DataFrame) -> pd.DataFrame:
    """Return the rows under the data's own column names, so that they can be checked again, and then their answers."""
    table = MadeUpTable(rows)
    inputs = pd.DataFrame({each.name: columns.as_plain_strings(table.column(each.name)) for each in rows.space.domains})
    return pd.concat([inputs, answers.drop(columns=inputs.columns, errors="ignore")], axis=1)
