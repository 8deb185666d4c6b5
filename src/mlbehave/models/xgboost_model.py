"""The adapter for XGBoost's boosters and their scikit-learn wrappers."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import softmax
from mlbehave.models.base import library
from mlbehave.models.booster_structures import xgboost_forest
from mlbehave.models.boosters import Categories, EncodedBooster, categories_by_index
from mlbehave.models.contributions import Explainer, by_margin, is_sparse
from mlbehave.models.several import gives_several, require_one_answer
from mlbehave.models.structure import Structure, Unprovable, link_of, plain_features, several_answers
from mlbehave.models.trees import FinalEstimator, Splits, TreeSum

_CLASSIFIER_OBJECTIVES = "binary:logistic", "binary:hinge", "multi:"


class XGBoostModel(EncodedBooster):
    """An XGBoost model. `listed` is the setting `categories`."""

    kind, float_type = "XGBoost", np.float32

    def __init__(self, native: Any, listed: Categories) -> None:
        self.native, is_wrapper = native, hasattr(native, "get_booster")
        self._booster = booster = native.get_booster() if is_wrapper else native
        self._missing = np.nan if not is_wrapper or native.missing is None else native.missing
        config = json.loads(booster.save_config())["learner"]
        self._objective, self._is_linear = config["objective"]["name"], config["gradient_booster"]["name"] == "gblinear"
        # A wrapper stops at its best round, also once saved. A plain booster uses every round.
        as_wrapper = json.loads(booster.attr("scikit_learn") or "null")
        best = booster.attr("best_iteration") if (is_wrapper or as_wrapper) and not self._is_linear else None
        self._rounds = (0, 0 if best is None else int(best) + 1)
        says_classifier = hasattr(native, "classes_") or (as_wrapper or {}).get("_estimator_type") == "classifier"
        self._describe_outputs(config["learner_model_param"], says_classifier, is_wrapper or bool(as_wrapper))
        self.inputs = booster.feature_names
        self._describe_categories(listed)

    def _describe_outputs(self, shape: dict[str, str], says_classifier: bool, says_either: bool) -> None:
        is_classifier = says_classifier if says_either else self._objective.startswith(_CLASSIFIER_OBJECTIVES)
        width = int(shape.get("num_target", 1))
        self.task, self.is_ranker = "regression", self._objective.startswith("rank:") and not is_classifier
        if is_classifier and width > 1:
            self.task, self.is_multilabel = "classification", True
        elif is_classifier:
            self.task, self.labels = "classification", list(range(max(2, int(shape["num_class"]))))
        elif width > 1:
            self.outputs = [None] * width
        self._gives_labels = is_classifier and not self._objective.endswith(("logistic", "softprob", "softmax"))
        if self._gives_labels and self._objective != "binary:hinge" and not self.is_multilabel:
            self.scores = self._margins

    def predict(self, rows: pd.DataFrame) -> Any:
        if not self._gives_labels:
            return super().predict(rows)
        # XGBClassifier cuts at 0.5 whatever the objective, also where that gives margins and no probabilities.
        return (self._margins(rows) > 0.5).astype(bool if self.is_multilabel else int)

    def _margins(self, rows: pd.DataFrame) -> Any:
        return self._predict_array(self._as_array(rows))

    def _describe_categories(self, listed: Categories) -> None:
        places = [n for n, kind in enumerate(self._booster.feature_types or ()) if kind == "c"]
        stored = self._trees_and_categories.get("cats", {}).get("enc", []) if places else []
        #: For a list whose end is lost: what is left of each category, and its length.
        self._truncated: dict[int, list[tuple[str, int]]] = {}
        found = categories_by_index(listed, self.inputs)
        for place in sorted(set(places) - set(found)):
            if stored and stored[place]["values"]:
                found[place] = self._stored_categories(place, stored[place])
            elif self.inputs:
                raise self._unlisted(place, "the file does not hold them")
        self._describe_inputs(self._booster.num_features(), found, places)

    def _stored_categories(self, place: int, stored: dict[str, Any]) -> list[Any]:
        """XGBoost 3.2 counts letters and cuts bytes, so with other letters than ASCII the end of the list is lost."""
        if "offsets" not in stored:
            return list(stored["values"])
        raw, spans = np.array(stored["values"]).astype(np.uint8).tobytes(), list(pairwise(stored["offsets"]))
        if not raw.isascii():
            letters = raw.decode(errors="ignore")
            self._truncated[place] = [(letters[start:end], end - start) for start, end in spans]
        return [raw[start:end].decode(errors="replace") for start, end in spans]

    def _code(self, place: int, value: Any) -> int | None:
        code = super()._code(place, value)
        if code is None and place in self._truncated:
            fits = (len(value) == size and start and value.startswith(start) for start, size in self._truncated[place])
            code = next((n for n, is_fit in enumerate(fits) if is_fit), None)
        return code

    def known_categories(self, place: int) -> Sequence[Any] | None:
        return None if place in self._truncated else super().known_categories(place)

    def knows(self, place: int, texts: Sequence[Any]) -> Sequence[bool]:
        if place in self._truncated:
            return [self._code(place, text) is not None for text in texts]
        return super().knows(place, texts)

    def _unseen(self, place: int, value: Any) -> float:
        if any(not start for start, _ in self._truncated.get(place, ())):
            raise self._unlisted(place, "XGBoost has saved only some of them")
        raise ValueError("XGBoost has no answer for a category that it did not meet in training.")

    def _unlisted(self, place: int, cause: str) -> CannotJudge:
        name = words.quoted(self.inputs[place] if self.inputs else place)
        return CannotJudge(
            f"The categories of {name} are not known, since {cause}. List them in its settings, in the order that they "
            f'had in training: categories = {{ {name} = ["a", "b"] }}. If it was trained on the numbers in that '
            f"column as they are, and not on a pandas category, give an empty list."
        )

    @cached_property
    def _trees_and_categories(self) -> dict[str, Any]:
        saved = json.loads(self._booster.save_raw("json"))["learner"]["gradient_booster"]
        return dict(saved.get("gbtree", saved)["model"])

    def _predict_array(self, table: Floats) -> Any:
        is_softmax = self._objective == "multi:softmax" and self.labels is not None  # It would give labels alone.
        if self._is_linear:
            matrix = library("xgboost").DMatrix(table, missing=self._missing)
            output = self._booster.predict(matrix, output_margin=is_softmax, validate_features=False)
        else:
            output = self._of_round(None, table, "margin" if is_softmax else "value")
        return softmax(output) if is_softmax else output

    def explainer(self) -> Explainer:
        require_one_answer(self)
        margins = partial(self._from_matrix, output_margin=True)
        return Explainer.of(self._shap_values, margins, len(self.forms), self._is_linear)

    def _shap_values(self, rows: Any) -> Floats:
        return by_margin(self._from_matrix(rows, pred_contribs=True), len(self.forms))

    def _from_matrix(self, rows: Any, **output: bool) -> Any:
        """A pipeline's sparse features stay so, since XGBoost takes what they leave out for missing and not for 0."""
        table, types = rows if is_sparse(rows) else self._as_array(rows), self._booster.feature_types
        matrix = library("xgboost").DMatrix(table, missing=self._missing, feature_types=types, enable_categorical=True)
        return self._booster.predict(matrix, iteration_range=self._rounds, validate_features=False, **output)

    def structure(self) -> Structure:
        config = json.loads(self._booster.save_config())["learner"]
        if (kind := config["gradient_booster"]["name"]) != "gbtree":
            raise Unprovable(f'proofs do not cover the booster "{kind}"')
        if not np.isnan(self._missing):
            raise Unprovable("the model takes a number for a missing value")
        link = link_of(
            self._objective,
            identity="reg:squarederror reg:absoluteerror reg:pseudohubererror reg:quantileerror",
            logistic="binary:logistic reg:logistic",
            exp="count:poisson reg:gamma reg:tweedie",
        )
        if gives_several(self) or self._gives_labels:
            raise several_answers()
        saved, start = self._trees_and_categories, np.float32(config["learner_model_param"]["base_score"].strip("[]"))
        bias = -np.log(1 / start - 1) if link == "logistic" else np.log(start) if link == "exp" else start
        forest = xgboost_forest(saved["trees"][: saved["iteration_indptr"][self._rounds[1] or -1]])
        features = plain_features([form != "number" for form in self.forms])
        return Structure(features, self._as_array, link, float(bias), forest, dtype=np.float32)

    def final_estimators(self) -> list[FinalEstimator]:
        return [FinalEstimator(self.splits, skips_zeros=True)]

    def splits(self, place: int) -> Splits | None:
        """A value goes to the lower side if it is below the threshold, both as float32."""
        if self._is_linear or self.forms[place] != "number":
            return None
        saved, own = self._trees_and_categories, []
        for tree in saved["trees"]:
            is_own = (np.array(tree["split_indices"]) == place) & (np.array(tree["left_children"]) >= 0)
            own.append(np.array(tree["split_conditions"], np.float32)[is_own])
        rounds = [np.concatenate(own[start:end]) for start, end in pairwise(saved["iteration_indptr"])]
        tree_sum = partial(TreeSum.of_arrays, rounds[: self._rounds[1] or None], place, self.float_type, self._of_round)
        splits = Splits.at(np.concatenate([*own, []]), np.float32, tie_is_lower=False)
        splits = splits if gives_several(self) else replace(splits, tree_sum=tree_sum).after_transform(self._as_array)
        return splits if np.isnan(self._missing) else splits.isolating(float(np.float32(self._missing)), np.float32)

    def _of_round(self, iteration: int | None, table: Floats, kind: str = "margin") -> Any:
        rounds = self._rounds if iteration is None else (iteration, iteration + 1)
        return self._booster.inplace_predict(table, iteration_range=rounds, predict_type=kind, missing=self._missing)
