"""Reading handwritten digits of 8 by 8 pixels."""

from functools import cache

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from models import ARTIFACTS

MODEL = ARTIFACTS / "digits.joblib"
_model = cache(lambda: joblib.load(MODEL))


def split() -> list[np.ndarray]:
    """The images to learn from and to check on, and then the digits of each."""
    digits = load_digits()
    return train_test_split(digits.images, digits.target, test_size=0.25, random_state=0, stratify=digits.target)


def read(rows: pd.DataFrame) -> np.ndarray:
    return _model().predict(np.stack(rows["image"]).reshape(len(rows), -1))


def train() -> None:
    seen, held_out, seen_digits, held_out_digits = split()
    np.savez(ARTIFACTS / "digits-held-out.npz", images=held_out, digit=held_out_digits)
    joblib.dump(SVC().fit(seen.reshape(len(seen), -1), seen_digits), MODEL)
