"""The kinds of phrase that the reference explains, each under a name in capitals."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mlbehave.grammar.templates import phrase


@dataclass(frozen=True)
class Entry:
    """A kind of phrase, as the reference shows it under a name in capitals."""

    #: The grammar's phrases that go by this name.
    phrases: tuple[str, ...]
    about: str
    #: A step with `{}` where one of its examples can stand.
    frame: str
    #: From examples, parted by "; ", to what they mean.
    meanings: dict[str, str] = field(default_factory=dict)

    @property
    def examples(self) -> list[str]:
        return [example for each in self.meanings for example in each.split("; ")]


PHRASE_KINDS = {
    "VALUE": Entry(
        ("subject", "model_value", "data_value", "tested"),
        "One number, label or text for each row.",
        "{} should be above 0.5",
    ),
    "TEST": Entry(
        ("test",), "What a row meets or does not. It follows `where`.", "the share of rows where {} should be above 50%"
    ),
    "STATISTIC": Entry(
        ("the_metric", "metric", "metric_name"),
        "One number for many rows, with `the` before it. After a When it is of the rows as changed. It takes "
        "arithmetic as a value does.",
        "the {} should be above 50%",
    ),
    "RULE": Entry(
        ("rule",),
        "What must hold of a value or a statistic. A value moves only in the rows that the When altered.",
        "the prediction should {}",
    ),
    "CONDITION": Entry(
        ("condition", "complement"),
        "What follows `be` or `is`. Texts and dates stand in quotes. An OTHER can stand in place of a number.",
        'the column "a" should be {}',
        {
            '"north"; 3; 80%; true': "Just that. `80%` is 0.8",
            '"north" or "east"; one of 1, 2, 3': "Any of them",
            "above 3; below 3": "3 itself does not count",
            'at least 3; at most "2024-03-01"; between 3 and 5': "The ends count. A date stands for its whole day",
            "within 5% of 200": "No further from it than an AMOUNT",
            "in the last 6 months": "Counted back from the latest date in the data",
            "missing; empty": "No value, or for `empty` at most white space. A missing value meets no other condition",
            'not "north"': "`not` can stand before each of these",
        },
    ),
    "OTHER": Entry(
        ("other", "context"),
        "What a value or a statistic is compared with: any VALUE or STATISTIC, or the same one elsewhere. "
        "`80% of` can stand before it.",
        "the accuracy should be at least {}",
    ),
    "AMOUNT": Entry(
        ("amount", "tolerance"),
        "How large a change or a difference is.",
        "the score should increase by at least {}",
        {
            "5": "That much, in the value's own unit",
            "5 percentage points": "0.05, as from 40% to 45%",
            "5% of its value": "As from 40% to 42%. It is of the value before, or of the one compared with",
            "5%": "`5% of its value`. On a probability or a rate it is an error, because people mean either",
            "15% or 20, whichever is larger": "The larger of the two, for each row. Also `smaller`",
        },
    ),
    "ENDING": Entry(
        ("ending",),
        "Which rows must meet a rule, and how surely. Write any of these, in any order. "
        "Groups and tests of the data go by the values before any change.",
        "the prediction should be right {}",
    ),
    "GROUPING": Entry(("group",), "How rows are sorted into groups.", "the accuracy should be above 50% in every {}"),
}


def explain(kind: str, meanings: dict[str, str]) -> None:
    """Add lines to the reference of a kind of phrase: from examples, parted by "; ", to what they mean."""
    PHRASE_KINDS[kind].meanings.update(meanings)


def explained(name: str, template: str, build: Callable[..., object], examples: str, meaning: str) -> None:
    """Add a standard way to say a phrase, together with its line in the reference."""
    phrase(name, template, build)
    explain(next(kind for kind, each in PHRASE_KINDS.items() if name in each.phrases), {examples: meaning})
