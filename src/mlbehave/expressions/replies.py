"""A language model's reply, as a text, and the rule that it is valid."""

import numpy as np

from mlbehave.expressions.base import Source, node
from mlbehave.expressions.model_values import ModelValue
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.values import Value, Values
from mlbehave.grammar.terms import Condition
from mlbehave.models.labels import FreeTexts, Labels
from mlbehave.project.models import peek


@node
class Reply(ModelValue):
    """The text that a language model writes, before it is read as a label or as outputs."""

    def __str__(self) -> str:
        return "the reply"

    def validate(self, source: Source) -> None:
        if not (predictor := source.model.predictor).settings.is_language_model or source.model.spec.logs:
            raise predictor.error("is no language model, so it has no reply. Write `the prediction`.")

    def evaluate(self, source: Source) -> Values:
        like, model = source.labels_like, source.model
        texts = like.labels if like and like.labels else FreeTexts()
        variants = peek(map(texts.encode, model.replies(source.rows)))
        return Values(
            source, "reply", "label", *variants, texts.show, texts, invalid=model.invalid_replies(source.rows)
        )


class Validity(Reply):
    """Whether the reply is `valid` or `invalid`."""

    def evaluate(self, source: Source) -> Values:
        labels = Labels(["invalid", "valid"], complete=True)
        codes = (each.astype(np.int32) for each in source.model.validity(source.rows))
        return Values(source, "validity", "label", *peek(codes), labels.show, labels)


class IsValid(Meets[Values]):
    """`the reply should be valid`: it is whole, and gives one of the labels or all the outputs."""

    @classmethod
    def of(cls, reply: Value, word: str) -> "IsValid":
        validity = reply.transformed(lambda each: Validity() if isinstance(each, ModelValue) else each)
        return cls(validity, Condition("is", (word,)))

    @property
    def verb_phrase(self) -> str:
        return f"{'not ' * (not self.wanted)}be {self.condition.values[0]}"
