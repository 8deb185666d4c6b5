"""The root of a Then step's tree, and what all assertions share: several trainings, and coverage."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

from mlbehave import words
from mlbehave.assertions.evidence import Evidence
from mlbehave.expressions.base import Expression, Source, columns_in
from mlbehave.expressions.groups import Groups
from mlbehave.grammar.strictness import Demands
from mlbehave.project.setup import Setup

#: Reasons that follow the words "Left out: 12 rows".
NOT_ALTERED, IN_SMALL_GROUPS = "that the change did not alter", "in groups that are too small"


@dataclass(frozen=True, kw_only=True)
class Assertion(Expression[Evidence]):
    """A rule that evaluates to evidence. If the scenario trained several models, it must hold for each."""

    groups: Groups | None = None
    #: Whether it replaces the scenario's rows, so that the filters above it are about other columns.
    has_own_rows: ClassVar[bool] = False

    @abstractmethod
    def judge(self, source: Source) -> Evidence:
        """Judge one model."""

    @abstractmethod
    def demands(self) -> Demands:
        """Return how strict it is, so that an edit to it can be called tighter or looser."""

    def validate(self, source: Source) -> None:
        if len(source.setup.trainings) > 1:
            source = replace(source, setup=source.setup.after(source.setup.trainings[-1]))
        _ = source.setup.table
        self.validate_parts(source)

    def validate_parts(self, source: Source) -> None:
        """Validate the children, for one model."""
        super().validate(source)

    def evaluate(self, source: Source) -> Evidence:
        return in_each_training(source, self.judge)

    @property
    def group_columns(self) -> set[str]:
        return self.groups.columns if self.groups else set()


def in_each_training(source: Source, judge: Callable[[Source], Evidence], but_the_first: bool = False) -> Evidence:
    """Judge the model of each training. The evidence is that of the first to break the rule, or else of the last."""
    setup = source.setup
    if len(setup.trainings) < 2:
        return judge(source)
    trainings = setup.trainings[but_the_first:]
    found = [judge(replace(source, setup=setup.after(each))) for each in trainings]
    broken = [n for n, each in enumerate(found) if not each.holds]
    place, count = broken[0] if broken else len(found) - 1, words.count(len(found), "training")
    start = f"It is broken in {len(broken)} of {count}. First" if broken else f"It holds in {count}. Last"
    found[place].summary = f"{start}, {trainings[place].title}: {found[place].summary}"
    return found[place]


def covering(evidence: Evidence, setup: Setup, layer: str, **kinds: Iterable[str]) -> Evidence:
    """Note in the evidence which layer the rule checks, and which columns it exercises in which kind of test.

    The kinds are `cases`, `invariance`, `direction`, `groups`, `reliance` and `data`.
    """
    titles = {kind: sorted({setup.title(setup.column(name)) for name in each}) for kind, each in kinds.items()}
    evidence.layer, evidence.covers = layer, {kind: each for kind, each in titles.items() if each}
    return evidence


def filtered_columns(setup: Setup) -> set[str]:
    return columns_in(setup.filters)


def unread_note(titles: Iterable[str]) -> str:
    return f"The model does not read {words.listed(titles, 'or')}, so nothing could move."
