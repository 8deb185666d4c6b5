"""VADER, a small sentiment model made of a word list and some rules. It needs no training."""

from functools import cache

import numpy as np
import pandas as pd
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

#: The band that its authors call neutral.
NEUTRAL = 0.05
_analyser = cache(SentimentIntensityAnalyzer)


def score(reviews: pd.DataFrame) -> list[float]:
    """From -1 to 1."""
    return [_analyser().polarity_scores(text)["compound"] for text in reviews["text"]]


def label(reviews: pd.DataFrame) -> np.ndarray:
    scores = np.array(score(reviews))
    return np.select([scores >= NEUTRAL, scores <= -NEUTRAL], ["positive", "negative"], "neutral")
