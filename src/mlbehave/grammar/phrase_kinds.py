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
    #: From examples, parted by "; ", to what they mean.
    meanings: dict[str, str] = field(default_factory=dict)

    @property
    def examples(self) -> list[str]:
        return [example for each in self.meanings for example in each.split("; ")]


PHRASE_KINDS = {
    "VALUE": Entry(
        ("value", "item"),
        "What a cell can hold.",
        {
            '"north"; "2024-03-01"': "A category, a label, a text or a date. These stand in quotes",
            "3; 0.5; 80%": "A number. `80%` is 0.8",
            "true; false": "Yes or no",
        },
    ),
    "CONDITION": Entry(
        ("condition", "plain_condition"),
        "What a value must be. Dates compare too, and a date with no time stands for its whole day.",
        {
            '"north"; 3': "Just that",
            'one of "north", "east"': "Any of them",
            "above 3; below 3": "3 itself does not count",
            'at least 3; at most "2024-03-01"': "The value itself counts",
            "between 3 and 5": "Both ends count",
            "missing": 'The cell is empty. Such a cell meets no other condition: it is neither `"a"` nor `not "a"`',
            'not "north"; not missing': "`not` can stand before each of these",
        },
    ),
    "AMOUNT": Entry(
        ("amount",),
        "How large a change or a difference is.",
        {
            "5": "That much, in the value's own unit",
            "5 percentage points": "0.05, as from 40% to 45%",
            "5% of its value": "As from 40% to 42%. It is of the value before, or of the one compared with",
            "5%": "`5% of its value`. On a probability, or a metric that runs from 0 to 1, it is an error, "
            "because people mean either",
        },
    ),
    "WAYS": Entry(
        ("ways",),
        "For a random change to a text or an image.",
        {"in 5 ways": "Tries five variants of each row. A row fails if any of them breaks the rule"},
    ),
    "SUBJECT": Entry(("named_subject", "subject", "model_value", "data_value"), "What is looked at in each row."),
    "RULE": Entry(
        ("rule",),
        "What must hold for a row. The last three are the movement rules: they compare the answer after a When with "
        "the one before, in the rows that it altered. A label has no direction, so ask for its probability.",
        {
            'be "approved"; not be above 0.9': "The value, after any change, does or does not meet a CONDITION",
            'contain "refund"; not contain "refund" or "voucher"': "A text holds any, or none, of them. "
            "Letter case, the kind of apostrophe and line breaks do not matter",
            'match "expected"; match the column "price" within 10%; match the production model\'s': (
                "The value equals that of a column or of the production model, or is within an AMOUNT of it"
            ),
            'not be above the column "limit"; not be below the production model\'s by more than 0.1': (
                "The value stays on its side of the other, or passes it by no more than an AMOUNT"
            ),
            "increase; decrease by at least 5": "It moved that way. **A tie fails**",
            "not increase; not decrease by more than 1 percentage point": "It did not move that way. A tie passes",
            "not change; not change by more than 0.01": "The label is the same, or the number stayed",
        },
    ),
    "HOW-MANY": Entry(
        ("how_many",),
        "How many rows must meet a rule.",
        {
            "for every row": "The same as saying nothing",
            "for at least 90% of rows": "9 rows of 10 are enough",
            "for at most 10% of rows": "No more than that may meet it",
            "on average": "The rule is applied to the mean, in which rises and falls cancel out. To bound the size of "
            "changes, use a share of rows. Not with `match`, nor after a When that tries several values or ways",
        },
    ),
    "GROUPS": Entry(
        ("groups",),
        "The rule must hold in each group. Groups go by the values before any change. The evidence lists the groups "
        "that were left out, such as those in which a movement rule found no altered row.",
        {
            'in every "region"': "Any GROUPING can follow `in every`",
            'in every "region" and "sex"': "In each combination. One with no row is an error",
            'in every "region" with at least 30 rows': "Smaller groups are left out",
            'in every "region" with at least 30 "fraud" rows': "Likewise, by the rows with that true answer",
        },
    ),
    "GROUPING": Entry(
        ("group",),
        "How rows are sorted into groups.",
        {
            '"region"': "By the values of a column. Rows with no value form a group of their own",
            '"debt ratio" band split at 0.3, 0.5': "Three bands. A band includes its lower end",
            "predicted label": "By what the model answers",
            'decile of the probability; quintile of the prediction; quartile of "income"': (
                "Ten, five or four groups of the same size, from low to high. Equal values stay together"
            ),
            'month of "date"': "Or `day`, `week`, `quarter` or `year`",
        },
    ),
    "METRIC": Entry(
        ("metric", "metric_name"),
        "One number for many rows. Most need the true answer. Precision, recall and their kin are about one label: "
        "the positive one, unless you name another. Where the scenario trains the model, `the training accuracy` is "
        "on the rows that it learned from, and `the test accuracy` on the data.",
        {
            "accuracy; error rate": "The share of labels that are right, or wrong",
            "balanced accuracy": "The average of the recalls of all labels",
            "precision": "Of the rows that get the label, the share that truly have it",
            "recall; sensitivity; true positive rate": "Of the rows that truly have the label, the share that get it",
            "specificity": "Of the rows that do not have the label, the share that do not get it",
            "false positive rate; false negative rate": "1 less the specificity, and 1 less the recall",
            "F1; F2; F0.5": "Precision and recall in one number. The higher the figure after F, the more recall counts",
            "number of true positives; number of false positives; number of true negatives; "
            "number of false negatives": "The rows that rightly or wrongly get the label, or do not get it",
            'recall of "fraud"; macro recall': "For that label, or the plain average over all labels. With more than "
            "two labels you must write one of these, except for the log loss and the Brier score",
            'selection rate of "approved"': "The share of rows that get the label. It always names its label, "
            "since 1 may be the bad outcome",
            "lift": "The precision over the share of rows that have the label. For a quantity, the average true "
            "answer of the selected rows over that of all",
            "AUC; Gini; KS; average precision": "How well the scores rank the rows that have the label above the rest",
            "log loss; Brier score": "How far the probabilities are from what happened. Lower is better",
            "calibration error": "How far the probabilities are from the shares that came true, in 10 equal bins",
            "top 3 accuracy": "The share of rows whose true label is among the three likeliest",
            "MAE; mean absolute error": "How far a predicted number is off, on average",
            "MSE; mean squared error; RMSE; root mean squared error": "Errors in which large misses count for more",
            "MAPE; mean absolute percentage error": "The average miss as a share of the true answer. "
            "A bound on it needs its `%`",
            "R2": "The share of the true answer's variance that the model explains",
            "actual-to-expected ratio": "The sum of the true answers over that of the numbers or probabilities",
            "number of clusters": "How many groups a clustering model finds",
            "purity; mean cluster purity": "The share of rows that have their cluster's most frequent true answer: "
            "over all rows, or averaged over the clusters",
            "average cost; total cost": "What the mistakes cost, by a table under the step",
            "number of rows": "How many rows the filters leave",
        },
    ),
    "METRIC-RULE": Entry(
        ("metric_rule",),
        "What must hold for a metric. Each metric knows whether higher is better. After a When, it is taken over all "
        "the scenario's rows, as changed.",
        {
            "be at least 80%; not be above 0.3": "It does or does not meet a CONDITION",
            "not be worse than the production model's; not be worse than on the training data by more than 0.05": (
                "It is as good as a RIVAL, or worse by no more than an AMOUNT. A tie passes"
            ),
            "be better than a constant guess's; be better than the production model's by at least 0.01": "A tie fails",
            "match its recorded value within 0.001": "Also for a metric with no better side, such as a selection rate",
            "not get worse; not change by more than 0.01": "After a When, against its value before",
        },
    ),
    "RIVAL": Entry(("baseline",), "What a metric is compared with."),
    "ENDING": Entry(
        ("ending",),
        "A rule about a metric may end with any of these, in any order.",
        {
            'in every "region"': "Any GROUPS, unless the sentence names its own. The evidence lists their sizes",
            "with 95% confidence": "The rule must hold even allowing for chance, so too few rows fail it",
            "among rows with a known answer": "Without it, a missing true answer is an error",
        },
    ),
    "DURATION": Entry(
        ("duration",), "A length of time.", {"50 ms; 2 seconds; 5 minutes; 1 hour": "`ms` is milliseconds"}
    ),
}


def explained(name: str, template: str, build: Callable[..., object], examples: str, meaning: str) -> None:
    """Add one way to say a phrase, together with its line in the reference. `examples` are parted by "; "."""
    phrase(name, template, build)
    next(each for each in PHRASE_KINDS.values() if name in each.phrases).meanings[examples] = meaning
