"""Small seeded models with a random rule each, whose verdict is known from their own answers to every possible row."""

import warnings
from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mlbehave.checks import any_row
from mlbehave.errors import CannotJudge
from mlbehave.proofs.prover import Proved, Refuted, prove

#: Neighbours among the float32 numbers, so that every border lies at the edge of that type.
STEP = 2.0**-13
EDGES = (1024 + STEP * np.arange(8)).astype(np.float32)


def _estimator(library, random, is_classifier):
    """Return it, and whether it takes categories by itself."""
    kind, depth = "Classifier" if is_classifier else "Regressor", int(random.integers(1, 4))
    signs = [int(random.integers(2)), 0, 0]
    if library == "catboost":
        import catboost

        settings = {"one_hot_max_size": 9, "cat_features": ["kind"], "nan_mode": str(random.choice(["Min", "Max"]))}
        quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
        return getattr(catboost, f"CatBoost{kind}")(4, 0.5, depth, **settings, **quiet), True
    settings = {"n_estimators": 4, "max_depth": depth, "n_jobs": 1, "monotone_constraints": tuple(signs)}
    if library == "xgboost":
        import xgboost

        return getattr(xgboost, f"XGB{kind}")(enable_categorical=True, max_cat_to_onehot=depth * 2, **settings), True
    if library == "lightgbm":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(min_child_samples=2, min_data_per_group=2, verbose=-1, **settings), True
    choices = [
        getattr(ensemble, f"HistGradientBoosting{kind}")(max_iter=4, max_depth=depth, min_samples_leaf=2),
        getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=4, max_depth=depth, random_state=0),
        getattr(ensemble, f"RandomForest{kind}")(3, max_depth=depth + 1, random_state=0),
        getattr(tree, f"ExtraTree{kind}")(max_depth=depth + 2, random_state=0),
        linear_model.LogisticRegression() if is_classifier else linear_model.Ridge(),
    ]
    return choices[place := random.integers(len(choices))], place == 0


def _trained(library, random, is_classifier):
    """Return a model, its data, and every possible row."""
    model, is_bare = _estimator(library, random, is_classifier)
    # A long range of whole numbers is cut into cells by bisection, and a short one is listed.
    xs = np.r_[np.arange(-3.0, 2100 if random.random() < 0.15 else 9), [np.nan] * int(random.integers(2))]
    axes = {"x": xs, "edge": EDGES if is_bare else np.arange(5), "kind": list("abcd")}
    grid = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    grid = grid.astype({"edge": axes["edge"].dtype, "kind": "category"})
    last = len(grid) - 1 - np.isnan(xs[-1]) * 4 * len(axes["edge"])
    rows = grid.iloc[np.r_[0, 1, 2, 3, last, -1, random.integers(len(grid), size=90)]].reset_index(drop=True)
    y = random.normal(size=len(rows)) + rows.x.rank(pct=True).fillna(0) * random.integers(4)
    if not is_bare:
        numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
        model = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"]), (numbers, ["x", "edge"])), model)
    return model.fit(rows, (y > y.median()).astype(int) if is_classifier else y), rows, grid


def _changes(random, grid):
    """Return a When step, and the rows after it in each variant."""
    step = STEP * 2.5 if grid.edge.dtype == np.float32 else 1
    edge, kinds = grid.edge.astype(float) + step, [pd.Categorical([e] * len(grid), list("abcd")) for e in "abcd"]
    options = [
        ('"x" is increased by 2', [{"x": grid.x + 2}]),
        ('"x" is decreased by 50%', [{"x": grid.x - grid.x.abs() / 2}]),
        ('"x" is multiplied by -1.5', [{"x": grid.x * -1.5}]),
        ('"x" is set to 4', [{"x": 4.0}]),
        (f'"edge" is increased by {step:.20f}', [{"edge": edge}]),
        (f'"x" is increased by 1 / And "edge" is increased by {step:.20f}', [{"x": grid.x + 1, "edge": edge}]),
        ('"kind" takes every other value', [{"kind": each} for each in kinds]),
        ('"x" rises from 0 to 6 in whole numbers', [{"x": float(n)} for n in range(7)]),
    ]
    when, variants = options[random.integers(len(options))]
    return f"When {when}", [grid.assign(**each) for each in variants]


