"""Leakage: columns that give away the true answer or a protected column, and test rows that the model has seen."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.assertions.base import covering
from mlbehave.assertions.details import Detail, SearchColumn, add_failing_rows, identifying
from mlbehave.assertions.evidence import MOST_LINES, Evidence, Listing
from mlbehave.assertions.rows import RowAssertion
from mlbehave.checks.predictability import Feature, Target, by_all_columns, by_one_column
from mlbehave.data import columns, dates, numbers
from mlbehave.data.columns import Floats
from mlbehave.data.copies import Copies, identifier_columns, without
from mlbehave.data.feature_names import FeatureNames
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.values import Column
from mlbehave.grammar.terms import Condition, HowMany
from mlbehave.metrics.base import Array
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.other_data import (
    check_no_near_copies,
    columns_in_common,
    input_table,
    inputs_are_known,
    on_all_rows_of,
    other_table,
    paired_columns,
)
from mlbehave.project.setup import Setup

LEAST_ROWS_OF_A_VALUE, MOST_VALUES, SHOWN = 10, 250, 3
#: A column of numbers with more values than this is a quantity.
MOST_CODES = 20
MAIN_CUTS, OUTER_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9), (0.01, 0.03, 0.97, 0.99)


@dataclass(frozen=True)
class Question:
    """One thing to predict of a column, such as whether it holds a certain value."""

    text: str
    answers: Callable[[], Array]
    #: A closer look at a quantity. Only single inputs are tried, and chance must not explain what they tell.
    is_extra: bool = False


@dataclass(frozen=True)
class Questions:
    """`too_rare` are the values that too few rows have to learn from, and `left_out` those that the step let go."""

    asked: list[Question]
    too_rare: Sequence[object] = ()
    left_out: int = 0


@dataclass(frozen=True)
class Leak:
    """The best score of each feature alone, and the question that was the easiest."""

    singles: Floats
    value: float
    text: str
    rows: int
    notes: list[str]


def judge_single_columns(setup: Setup, only_inputs: bool, measure: str, bound: float, least: int | None) -> Evidence:
    _check_bound(measure, bound)
    truth = setup.values(setup.target_column())
    way_out = "To check only what the model reads, write `no single input`."
    suspects = _inputs(setup) if only_inputs else searchable_columns(setup, setup.rows, way_out)
    questions = _of_a_number(truth.dropna()) if measure == "R2" else _of_labels(truth.dropna(), least)
    leak = _easiest(setup, truth, questions, suspects, bound, together=False)
    titles = FeatureNames((each.name for each, _ in suspects), setup.table)
    over, name = int((leak.singles > bound).sum()), titles.quoted(suspects[int(leak.singles.argmax())][0].name)
    which = leak.text if len(questions.asked) > 1 else "the true answer"
    summary = f"{name} alone predicts {which} with an {measure} of {words.distinct_number(leak.value, bound)}."
    if over > 1:
        summary += f" {words.number(over - 1)} more are above the bound."
    elif not over:
        summary += f" It is the best of {words.number(len(suspects))}."
    return covering(_evidence(setup, leak, summary, suspects, measure, bound), setup, "data")


def judge_proxy(setup: Setup, typed: str, bound: float, least: int | None) -> Evidence:
    _check_bound("AUC", bound)
    name = setup.column(typed)
    title, predictor, notes = words.quoted(setup.title(name)), setup.model.predictor, []
    column = searchable(setup.values(name), setup.table.day_first).rename(setup.title(name))
    known = column.dropna()
    is_quantity = (columns.is_number(known) or columns.is_date(known)) and known.nunique() > MOST_CODES
    questions = _of_a_quantity(known, least) if is_quantity else _of_values(known, least)
    if len(questions.asked) > MOST_VALUES and not is_quantity:
        raise CannotJudge(
            f"{title} has {words.count(len(questions.asked), 'value')}, and at most {MOST_VALUES} can be tried. "
            "Name a column of wider groups, or leave the rarer values out, as in `for values with at least 100 rows`."
        )
    suspects = _inputs(setup)
    if predictor.inputs is None and not predictor.prepare:
        suspects = [each for each in suspects if each[0].name != setup.title(name)]
        notes.append("The model's inputs are not known, so every other column was used.")
    elif any(each.name == setup.title(name) for each, _ in suspects):
        notes.append(f"{title} is itself one of the inputs.")
    if not suspects:
        raise CannotJudge(f"There is no other column to predict {title} from.")
    leak = _easiest(setup, column, questions, suspects, bound, together=True)
    value = words.distinct_number(leak.value, bound)
    summary = f"The inputs tell where {title} is {leak.text} with an AUC of {value}. A guess gets 0.5."
    evidence = _evidence(setup, leak, summary, suspects, "AUC alone", bound)
    evidence.notes += notes
    return covering(evidence, setup, "data", data=[name])


def _check_bound(measure: str, bound: float) -> None:
    if not (low := 0.5 if measure == "AUC" else 0) < bound < 1:
        raise CannotJudge(
            f"A guess gets an {measure} of {low} and nothing gets more than 1, so give a bound between them."
        )


def _inputs(setup: Setup) -> list[SearchColumn]:
    inputs = input_table(setup)
    forms = [*setup.model.predictor.forms(), *[None] * inputs.shape[1]]
    return [
        (each, form == "code")
        for (_, column), form in zip(inputs.items(), forms, strict=False)
        for each in _single_values(column, setup.table.day_first)
    ]


def _single_values(column: pd.Series, day_first: bool | None) -> Iterator[pd.Series]:
    """Each place in a list, such as an embedding, is an input of its own."""
    if column.dtype != object or not column.dropna().map(np.ndim).any():
        yield searchable(column, day_first)
        return
    places = pd.DataFrame([list(cell) if np.ndim(cell) else [] for cell in column]).infer_objects()
    for place, values in enumerate(places[each] for each in places):
        yield searchable(columns.with_table_dtypes(values.rename(f"{column.name}[{place}]")), day_first)


def _of_a_number(known: pd.Series) -> Questions:
    title = words.quoted(known.name)
    if not numbers.are_numbers(known):
        raise CannotJudge(f"{title} holds labels, which have no R2. Write `with an AUC above`.")
    if known.nunique() < 2 or len(known) < 2 * LEAST_ROWS_OF_A_VALUE:
        raise CannotJudge(f"There are too few rows, or values of {title}, to learn from.")
    return Questions([Question("", lambda: numbers.as_numbers(known).to_numpy(float))])


def _of_labels(known: pd.Series, least: int | None) -> Questions:
    values = known.nunique() if columns.is_number(known) else 0
    if values > MOST_CODES and ((known % 1).any() or values > min(MOST_VALUES, len(known) / LEAST_ROWS_OF_A_VALUE)):
        raise CannotJudge(f"{words.quoted(known.name)} is a quantity, which has no AUC. Write `with an R2 above`.")
    return _of_values(known, least)


def _of_values(known: pd.Series, least: int | None, is_extra: bool = False) -> Questions:
    """Each value against the rest. Of two values, one says all."""
    places, held = columns.ranks(known)
    sizes = np.bincount(places, minlength=len(held))
    is_wanted = sizes >= (least or 0)
    is_rare = np.minimum(sizes, len(known) - sizes) < LEAST_ROWS_OF_A_VALUE
    tried = [n for n in np.argsort(-sizes, kind="stable").tolist() if is_wanted[n] and not is_rare[n]]
    asked = [Question(words.quoted(held[n]), partial(np.equal, places, n), is_extra) for n in tried]
    too_rare = held[is_wanted & (sizes < LEAST_ROWS_OF_A_VALUE)].tolist()
    return Questions(asked[: 1 if len(held) == 2 else None], too_rare, int((~is_wanted).sum()))


def _of_a_quantity(known: pd.Series, least: int | None) -> Questions:
    """Whether it is above each of several cuts. Whole numbers may be codes, so each is also tried by itself."""
    places, held = columns.ranks(known)
    cuts = np.minimum(np.quantile(places, [*MAIN_CUTS, *OUTER_CUTS], method="lower"), len(held) - 2).tolist()
    asked = [
        Question(f"above {words.plain(held[cut])}", partial(np.greater, places, cut), cut not in cuts[: len(MAIN_CUTS)])
        for cut in dict.fromkeys(cuts)
        if min((places > cut).sum(), (places <= cut).sum()) >= max(LEAST_ROWS_OF_A_VALUE, least or 0)
    ]
    may_be_codes = columns.is_number(known) and len(held) <= MOST_VALUES and not (known % 1).any()
    return Questions(asked + (_of_values(known, least, is_extra=True).asked if may_be_codes else []))


def _easiest(
    setup: Setup,
    column: pd.Series,
    questions: Questions,
    suspects: Sequence[SearchColumn],
    bound: float,
    together: bool,
) -> Leak:
    """One leak breaks the rule. With none, every value must have been judged."""
    title, known = words.quoted(column.name), np.flatnonzero(~columns.is_missing(column))
    if all(each.is_extra for each in questions.asked):
        raise CannotJudge(
            f"To learn from, {title} needs a value that {LEAST_ROWS_OF_A_VALUE} rows have and as many lack."
        )
    features = [Feature.of(columns.at(each, known), is_category) for each, is_category in suspects]
    order = setup.random.order("folds", setup.rows.positions[known])
    singles, value, text, in_doubt = np.zeros(len(features)), -np.inf, "", []
    for question in questions.asked:
        target = Target.of(question.answers(), order)
        scores = np.array([by_one_column(each, target) for each in features])
        best = float(scores.max())
        if together and not question.is_extra:
            best = max(best, by_all_columns(features, target, setup.project.settings.seed))
        tries = len(questions.asked) * (len(features) + together)
        if len(questions.asked) > 1 and best > bound and target.could_be_chance(best, tries):
            in_doubt += [] if question.is_extra else [target.rare_rows]
            continue
        singles, (value, text) = np.maximum(singles, scores), max((value, text), (best, question.text))
    if value <= bound and (in_doubt or questions.too_rare):
        raise _too_few_rows(title, questions.too_rare, in_doubt)
    notes = [f"Left out as too rare: {words.count(questions.left_out, 'value')} of {title}."] * bool(questions.left_out)
    return Leak(singles, value, text, len(known), notes)


def _too_few_rows(title: str, too_rare: Sequence[object], in_doubt: Sequence[int]) -> CannotJudge:
    least = max([LEAST_ROWS_OF_A_VALUE, *(rows + 1 for rows in in_doubt)])
    which = f", such as {words.listed(too_rare[:3])}" if too_rare else ""
    return CannotJudge(
        f"For {words.count(len(too_rare) + len(in_doubt), 'value')} of {title}{which}, there are too few rows to tell "
        f"a leak from chance. Add rows, or leave those out: end the step with `for values with at least {least} rows`."
    )


def _evidence(
    setup: Setup, leak: Leak, summary: str, suspects: Sequence[SearchColumn], heading: str, bound: float
) -> Evidence:
    shown = max(SHOWN, min(int((leak.singles > bound).sum()), MOST_LINES))
    order = np.argsort(-leak.singles, kind="stable")[:shown]
    titles = FeatureNames((each.name for each, _ in suspects), setup.table)
    lines = [
        [titles.plain(suspects[place][0].name), words.distinct_number(leak.singles[place], bound)] for place in order
    ]
    return Evidence(
        holds=leak.value <= bound,
        summary=summary,
        measured={"value": leak.value},
        rows_counted=leak.rows,
        rows_left_out=setup.left_out({"with no value": len(setup.rows.positions) - leak.rows}),
        notes=leak.notes,
        listings=[Listing("values", ["column", heading], lines, len(suspects) - len(lines))],
    )


def searchable_columns(
    setup: Setup, rows: ChangedRows, way_out: str, named: Sequence[str] = (), without: Collection[str] = ()
) -> list[SearchColumn]:
    """Those named, or else all but the answers, true or logged. `way_out` says how to do without a column."""
    forms = setup.model.inputs.column_forms if setup.model.live else {}
    answers = {*setup.answer_columns, *without}
    suspects = []
    for name in dict.fromkeys(map(setup.column, named)) if named else sorted(set(setup.table.names) - answers):
        try:
            column = searchable(columns.at(setup.table.column(name), rows.positions), setup.table.day_first)
        except CannotJudge as error:
            raise CannotJudge(f"{words.quoted(setup.title(name))} cannot be searched. {error} {way_out}") from error
        suspects.append((column.rename(setup.title(name)), forms.get(name) in ("code", "text")))
    if not suspects:
        raise CannotJudge("There is no column to look through besides the answers.")
    return suspects


def searchable(column: pd.Series, day_first: bool | None) -> pd.Series:
    """As numbers, dates, flags or text. A duration is its seconds."""
    if dates.holds_dates(column):
        return dates.as_dates(column, day_first)
    if column.dtype.kind == "m":
        return pd.Series(column.dt.total_seconds())
    if numbers.kind_of(column) == "other things":
        places, values = columns.ranks(column)
        return columns.text_column(places, values.map(str), column)
    return column


def judge_overlap(setup: Setup, allowed: float, named: tuple[str, ...]) -> Evidence:
    """Judge whether at most the `allowed` share of the rows is also in the training data."""
    training, positions = on_all_rows_of(setup, other_table(setup, None, may_be_same=True)), setup.rows.positions
    most = (allowed + 1e-13) * len(positions)
    copies, left_out = _copies(setup, training, named, most)
    if copies.count <= most and not (named or inputs_are_known(setup)):
        check_no_near_copies(copies, most, "List the model's `inputs` in its settings, or add `compared on`.")
    shared, rows = copies.count, words.count(len(positions), "row")
    share, limit = shared / len(positions), f"At most {words.exact(100 * allowed)}%" if allowed else "None"
    titles = FeatureNames([*copies.compared, *left_out], setup.table)
    evidence = Evidence(
        holds=shared <= most,
        summary=f"None of the {rows} is among the {training.table.length:,} of the training data.",
        measured={"rows_shared": shared, "share": share},
        rows_counted=len(positions),
        rows_left_out=setup.left_out({}),
        notes=[f"Compared on {titles.listed(copies.compared)}."],
    )
    if shared:
        evidence.summary = (
            f"The training data holds {shared:,} of {rows} ({words.percent(share, allowed)}). {limit} may be in it."
        )
    if left_out:
        evidence.notes.append(
            f"Left out as an id, or as the name of a split: {titles.listed(left_out)}. "
            "To choose the columns, add `compared on`."
        )
    if not evidence.holds:
        details = identifying(setup, positions[copies.rows])
        details.append(Detail("row of the training data", pd.Series(copies.matching_rows + 1)))
        add_failing_rows(evidence, details)
    return covering(evidence, setup, "data")


def _copies(setup: Setup, training: Setup, named: tuple[str, ...], most: float) -> tuple[Copies, list[str]]:
    """Return the copies, and any id columns that were left out because they would hide one."""
    is_known = inputs_are_known(setup)
    pairs = paired_columns(setup, training, named or (() if is_known else columns_in_common(setup, training)))
    if named or not (labelling := identifier_columns(pairs)):
        return Copies(pairs), []
    copies = Copies(without(pairs, labelling))
    if copies.count <= most or copies.is_beyond_chance:
        return copies, labelling
    if (on_all := Copies(pairs)).count > most or is_known:
        return on_all, []
    raise CannotJudge(
        f"Apart from {words.listed(labelling)}, which a copy need not keep, the columns are too coarse to tell a copy "
        'from a row that is alike by chance. Say what makes a row the same, as in `compared on "customer id"`.'
    )


def judge_time_order(source: Source, typed: str) -> Evidence:
    """Judge whether every date in a column is later than the latest in the training data."""
    setup = source.setup
    training = on_all_rows_of(setup, other_table(setup, None, may_be_same=True))
    column = training.values(typed)
    if column.isna().all() or not (columns.is_number(column) or columns.is_text(column) or columns.is_date(column)):
        raise CannotJudge(f"In the training data, {words.quoted(typed)} holds no dates.")
    if columns.is_number(column):
        last = column.max().item()
    else:
        last = dates.latest(column, setup.values(typed), (training.table.day_first, setup.table.day_first))
    evidence = RowAssertion(Meets(Column(typed), Condition("above", (last,))), HowMany()).judge(source)
    evidence.summary = evidence.summary.replace("above", "later than", 1).replace(" 00:00:00", "")
    evidence.notes.insert(0, "That is the latest in the training data.")
    return evidence
