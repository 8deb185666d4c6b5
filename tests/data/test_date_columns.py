"""One column of dates against another, and bands of dates."""


def test_a_date_with_no_time_stands_for_its_day(project):
    project.data("ordered,shipped\n2024-03-01 09:00,2024-03-01\n2024-03-02 09:00,2024-03-01\n", ending="csv")
    assert project.judge('Then the column "shipped" should not be below the column "ordered"').broken == (1, 2)


def test_times_with_offsets_are_instants(project):
    rows = "a,b\n2024-10-27 02:45+02:00,2024-10-27 02:15+01:00\n2024-10-27 02:20+01:00,2024-10-27 01:20+00:00\n"
    project.data(rows, ending="csv")
    project.judge('Then the column "a" should not be above the column "b"').is_("passed")
    project.judge('Then there should be 1 row in every "a" band split at "2024-10-27 01:00+00:00"').is_("passed")
