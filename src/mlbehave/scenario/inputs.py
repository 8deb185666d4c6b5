"""The inputs that a model gets for a scenario's rows, as a table."""

from collections.abc import Callable

import pandas as pd

from mlbehave import sensitive, words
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


def input_name(setup: Setup, name: object, show: Callable[[object], str] = words.quoted) -> str:
    """For a message. A name that `prepare` made up may hold a value of the data, as those of one-hot columns do."""
    model = setup.live_model
    is_made_up = model and model.prepare and not model.inputs and str(name) not in map(setup.title, setup.table.names)
    return sensitive.marked(show(name), sensitive.OUTPUT) if is_made_up else show(name)
