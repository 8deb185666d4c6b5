"""Texts that differ only in stray spaces are one group, as they are one value for a filter."""


def test_stray_spaces_make_no_group_of_their_own(project):
    project.data("n,city\n1,Oslo\n9, Oslo\n5,Oslo \n5,Bern\n", ending="csv")
    project.judge('Then the average "n" should be 5 in every "city"').is_("passed")
    project.judge('Then the average "n" should be 6 in every "city"').is_("failed")
