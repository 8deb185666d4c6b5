"""Adding, removing and cutting parts of a text."""

import pandas as pd
import pytest

TEXT = "Mr Li, please call 112 now! 🙂"


def after(project, change, column="t"):
    return project.judge(f"When {change}").is_("passed").scenario.rows(column)[column].tolist()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ('"Thanks" is added to "t"', f"{TEXT} Thanks"),
        ('"t" has "Thanks" appended', f"{TEXT}Thanks"),
        ('"!!" is appended to "t"', f"{TEXT}!!"),
        (r'"\nSent from \"home\"" is appended to "t"', f'{TEXT}\nSent from "home"'),
        ('a line break is added at the end of "t"', f"{TEXT}\n"),
        ('"t" starts with "Hello, "', f"Hello, {TEXT}"),
        ('"URGENT:" is added to the start of "t"', f"URGENT: {TEXT}"),
        ('"Please" is removed from "t"', "Mr Li, call 112 now! 🙂"),
        ('"mr" is removed from "t"', "Li, please call 112 now! 🙂"),
        ('"!" is removed from "t"', "Mr Li, please call 112 now 🙂"),
        ('"t" loses its digits / And emojis are removed from "t"', "Mr Li, please call now!"),
        ('"Mr" is replaced with "Mrs" in "t"', "Mrs Li, please call 112 now! 🙂"),
        ('"please" and "now" are swapped in "t"', "Mr Li, now call 112 please! 🙂"),
        ('"t" is cut to its first 2 words', "Mr Li,"),
        ('"t" is cut to its last 2 words / And "t" is repeated', "now! 🙂 now! 🙂"),
        ('"t" is cut to 5 characters / And extra spaces are added to "t"', "Mr  Li"),
        ('line breaks are added to "t" / And "t" loses its line breaks', TEXT),
    ],
)
def test_edits(project, change, expected):
    project.data(pd.DataFrame({"t": [TEXT]}))
    assert after(project, change) == [expected]


def test_shuffled_words_are_in_another_order(project):
    project.data(pd.DataFrame({"t": [TEXT, "one two"]}))
    long, short = after(project, 'the words in "t" are shuffled')
    assert (long != TEXT, sorted(long.split()), short) == (True, sorted(TEXT.split()), "two one")


def test_categories_and_numbers_are_replaced_whole(project):
    project.data(pd.DataFrame({"t": ["north", "north east", "south"], "n": [0, 1, 10]}))
    assert after(project, '"north" and "south" are swapped in "t"') == ["south", "north east", "north"]
    assert after(project, '0 is replaced with 1 in "n"', "n") == [1, 1, 10]
    project.judge('When "north" is replaced with "suoth" in "t"').is_("error", "never holds")


def test_a_column_is_not_taken_for_a_word(project):
    project.data(pd.DataFrame({"t": [TEXT], "subject": [TEXT]}))
    project.judge('When "subject" is added to "t"').is_("error", "also a column")


@pytest.mark.parametrize(("typed", "length"), [(r"\n", 1), (r"\\n", 2), (r"\\", 2), (r"C:\new", 6)])
def test_escapes_in_an_added_text(project, typed, length):
    project.data(pd.DataFrame({"text": ["abc"]}))
    project.model(lambda rows: rows["text"].str.len())
    project.judge(f'When "text" has "{typed}" appended / Then the prediction should be {3 + length}').is_("passed")
