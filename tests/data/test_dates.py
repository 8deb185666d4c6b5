"""Dates mean what is written: their own days, their own century, and a whole day where they have no time."""

import pandas as pd
import pytest

BERLIN = pd.DataFrame({"date": pd.date_range("2024-03-01", "2024-04-30", tz="Europe/Berlin")})


def rows_where(project, condition):
    judged = project.judge(f'Given only rows where "date" is {condition} / Then there should be at least 1 row')
    return judged.is_("passed").evidence.rows_counted


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_days_and_months_across_summer_time(project, ending):
    project.data(BERLIN, ending=ending)
    assert rows_where(project, 'at least "2024-04-01"') == 30
    assert rows_where(project, '"2024-03-01"') == 1
    assert rows_where(project, 'at least "2024-04-01 00:00"') == 30
    assert rows_where(project, 'at least "2024-03-31 22:00+00:00"') == 30
    assert rows_where(project, 'above "2024-03-31T22:00Z"') == 29
    project.judge('Then there should be at least 30 rows in every month of "date"').is_("passed")


def test_a_day_whose_midnight_the_clocks_skipped(project):
    noons = pd.date_range("2018-11-03 12:00", periods=3, tz="America/Sao_Paulo")
    project.data(pd.DataFrame({"date": noons}))
    assert rows_where(project, 'at least "2018-11-04"') == 2


@pytest.mark.parametrize("born", ["15/03/55", "15-Mar-55", "March 15, 68"])
def test_a_short_year_is_never_put_in_the_future(project, born):
    project.data(pd.DataFrame({"date": [born], "n": 1}), ending="csv")
    project.judge('Then the column "date" should be at least "1960-01-01"').is_("error", born, "four digits")


@pytest.mark.parametrize("texts", [["15/03/69", "20/04/24"], ["15-Mar-69", "20-Apr-24"]])
def test_short_years_in_the_past(project, texts):
    project.data(pd.DataFrame({"date": texts, "n": 1}), ending="csv")
    project.judge('Then the column "date" should be one of "1969-03-15", "2024-04-20"').is_("passed")


def test_a_short_year_that_may_stand_first(project):
    rows = pd.DataFrame({"date": ["24/03/01", "24/03/15", "24/04/20"], "n": 1})
    project.data(rows, ending="csv")
    project.judge('Then the column "date" should be below "2024-01-01"').is_("error", "the year or the day first")
    project.data(rows, ending="csv", day_first=True)
    assert rows_where(project, '"2015-03-24"') == 1


def test_a_time_on_a_day_that_has_none(project):
    project.data("date,n\n2024-03-01,1\n2024-03-03,1\n", ending="csv")
    project.judge('Then the column "date" should be below "2024-03-03 09:00"').is_("error", "Leave the time out")
    assert rows_where(project, 'below "2024-03-02 09:00"') == 1


def test_from_a_time_to_the_end_of_its_day(project):
    project.data("date,n\n2024-03-01 08:00,1\n2024-03-01 23:00,1\n", ending="csv")
    assert rows_where(project, 'between "2024-03-01 09:00" and "2024-03-01"') == 1


@pytest.mark.parametrize("zones", [("GMT+0100", "GMT+0100"), ("UTC+1", "UTC+01:00"), ("GMT+1", "+01:00")])
def test_an_offset_after_the_letters_of_utc(project, zones):
    project.data(pd.DataFrame({"date": [f"2024-03-01 10:00 {zone}" for zone in zones], "n": 1}), ending="csv")
    project.judge('Then the column "date" should be "2024-03-01 09:00Z"').is_("passed")


def test_a_zone_with_a_name(project):
    project.data("date,n\n2024-03-01 10:00 XST,1\n", ending="csv")
    project.judge('Then the column "date" should be below "2025-01-01"').is_("error", "an offset such as")


def test_short_years_between_dashes(project):
    project.data("date,n\n24-03-15,1\n24-04-20,1\n", ending="csv")
    project.judge('Then the column "date" should be below "2024-01-01"').is_("error", "the year or the day first")
    project.data("date,n\n15-03-24,1\n20-04-24,1\n", ending="csv")
    project.judge('Then the column "date" should be above "2024-01-01"').is_("passed")
