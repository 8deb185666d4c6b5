"""Recording a golden set from one model, and holding another to it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from mlbehave import fingerprints, names, sensitive, words
from mlbehave.assertions.base import Assertion
from mlbehave.assertions.details import Detail, add_failing_rows, as_example
from mlbehave.assertions.evidence import Evidence
from mlbehave.checks.skew import Pair, cause, paired, pattern
from mlbehave.data import columns, numbers
from mlbehave.data.columnar import InMemoryTable
from mlbehave.data.feature_names import FeatureNames
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.expressions.values import Prediction, Probability
from mlbehave.grammar.strictness import Demands, of_tolerance
from mlbehave.grammar.terms import Amount
from mlbehave.models import answers
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.filters import RandomSample
from mlbehave.project.models import ModelSpec
from mlbehave.project.project import Project
from mlbehave.project.records import GoldenSet, Origin, golden_settings, path_of, read_golden
from mlbehave.project.setup import Setup
from mlbehave.settings import GoldenSettings


@dataclass(frozen=True)
class MatchesGoldenSet(Assertion):
    """The model must give the predictions that a golden set holds, and `with_features` its features too."""

    name: str
    amount: Amount | None
    with_features: bool
    has_own_rows = True

    def __str__(self) -> str:
        within = f" within {self.amount}" if self.amount else ""
        what = "features and predictions" if self.with_features else "predictions"
        return f"the {what} should match the golden set {words.quoted(self.name)}{within}"

    def demands(self) -> Demands:
        return {"about": self.name, "features": float(self.with_features), **of_tolerance(self.amount)}

    def validate(self, source: Source) -> None:
        golden_settings(source.setup.project.settings, self.name)

    def evaluate(self, source: Source) -> Evidence:
        return self.judge(source)  # A golden set is of one model, and not of several trainings.

    def judge(self, source: Source) -> Evidence:
        source.check_unchanged()
        return _judge(source.setup, self.name, self.amount, self.with_features)


def _judge(setup: Setup, name: str, amount: Amount | None, with_features: bool) -> Evidence:
    setup.model.check_not_logged("cannot answer for a golden set")
    name, golden = _opened(setup, name)
    setup = on_the_inputs_of(setup, golden, name)
    rows, count = setup.rows, len(setup.rows.positions)
    answers = _answers(setup, golden, rows, amount)
    is_right = not any(each.broken.any() for each in answers)
    features, notes = _features(setup, golden, amount, with_features) if with_features or not is_right else ([], [])
    judged = [*answers, *(features if with_features else ())]
    broken = np.any([each.broken for each in judged], axis=0)
    skewed = [each for each in features if each.broken.any()]
    worst = max(answers[1:] or answers, key=lambda each: round(each.largest or 0, 9))
    largest = worst.largest
    what = "features and predictions" if with_features else "predictions"
    summary = f"The {what} differ in {broken.sum():,} of {words.count(count, 'row')}. None may."
    measured = {"rows_broken": int(broken.sum()), "worst": largest, "features_broken": [each.title for each in skewed]}
    evidence = Evidence(not broken.any(), summary, measured, count, setup.left_out({}), layer="serving")
    if evidence.holds:
        evidence.summary = f"The {what} are as recorded in {words.count(count, 'row')}."
    titles = FeatureNames((each.title for each in features) if skewed else (), setup.table)
    if skewed:
        evidence.notes += _about_features(skewed, golden.part("feature").take(rows.positions).to_pandas(), titles)
    elif not is_right:
        evidence.notes.append(cause(setup, worst, broken, bool(features), partial(_is_right, setup, golden, amount)))
    evidence.notes += [*_about_answers(answers, worst, golden), *notes, *_about_age(setup, golden)]
    shown = {each: Detail(each.title, each.now, each.recorded) for each in (*skewed[:1], worst, answers[0])}
    for first in skewed[:1]:
        source = first.title if first.title in setup.table.names else sensitive.ANY_COLUMN
        shown[first] = replace(shown[first], title=titles.plain(first.title), source=source)
    _show_rows(evidence, golden.table["row"].to_numpy()[rows.positions], broken, shown)
    return evidence


def _opened(setup: Setup, typed: str) -> tuple[str, GoldenSet]:
    project, settings = setup.project, golden_settings(setup.project.settings, typed)
    if not (path := path_of(settings, project.settings)).exists():
        raise CannotJudge(f"The golden set {words.quoted(settings.name)} is not recorded yet. Run `mlbehave record`.")
    project.fingerprint("golden set", settings.name, path)
    return settings.name, project.cached(("golden", path), lambda: read_golden(path, project.display_path(path)))


def _answers(setup: Setup, golden: GoldenSet, rows: ChangedRows, amount: Amount | None) -> list[Pair]:
    """The prediction, and then each probability that both have."""
    stored = golden.table.take(rows.positions) if len(rows.positions) < golden.table.num_rows else golden.table
    then, predictions = stored["prediction"].to_pandas(), Prediction().evaluate(Source(setup, rows))
    if columns.is_number(then) != (predictions.labels is None):
        kinds = ("a label", "numbers") if columns.is_number(then) else ("a number", "labels")
        raise setup.model.predictor.error(
            "gives {}, but the golden set holds {}. Check `labels` in the settings.".format(*kinds)
        )
    now = predictions.decode(predictions.first)
    if predictions.labels is None:
        return [paired("prediction", then, now, amount)]
    chances, recorded = probabilities_of(setup, rows), GoldenSet(golden.origin, stored).part("probability").to_pandas()
    labels, spelled = predictions.labels, {}
    for label in dict.fromkeys([*then.unique(), *recorded.columns]):
        if (code := labels.find(label)) is None and labels.refuses(label):
            raise labels.unknown(label, "The golden set has it. Give both models the same `labels` in the settings.")
        spelled[label] = label if code is None else labels.names[code]
    pairs = [
        replace(paired("prediction", then.map(spelled), now, None), differences=None)
    ]  # Also if labels are numbers.
    for label, column in reversed(list(recorded.items())) if chances.shape[1] else ():
        Probability().declared_scale.check_tolerance(amount)
        pairs.append(paired(f"probability of {words.quoted(spelled[label])}", column, chances[spelled[label]], amount))
    return pairs


def _is_right(setup: Setup, golden: GoldenSet, amount: Amount | None, rows: ChangedRows) -> bool:
    return not any(each.broken.any() for each in _answers(setup, golden, rows, amount))


def _features(setup: Setup, golden: GoldenSet, amount: Amount | None, are_needed: bool) -> tuple[list[Pair], list[str]]:
    """In their recorded order. Features with no names go by their places."""
    try:
        now, then = features_of(setup, setup.rows), golden.part("feature").take(setup.rows.positions).to_pandas()
        if now is None:
            raise setup.model.predictor.error(
                "does not show its features, so they cannot be checked. Write `the predictions should match`, or in "
                "its settings name them: a service's field as `features`, or a local model's function as `prepare`."
            )
        if now.shape[1] == then.shape[1] and any(
            list(each.columns) == list(map(str, range(now.shape[1]))) for each in (now, then)
        ):
            now = now.set_axis(then.columns, axis=1)
        shown = names.Index(list(now.columns))
        found = {name: shown.match(name) for name in then.columns}
        if absent := [name for name, partner in found.items() if partner is None]:
            titles = FeatureNames([*now.columns, *then.columns], setup.table)
            raise setup.model.predictor.error(
                f"shows the features {titles.listed(now.columns)}, and not {titles.listed(absent, 'or')}."
            )
    except CannotJudge:
        if are_needed:
            raise
        return [], []
    others = [name for name in now.columns if name not in found.values()]
    notes = [f"Not in the golden set: {FeatureNames(now.columns, setup.table).listed(others)}."] if others else []
    return [paired(name, then[name], now[partner], amount) for name, partner in found.items()], notes


def _about_features(skewed: list[Pair], recorded: pd.DataFrame, titles: FeatureNames) -> list[str]:
    first, *others = skewed
    rows = words.count(int(first.broken.sum()), "row")
    said = f"The first feature that differs is {titles.quoted(first.title)}, in {rows}."
    later = [f"After it: {titles.listed(each.title for each in others)}."] if others else []
    return [f"{said} {pattern(first, recorded, titles.quoted)}".strip(), *later]


def _about_answers(answers: list[Pair], worst: Pair, golden: GoldenSet) -> Iterator[str]:
    if (largest := worst.largest) is not None:
        yield f"The largest difference in the {worst.title} is {words.number(largest, 3)}."
    elif golden.part("probability").num_columns:
        yield "It gives no probabilities, so only its labels were compared."
    if answers[0].differences is None and (flips := int(answers[0].broken.sum())):
        yield f"The prediction is another label in {words.count(flips, 'row')}."


def _about_age(setup: Setup, golden: GoldenSet) -> Iterator[str]:
    origin = golden.origin
    model = names.look_up(origin.model, setup.project.settings.models)
    said = f"It was recorded from the model {words.quoted(origin.model)}"
    with suppress(OSError):
        if model and model.path and origin.model_sha256 not in (None, fingerprints.digest(model.path)):
            said += ", whose file has changed since"
    yield f"{said}."


def _show_rows(evidence: Evidence, numbers: columns.Positions, broken: columns.Mask, shown: dict[Pair, Detail]) -> None:
    """Each value as recorded and as it is now."""
    places = np.flatnonzero(broken) if broken.any() else np.arange(len(broken))
    for differences in [each.differences for each in shown if each.differences is not None]:
        places = places[np.argsort(-differences[places], kind="stable")]
    details = [Detail("row", pd.Series(numbers[places]))]
    for pair, detail in shown.items():
        details.append(replace(detail, values=pair.now.iloc[places], before=pair.recorded.iloc[places]))
    if evidence.holds:
        evidence.example = as_example(details)
        return
    add_failing_rows(evidence, details)
    evidence.notes.append("Below, each value is shown as recorded and as it is now.")


def probabilities_of(setup: Setup, rows: ChangedRows) -> pd.DataFrame:
    """A column for each label's name, or none."""
    first = next(setup.model.outputs(rows, probabilities=True))
    return pd.DataFrame(first, columns=setup.model.predictor.labels().names) if first.ndim == 2 else pd.DataFrame()