def _rules(random, model, grid, is_classifier):
    """Yield scenarios with whether each holds: a bound just above the true optimum, one just below it, and more."""
    filters = [
        ("", grid.kind.notna()),
        ('And only rows where "x" is above 2 / ', grid.x > 2),
        ('And only rows where "x" is not 3 / And only rows where "kind" is "b" / ', grid.x.notna() & (grid.x != 3) & (grid.kind == "b")),
    ]  # fmt: skip
    given, kept = filters[random.integers(len(filters))]
    grid, subject = (
        grid[kept],
        f"the probability of {(label := random.integers(2))}" if is_classifier else "the prediction",
    )

    def answers(rows):
        return (model.predict_proba(rows)[:, label] if is_classifier else model.predict(rows)).astype(float)

    def around(steps, optimum):
        gap = 1e-4 * max(1, abs(optimum))
        for bound in optimum + gap, optimum - gap:
            if 0 < bound < 1 or (not is_classifier and (bound > 0 or "at most" in steps)):
                yield f"{given}{steps} {bound:.9f}", bound > optimum

    before = answers(grid)
    if random.random() < 0.2:
        yield from around(f"Then {subject} should be at most", before.max())
        return
    when, variants = _changes(random, grid)
    after = np.array([answers(each) for each in variants])
    falls = np.maximum.accumulate(after) - after if "rises" in when else before - after
    which = 0 if "rises" in when else random.integers(4)
    altered = np.array([((each != grid) & each.notna()).any(axis=1) for each in variants])
    if which == 1 and np.abs(before).min() > 0.01:
        share = 100 * (np.abs(falls) / np.abs(before)).max()
        for bound in (share * 1.001 + 0.01, share * 0.999 - 0.01) if 1 < share < 99 else ():
            yield (
                f"{given}{when} / Then {subject} should not change by more than {bound:.6f}% of its value",
                bound > share,
            )
    elif which == 2 and altered.any() and not 0 < abs(falls[altered].max()) < 1e-5:
        yield f"{given}{when} / Then {subject} should increase", falls[altered].max() < 0
    else:
        yield from around(f"{when} / Then {subject} should not decrease by more than", falls.max())
    if not 0 < falls.max() < 1e-5:
        yield f"{given}{when} / Then {subject} should not decrease", falls.max() <= 0
    if is_classifier:
        labels = np.array([model.predict(each) for each in variants])
        same = labels == (labels[0] if "rises" in when else model.predict(grid))
        yield f"{given}{when} / Then the prediction should not change", same.all()


def tally(project, library, seeds):
    """Count the prover's own verdicts, with no search before it. Return those, and the scenarios that were not right."""
    counts, others, found = Counter(), [], []

    def only_prove(node, source):
        found.append(prove(any_row._question(source, node.rule)))
        raise CannotJudge("The prover has answered.")

    with mock.patch.object(any_row.ForAnyRow, "judge", only_prove), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in seeds:
            random = np.random.default_rng(seed)
            model, rows, grid = _trained(library, random, is_classifier := bool(random.integers(2)))
            project.data(rows)
            project.model(model)
            for steps, holds in _rules(random, model, grid, is_classifier):
                judged = project.judge(f"And any possible row / {steps}")
                verdict = found.pop() if found else judged.text
                kind = {Proved: "proved", Refuted: "refuted"}.get(type(verdict), "undecided")
                kind = "wrong" if kind == ("refuted" if holds else "proved") else kind
                counts[kind] += 1
                others += [(kind, seed, steps, verdict)] * (kind in ("wrong", "undecided"))
    return counts, others


def check_verdicts(project, library):
    counts, others = tally(project, library, range(15))
    assert not others, others
    assert min(counts["proved"], counts["refuted"]) >= 10, counts
