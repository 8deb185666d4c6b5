"""Rules about any row: made-up rows, the search among them for a counterexample, and its evidence."""
