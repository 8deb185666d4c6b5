"""Models that misbehave only in a pocket which the data's rows miss."""

import numpy as np
import pandas as pd

ANY = "Given any realistic row"
RISE = 'When "income" is increased by 10 / Then the prediction should not decrease'
SWEEP = 'When "income" rises through its whole range / Then the prediction should not decrease'
SMALL = {"search_budget": 4000}


def in_pocket(rows):
    return (rows.debt == 6) & (rows.tenure == 3)


def sound(rows):
    return 2.0 * rows.income + 10


def flawed(rows):
    return np.where(in_pocket(rows), 700.0 - 3 * rows.income + 50 * (rows.region == "north"), sound(rows))


def chances(rows):
    approved = np.where(in_pocket(rows), 0.9 - rows.income / 200, 0.6 + rows.income / 1000)
    return pd.DataFrame({"declined": 1 - approved, "approved": approved})
