"""The phrases for literals, conditions and amounts. expressions/vocabulary.py builds on them."""

from dataclasses import replace
from functools import partial
from typing import get_args

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.grammar.parser import phrase
from mlbehave.grammar.terms import QUANTILES, Amount, ColumnName, Condition, HowMany, Operator, Period, Scalar
from mlbehave.grammar.tokens import number_of


def _count(digits: str) -> int:
    count = number_of(digits)
    if not isinstance(count, int) or count < 1:
        raise CannotJudge(f"{digits} cannot be a count. Write a whole number from 1 up.")
    return count


def _item(digits: str, hundredths: bool = False) -> float:
    if "," in digits:
        raise CannotJudge(
            f"In a list, {digits} could be one number or several. "
            f"Write {digits.replace(',', ', ')} for several, or {digits.replace(',', '')} for one."
        )
    return number_of(digits, hundredths)


phrase("text", "{quoted}", lambda quoted: quoted)
phrase("column", "{quoted}", lambda quoted: ColumnName(quoted))
phrase("count", "{digits}", _count)
phrase("ways", "in {count} [different] ways", lambda count: count)
phrase("percentage", "{digits} %", partial(number_of, hundredths=True))
phrase("number", "{percentage}", lambda percentage: percentage)
phrase("number", "{digits}", number_of)
for _name, _read in ("value", number_of), ("item", _item):
    phrase(_name, "{quoted}", lambda quoted: quoted)
    phrase(_name, "{digits} %", partial(_read, hundredths=True))
    phrase(_name, "{digits}", _read)
    phrase(_name, "true", lambda: True)
    phrase(_name, "false", lambda: False)
for _wording, _seconds in ("(ms|milliseconds)", 0.001), ("(s|seconds)", 1), ("minutes", 60), ("hours", 3600):
    phrase("duration", f"{{digits}} {_wording}", partial(lambda unit, digits: unit * number_of(digits), _seconds))
phrase("percentile", "at the {digits} [st|nd|rd|th] percentile", number_of)

phrase("amount", "{percentage} of (its|their) value", lambda percentage: Amount(percentage, "relative"))
phrase("amount", "{digits} percentage points", lambda digits: Amount(number_of(digits, hundredths=True), "points"))
phrase("amount", "{percentage}", lambda percentage: Amount(percentage, "percent"))
phrase("amount", "{digits}", lambda digits: Amount(number_of(digits)))


def _between(low: Scalar, high: Scalar) -> Condition:
    if not isinstance(low, str) and not isinstance(high, str) and low > high:
        raise CannotJudge(f"Put the lower end first: between {words.quoted(high)} and {words.quoted(low)}.")
    return Condition("between", (low, high))


def _one_value(test: Operator, value: Scalar) -> Condition:
    return Condition(test, (value,))


phrase("test", "{value}", partial(_one_value, "is"))
phrase("test", "one of {values:item+}", lambda values: Condition("is", values))
phrase("test", "above {value}", partial(_one_value, "above"))
phrase("test", "below {value}", partial(_one_value, "below"))
phrase("test", "at least {value}", partial(_one_value, "at least"))
phrase("test", "at most {value}", partial(_one_value, "at most"))
phrase("test", "between {low:value} and {high:value}", _between)
phrase("test", "missing", lambda: Condition("missing"))
phrase("condition", "{test}", lambda test: test)
phrase("condition", "not {test}", lambda test: replace(test, negated=True))


def unsigned(amount: Amount | None) -> Amount | None:
    """Return the amount, and refuse a negative one."""
    if amount and amount.size < 0:
        raise CannotJudge("An amount has no sign: the rule's own words give the direction. Leave out the minus.")
    return amount


def _share(how_many: HowMany) -> HowMany:
    said = f"{how_many.kind} {words.exact(100 * how_many.share)}% of rows"
    if not 0 <= how_many.share <= 1:
        raise CannotJudge(f"A share of rows runs from 0% to 100%, so `{said}` cannot be judged.")
    if how_many in (HowMany("at least", 0), HowMany("at most", 1)):
        raise CannotJudge(f"`{said}` holds whatever the model does. Give a share that could be missed.")
    return how_many


phrase(
    "how_many", "for at least {percentage} of [the] rows", lambda percentage: _share(HowMany("at least", percentage))
)
phrase("how_many", "for at most {percentage} of [the] rows", lambda percentage: _share(HowMany("at most", percentage)))
phrase("how_many", "for (every|all) row", HowMany)
phrase("how_many", "on average", lambda: HowMany("average"))

phrase("split", "{digits} %", partial(_item, hundredths=True))
phrase("split", "{digits}", _item)
for _period in get_args(Period):
    phrase("period", _period, partial(str, _period))
for _quantile in QUANTILES:
    phrase("quantile", _quantile, partial(str, _quantile))
