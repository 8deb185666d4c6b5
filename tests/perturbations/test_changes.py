"""What each When step does to the rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

STEADY = "Then the prediction should not change"


def after(project, steps, column):
    return project.judge(steps).is_("passed").scenario.rows(column)[column]


def as_list(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("is increased by 1", [-49, 3, 101, None]),
        ("is decreased by 0.5", [-50.5, 1.5, 99.5, None]),
        ("is increased by 10%", [-45, 2.2, 110, None]),
        ("is decreased by 10% of its value", [-55, 1.8, 90, None]),
        ("is multiplied by 1,000", [-50_000, 2000, 100_000, None]),
        ("is set to 7", [7, 7, 7, 7]),
        ('is set to "7.5"', [7.5] * 4),
        ("is missing", [None] * 4),
        ("is changed from 2 to 3", [3]),
        ('is increased by 1 / And "x" is multiplied by 2', [-98, 6, 202, None]),
        (
            "is replaced as follows: / | From | To | / | 2 | 100 | / | 100 | 2 | / | | 0 | / | -50 | |",
            [None, 100, 2, 0],
        ),
    ],
)
def test_numbers(project, change, expected):
    project.data("x,other\n-50,a\n2,a\n100,a\n,a\n", ending="csv")
    assert as_list(after(project, f'When "x" {change}', "x")) == expected


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float32"])
def test_small_types_neither_round_nor_overflow(project, dtype):
    project.data(pd.DataFrame({"x": np.array([2, 120], dtype)}))
    assert after(project, 'When "x" is increased by 10%', "x").tolist() == [2.2, 132]
    assert after(project, 'When "x" is decreased by 200', "x").tolist() == [-198, -80]
    assert after(project, 'When "x" is set to 1000', "x").tolist() == [1000, 1000]
    assert after(project, 'When "x" is set to 0.1', "x").tolist() == pytest.approx([0.1, 0.1])


def test_a_float32_value_that_is_already_there_is_no_change(project):
    project.data(pd.DataFrame({"x": np.array([0.1, 0.1], np.float32)}))
    project.judge('When "x" is set to 0.1 / Then the column "x" should be above 0').is_("error", "alter none")


def test_percentage_points_need_a_share(project):
    project.data(pd.DataFrame({"share": [0.25, 0.5], "percent": [25, 50]}))
    assert after(project, 'When "share" is increased by 25 percentage points', "share").tolist() == [0.5, 0.75]
    project.judge('When "percent" is increased by 25 percentage points').is_("error", "plain number")


def test_a_date_is_written_as_the_column_writes_them(project):
    project.data("day\n13/02/2024\n01/04/2024\n", ending="csv")
    assert after(project, 'When "day" is set to "2024-03-01"', "day").tolist() == ["01/03/2024"] * 2
    assert after(project, 'When "day" is changed from "2024-02-13" to "2024-04-01"', "day").to_dict() == {
        1: "01/04/2024"
    }
    assert after(project, "Given these cases: / | day | / | 2024-03-01 |", "day").tolist() == ["01/03/2024"]
    project.judge('When "day" is increased by 1').is_("error", "holds dates")


def test_a_code_typed_as_a_number(project):
    project.data("zip\n00501\n10115\n", ending="csv")
    assert after(project, 'When "zip" is set to 00501', "zip").tolist() == ["00501"] * 2


def test_whole_numbers_stay_whole(line):
    assert after(line, 'When "x" is increased by 1', "x").dtype == np.int64


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ('is set to "B"', ["b"] * 5),
        ('is set to the new value "B"', ["B"] * 5),
        ("is missing", [None] * 5),
        ('is changed from "a" to "b"', ["b", "b"]),
        ('is replaced as follows: / | from | to | / | a | b | / | "b" | a |', ["b", "b", "a", "a", None]),
        ('is replaced as follows: / | to | from | / | the new value "z" | a |', ["z", "z", "b", "b", None]),
    ],
)
def test_categories(line, change, expected):
    assert as_list(after(line, f'When "kind" {change}', "kind")) == expected


def test_flags_and_dates(project):
    project.data(pd.DataFrame({"ok": [True, False], "day": pd.to_datetime(["2024-01-01", "2024-02-01"])}))
    assert after(project, 'When "ok" is set to "true"', "ok").tolist() == [True, True]
    assert as_list(after(project, 'When "ok" is missing', "ok")) == [None, None]
    assert (after(project, 'When "day" is set to "2025-05-05"', "day") == pd.Timestamp("2025-05-05")).all()
    project.model(lambda rows: rows.day.dt.month + rows.ok)
    assert project.judge(f'When "day" takes every other value / {STEADY}').broken == (2, 2)
    assert project.judge('When "ok" takes every other value / Then the prediction should increase').broken == (1, 2)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ('"plan" is increased by 1', "category"),
        ('"plan" gets 5% noise', "category"),
        ('"plan" rises through its whole range', "category"),
        ('"plan" is set to "teem"', 'Did you mean "team"?'),
        ('"plan" is changed from "fre" to "team"', 'Did you mean "free"?'),
        ('"plan" is replaced as follows: / | from | to | / | free | gold |', "the new value"),
        ('"plan" is replaced as follows: / | from | to | / | free | plus | / | Free | team |', "twice"),
        ('"plan" is replaced as follows: / | old | new | / | free | plus |', "| from | to |"),
        ('"plan" is replaced as follows:', "needs a table"),
        ('"plan" is missing / | from | to |', "takes no table"),
        ('"plan" is replaced as follows: / | from | to |', "alter none"),
        ('"x" is set to "many"', "holds numbers"),
        ('"x" is changed from 9 to 1', "none is altered"),
        ('"x" is increased by 0', "alter none"),
        ('"x" is increased by 1 / And "x" is decreased by 1', "alter none"),
        ('"x" gets 0% noise', "alter none"),
        ('"x" rises from 5 to 1', "lower value"),
        ('"x" rises from 1 to 5 / And "y" rises from 1 to 5', "Only one column"),
        ('"x" takes every other value / And "x" is increased by 1', "many values"),
        ('"xx" is missing', 'Did you mean "x"?'),
    ],
)
def test_changes_that_cannot_be_made(line, change, says):
    line.judge(f"When {change} / {STEADY}").is_("error", says)


def test_nothing_altered_is_an_error_for_any_rule(line):
    line.judge('When "x" is multiplied by 1 / Then the prediction should be above 0').is_("error", "alter none")


def test_only_altered_rows_count_for_movement(line):
    assert line.judge('When "x" is set to 3 / Then the prediction should increase').broken == (2, 4)
    assert line.judge('When "x" is set to 3 / Then the prediction should be 3').broken == (0, 5)


def test_a_when_after_a_then_starts_again(line):
    first = 'When "x" is changed from 1 to 9 / Then the prediction should be 9'
    assert line.judge(f'{first} / When "x" is increased by 1 / Then the prediction should be at most 6').broken == (
        0,
        5,
    )


def test_a_given_may_not_split_a_when_from_its_then(line):
    line.judge(f'When "x" is set to 9 / Given only rows where "x" is 1 / {STEADY}').is_("error", "above the When")


class TestChance:
    @pytest.fixture(autouse=True)
    def rows(self, project):
        self.x = np.random.default_rng(0).normal(100, 20, 20_000)
        project.data(pd.DataFrame({"x": self.x, "twin": self.x}))

    def test_noise_is_a_share_of_the_deviation_before_filters(self, project):
        noise = after(project, 'When "x" gets 5% noise', "x").to_numpy() - self.x
        assert noise.std() == pytest.approx(1, rel=0.03)
        assert noise.mean() == pytest.approx(0, abs=0.03)
        some = after(project, 'Given only rows where "x" is above 130 / When "x" gets 5% noise', "x")
        assert np.array_equal(some, (self.x + noise)[self.x > 130])

    def test_two_columns_get_unrelated_noise(self, project):
        rows = project.judge('When "x" gets 5% noise / And "twin" gets 5% noise').scenario.rows()
        assert abs(np.corrcoef(rows.x - self.x, rows.twin - self.x)[0, 1]) < 0.03

    def test_a_shuffle_keeps_the_values_and_breaks_the_link(self, project):
        shuffled = after(project, 'Given only rows where "x" is above 100 / When "x" is shuffled', "x")
        assert sorted(shuffled) == sorted(self.x[self.x > 100])
        assert abs(np.corrcoef(shuffled, self.x[self.x > 100])[0, 1]) < 0.04

    def test_a_sample(self, project):
        sample = after(project, "Given a sample of 1,000 rows", "x")
        assert sample.index.nunique() == 1000
        assert sample.mean() == pytest.approx(100, abs=2)
        assert sample.equals(after(project, "Given a sample of 1000 rows", "x"))
        assert len(after(project, "Given a sample of 50,000 rows", "x")) == 20_000
        project.judge("Given a sample of 0 rows").is_("error", "from 1 up")

    @pytest.mark.parametrize("step", ['When "x" is shuffled', 'When "x" gets 1% noise', "Given a sample of 9 rows"])
    def test_the_seed_decides(self, project, step):
        first = after(project, step, "x")
        project.configure(seed=0)
        assert after(project, step, "x").equals(first)
        project.configure(seed=1)
        assert not after(project, step, "x").equals(first)


class TestEveryOtherValue:
    def test_a_row_must_hold_for_all(self, project, loans):
        worst = np.max([abs(loans.chance(region=r) - loans.chance()) for r in range(4)], axis=0)
        judged = project.judge(
            'When "region" takes every other value / Then the probability should not change by more than 0.01'
        )
        assert judged.is_("failed").broken == ((worst > 0.01).sum(), 400)
        assert judged.evidence.measured["worst"] == pytest.approx(worst.max())

    def test_values_come_from_before_the_filters_and_skip_the_rows_own(self, line):
        line.judge(
            'Given only rows where "x" is 1 / When "x" takes every other value / Then the prediction should increase '
            "/ And the prediction should be between 2 and 5"
        ).is_("passed")

    def test_two_of_them_multiply(self, line):
        line.model(lambda rows: (rows.plan == "team") & (rows.kind == "b"))
        both = 'When "plan" takes every other value / And "kind" takes every other value'
        assert line.judge(f"{both} / Then the prediction should be false").broken == (3, 5)

    def test_one_value_alters_nothing(self, project):
        project.data(pd.DataFrame({"x": [1, 1]}))
        project.model(lambda rows: rows.x)
        project.judge(f'When "x" takes every other value / {STEADY}').is_("error", "alter none")

    def test_no_average(self, line):
        line.judge(f'When "x" takes every other value / {STEADY} on average').is_("error", "several variants")

    def test_too_many_are_refused(self, project):
        project.data(pd.DataFrame({"x": range(40_000)}))
        project.judge('When "x" takes every other value').is_("error", "40,000 variants", "1,000,000,000")


class TestRises:
    RISES = 'When "x" rises through its whole range / Then the prediction should'

    def curves(self, project, *curves):
        """A row for each curve, over x = 0, 1, 2 and so on."""
        table = np.array(curves, float)
        project.data(pd.DataFrame({"x": 0, "curve": range(len(table))}))
        project.model(lambda rows: table[rows.curve, rows.x])
        return f'When "x" rises from 0 to {table.shape[1] - 1} / Then the prediction should'

    def test_small_dips_add_up(self, project):
        judged = project.judge(f"{self.curves(project, [0, 10, 9, 8, 7, 20])} not decrease by more than 2")
        assert judged.is_("failed", "grid").evidence.listings[0].lines == [["1", "1 -> 4", "10 -> 7"]]

    def test_increase_means_never_falls_and_ends_higher(self, project):
        judged = project.judge(f"{self.curves(project, [1, 1, 2], [1, 1, 1], [1, 3, 2])} increase")
        assert sorted(judged.evidence.failing_rows["row"]) == [2, 3]

    @given(
        curves=st.lists(st.lists(st.integers(-4, 4), min_size=5, max_size=5), min_size=1, max_size=6),
        amount=st.sampled_from([0, 1, 3]),
        share=st.sampled_from([0.5, 1.5]),
    )
    def test_against_every_pair(self, project, curves, amount, share):
        assume(any(len(set(curve)) > 1 for curve in curves))  # A direction on an ignored column is an error.
        pairs = [[(curve[a], curve[b]) for a in range(5) for b in range(a + 1, 5)] for curve in curves]
        rules = {
            f"not decrease by more than {amount}": lambda a, b: a - b > amount,
            f"not increase by more than {amount}": lambda a, b: b - a > amount,
            f"not change by more than {amount}": lambda a, b: abs(a - b) > amount,
            f"not decrease by more than {share:.0%}": lambda a, b: a - b > share * abs(a),
            f"not change by more than {share:.0%}": lambda a, b: abs(a - b) > share * abs(a),
            f"be above {amount}": lambda a, b: min(a, b) <= amount,
        }
        steps = self.curves(project, *curves)
        for rule, breaks in rules.items():
            assert project.judge(f"{steps} {rule}").broken[0] == sum(any(breaks(*p) for p in row) for row in pairs)
        falls = [
            any(b > a for a, b in row) or c[0] - c[-1] < max(amount, 1) for row, c in zip(pairs, curves, strict=True)
        ]
        assert project.judge(f"{steps} decrease by at least {amount}").broken[0] == sum(falls)

    def test_labels(self, line):
        line.model(lambda rows: (rows.x == 3) & (rows.plan == "free"))
        assert line.judge(f"{self.RISES} not change").broken == (2, 5)

    def test_the_range_is_the_datas_before_filters(self, line):
        judged = line.judge(f'Given only rows where "x" is 2 / {self.RISES} increase by at least 4')
        judged.is_("passed", "from 1 to 5")

    def test_with_every_other_value(self, line):
        line.model(lambda rows: np.where(rows.plan == "team", -rows.x, rows.x))
        judged = line.judge(
            'When "x" rises from 1 to 3 / And "plan" takes every other value / Then the prediction should increase'
        )
        assert judged.broken == (4, 5)

    def test_a_constant_column_has_no_range(self, project):
        self.curves(project, [1, 2])
        project.judge(f"{self.RISES} increase").is_("error", "rises from")
