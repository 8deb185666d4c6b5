"""Running a model over changed rows: batches, the prediction cache, tree shortcuts and Dask. Knows nothing of rules."""
