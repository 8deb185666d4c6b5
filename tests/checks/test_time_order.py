"""Which dates are later than the training data's."""

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("trained", "now", "verdict"),
    [
        (["2024-02-01", "2024-03-01"], "2024-03-01 09:00", "failed"),
        (["2024-02-01", "2024-03-01"], "2024-03-02 00:01", "passed"),
        (pd.to_datetime(["2024-02-01", "2024-03-01"]), "2024-03-01 09:00", "failed"),
        (["2024-03-01 08:00"], "2024-03-01 09:00", "passed"),
        (["2024-03-01 08:00"], "2024-03-01", "failed"),
        (["2024-10-27 02:45+02:00", "2024-10-27 02:15+01:00"], "2024-10-27 02:50+02:00", "failed"),
        (["2024-10-27 02:45+02:00", "2024-10-27 02:15+01:00"], "2024-10-27 02:20+01:00", "passed"),
    ],
)
def test_later_than_the_training_data(project, trained, now, verdict):
    project.data(pd.DataFrame({"date": trained}), "then")
    project.data(pd.DataFrame({"date": [now]}))
    project.judge('Given the training data "then" / Then every "date" should be later than the training data\'s').is_(
        verdict
    )
