"""The formulas of the metrics, on NumPy arrays.

A formula takes `y_true`, `y_pred` and a matrix of sample weights, and returns a value for each row of that matrix.
One set of weights gives the metric, and random sets give its confidence bound.
"""

from mlbehave.metrics import classification, probabilities, regression

__all__ = ["classification", "probabilities", "regression"]