def features_of(setup: Setup, rows: ChangedRows) -> pd.DataFrame | None:
    """What a service says that it made of the rows, or what a local model's `prepare` did."""
    inputs, found = setup.model.inputs, []
    predictor, shows = inputs.predictor, inputs.predictor.model.features
    if predictor.settings.url and not shows:  # Its `prepare` runs on this side, and says nothing of the server's work.
        return None
    batches = inputs.batches(rows.positions, setup.project.settings.batch_size) if shows or predictor.prepare else ()
    for batch in map(predictor.prepared, batches):
        with predictor.naming_the_model():
            found.append(answers.call_user_code(shows, batch, "could not show its features") if shows else batch)
    return _plain(pd.concat(found, ignore_index=True)) if found else None


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    if not table.columns.is_unique:
        raise CannotJudge("Two of the model's features have one name, so they cannot be told apart.")
    return pd.DataFrame({str(name): columns.as_plain_strings(column).array for name, column in table.items()})


def recorded(project: Project, settings: GoldenSettings) -> GoldenSet:
    """It holds only the columns that the model gets, and those that the settings add."""
    model, data, size = project.model(settings.model), project.data(settings.data), settings.rows
    setup = Setup(project, model_spec=ModelSpec(model), data=data, filters=(RandomSample(size or data.length),))
    rows, inputs = setup.rows, setup.model.inputs
    if data.images or any(each.is_image for each in inputs.input_columns):
        raise CannotJudge("A golden set cannot hold images.")
    kept = dict.fromkeys([*inputs.column_forms, *map(setup.column, settings.columns)])
    if answer := setup.withheld & kept.keys():
        raise CannotJudge(f"{words.listed(answer)} holds the true answer, which is never passed to a model.")
    prediction = Prediction().evaluate(Source(setup, rows))
    features = features_of(setup, rows)
    hashes = {
        role: each.sha256 or None
        for (role, name), each in project.fingerprints.items()
        if name == (data.name if role == "data" else model.settings.name)
    }
    origin = Origin(
        model.settings.name,
        hashes.get("model"),
        model.settings.prepare,
        hashes.get("prepare"),
        data.name,
        hashes.get("data"),
    )
    return GoldenSet.of(
        origin,
        rows.positions + 1,
        columns.as_plain_strings(prediction.decode(prediction.first)),
        input=pd.DataFrame({name: _raw(setup, name) for name in kept}),
        feature=_plain(inputs.batch(rows.positions, {})) if features is None else features,
        probability=probabilities_of(setup, rows),
    )


def _raw(setup: Setup, name: str) -> pd.Series:
    """As it looks, unless the model takes it as text and that would lose something, as from 1.50 to 1.5."""
    table, positions = setup.table, setup.rows.positions
    column, taken = (
        columns.at(table.column(name, form), positions) for form in (None, setup.model.inputs.column_forms.get(name))
    )
    if columns.is_text(taken) and np.any(columns.differs(numbers.as_texts(column), taken)):
        column = taken
    return column if table.is_stored_as_category(name) else columns.as_plain_strings(column)


class _Inputs(InMemoryTable):
    is_unlabelled = True


def on_the_inputs_of(setup: Setup, golden: GoldenSet, name: str) -> Setup:
    def table() -> InMemoryTable:
        found = _Inputs(name, golden.part("input"))
        found.title = f"the golden set {words.quoted(name)}"
        return found

    return replace(setup, data=setup.project.cached(("golden rows", name), table), cases=None)
