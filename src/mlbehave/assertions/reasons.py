"""The assertion `"COLUMN" should [not] be among the top N reasons`."""

from mlbehave import words
from mlbehave.assertions.evidence import Evidence
from mlbehave.assertions.rows import RowAssertion
from mlbehave.expressions.base import Source, node
from mlbehave.expressions.reasons import HasReason


@node
class ReasonAssertion(RowAssertion):
    """A rule about each row's top reasons. Its evidence says where a column could not be one."""

    predicate: HasReason

    def judge(self, source: Source) -> Evidence:
        evidence = super().judge(source)
        if unread := self.predicate.unread(source):
            evidence.notes.append(
                f"The model does not read {words.listed(unread, 'or')}, so that is never a reason. "
                "Other inputs may still stand in for it."
            )
        return evidence
