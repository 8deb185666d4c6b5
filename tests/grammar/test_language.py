"""Reading sentences, however they are typed, and helping with those that cannot be read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.grammar.catalogue import CATALOGUE, KINDS
from mlbehave.grammar.hints import understand

RULE = 'the probability of "a" should not decrease by more than 1,000 percentage points for at least 90% of rows'


def meaning(kind, text):
    return understand(CATALOGUE, kind, text).tree


@pytest.mark.parametrize("sentence", CATALOGUE.sentences, ids=lambda sentence: sentence.wording)
def test_each_example_fits_its_own_sentence_alone(sentence):
    assert {reading.sentence for reading in CATALOGUE.readings(sentence.kind, sentence.example)} == {sentence}


@pytest.mark.parametrize(
    "typed",
    [
        RULE.upper().replace('"A"', '"a"'),
        RULE.replace(" ", "  "),
        RULE.replace(" ", "\u00a0"),
        RULE.replace('"a"', "“a”"),
        RULE.replace('"a"', "„a“"),
        RULE.replace('"a"', "‘a’"),
        RULE.replace("points", "point").replace("rows", "row").replace("probability", "probabilities"),
        RULE.replace("1,000", "1e3").replace("90%", "90 percent"),
        f"{RULE}.",
        f"{RULE} :",
    ],
)
def test_typing_does_not_matter(typed):
    assert meaning("then", typed) == meaning("then", RULE)


def test_what_is_in_quotes_is_kept():
    assert meaning("when", """" a  B." is set to 'say "it's" ok'""") == {"column": " a  B.", "value": 'say "it\'s" ok'}


@pytest.mark.parametrize(
    ("typed", "value"),
    [("-1,234.5", -1234.5), ("−2", -2), (".5", 0.5), ("7%", 0.07), ("9007199254740993", 9007199254740993)],
)
def test_numbers(typed, value):
    assert meaning("when", f'"x" is set to {typed}')["value"] == value


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("the prediction should be 0,5", "0.5"),
        ("the prediction should be 0,500", "0.5"),
        ("the prediction should be 1.000.000", "1,000"),
        ("the prediction should be 1e999", "outside"),
        ("the prediction should be one of 1,000, 5", "1, 000 for several"),
        ('the prediction should be 1 in every "x" band split at 0.3,0.5', "0.3, 0.5"),
        ("the prediction should not change by more than -1", "minus"),
    ],
)
def test_sentences_that_fit_but_make_no_sense(text, says):
    with pytest.raises(CannotJudge, match=says):
        meaning("then", text)


@pytest.mark.parametrize(
    ("kind", "typed", "offered"),
    [
        ("then", 'the colum "a" shoud be abve 3', 'Then the column "a" should be above 3'),
        ("when", "income is increased by 10%", 'When "income" is increased by 10%'),
        ("when", 'only rows where "a" is 1', "Start it with Given"),
        ("then", "the prediction should be nice to people", "as far as `the prediction should be`"),
        ("given", 'only rows where "day" is above 2024-01-01', "in quotes"),
    ],
)
def test_hints_with_no_data(kind, typed, offered):
    with pytest.raises(CannotJudge) as error:
        meaning(kind, typed)
    assert offered in str(error.value)


def test_a_long_list():
    values = ", ".join(map(str, range(5000)))
    assert len(meaning("then", f"the prediction should be one of {values}").predicate.condition.values) == 5000


@given(
    st.lists(st.sampled_from([*RULE.split(), '"', "“", ",", "%", "-", "'", "1e", "²", "٣", "\0"])),
    st.sampled_from(KINDS),
)
def test_any_text_is_understood_or_explained(parts, kind):
    try:
        assert isinstance(meaning(kind, " ".join(parts)), dict)
    except CannotJudge as error:
        assert str(error)


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234567.891, "1,234,568"), (0.000123456, "0.0001235"), (2.0, "2"), (-0.0, "0"), (1e-30, "1e-30"), (True, "true")],
)
def test_numbers_in_words(value, text):
    assert words.plain(value) == text


def test_shares_in_words():
    assert [words.percent(share) for share in (113 / 2000, 0.99999, 1e-6, 1)] == ["5.7%", "99.999%", "0.0001%", "100%"]
