"""A project's named models and data, and the state of a scenario. Knows nothing of statistics."""
