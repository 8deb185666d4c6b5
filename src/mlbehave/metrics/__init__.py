"""Each metric, written once: from true answers, guesses and many sets of weights to a value for each set.

One set of weights gives the metric. Random sets give its uncertainty, and sets that pick rows give it on slices.
"""

from mlbehave.metrics import labels, numbers, probabilities

__all__ = ["clusters", "labels", "numbers", "probabilities"]
