"""Which rows are made up. The model notes what it is asked, and each test holds that to the data's own rules."""

import numpy as np
import pandas as pd
import pytest
from pockets import ANY, SMALL

COUNT = 1200


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def made_up(project, asked_once, random):
    def rows_asked(rows, given="", **settings):
        asked = []
        project.data(rows := rows.assign(other=random.integers(0, 50, len(rows))))
        project.model(lambda batch: asked.append(batch.copy()) or batch.other * 1.0, **SMALL, **settings)
        project.judge(f"{ANY} / {given}Then the prediction should be below 100").is_("passed")
        found = pd.concat(asked, ignore_index=True)
        is_real = np.arange(len(found)) < (0 if given else len(rows))  # The data's own rows are asked first.
        assert (~is_real).sum() > 300
        return found[~is_real]

    return rows_asked


def is_new(found, rows):
    """Whether the related columns were changed too, and not merely left alone."""
    return len(found[list(rows)].drop_duplicates().merge(rows, how="left", indicator=True).query("_merge != 'both'"))


def test_at_most_two_inputs_differ_and_they_keep_their_type_and_range(made_up, random):
    rows = pd.DataFrame(
        {
            "narrow": random.uniform(0, 1, 200).round(2).astype(np.float32),
            "whole": random.integers(-5, 500, 200),
            "gappy": np.where(random.random(200) < 0.2, np.nan, random.normal(size=200)),
            "kind": random.choice(["a", "b", "c"], 200),
            "flag": random.random(200) < 0.5,
        }
    )
    found = made_up(rows)
    new, real = (each[list(rows)].astype(str).fillna("nan").to_numpy(str) for each in (found, rows))
    assert (new[:, None] != real).sum(axis=2).min(axis=1).max() == 2
    assert found.whole.dtype.kind == "i" and found.whole.between(rows.whole.min(), rows.whole.max()).all()
    assert found.narrow.isin((np.arange(101) / 100).astype(np.float32)).all()
    assert found.gappy.isna().any() and found.drop(columns="gappy").notna().all(axis=None)


def test_tenure_is_at_most_age_less_18(made_up, random):
    age = random.integers(18, 70, COUNT)
    found = made_up(rows := pd.DataFrame({"age": age, "tenure": random.integers(0, age - 17)}))
    assert (found.tenure <= found.age - 18).all() and is_new(found, rows)


def test_even_a_rare_city_stays_in_its_country(made_up, random):
    city = random.zipf(1.3, COUNT) % 300
    found = made_up(pd.DataFrame({"city": [f"c{n}" for n in city], "country": [f"k{n % 7}" for n in city]}))
    assert (found.city.str[1:].astype(int) % 7 == found.country.str[1:].astype(int)).all()


def test_parts_add_up_to_their_total(made_up, random):
    rows = pd.DataFrame(random.uniform(0, 900, (COUNT, 3)).round(2), columns=["rent", "food", "fuel"])
    found = made_up(rows := rows.assign(total=rows.sum(axis=1).round(2)))
    assert np.allclose(found.rent + found.food + found.fuel, found.total, 0, 1e-5) and is_new(found, rows) > 50


def test_a_ratio_follows_its_parts(made_up, random):
    rows = pd.DataFrame({"debt": random.uniform(1, 50, COUNT), "income": random.uniform(20, 200, COUNT)})
    found = made_up(rows := rows.assign(ratio=rows.debt / rows.income))
    assert np.allclose(found.debt / found.income, found.ratio) and is_new(found, rows) > 50


@pytest.mark.parametrize("dtype", [int, bool])
def test_one_column_of_a_one_hot_group_is_hot(made_up, random, dtype):
    groups = [pd.get_dummies(random.integers(0, 4, COUNT), prefix=each, dtype=dtype) for each in "ab"]
    found = made_up(pd.concat(groups, axis=1).assign(x=random.normal(size=COUNT)))
    assert all((found[list(each)].sum(axis=1) == 1).all() for each in groups)


