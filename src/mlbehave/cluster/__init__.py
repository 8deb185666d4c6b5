"""Scoring on a Dask cluster. The only code that imports Dask."""
