import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def applicants(project):
    """Rows that have a debt of 6, and rows that have a tenure of 3, but none that has both."""
    random, count = np.random.default_rng(31), 800
    rows = pd.DataFrame(
        {
            "income": random.integers(2, 12, count) * 10,
            "debt": random.integers(0, 10, count),
            "tenure": random.integers(0, 8, count),
            "region": random.choice(["north", "south", "east"], count),
        }
    )
    rows = rows[(rows.debt != 6) | (rows.tenure != 3)].reset_index(drop=True)
    project.data(rows)
    return rows
