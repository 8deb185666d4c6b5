"""The libraries that have an adapter of their own."""

from typing import Any

from mlbehave.models.base import Model
from mlbehave.models.coded import Categories


def package_of(native: object) -> str:
    """Told without importing it."""
    return type(native).__module__.partition(".")[0]


def own_adapter(native: Any, categories: Categories | None = None) -> Model | None:
    """None for a project's own subclass too, which may predict in its own way."""
    package = package_of(native)
    if package == "catboost":
        from mlbehave.models.catboost_model import CatBoostModel

        return CatBoostModel(native)
    if package == "xgboost":
        from mlbehave.models.xgboost_model import XGBoostModel

        return XGBoostModel(native, categories or {})
    if package == "lightgbm":
        from mlbehave.models.lightgbm_model import LightGBMModel

        return LightGBMModel(native, categories or {})
    return None