def test_a_value_is_missing_just_for_one_category(made_up, random):
    kind = random.choice(["owner", "tenant", "lodger", "guest"], COUNT, p=[0.1, 0.6, 0.29, 0.01])
    found = made_up(pd.DataFrame({"kind": kind, "rent": np.where(kind == "owner", np.nan, random.random(COUNT))}))
    assert (found.rent.isna() == (found.kind == "owner")).all()


def test_a_column_and_its_logarithm(made_up, random):
    income = random.lognormal(4, 0.7, COUNT)
    found = made_up(pd.DataFrame({"income": income, "logged": np.log(income)}))
    assert np.allclose(np.log(found.income), found.logged, 0, 0.01)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_policy_ends_after_it_starts(made_up, random, as_text):
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, COUNT), "D")
    dates = {"start": start, "end": start + pd.to_timedelta(random.integers(1, 200, COUNT), "D")}
    rows = pd.DataFrame({name: each.strftime("%d/%m/%Y") if as_text else each for name, each in dates.items()})
    found = made_up(rows)
    start, end = (pd.to_datetime(found[each], dayfirst=True) for each in dates)
    assert (start < end).all() and is_new(found, rows)


@pytest.mark.parametrize(
    "pocket", [{"debt": 9, "tenure": 7}, {"debt": 0, "tenure": 7}, {"job": "c", "town": "x"}, {"job": "a", "debt": 9}]
)
def test_a_combination_that_is_merely_absent_is_found(project, random, pocket):
    def is_in(rows):
        return (rows[list(pocket)] == pd.Series(pocket)).all(axis=1)

    choices = {"debt": range(10), "tenure": range(8), "job": list("abcd"), "town": list("xyz")}
    rows = pd.DataFrame({name: random.choice(each, 3000) for name, each in choices.items()})
    project.data(rows[~is_in(rows)])
    project.model(lambda rows: is_in(rows) * 1.0, **SMALL)
    assert is_in(project.judge(f"{ANY} / Then the prediction should be 0").is_("failed").evidence.failing_rows).all()


def test_a_pocket_that_needs_a_part_and_its_total_to_move_is_found(project, random):
    rows = pd.DataFrame(random.integers(0, 1000, (COUNT, 3)), columns=["rent", "food", "fuel"])
    rows = rows[(rows.rent < 900) | (rows.food < 900)]
    project.data(rows.assign(total=rows.sum(axis=1)))
    project.model(lambda rows: ((rows.rent >= 900) & (rows.food >= 900)) * 1.0, search_budget=20_000)
    found = project.judge(f"{ANY} / Then the prediction should be 0").is_("failed").evidence.failing_rows
    assert (found.rent + found.food + found.fuel == found.total).all()


def test_identifiers_repeated_rows_and_an_empty_column_are_no_relations(made_up, random):
    rows = pd.DataFrame({"id": [f"n{n}" for n in range(300)], "x": random.normal(size=300), "empty": np.nan})
    assert is_new(made_up(rows := pd.concat([rows, rows[:40]])), rows) > 300


def test_filters_that_no_real_row_meets(made_up, random):
    rows = pd.DataFrame(random.uniform(0, 100, (300, 3)).round(3), columns=["a", "b", "c"])
    found = made_up(rows, 'Given only rows where "a" is between 50.01 and 50.03 and "b" is above 99 / ')
    assert found.a.between(50.01, 50.03).all() and (found.b > 99).all()


def test_a_wide_table(project, random):
    project.data(pd.DataFrame(random.normal(size=(300, 80))).add_prefix("x"))
    project.model(lambda rows: rows.x7 + rows.x40 + rows.x79, search_budget=5000)
    assert project.judge("Then the prediction should be below 6.5").verdict == "passed"
    for kind in "realistic", "possible":
        judged = project.judge(f"Given any {kind} row / Then the prediction should be below 6.5").is_("failed")
        assert judged.evidence.summary.count("set to") <= 3
