"""The words for values."""

from typing import NoReturn

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.expressions.contexts import Production
from mlbehave.expressions.values import Column, Prediction, Probability, Score, as_number
from mlbehave.grammar.phrase_kinds import explained
from mlbehave.grammar.templates import phrase

# Values. Each is written without its "the", and can then be a subject, a filter, a grouping or an aggregate.

explained("model_value", "prediction", Prediction, "the prediction", "What the model answers: a number or a label")
explained(
    "model_value",
    "probability [of {label:value}]",
    Probability,
    'the probability of "approved"; the probability',
    "How likely the model holds that label to be, or with none the positive label",
)
explained("model_value", "score", Score, "the score", "The number that the model predicts, or else the probability")
explained(
    "data_value",
    "column {name:column}",
    Column,
    'the column "age"',
    "The data itself. It needs no model, and takes no movement rule",
)


def _bare_name(text: str) -> NoReturn:
    name = words.quoted(text)
    raise CannotJudge(
        f"{name} could be the model's answer or a column of the data. Write `the prediction` or "
        f"`the probability of {name}` for the model, or `the column {name}` for the data."
    )


phrase("named_subject", "the {model_value}", lambda model_value: model_value)
explained(
    "named_subject",
    "the production model's [{model_value}]",
    lambda model_value=None: Production(model_value or Prediction()),
    "the production model's prediction; the production model's probability; the production model's score",
    "The answer of the model that is in use today",
)
phrase("named_subject", "the {data_value}", lambda data_value: data_value)
phrase("subject", "{named_subject}", lambda named_subject: named_subject)
phrase("subject", "{text}", _bare_name)
phrase("of_column", "{name:column}", Column)
phrase("aggregated", "({value:of_column}|{value:model_value}|{value:data_value})", as_number)
