"""Choosing rows: filters, dates and cases."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor


def kept(project, condition):
    return project.judge(f"Given only rows where {condition}").is_("passed").scenario.rows().index.tolist()


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ('"plan" is "free"', [1, 4]),
        ('"PLAN" is " Free"', [1, 4]),
        ('"kind" is not "a"', [3, 4]),
        ('"plan" is one of "plus", "team"', [2, 3, 5]),
        ('"plan" is not one of "plus" or "team"', [1, 4]),
        ('"plan" contains "E"', [1, 3, 4]),
        ('"x" is 3', [3]),
        ('"x" is "3.0"', [3]),
        ('"y" is not 2', [1, 2, 4]),
        ('"y" is above 2', [2, 4]),
        ('"y" is below 2', [1]),
        ('"y" is at least 2', [2, 3, 4]),
        ('"y" is at most 2', [1, 3]),
        ('"y" is between 2 and 4', [2, 3, 4]),
        ('"y" is missing', [5]),
        ('the column "kind" is not missing', [1, 2, 3, 4]),
        ('"x" is above 1 / And only rows where "plan" is "free"', [4]),
        ("the prediction is above 3", [4, 5]),
    ],
)
def test_filters(line, condition, rows):
    assert kept(line, condition) == rows


@pytest.mark.parametrize(
    ("condition", "says"),
    [
        ('"x" is above 5', "runs from 1 to 5"),
        ('"plan" is not "teem"', 'Did you mean "team"?'),
        ('"plan" is one of "free", "gold"', "never holds"),
        ('"plan" is above "free"', "no order"),
        ('"plan" contains ".*"', "no row"),
        ('"x" is "three"', "holds numbers"),
        ('"x" is between 4 and 2', "lower end first"),
        ('"plan" is "team" / And only rows where "x" is 1', "no row"),
        ("the prediction is above 5", "no row where the prediction"),
    ],
)
def test_filters_that_cannot_be_met(line, condition, says):
    line.judge(f"Given only rows where {condition} / Then the prediction should be above 0").is_("error", says)


def test_a_bound_means_the_same_in_a_float32_column(project):
    project.data(pd.DataFrame({"x": np.array([0.1, 0.2], np.float32)}))
    assert kept(project, '"x" is at most 0.1') == [1]


def test_a_filter_on_the_prediction_heeds_a_later_threshold(project, loans):
    rows = kept(project, 'the prediction is "approved" / And the decision threshold is 0.9')
    assert rows == (np.flatnonzero(loans.chance() >= 0.9) + 1).tolist()


def test_the_true_answer_goes_by_its_label_names(project, loans):
    assert kept(project, '"approved" is "declined"') == (np.flatnonzero(~loans.rows.approved) + 1).tolist()


MOMENTS = pd.to_datetime(["2024-02-28 23:00", "2024-03-01 00:00", "2024-03-01 14:30", "2024-03-13 08:00", None])


@pytest.mark.parametrize(
    "dates",
    [
        MOMENTS,
        MOMENTS.tz_localize("Europe/Paris"),
        MOMENTS.date,
        *(MOMENTS.strftime(form) for form in ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%d.%m.%Y %H:%M"]),
        *(MOMENTS.strftime(form) for form in ["%m/%d/%Y %I:%M %p", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]),
    ],
)
def test_dates(project, dates):
    project.data(pd.DataFrame({"day": dates}))
    assert kept(project, '"day" is at least "2024-03-01"') == [2, 3, 4]
    assert kept(project, '"day" is above "2024-03-01"') == [4]
    assert kept(project, '"day" is "2024-03-01"') == [2, 3]
    assert kept(project, '"day" is between "2024-02-01" and "1 March 2024"') == [1, 2, 3]
    project.judge('Then the column "day" should be below "2024-03-10"').is_("failed", "2 of 5")
    project.judge('Then the column "day" should not be missing in every "day" band split at "2024-03-01"').is_(
        "failed", "1 of 3 groups"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_word_among_dates(project, order):
    project.data(pd.DataFrame({"day": ["2024-01-01", "unknown"][::order]}))
    assert len(kept(project, '"day" is "2024-01-01"')) == 1
    assert len(kept(project, '"day" is not "unknown" / And only rows where "day" is above "2023-01-01"')) == 1
    project.judge('Given only rows where "day" is above "2023-01-01"').is_("error", '"unknown"')


def test_version_numbers_are_not_dates(project):
    project.data(pd.DataFrame({"version": ["1.2.10", "2.1.10"]}))
    assert kept(project, '"version" is "1.2.10"') == [1]


def test_a_time_of_day(project):
    project.data(pd.DataFrame({"day": MOMENTS}))
    assert kept(project, '"day" is above "2024-03-01 12:00"') == [3, 4]


@pytest.mark.parametrize("bound", ['"01/03/2024"', '"2024-02-30"', "20240301", '"soon"'])
def test_an_unclear_date_in_a_step(project, bound):
    project.data(pd.DataFrame({"day": MOMENTS}))
    project.judge(f'Given only rows where "day" is above {bound}').is_("error", "year first")


def test_day_or_month_first(project):
    text = "day\n01/02/2024\n02/01/2024\n"
    project.data(text, ending="csv")
    project.judge('Given only rows where "day" is below "2024-01-31"').is_("error", "01/02/2024", "day_first")
    for day_first, rows in (True, [2]), (False, [1]):
        project.data(text, ending="csv", day_first=day_first)
        assert kept(project, '"day" is below "2024-01-31"') == rows


class TestCases:
    def rows(self, project, steps):
        return project.judge(steps).is_("passed").scenario.rows().to_dict("list")

    def test_without_data(self, project):
        project.model(lambda rows: np.where(rows.age >= 18, "adult", "minor"))
        cases = "Given these cases: / | age | expected | / | 1,000 | Adult | / | | | / | 17.5 | {} |"
        project.judge(cases.format("minor") + ' / Then the prediction should match "expected"').is_("passed", "2 rows")
        project.judge(cases.format("adult") + ' / Then the prediction should match "expected"').is_("failed", "17.5")

    def test_they_are_read_as_the_data_spells_them(self, line):
        line.configure(columns={"size": "x"})
        rows = self.rows(line, "Given these cases: / | Size | PLAN | / | 7 | Team | / | 8 | gold |")
        assert rows == {"x": [7, 8], "plan": ["team", "gold"]}

    def test_they_replace_earlier_filters_and_take_later_ones(self, line):
        cases = 'Given only rows where "x" is 1 / And these cases: / | x | / | 7 | / | 8 |'
        assert self.rows(line, cases) == {"x": [7, 8]}
        assert self.rows(line, f'{cases} / And only rows where "x" is 8') == {"x": [8]}

    def test_typical_values_come_from_before_the_filters(self, line):
        rows = self.rows(line, 'Given only rows where "x" is 1 / And these cases, otherwise typical: / | x | / | 7 |')
        assert rows == {"x": [7], "y": [2.25], "kind": ["a"], "plan": ["free"]}

    def test_a_line_of_empty_inputs_is_a_case(self, line):
        line.model(lambda rows: rows.x.fillna(-1))
        for table in "| x | / | 5 | / | |", "| x | y | / | 5 | 1 | / | | |":
            steps = f"Given these cases, otherwise typical: / {table} / Then the prediction should be above 0"
            assert line.judge(steps).broken == (1, 2)

    def test_other_data_replaces_them_only_once_they_are_judged(self, line):
        cases = "Given these cases: / | x | / | 7 |"
        assert self.rows(line, f'{cases} / And the data "d"') == {"x": [7]}
        assert len(self.rows(line, f'{cases} / Then the prediction should be 7 / Given the data "d"')["x"]) == 5

    def test_the_data_may_follow_them(self, line):
        line.settings["data"]["e"] = line.settings["data"].pop("d")
        assert self.rows(line, 'Given these cases, otherwise typical: / | x | / | 7 | / And the data "e"')["y"] == [
            2.25
        ]

    def test_the_typical_category_is_the_most_frequent_even_as_a_number(self, project):
        rows = pd.DataFrame({"zone": [1, 1, 5, 8, 9], "x": range(5)})
        project.data(rows)
        model = CatBoostRegressor(5, cat_features=["zone"], verbose=False, allow_writing_files=False).fit(
            rows, rows.zone
        )
        project.model(model)
        judged = project.judge("Given these cases, otherwise typical: / | x | / | 2 |")
        assert judged.scenario.predictions().tolist() == [model.predict([1, 2])]

    def test_no_true_answer_is_made_up(self, project, loans):
        project.judge(
            'Given these cases, otherwise typical: / | income | / | 90 | / Then the prediction should match "approved"'
        ).is_("error", 'no column "approved"')

    def test_label_names_in_the_true_answer(self, project, loans):
        cases = "Given these cases, otherwise typical: / | income | debt | approved | / | 200 | 0.1 | {} |"
        for cell, verdict in ("approved", "passed"), ("TRUE", "passed"), ("declined", "failed"), ("maybe", "error"):
            project.judge(f'{cases.format(cell)} / Then the prediction should match "approved"').is_(verdict)

    @pytest.mark.parametrize(
        ("table", "says"),
        [
            ("| plann | / | free |", 'Did you mean "plan"?'),
            ("| salary | / | 9 |", 'no column "salary"'),
            ("| tier | / | team |", '"plan"'),
            ("| plan | / | teem |", 'Did you mean "team"?'),
            ("| x | / | about 4 |", "about 4"),
            ("| x | X | / | 1 | 2 |", "two columns"),
            ("| x |", "no rows"),
        ],
    )
    def test_slips_that_would_leave_a_case_untested(self, line, table, says):
        line.judge(f"Given these cases, otherwise typical: / {table} / Then the prediction should be 3").is_(
            "error", says
        )

    def test_a_column_of_remarks_is_fine(self, line):
        line.judge(
            "Given these cases, otherwise typical: / | who | x | / | a student | 3 | / Then the prediction should be 3"
        ).is_("passed", "a student")

    def test_a_mistyped_expected_label(self, project, loans):
        project.judge(
            "Given these cases, otherwise typical: / | income | expected | / | 90 | aproved | / "
            'Then the prediction should match "expected"'
        ).is_("error", "row 1", 'Did you mean "approved"?')

    def test_known_values_are_the_datas(self, line):
        line.model(lambda rows: rows.plan == "team")
        cases = "Given these cases: / | plan | / | free |"
        line.judge(f'{cases} / When "plan" takes every other value / Then the prediction should not change').is_(
            "failed"
        )
        line.judge(f'{cases} / When "plan" is set to "team" / Then the prediction should be true').is_("passed")

    def test_without_data_any_text_may_be_set(self, project):
        project.model(lambda rows: rows.plan == "team")
        project.judge(
            'Given these cases: / | plan | / | free | / When "plan" is set to "team" / '
            "Then the prediction should be true"
        ).is_("passed")
        project.judge(
            "Given these cases, otherwise typical: / | plan | / | free | / Then the prediction should be true"
        ).is_("error", "Given the data")
