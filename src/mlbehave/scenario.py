"""The scenario that steps act on, the library's and a project's own alike."""

import inspect
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.assertions.evidence import Evidence
from mlbehave.data import columns
from mlbehave.data.cases import Templates
from mlbehave.errors import CannotJudge, RuleBroken
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.hints import understand
from mlbehave.grammar.terms import StepTable, Subject, Value, columns_named
from mlbehave.perturbations import images, swaps
from mlbehave.perturbations.malformed import Faults
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.readings import read
from mlbehave.project.setup import RowFilter, Setup
from mlbehave.project.trainings import Plan, trained

MOST_LABELS_OF_THE_TRUE_ANSWER = 1000


class Redaction:
    """The rule of one scenario. `named` holds the columns that its steps have named so far."""

    def __init__(self, setup: Setup, named: Collection[str]) -> None:
        self._setup, self._named = setup, named

    def message(self, text: str) -> str:
        """The text as the card may show it."""
        return sensitive.redacted(text, self._may_show)

    def apply_to(self, evidence: Evidence) -> None:
        """Take the marks out of the evidence, and note what the card must say in place of each text that had any."""

        def unmarked(text: str) -> str:
            whole = sensitive.unmarked(text)
            if whole != text and (shown := self.message(text)) != whole:
                evidence.redactions[whole] = shown
            return whole

        evidence.reword(unmarked)

    @cached_property
    def shown_columns(self) -> set[str]:
        """The titles of the columns that the steps or the settings name, and of the true answer."""
        setup, settings, found = self._setup, self._setup.project.settings, set[str | None]()
        with suppress(CannotJudge):  # The rows themselves may be what is wrong.
            named = {*self._named, *settings.show_columns, *(setup.cases.headings if setup.cases else ())}
            found |= {setup.table.find(name, settings.columns) for name in named}
            found |= setup.withheld
        return {setup.title(name) for name in found if name}

    def _may_show(self, source: str, text: str) -> bool:
        if source == sensitive.ANY_COLUMN:
            return False
        if self._titles.get(source) in self.shown_columns:
            return True
        if source in self._titles and source != "prediction":  # Evidence calls the model's answer that, too.
            return False
        return self._are_inputs_shown or names.fold(text.strip("\"'")) in self._public_labels

    @cached_property
    def _titles(self) -> dict[str, str]:
        """The title of each column in use, by its name and by what evidence calls it."""
        setup, titles = self._setup, dict[str, str]()
        tables = [*setup.project.tables.values()]
        with suppress(CannotJudge):
            tables.append(setup.table)
        for table in tables:
            for name in table.names:
                title = table.title_of(name, setup.project.settings.columns)
                titles |= dict.fromkeys(map(words.printable, (name, title, f"column {words.quoted(title)}")), title)
        return titles

    @cached_property
    def _are_inputs_shown(self) -> bool:
        """Whether all that the model could repeat in an answer may be shown anyway."""
        setup = self._setup
        with suppress(CannotJudge):
            feeds = [
                setup.model_inputs(each) for each in (False, True) if (setup.production if each else setup.has_model)
            ]
            inputs = {name for feed in feeds for name in feed.forms} if feeds else setup.table.names
            written = {*setup.table.typed_columns, *setup.table.slots}
            return all(name in written or setup.title(name) in self.shown_columns for name in inputs)
        return False

    @cached_property
    def _public_labels(self) -> set[str]:
        """Texts that give no row away: those in the steps, a model's fixed labels, and those of the true answer."""
        setup = self._setup
        texts: list[object] = [*setup.mentioned, "true", "false", "selected", "not selected"]
        for predictor in filter(None, (setup.model, setup.production)):
            labels = predictor.labels()
            texts += [*labels.names, *labels.values]
        with suppress(CannotJudge):
            if (truth := setup.known_truth()) is not None:
                key = "distinct true answers", setup.table, truth.name
                texts += setup.project.once(key, lambda: truth.unique()[:MOST_LABELS_OF_THE_TRUE_ANSWER].tolist())
        return {names.fold(words.plain(text, 12)) for text in texts}


