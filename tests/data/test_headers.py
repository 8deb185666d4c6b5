"""Which row names the columns, and what else stands at the top and the foot of a table."""

import io

import pandas as pd
import pytest
from test_files import read

BODY = "5.1,3.5,setosa\n4.9,3.0,setosa\n6.2,2.9,virginica\n5.7,2.8,versicolor\n"
TABLE = f"length,width,kind\n{BODY}"
FLOWERS = pd.read_csv(io.StringIO(TABLE))
PSQL = """\
 length | width |    kind
--------+-------+------------
    5.1 |   3.5 | setosa
    4.9 |   3.0 | setosa
    6.2 |   2.9 | virginica
    5.7 |   2.8 | versicolor
(4 rows)

"""


@pytest.mark.parametrize(
    "text",
    [
        f"length,width,kind\ncm,cm,\n{BODY}",
        f"length,width,kind\n[cm],[mm],-\n{BODY}",
        f"length,width,kind\n------,-----,----\n{BODY}\n(4 rows affected)\n",
        f"{TABLE}(4 rows)\n",
        f"{TABLE}(4 Zeilen)\r\n",
        PSQL,
        f"Flowers, by kind, in March\n{TABLE}",
        f"Flowers,Spring,Draft\n{TABLE}",
        f"Flowers,Exported,2024-03-01\n{TABLE}",
        f"Size,Size,Name\n{TABLE}",
        f"Flowers,Spring,Draft\n\n{TABLE}",
        TABLE.replace("6.2", "length,width,kind\n6.2"),
    ],
    ids=range(12),
)
def test_the_plain_tables_rows(project, text):
    pd.testing.assert_frame_equal(read(project, text), FLOWERS)


def test_a_wide_title_above_texts(project):
    assert read(project, "Staff,Spring\n\nname,city\nAnn,Oslo\nBob,Oslo\n").name.tolist() == ["Ann", "Bob"]
    assert read(project, "Staff,Spring\ncity,salary\nOslo,5\nOslo,8\n").salary.tolist() == [5, 8]
    assert read(project, "Staff, March\n\nname,city\nAnn,Oslo\nBob,Rome\n").name.tolist() == ["Ann", "Bob"]


def test_a_row_count_below_one_column(project):
    assert read(project, "n\n1\n5\n(2 rows)\n").n.tolist() == [1, 5]


@pytest.mark.parametrize(
    "text",
    [
        "Quill,31,52000\nBob,45,61000\nEve,28,39000\n",
        "Patients\n\nQuill,31,52000\nBob,45,61000\nEve,28,39000\n",
        "Quill,?,52000\nBob,45,61000\nEve,28,39000\n",
        "Quill,quill@example.org\nBob,bob@example.org\n",
        "Quill,1990-02-01\nBob,1985-11-30\n",
        "Quill,Oslo\nBob,Rome\nEve,Oslo\n",
        "0,1\n1,0\n0,1\n1,1\n",
        "Quill,AB-1234\nBob,CD-5678\n",
        "Quill said that it was fine\nBob found it far too slow\n",
    ],
    ids=range(9),
)
def test_no_header(project, text):
    project.data(text, ending="csv")
    assert "Quill" not in project.judge('Then the column "age" should be above 0').is_("error", "no header").text


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,1,2\n5,7,3\n8,1,2\n", 2),
        ("region,2023,2024\nnorth,5,7\nsouth,8,1\n", 2),
        ("400,402,404,406,408\n.5,.7,.3,.1,.2\n.8,.1,.2,.5,.5\n", 2),
        ("id,0.1,0.9\n7,5.5,7.5\n9,8.5,9.5\n", 2),
        ("shop,2024-01-01,2024-02-01\nOslo,5,7\nRome,8,1\n", 2),
        ("text,spam\nyou have won a big prize,spam\nsee you at the station later,ham\n", 2),
        ("name,age,height\nAnn,unknown,?\nBob,45,180\nEve,28,170\nJo,30,160\n", 4),
        ("name,age,height\nAnn,,\nBob,45,180\nEve,28,170\nJo,30,160\n", 4),
        ("name,age,height\nAnn,about 40,165\nBob,45,180\nEve,28,170\nJo,30,160\n", 4),
        (",a,b\nAnn,1,2\nBob,,\nEve,5,9\n", 3),
    ],
    ids=range(10),
)
def test_headers_and_first_rows_that_only_look_odd(project, text, rows):
    project.data(text, ending="csv")
    project.judge(f"Then there should be {rows} rows").is_("passed")


def test_a_header_of_numbers_can_be_confirmed(project):
    project.data("7,3\n1,2\n8,5\n", ending="csv")
    project.judge("Then there should be 2 rows").is_("error", "header_row = 1")
    assert read(project, "7,3\n1,2\n8,5\n", header_row=1)["7"].tolist() == [1, 8]


def test_a_second_row_that_could_be_units_or_the_header(project):
    project.data("height,weight\ncm,kg\n180,80\n170,60\n165,71\n", ending="csv")
    project.judge("Then there should be 3 rows").is_("error", "header_row = 2", "units")


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("pivoted", [False, True])
def test_the_header_rows_of_pandas(project, ending, pivoted):
    summary = FLOWERS.groupby("kind").agg({"length": ["mean", "max"], "width": ["min"]})
    summary = summary.rename_axis(columns=[None, "measure"]) if pivoted else summary
    (summary.to_csv if ending == "csv" else summary.to_excel)(file := io.BytesIO())
    found = read(project, file.getvalue(), ending=ending)
    assert list(found) == ["kind", "length mean", "length max", "width min"]
    assert found["length max"].tolist() == [5.1, 5.7, 6.2]


def test_one_word_below_the_header_is_dropped_only_if_it_is_a_unit(project):
    body = "Oslo,1200,31\nRome,950,45\nBern,3100,28\n"
    assert len(read(project, f"city,income,age\n,EUR,\n{body}")) == 3
    assert len(read(project, f"city,income,age\n,<1000,\n{body}")) == 4
    project.data(f"city,income,age\n,refused,\n{body}", ending="csv")
    project.judge("Then there should be 3 rows").is_("error", "If it is data")


def test_cells_parted_by_spaces(project):
    project.data("obs gpa tuce psi grade\n1 2.66 20 0 0\n2 2.89 22 0 0\n3 3.28 24 0 1\n", ending="csv")
    project.judge("Then there should be 3 rows").is_("error", "by spaces")


def test_a_first_row_with_a_stray_word_above_numbers_may_still_be_data(project):
    project.data("Ann,refused,5200\nAl,3,4100\nBob,4,3900\nCy,5,6100\n", ending="csv")
    assert project.judge("Then there should be 3 rows").scenario.setup.table.may_lack_header


@pytest.mark.parametrize("rest", ["1987-02-03", "Oslo,52"])
def test_a_stray_word_does_not_make_a_header_of_data(project, rest):
    project.data("".join(f"{first},{rest}\n" for first in ("refused", 3, 9, 4)), ending="csv")
    project.judge("Then there should be 3 rows").is_("error", "no header")
