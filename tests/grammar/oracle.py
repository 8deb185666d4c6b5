"""Small data, three kinds of model, and what the language's words mean, in plain NumPy and with nothing of mlbehave."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

GLOSSARY = {
    "headroom": '"limit" minus "income"',
    "seniors": 'rows where "age" is at least 45',
    "typical income": 'the median "income"',
}
CATEGORIES = {"region": ["east", "north", "south"], "plan": ["free", "plus"]}
SCALE = {"points": 600, "odds": 50, "doubling": 20}


class NothingToJudge(Exception):
    """The docs make this an error."""


def need(condition, reason):
    if not condition:
        raise NothingToJudge(reason)


def sign(left, right):
    """Return -1, 0 or 1, where what is only rounding is 0, and NaN for a missing value."""
    return np.where(np.isclose(left, right, rtol=1e-11, atol=1e-11), 0, np.sign(left - right))


def complete(values):
    need(not np.any(pd.isna(values)), "a value is missing")
    return values


def ratio(top, bottom):
    need(np.all(bottom != 0), "it divides by 0")
    return top / bottom


def table(seed, answers, count=60):
    """Return columns on coarse grids, so that ties are common."""
    random = np.random.default_rng(seed)
    columns = {
        "age": random.choice(np.arange(20, 65, 5), count),
        "income": random.choice(np.arange(10, 60, 2.5), count),
        "limit": random.choice(np.arange(20, 70, 5.0), count),
        "debt": random.choice([-2, 0, 1.5, 4, 10, 25, np.nan], count),
        "exposure": random.choice([0, 0.5, 1, 1, 1, 2, 2, 3], count),
        "region": random.choice(np.array(CATEGORIES["region"], object), count),
        "plan": random.choice(np.array([*CATEGORIES["plan"] * 2, None], object), count),
        "note": random.choice(np.array(["ok", "pay  late", "a Late fee", "no fee is due\ttoday"], object), count),
        "day": np.datetime64("2024-01-15") + random.choice(np.arange(0, 183, 7), count).astype("timedelta64[D]"),
    }
    return columns | {"outcome": answers(_merit(columns, 1) + random.integers(-6, 7, count))}


def _merit(columns, slope):
    """It rises with the income in steps, and is lowest in middle age."""
    age, income, region = (np.asarray(columns[name]) for name in ("age", "income", "region"))
    return np.floor(income / 5) * slope + np.abs(age - 40) / 5 + 2 * (region == "north") + 6 * (2 - slope)


def _two_chances(merit):
    bad = np.clip(2 * np.round(merit * 2) - 27, 1, 63) / 64
    return np.column_stack([1 - bad, bad])


def _three_chances(merit):
    votes = np.column_stack([merit - 4.1, 30.3 - merit * 1.25, np.full(len(merit), 12.7)]).clip(1)
    return votes / votes.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class World:
    """A model and its production model, with data. A label is its place in `labels`."""

    output: Callable
    answers: Callable
    labels: tuple = ()
    settings: dict = field(default_factory=dict)
    #: The places of the labels from the lowest up, if they have an order.
    ranks: tuple = ()

    def function(self, slope):
        def predict(columns):
            output = self.output(_merit(columns, slope))
            return pd.DataFrame(output, columns=list(self.labels)) if self.labels else output

        return predict

    def install(self, project):
        for name, seed in ("d", 0), ("last year", 1):
            rows = pd.DataFrame(table(seed, self.answers))
            project.data(rows.assign(outcome=np.array(self.labels)[rows.outcome]) if self.labels else rows, name)
        project.model(self.function(1), target="outcome", **self.settings)
        own = {name: value for name, value in self.settings.items() if name != "threshold"}
        project.model(self.function(1.5), "live", target="outcome", **own)
        project.configure(glossary=GLOSSARY)

    def rows(self, seed=0):
        columns = table(seed, self.answers)
        return Rows(self, columns, columns, np.arange(len(columns["age"])))


_TWO = _two_chances, lambda merit: (merit > 15).astype(int), ("good", "bad")
WORLDS = {
    "regression": World(lambda merit: 2.5 * merit, lambda merit: 2.5 * merit),
    "two labels": World(*_TWO, {"positive": "bad"}),
    "scorecard": World(*_TWO, {"positive": "bad", "scale": SCALE, "threshold": 27 / 64}),
    "ordered labels": World(
        _three_chances,
        lambda merit: np.array([1, 2, 0])[np.digitize(merit, [14, 18])],
        ("high", "low", "medium"),
        {"ascending": ["low", "medium", "high"]},
        (1, 2, 0),
    ),
}


@dataclass(frozen=True)
class Rows:
    """The rows `at` some places of a table, as they are `now` and as they were `given`, and whose answers count."""

    world: World
    now: dict
    given: dict
    at: np.ndarray
    is_production: bool = False
    is_weighted: bool = False
    #: The places of all the scenario's rows.
    scenario: np.ndarray | None = None

    def __getitem__(self, name):
        return self.now[name][self.at]

    def __len__(self):
        return len(self.at)

    def only(self, mask):
        return replace(self, at=self.at[mask])

    @property
    def before(self):
        return replace(self, now=self.given)

    @property
    def production(self):
        return replace(self, is_production=True)

    @property
    def overall(self):
        return self if self.scenario is None else replace(self, at=self.scenario)

    @property
    def weights(self):
        return self["exposure"] if self.is_weighted else np.ones(len(self))

    @property
    def output(self):
        return self.world.output(_merit(self, 1.5 if self.is_production else 1))

    @property
    def prediction(self):
        if "threshold" in self.world.settings and not self.is_production:
            return (self.output[:, 1] >= self.world.settings["threshold"]).astype(int)
        return self.output.argmax(axis=1) if self.world.labels else self.output

    @property
    def confidence(self):
        return self.output[np.arange(len(self)), self.prediction]

    @property
    def error(self):
        return self.prediction - self["outcome"]

    @property
    def score(self):
        if not self.world.labels:
            return self.output
        p = self.output[:, 1]
        return 600 + 20 * np.log2((1 - p) / p / 50) if "scale" in self.world.settings else p

    def mean(self, values):
        return ratio(np.sum(values * self.weights), self.weights.sum())

    def share(self, part, whole):
        return ratio(self.weights[part & whole].sum(), self.weights[whole].sum())


def percentile(values, weights, share):
    if np.ptp(weights) == 0:
        return np.quantile(values, share)
    order = np.argsort(values)
    values, passed = values[order], sign(np.cumsum(weights[order]) / weights.sum(), share)
    return (values[np.argmax(passed >= 0)] + values[np.argmax(passed > 0)]) / 2


def auc(rows, label):
    has, scores, weights = rows["outcome"] == label, rows.output[:, label], rows.weights
    pairs = np.outer(weights[has], weights[~has])
    return ratio(np.sum(pairs * (1 + np.sign(scores[has, None] - scores[~has])) / 2), pairs.sum())


def f1(rows, label):
    has, gets = rows["outcome"] == label, rows.prediction == label
    return ratio(2 * rows.mean(has & gets), rows.mean(has) + rows.mean(gets))


def kappa(rows):
    need(len(set(rows["outcome"][rows.weights > 0])) > 1, "all rows have one true answer")
    chance = sum(rows.mean(rows["outcome"] == each) * rows.mean(rows.prediction == each) for each in range(3))
    return ratio(rows.mean(rows.error == 0) - chance, 1 - chance)


def r2(rows):
    need(len(set(rows["outcome"][rows.weights > 0])) > 1, "all rows have one true answer")
    return 1 - rows.mean(rows.error**2) / rows.mean((rows["outcome"] - rows.mean(rows["outcome"])) ** 2)


def poisson_deviance(rows):
    true, predicted = rows["outcome"], rows.prediction
    return rows.mean(2 * (true * np.log(true / predicted) - true + predicted))


#: Each has its wordings, its formula, whether higher is better, and its kind of number.
OF_NUMBERS = [
    ("<MAE|mean absolute error>", lambda r: r.mean(abs(r.error)), -1, "size"),
    ("<RMSE|root mean squared error>", lambda r: r.mean(r.error**2) ** 0.5, -1, "size"),
    ("<MAPE|mean absolute percentage error>", lambda r: r.mean(abs(r.error / r["outcome"])), -1, "fraction"),
    ("<WAPE|WMAPE>", lambda r: r.mean(abs(r.error)) / r.mean(abs(r["outcome"])), -1, "fraction"),
    ("bias", lambda r: r.mean(r.error), 0, "number"),
    ("R2", r2, 1, "agreement"),
    ("Poisson deviance", poisson_deviance, -1, "size"),
]
OF_LABELS = [
    ("accuracy", lambda r: r.mean(r.error == 0), 1, "share"),
    ("<error rate|misclassification rate>", lambda r: r.mean(r.error != 0), -1, "share"),
    ("<Cohen's kappa|kappa>", kappa, 1, "agreement"),
    ("<log loss|cross-entropy>", lambda r: r.mean(-np.log(r.output[np.arange(len(r)), r["outcome"]])), -1, "size"),
]
OF_ONE_LABEL = [
    ("<recall|sensitivity|TPR>", lambda r, n: r.share(r.prediction == n, r["outcome"] == n), 1, "share"),
    ("<precision|PPV>", lambda r, n: r.share(r["outcome"] == n, r.prediction == n), 1, "share"),
    ("<false positive rate|FPR>", lambda r, n: r.share(r.prediction == n, r["outcome"] != n), -1, "share"),
    ("<false negative rate|miss rate>", lambda r, n: r.share(r.prediction != n, r["outcome"] == n), -1, "share"),
    ("<F1|F-score>", f1, 1, "share"),
    ("<AUC|ROC AUC>", auc, 1, "share"),
]