Cells = Sequence[Sequence[object]]
GIVEN_AFTER_WHEN = "A Given cannot stand between a When and its Then. Move it above the When."


class Scenario:
    """The methods with a docstring are for a project's own steps. docs/extending.md shows them at work."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._changed: ChangedRows | None = None
        #: The faults that the last When puts into requests.
        self.faults: Faults | None = None
        self.evidence: list[Evidence] = []
        self._is_judged = False
        self.cases_were_judged = False
        #: The columns that its steps have named so far.
        self.named: set[str] = set()

    @property
    def changed(self) -> ChangedRows | None:
        if self.faults:
            raise CannotJudge(
                "The When above makes malformed requests, and only `Then the service should answer or refuse "
                "cleanly` can follow it. Give this step a scenario of its own."
            )
        return self._changed

    def given(self, sentence: str, table: Cells | None = None) -> None:
        """Run a Given sentence. A table is a list of rows, with the headings first."""
        self.run("given", sentence, _step_table(table))

    def when(self, sentence: str, table: Cells | None = None) -> None:
        """Run a When sentence."""
        self.run("when", sentence, _step_table(table))

    def then(self, sentence: str, table: Cells | None = None) -> None:
        """Run a Then sentence."""
        self.run("then", sentence, _step_table(table))

    @property
    def model(self) -> Any:
        """The model as its own library loaded it, or the function."""
        return self.setup.predictor().model.native

    def rows(self, *names: str, before: bool = False) -> pd.DataFrame:
        """A copy of the rows, as changed, with the named columns or all. The index is the row's number."""
        rows = self._in_one_variant(before)
        self.named.update(names)
        found = {name: self.setup.column(name) for name in names or self.setup.table.names}
        values = {name: columns.ordinary(rows.shown(column)).array for name, column in found.items()}
        return pd.DataFrame(values, rows.positions + 1, copy=True)

    def predictions(self, before: bool = False) -> pd.Series:
        """A number, or the name of a label, for each of `rows()`."""
        return self._answers(Subject("prediction"), before)

    def probabilities(self, label: Value | None = None, before: bool = False) -> pd.Series:
        """The probability of a label, by default the positive one, for each of `rows()`."""
        return self._answers(Subject("probability", label), before)

    def change(self, column: str, function: Callable[[pd.Series], Any]) -> None:
        """Change a column as a When step does. `function` gets its values and returns the new ones."""
        self.alter(swaps.apply, column, function)

    def report(self, *evidence: Evidence) -> None:
        """Attach evidence to this step, which fails if any of it does not hold."""
        for each in evidence if self.setup.trainings else ():
            self._note_the_training(each)
        for each in evidence:
            self.redaction.apply_to(each)
        self.evidence += evidence
        if broken := [each.summary for each in evidence if not each.holds]:
            raise RuleBroken("\n".join(broken))

    @property
    def redaction(self) -> Redaction:
        return Redaction(self.setup, self.named)

    def _note_the_training(self, evidence: Evidence) -> None:
        """It says nothing of the model that will ship, so it covers none of that model's inputs."""
        plan = self.setup.trainings[-1].plan
        if evidence.layer != "data":
            evidence.layer, evidence.covers = "training", {}
            is_seen = plan.table is self.setup.table
            evidence.notes.append(f"{plan}{' It is judged on the same data.' * is_seen}")

    def as_given(self) -> Setup:
        if self.changed:
            raise CannotJudge("This rule takes no change, so the When above it would be ignored. Move or remove it.")
        return self.setup

    def ready_to_train(self) -> Setup:
        """With nothing but training data, that is what is judged too."""
        if self.changed:
            raise CannotJudge(
                "A change is made to the rows that are judged, so put it below the When that trains. "
                "To learn from other rows, name other training data."
            )
        if self.setup.data is None and self.setup.cases is None:
            self.establish(data=self.setup.training)
        return self.setup

    def train(self, plans: Sequence[tuple[Plan, str]]) -> None:
        """Each with its title."""
        done = tuple(trained(self.setup.project, *each) for each in plans)
        logs = self.setup.logs_of(production=True)
        self.establish(model=done[0].predictor, trainings=done, logs=logs)

    def run(self, kind: str, sentence: str, table: StepTable | None) -> None:
        self.begin(kind)
        understood = understand(CATALOGUE, kind, sentence)
        arguments = understood.arguments(table)
        self.named |= columns_named(tuple(value for name, value in arguments.items() if name != "table"))
        result = understood.sentence.action(self, **arguments)
        # A verdict that a step returns must not be lost.
        if inspect.iscoroutine(result):
            result.close()
            raise CannotJudge("This step's function is async, so it never ran. Make it a plain function.")
        if isinstance(result, Evidence):
            self.report(result)
        elif isinstance(result, bool | np.bool_) and not result:
            self.report(Evidence(False, "The step's function returned False."))

    def begin(self, kind: str) -> None:
        if kind == "given" and (self._changed or self.faults) and not self._is_judged:
            raise CannotJudge(GIVEN_AFTER_WHEN)
        if kind != "then" and self._is_judged:
            self._changed = self.faults = None
        self._is_judged = kind == "then"
        self.cases_were_judged |= self._is_judged

    def establish(self, **facts: Any) -> None:
        self.setup = replace(self.setup, **facts)

    def take_cases(self, cases: StepTable | Templates, typical: bool = False) -> None:
        self.cases_were_judged = False
        self.establish(cases=cases, typical=typical, filters=())
        for name in "selection", "production_selection":
            if selection := getattr(self.setup, name):
                self.establish(**{name: replace(selection, filters_before=0)})

    def retouch(self, column: str, name: str, numbers: images.Numbers, how: object, ways: int = 1) -> None:
        if not self.setup.holds_images(self.setup.column(column)):
            raise CannotJudge(f"This change is for images, and {words.quoted(column)} holds none.")
        self.alter(images.retouch, column, name, numbers, how, ways)

    def narrow(self, narrowing: RowFilter) -> None:
        self.establish(filters=(*self.setup.filters, narrowing))
        # Tried at once, so that an error stands under its own step, unless a later Given may still bear on it.
        if (self.setup.data or self.setup.cases) and not any(each.needs_model for each in self.setup.filters):
            _ = self.setup.narrowed

    def alter(self, change: Callable[..., ChangedRows], column: str, *details: Any) -> None:
        self.begin("when")
        self.named.add(column)
        self._changed = change(self.changed or self.setup.rows, self.setup.column(column), *details)

    def spoil(self, faults: Faults) -> None:
        if self.changed:
            raise CannotJudge("Malformed requests start from the Given rows. Give the When above a Then of its own.")
        self.faults = faults

    def _in_one_variant(self, before: bool) -> ChangedRows:
        if self.changed is None:
            return self.setup.rows
        if self._is_judged:
            self.changed.check_altered()
        if before:
            return self.changed.unchanged()
        self.changed.check_one_variant("and this step can judge only one.")
        return self.changed

    def _answers(self, subject: Subject, before: bool) -> pd.Series:
        rows = self._in_one_variant(before)
        reading = read(self.setup, subject, rows)
        return columns.ordinary(reading.show(reading.first.copy())).set_axis(rows.positions + 1).rename(reading.title)


def _step_table(table: Cells | None) -> StepTable | None:
    if table is None:
        return None
    headings, *rows = (tuple("" if cell is None else str(cell) for cell in row) for row in table)
    return StepTable(headings, tuple(rows))
