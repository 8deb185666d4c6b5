"""The inputs that a model gets for a scenario's rows, as a table."""

import pandas as pd

from mlbehave.data import columns
from mlbehave.scenario.setup import Setup


def model_inputs(setup: Setup) -> pd.DataFrame:
    """What the model itself gets for the scenario's rows, with text as categories."""
    setup.check_not_logged("do not tell what the model reads")
    feed, positions = setup.feed(), setup.rows.positions
    if not feed.predictor.prepare:
        held = {
            setup.title(name): columns.at(setup.table.column(name, form), positions)
            for name, form in feed.forms.items()
        }
        return pd.DataFrame({name: column.array for name, column in held.items()})
    batches = feed.batches(positions, setup.project.settings.batch_size)
    prepared = pd.concat(map(feed.predictor.prepared, batches), ignore_index=True).rename(columns=str)
    return prepared.apply(columns.as_stored) if len(prepared.columns) else prepared
