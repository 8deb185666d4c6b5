"""Rules that make no sense for their subject, or that nothing could break."""

from mlbehave import words
from mlbehave.checks.judging import Scale
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount, Comparison, Condition, HowMany, Level, Rule


def check_rule_fits(rule: Rule, how_many: HowMany, title: str, scale: Scale, instead: str) -> None:
    """`instead` is what to write where a label is asked to be a number."""
    if isinstance(rule, Comparison) and rule.other and rule.relation == "equal" and how_many.kind == "average":
        raise CannotJudge(
            "On average, errors in both directions would cancel out. Write `match ... within` and "
            "`for at least 90% of rows`, or bound the mean absolute error (MAE)."
        )
    is_direction = isinstance(rule, Comparison) and (rule.relation != "equal" or rule.amount is not None)
    if (scale == "label" and is_direction) or (scale in ("label", "date") and how_many.kind == "average"):
        raise CannotJudge(f"The {title} is not a number, so it has no direction, size or average. {instead}")
    if scale == "probability" and isinstance(rule, Level):
        check_probabilities(rule.condition)
    elif scale == "probability" and isinstance(rule, Comparison) and rule.amount:
        _check_amount_of_probability(rule.amount, rule.relation)


def check_probabilities(condition: Condition) -> None:
    for bound in condition.values:
        if not isinstance(bound, str) and not 0 <= bound <= 1:
            way_out = as_a_percentage(bound)
            raise CannotJudge(f"A probability runs from 0 to 1, so it can never be {words.exact(bound)}.{way_out}")


def _check_amount_of_probability(amount: Amount, relation: str) -> None:
    check_percent_is_clear(amount, "a probability")
    if amount.is_relative:
        if relation in ("not below", "below") and amount.size >= 1 and (amount.size > 1 or relation != "below"):
            raise CannotJudge("A probability can never fall by more than 100% of its value.")
    elif amount.size > 1 or (amount.size == 1 and relation not in ("above", "below")):
        raise CannotJudge(f"A probability runs from 0 to 1, so it can never move by more than 1.{as_points(amount)}")


def check_percent_is_clear(amount: Amount, of_what: str) -> None:
    """For something that is itself a share."""
    if amount.unit == "percent":
        hundredths = words.exact(100 * amount.size)
        raise CannotJudge(
            f"{hundredths}% of {of_what} can mean two things. Write `{hundredths} percentage points` for a step "
            f"of {words.exact(amount.size)}, or `{hundredths}% of its value`."
        )


def as_a_percentage(bound: float) -> str:
    """Words to end the refusal of a bound that no share can reach."""
    return f" For a percentage, write {words.exact(bound)}%." if 1 < bound <= 100 else ""


def as_points(amount: Amount) -> str:
    """Words to end the refusal of an amount that is too large."""
    return f" Did you mean `{words.exact(amount.size)} percentage points`?" if amount.unit == "plain" else ""
