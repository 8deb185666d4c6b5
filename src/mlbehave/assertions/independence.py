"""The assertion that a value does not depend on a column."""

from mlbehave import words
from mlbehave.assertions.base import Assertion
from mlbehave.assertions.evidence import Evidence
from mlbehave.assertions.rows import RowAssertion
from mlbehave.expressions.base import Source, node
from mlbehave.grammar.strictness import Demands
from mlbehave.grammar.terms import ColumnName
from mlbehave.perturbations import tabular
from mlbehave.perturbations.rows import Change


@node
class Independence(Assertion):
    """`VALUE should not depend on "COLUMN"`: it must not change as the column takes every other value."""

    rule: RowAssertion
    column: ColumnName

    def __str__(self) -> str:
        return str(self.rule).replace("should not change", f"should not depend on {words.quoted(self.column)}", 1)

    def demands(self) -> Demands:
        return {**self.rule.demands(), "about": (self.rule.predicate.left, self.column)}

    def validate_parts(self, source: Source) -> None:
        source.check_unchanged()
        super().validate_parts(source.on(source.rows))

    def judge(self, source: Source) -> Evidence:
        change = Change(tabular.every_other_value, source.setup.column(self.column))
        return self.rule.evaluate(source.on(source.rows.changed(change)))

    def evaluate(self, source: Source) -> Evidence:
        return self.judge(source)
