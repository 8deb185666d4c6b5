"""Data files as people save them."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

CLEAN = pd.DataFrame(
    {
        "name": ["Zoë Müller", "Smith, Ann", 'Bob "B" O’Neil', "two\nlines"],
        "zip": ["00501", "02139", "10115", "94105"],
        "income": [52340.5, 1200.75, np.nan, -310.25],
        "visits": [3, 12, 1500, 0],
        "active": [True, False, True, False],
        "answer": ["yes", "no", "yes", "no"],
    }
)
TEXT = CLEAN.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)
GROUPED = CLEAN.assign(visits=CLEAN.visits.map("{:,}".format), income=CLEAN.income.map("{:,.2f}".format))
SAVED = {
    "plain": TEXT,
    "BOM": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "CRLF": CLEAN.to_csv(index=False, lineterminator="\r\n"),
    "no last newline": TEXT.rstrip(),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "Excel's sep line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "thousands": GROUPED.to_csv(index=False),
    "European thousands": GROUPED.assign(
        **{name: GROUPED[name].str.translate(str.maketrans(",.", ".,")) for name in ("visits", "income")}
    ).to_csv(index=False, sep=";"),
    "currency": CLEAN.assign(income=["$52,340.50", "$1,200.75", "", "-$310.25"]).to_csv(index=False),
    "accounting": CLEAN.assign(income=["$52,340.50", "$1,200.75", "", "($310.25)"]).to_csv(index=False),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "spaces": CLEAN.to_csv(index=False, quoting=1).replace('","', '", "'),
    "title": f"Customers, March\n\n{TEXT}",
    "padded title": f"Customers,,,,,\nExported,today,,,,\n,,,,,\n{TEXT}",
    "empty rows": f"\n{HEADER}\n\n,,,,,\n{BODY},,,,,\n ,\n\n",
    "index": CLEAN.to_csv(),
    "upper case": f"{HEADER.upper()}\n{BODY.replace('True', 'TRUE').replace('False', 'false')}",
    "NA": CLEAN.to_csv(index=False, na_rep="NA"),
    "notes": f"{TEXT},,,,,\nSource: our CRM,,,,,\n,,,,,\n",
    "rows affected": f"{TEXT}\n(4 rows affected)\n",
    "a comma at each end": f"{HEADER}\n" + CLEAN.assign(end="").to_csv(index=False, header=False),
    "R's row names": f"{HEADER}\n" + CLEAN.to_csv(header=False),
    "totals": f"{TEXT}Total,,53231,1515,,\n",
}


def read(project, content, *names, ending="csv", **settings):
    project.data(content, ending=ending, **settings)
    return project.judge('Given the data "d"').is_("passed").scenario.rows(*names).reset_index(drop=True)


@pytest.mark.parametrize("form", SAVED)
def test_the_clean_files_rows(project, form):
    pd.testing.assert_frame_equal(read(project, SAVED[form], *CLEAN.columns), CLEAN)


def test_gzip(project):
    pd.testing.assert_frame_equal(read(project, gzip.compress(TEXT.encode()), ending="CSV.gz"), CLEAN)


@given(
    numbers=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=6),
    texts=st.lists(st.text('ab ,;|"\né北', min_size=1).filter(str.strip), min_size=6, max_size=6),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_what_pandas_writes_comes_back_exactly(project, numbers, texts, style):
    rows = pd.DataFrame({"text": texts[: len(numbers)], "number": numbers, "half": 0.5})
    pd.testing.assert_frame_equal(
        read(project, rows.to_csv(index=False, sep=style[0], decimal=style[1])), rows, check_exact=True
    )


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x\n1.234\n2\n", [1.234, 2]),
        ("x\ty\n1.234\ta\n2.500\tb\n", [1.234, 2.5]),
        ('x,y\n"1,234",a\n2,b\n', [1234, 2]),
        ("x;y\n1.234;0,5\n2;1\n", [1234, 2]),
        ("x;y\n1,234;0,5\n2;1\n", [1.234, 2]),
        ("x\n12345678901234567890\n12345678901234567891\n", ["12345678901234567890", "12345678901234567891"]),
        ("x\n0x1F\n12\n", ["0x1F", "12"]),
        ("x,y\n Male,1\nnone,2\n", [" Male", "none"]),
        ("id,x,v\n1,min,5\n2,max,6\n3,sum,11\n", ["min", "max", "sum"]),
        ("x,y\nShell,1\nBP,2\nTotal,7\n", ["Shell", "BP", "Total"]),
        ("Export, March\n\nx,y\n1,a\n2,b\n", [1, 2]),
        ("Sales report\n\nx,2023,2024\nnorth,1,2\nsouth,3,4\n", ["north", "south"]),
        ("x,y\n\nNA,a\n1,b\n2,c\n", [pytest.approx(np.nan, nan_ok=True), 1, 2]),
        ("x\nlives in Paris, France\nRome\nOslo\n", ["lives in Paris, France", "Rome", "Oslo"]),
    ],
)
def test_close_calls(project, text, values):
    assert read(project, text, "x")["x"].tolist() == values


def test_rows_that_are_no_data_are_counted(project):
    project.data(f"{TEXT},,,,,\nTotal,,53231,1515,,\n", ending="csv")
    judged = project.judge('Then the column "visits" should be at least 0').is_("passed")
    assert judged.evidence.rows_left_out == {"with every cell empty": 1, "of totals": 1}


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_number_that_stands_for_no_value(project, ending):
    project.data(pd.DataFrame({"x": [-999.0, 1.5]}), ending=ending, missing=[-999])
    assert project.judge('Then the column "x" should not be missing').broken == (1, 2)


def test_the_header_can_be_named(project):
    assert read(project, "Report,Loans\nDate,March\nx,y\na,b\n", header_row=3).to_dict("list") == {
        "x": ["a"],
        "y": ["b"],
    }


def test_a_column_can_be_kept_as_text(project):
    assert read(project, "zip\n90210\n10001\n", text=["ZIP"])["zip"].tolist() == ["90210", "10001"]


def test_a_missing_value_in_a_file_of_one_column(project):
    assert read(project, pd.DataFrame({"x": [1, np.nan, 3]}).to_csv(index=False))["x"].isna().tolist() == [0, 1, 0]


def test_a_mark_that_reads_both_ways(project):
    project.data("x;y\n1.234;a\n2;b\n", ending="csv")
    project.judge('Then the column "x" should be above 0').is_("error", '"x"', "1.234", "decimal =")
    assert read(project, "x;y\n1.234;a\n2;b\n", "x", decimal=",")["x"].tolist() == [1234, 2]


def test_na_in_text(project):
    text = "country,n\nNA,1\nDE,?\n"
    project.data(text, ending="csv")
    project.judge('Then the column "country" should not be missing').is_("error", '= ["NA", "?"]', "missing = []")
    project.judge('Given a sample of 1 row / Then the column "n" should not be missing').is_("passed")
    assert read(project, text, "country", missing=[])["country"].tolist() == ["NA", "DE"]
    assert read(project, text, missing=["NA", "?"]).isna().to_numpy().tolist() == [[True, False], [False, True]]


def test_a_word_among_numbers(project):
    project.data("x\n1\n2\nabout 40\n", ending="csv")
    project.model(lambda rows: rows.x / 2)
    for steps in (
        'Then the column "x" should be above 0',
        'When "x" is increased by 1',
        "Then the prediction should be 1",
    ):
        project.judge(steps).is_("error", '"x"', 'row 3 holds "about 40"')
    project.judge('Then the column "x" should be above 0').is_("error", 'missing = ["about 40"]')
    assert read(project, "x\n1\nabout 40\n", missing=["about 40"]).x.isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("7,2.5,Zoë", "text", "Zoë"),
        ("007,2.5,a", "whole", "007"),
        ("7.5,2.5,a", "whole", 7.5),
        ('7,"1,200.5",a', "fraction", 1200.5),
        ("7,many,a", "fraction", "many"),
        ('7,2.5,"two\nlines"', "text", "two\nlines"),
        (",,\n7,0.5,z", "text", "z"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_what_only_a_late_row_shows(project, line, name, value, encoding):
    text = "whole,fraction,text\n" + "1,0.50,a\n" * 20_000 + f"{line}\n"
    settings = {"encoding": encoding} if encoding == "cp1252" else {}
    column = read(project, text.encode(encoding), name, **settings)[name]
    assert (len(column), column.iloc[-1]) == (20_001, value)


def test_lines_within_cells_where_arrow_cuts_a_large_file(project):
    rows = pd.DataFrame({"text": ["a"] * 300 + ["x" * 50 + "\n" + "y" * 50] * 90_000, "n": 0.5})
    pd.testing.assert_frame_equal(read(project, rows.to_csv(index=False)), rows)


def test_fractions_that_are_wanted_as_text_stay_as_written(project):
    assert read(project, "version,n\n1.10,1\n1.1,2\n", text=["version"]).version.tolist() == ["1.10", "1.1"]


def test_two_columns_of_one_name(project):
    text = "id,x,id,x\n1,5,1,5\n2,6,2,7\n"
    project.data(text, ending="csv")
    project.model(lambda rows: rows.x + rows.id)
    project.judge('Then the column "id" should be above 0').is_("passed")
    project.judge("Then the prediction should be above 0").is_("error", "row 2 has 6 in one and 7", '"x" = "x (2)"')
    project.configure(columns={"x": "x (2)"})
    project.judge('Then the prediction should be one of 6, 9 / And the column "x" should not be 6').is_("passed")


def test_na_in_a_table_of_cases(project):
    cases = 'Given these cases: / | country | / | {} | / | DE | / Then the column "country" should not be missing'
    project.judge(cases.format("NA")).is_("error", '"country" holds NA', "in quotes")
    project.judge(cases.format('"NA"')).is_("passed")
    for missing, verdict in ([], "passed"), (["NA"], "failed"):
        project.data("country\nNA\nDE\n", ending="csv", missing=missing)
        project.judge(cases.format("NA")).is_(verdict)


def test_too_many_cases(project, monkeypatch):
    monkeypatch.setattr("mlbehave.data.cases.MAX_CASES", 2)
    project.judge('Given these cases: / |a| / |1| / |2| / |3| / Then the column "a" should be 1').is_(
        "error", "at most 2 cases"
    )


def test_parquet_types(project):
    rows = pd.DataFrame(
        {
            "money": [Decimal("0.10"), Decimal("2.50")],
            "count": pd.array([1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "nothing": [None, None],
            "grade": pd.Categorical(["b", "a"], ["b", "a", "c"]),
            "vector": [[1, 2], [3]],
            "mark": ["?", "x"],
        },
        index=[7, 7],
    )
    project.data(rows, missing=["?"])
    project.model(lambda rows: rows.grade.cat.codes + rows.vector.map(len))
    project.judge(
        'Then the column "money" should be one of 0.1, 2.5 / And the column "nothing" should be missing '
        '/ And the column "count" should be 1 for at least 50% of rows / And the prediction should be 2 '
        '/ And the column "flag" should be true for at most 50% of rows / And the column "mark" should not be "?"'
    ).is_("passed")
    project.judge("Given a sample of 1 row / Then the prediction should be 3").is_("failed")


@pytest.mark.parametrize(
    ("ending", "content", "says"),
    [
        ("csv", "", "is empty"),
        ("csv", "a,b\n", "no rows"),
        ("csv", "a,b,c\n1,2,3\n4,5,6\n7,8", "line 4 has 2 cells"),
        ("csv", "a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("csv", 'a,b\n1,2\n3,"4\n5,6\n7,8\n', "quote"),
        ("csv", "k,a,b\nx,1,2\ny,3,4\nTotal,4,5\n", "row of totals"),
        ("csv", "a,a\n1,2\n", "row 1 has 1 in one and 2 in the other"),
        ("csv", "k,a\nn,1\nn Total,1\ns,2\ns Total,2\nGrand Total,3\n", "subtotals"),
        ("csv", "A_,A\n1,2\n", "could mean"),
        ("csv", CLEAN.to_parquet(), "cannot be read as text"),
        ("csv.gz", gzip.compress(TEXT.encode())[:-20], "cannot be read"),
        ("parquet", TEXT, "cannot be read as Parquet"),
        ("parquet", CLEAN.to_parquet()[:-50], "cut short"),
        ("parquet", pd.DataFrame({"a": []}).to_parquet(), "no rows"),
        ("docx", TEXT, "not a data file"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_files_that_cannot_be_read(project, ending, content, says):
    project.data(content, ending=ending)
    project.judge('Then the column "a" should be above 0').is_("error", says)


def test_a_missing_file_or_name(line):
    line.judge('Given the data "data/e.parquet"').is_("error", "Did you mean data/d.parquet?")
    line.judge('Given the data "./"').is_("error")
    line.judge('Given the data "dd"').is_("error", 'Did you mean "d"?')


def test_long_ids_with_a_plus_stay_apart(project):
    assert read(project, "id,n\n+1234567890123456789,1\n,2\n+1234567890123456790,3\n").id.nunique() == 2
