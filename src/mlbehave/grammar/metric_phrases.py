"""The phrases of sentences about metrics. Each metric adds its own name."""

from dataclasses import replace
from functools import partial

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.grammar import phrases
from mlbehave.grammar.parser import phrase
from mlbehave.grammar.terms import Amount, Groups, Level, MetricName, Rival, Scope, Subject, Versus


def name_metric(key: str, wording: str) -> None:
    phrase("metric_name", wording, partial(MetricName, key))


phrase("metric_name", "F {size:number} [score]", partial(MetricName, "F"))
phrase("metric", "{metric_name} [of {value}]", lambda metric_name, value=None: replace(metric_name, label=value))
phrase("metric", "macro [averaged] {metric_name}", lambda metric_name: replace(metric_name, is_macro=True))
phrase("metric", "top {size:count} accuracy", partial(MetricName, "top accuracy"))
phrase("metric", "average {column}", lambda column: MetricName("average", subject=Subject("column", column)))
phrase("metric", "average (prediction|score)", lambda: MetricName("average", subject=Subject("score")))
phrase(
    "metric",
    "average probability [of {value}]",
    lambda value=None: MetricName("average", subject=Subject("probability", value)),
)

phrase("the_metric", "the [model's] {metric}", lambda metric: metric)
phrase("the_metric", "the training {metric}", lambda metric: replace(metric, rows="training"))
phrase("the_metric", "the test {metric}", lambda metric: replace(metric, rows="test"))

phrase("rival", "the production model's", partial(Rival, "production"))
phrase("rival", "a constant (guess|guess's)", partial(Rival, "constant"))
phrase("rival", "on the data {name:text}", partial(Rival, "data"))
phrase("rival", "on the training data", partial(Rival, "data"))
phrase("rival", "[that of] the [training] recipe {name:text}", partial(Rival, "recipe"))
phrase("rival", "(its|the) recorded value", partial(Rival, "recorded"))


def _versus(claim: str, rival: Rival = Rival("before"), amount: Amount | None = None) -> Versus:  # noqa: B008
    return Versus(claim, rival, phrases.unsigned(amount))  # type: ignore[arg-type]


phrase("metric_rule", "be {condition}", Level)
phrase("metric_rule", "not be {condition}", partial(Level, wanted=False))
phrase("metric_rule", "not get worse [by more than {amount}]", partial(_versus, "not worse"))
phrase("metric_rule", "not change [by more than {amount}]", partial(_versus, "equal"))
phrase("metric_rule", "not be worse than {rival} [by more than {amount}]", partial(_versus, "not worse"))
phrase("metric_rule", "be better than {rival} [by at least {amount}]", partial(_versus, "better"))
phrase("metric_rule", "match {rival} [within {amount}]", partial(_versus, "equal"))


def _confidence(percentage: float) -> Scope:
    if not 0.5 < percentage <= 0.999:
        raise CannotJudge(f"A confidence is above 50% and at most 99.9%, not {words.exact(100 * percentage)}%.")
    return Scope(confidence=percentage)


def _scope(**parts: Scope) -> Scope:
    said = [(name, value) for part in parts.values() for name, value in vars(part).items() if value]
    if len(dict(said)) < len(said):
        raise CannotJudge('This sentence says one thing twice. For two groupings, write `in every "a" and "b"`.')
    return Scope(**dict(said))


phrase("qualifier", "{groups}", Scope)
phrase("qualifier", "with {percentage} confidence", _confidence)
phrase("qualifier", "among [the] rows with a known answer", lambda: Scope(known_only=True))
phrase("scope", "[{first:qualifier} [{second:qualifier} [{third:qualifier}]]]", _scope)
phrase("between", f"between {{keys:group+}} groups {phrases.LEAST_ROWS}", Groups)
