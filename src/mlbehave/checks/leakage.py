"""Leakage: columns that give away the true answer, and inputs that stand in for a protected column."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.assertions.base import covering
from mlbehave.assertions.details import SearchColumn
from mlbehave.assertions.evidence import MOST_LINES, Evidence, Listing
from mlbehave.checks.predictability import Feature, Target, by_all_columns, by_one_column
from mlbehave.data import columns, dates, numbers
from mlbehave.data.columns import Floats
from mlbehave.data.feature_names import FeatureNames
from mlbehave.errors import CannotJudge
from mlbehave.metrics.base import Array
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.other_data import input_table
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
