import pytest
from enumerated import tally


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_verdicts_are_those_of_every_possible_row(project, library):
    counts, others = tally(project, library, range(15))
    assert not others
    assert min(counts["proved"], counts["refuted"]) >= 10
