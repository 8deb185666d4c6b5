"""A row of totals is known by its sums, and a row of data is never taken for one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from test_files import read

from mlbehave.data import tidying


def people(count):
    draws = np.random.default_rng(count)
    cities = np.resize(["Oslo", "Rome", "Bern"], count)
    return pd.DataFrame(
        {"city": cities, "income": draws.integers(1e5, 9e5, count) / 100, "age": draws.integers(18, 70, count)}
    )


def line(label, amounts):
    return f"{label},{amounts.income:.2f},{amounts.age:.10g}\n"


@pytest.mark.parametrize("count", [6, 500])
@pytest.mark.parametrize("label", ["Summe", "合計", "TOTAL (all rows)", ""])
def test_totals_under_any_label(project, label, count):
    rows = people(count)
    text = rows.to_csv(index=False) + line(label, rows.sum())
    pd.testing.assert_frame_equal(read(project, text), rows)


@pytest.mark.parametrize("count", [20, 500])
@pytest.mark.parametrize("form", ["first", "then the average", "after the average", "only the average", "no labels"])
def test_other_rows_that_sum_up(project, form, count):
    rows = people(count)
    header, body = rows.to_csv(index=False).split("\n", 1)
    total, average = line("Alle", rows.sum()), line("Schnitt", rows.mean(numeric_only=True).round(2))
    text = {
        "first": f"{header}\n{total}{body}",
        "then the average": f"{header}\n{body}{total}{average}",
        "after the average": f"{header}\n{body}{average}{total}",
        "only the average": f"{header}\n{body}{average}",
        "no labels": "".join(each.partition(",")[2] for each in f"{header}\n{body}{total}".splitlines(True)),
    }[form]
    assert read(project, text).age.tolist() == rows.age.tolist()


def test_a_sum_beside_another_number_is_asked_about(project):
    rows = people(20)
    project.data(rows.to_csv(index=False) + f"Summe,{rows.income.sum():.2f},69\n", ending="csv")
    project.judge("Then there should be 20 rows").is_("error", "row 21", "row of totals")


@pytest.mark.parametrize("count", [12, 600])
@pytest.mark.parametrize("has_grand_total", [False, True])
def test_subtotals(project, has_grand_total, count):
    rows = people(count)
    parts = [
        each.to_csv(index=False, header=False) + line(f"{city} ges.", each.sum()) for city, each in rows.groupby("city")
    ]
    project.data("city,income,age\n" + "".join(parts) + line("Alle", rows.sum()) * has_grand_total, ending="csv")
    project.judge(f"Then there should be {count} rows").is_("error", "subtotals")


@pytest.mark.parametrize(
    "body",
    [
        "a,1,10 b,2,20 c,3,30",
        "a,1,10 b,2,20 ,3,30",
        "a,1,1 b,2,1 c,3,2 d,6,4",
        "a,0,0 b,0,1 c,0,0 d,0,1",
        "a,1,5 b,2,5 c,3,5 d,1,5 e,2,5 f,3,5",
        "a,999999,3 b,12,1 c,7,8 d,999999,2",
        "Oslo,1207,31 Rome,3391,45 Bern,2018,28 Oslo,6616,52",
        "a,12,3 b,15,9 c,11,4 Total,91000,5",
    ],
)
def test_last_rows_that_are_data(project, body):
    assert len(read(project, "\n".join(["name,x,y", *body.split()]))) == len(body.split())


def test_random_tables_keep_their_rows():
    draws = np.random.default_rng(0)
    for count, width, top in zip(
        *(draws.choice(each, 300) for each in ([8, 20, 150], [1, 4], [2, 10, 1000])), strict=True
    ):
        cells = pa.table({str(n): draws.integers(0, top, count).astype(str) for n in range(width)})
        assert tidying.data_rows(cells, ".", "d.csv") == slice(0, count)


def test_a_total_of_gains_and_losses(project):
    gains = np.random.default_rng(0).normal(size=300).round(2)
    assert len(read(project, pd.DataFrame({"gain": [*gains, gains.sum().round(2)]}).to_csv(index=False))) == 300


@pytest.mark.parametrize("count", [20, 500])
@pytest.mark.parametrize("label", ["Total", "Summe"])
def test_a_total_that_is_out_of_date_is_asked_about(project, label, count):
    rows = people(count)
    project.data(rows[2:].to_csv(index=False) + line(label, rows.sum()), ending="csv")
    project.judge("Then there should be at least 1 row").is_("error", f"row {count - 1}", "nearly the sum")
