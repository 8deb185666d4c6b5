"""Which values from the data and from the model a scenario lets the model card show."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from mlbehave import names, sensitive, words
from mlbehave.checks.evidence import Evidence
from mlbehave.errors import CannotJudge
from mlbehave.scenario.setup import Setup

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
            feeds = [setup.feed(each) for each in (False, True) if (setup.production if each else setup.has_model)]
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
