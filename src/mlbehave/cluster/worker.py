"""What runs on a worker."""

import pickle
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import distributed
import pandas as pd

from mlbehave import __version__
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.models.predictor import Method, Predictor
from mlbehave.models.sklearn_model import same_version
from mlbehave.scoring.feed import Batch

_LOADING = threading.Lock()


class Delivery(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, also to one that starts later."""

    def __init__(self, content: bytes) -> None:
        self._content, self._version = content, __version__
        self._loaded: tuple[Predictor, AbstractContextManager[Any]] | None = None

    def loaded(self) -> tuple[Predictor, AbstractContextManager[Any]]:
        """With what to hold while calling it."""
        if self._version != __version__:
            raise CannotJudge(f"A worker has mlbehave {__version__}. Install {self._version} there too.")
        with _LOADING:
            if self._loaded is None:
                try:
                    with same_version():
                        predictor = pickle.loads(self._content)
                except Exception as error:
                    raise CannotJudge(
                        "A worker cannot load the model. Install the same packages there as here. If it lacks a module "
                        f"of the project's own, as with `functools.cache`, put that on its path too. {in_a_line(error)}"
                    ) from error
                is_pure = predictor.model.is_pure and not predictor.prepare
                self._loaded = predictor, nullcontext() if is_pure else threading.Lock()
        return self._loaded


def score(delivery: str, method: Method, batch: Batch) -> pd.Series | pd.DataFrame | CannotJudge:
    """An error is handed back as a result, since a worker would log it with the task's rows."""
    try:
        predictor, turn = distributed.get_worker().plugins[delivery].loaded()
        rows = batch.frame()
        with turn:
            return predictor.answer(rows, method)  # type: ignore[no-any-return]
    except CannotJudge as error:
        return error
