"""A feature for a churn model, of the kind that goes wrong at its edges."""

import pandas as pd

SHOP_TIME_ZONE = "Europe/Berlin"


def days_since_last_purchase(customers: pd.DataFrame) -> pd.Series:
    """In the shop's calendar days. A time with no zone is in UTC."""

    def day(column: str) -> pd.Series:
        moments = pd.to_datetime(customers[column], format="ISO8601", utc=True)
        return moments.dt.tz_convert(SHOP_TIME_ZONE).dt.tz_localize(None).dt.normalize()

    days = (day("now") - day("last purchase")).dt.days
    if (days < 0).any():
        raise ValueError("A purchase lies in the future.")
    return days.rename("days")
