"""A small real model of each kind, with its data, for trying the tools as a user would."""

import json
from functools import cache

import catboost
import numpy as np
import pandas as pd

RANDOM, COUNT = np.random.default_rng(3), 1200
LABELS = ["toxic", "spam", "sale"]
ALL = pd.DataFrame({"price": RANDOM.uniform(1, 9, COUNT), "size": RANDOM.normal(size=COUNT)})
ALL["shop"] = RANDOM.choice(["mall", "street"], COUNT)
INPUTS = list(ALL)
ALL["sold"] = RANDOM.gamma(20, (70 - 5 * ALL.price + 8 * (ALL.shop == "mall")) / 20)
ALL["returned"] = (ALL["size"] + RANDOM.normal(0, 0.3, COUNT)) / 1000
SIGNS = np.column_stack([ALL.price / 2 - 2.5, ALL["size"], (ALL.shop == "mall") - 0.8])
ALL[LABELS] = (SIGNS + RANDOM.normal(0, 0.7, (COUNT, 3)) > 0).astype(int)
ALL["tags"] = ["; ".join(np.compress(row, LABELS)) or "none" for row in ALL[LABELS].to_numpy()]
ALL["query"] = np.arange(COUNT) // 20
ALL["grade"] = np.digitize(ALL["size"] - ALL.price / 4 + RANDOM.normal(0, 0.6, COUNT), [-1, 0])
SEEN, ROWS = ALL[400:], ALL[:400]
TEXTS = pd.DataFrame({"text": [f"Please buy item {n}" if n % 2 else f"See you at {n}" for n in range(40)]})
TEXTS["label"] = np.where(TEXTS.text.str.contains("buy"), "spam", "ham")
FUNCTIONS = """
import numpy as np
import pandas as pd

def both(rows):
    return pd.DataFrame({"sold": 70 - 5 * rows["price"], "returned": rows["size"] / 1000})

def described(rows):
    return pd.DataFrame({"forecast": 70 - 5 * rows["price"], "note": "at the " + rows["shop"].astype(str)})

def chances(rows):
    signs = np.column_stack([rows["price"] / 2 - 2.5, rows["size"], (rows["shop"] == "mall") - 0.8])
    return pd.DataFrame(1 / (1 + np.exp(-2 * signs.astype(float))), columns=["toxic", "spam", "sale"])

def flags(rows):
    return chances(rows) > 0.5
"""
functions = {}
exec(FUNCTIONS, functions)
_OPTIONS = {"iterations": 60, "depth": 3, "learning_rate": 0.2, "verbose": 0, "thread_count": 1, "random_seed": 0}
_OPTIONS |= {"allow_writing_files": False, "cat_features": ["shop"]}


@cache
def trained(kind):
    if kind == "quantiles":
        model = catboost.CatBoostRegressor(loss_function="MultiQuantile:alpha=0.1,0.5,0.9", **_OPTIONS)
        return model.fit(SEEN[INPUTS], SEEN.sold)
    if kind == "tags":
        return catboost.CatBoostClassifier(loss_function="MultiLogloss", **_OPTIONS).fit(SEEN[INPUTS], SEEN[LABELS])
    return catboost.CatBoostRanker(**_OPTIONS).fit(SEEN[INPUTS], SEEN.grade, group_id=SEEN["query"])


#: For each kind: the columns of its data beside the inputs, and its settings.
KINDS = {
    "quantiles": (["sold"], {"outputs": ["p10", "p50", "p90"], "prediction": "p50", "target": "sold"}),
    "tags": (LABELS, {"target": LABELS}),
    "ranker": (["query", "grade"], {"target": "grade"}),
    "both": (["sold", "returned"], {"outputs": ["sold", "returned"], "target": ["sold", "returned"]}),
    "described": (["sold"], {"prediction": "forecast", "target": "sold"}),
    "chances": (["tags"], {"multilabel": True, "target": "tags"}),
    "flags": (LABELS, {"multilabel": True, "target": LABELS}),
}


def install(project, kind, name="m", data="d", **settings):
    extra, own = KINDS[kind]
    project.data(ROWS[INPUTS + extra], data)
    if kind in functions:
        project.write("own.py", FUNCTIONS)
        project.settings["models"][name] = {"function": f"own:{kind}", "inputs": INPUTS, **own, **settings}
    else:
        project.model(trained(kind), name, **own | settings)
    return project


def install_language_model(project, server, name="m", data="d", **settings):
    """It tells spam from ham, or with `outputs` gives the last word and a field that is mostly empty."""
    project.data(TEXTS, data)
    own = settings if "outputs" in settings else {"labels": ["spam", "ham"], "target": "label", **settings}
    project.settings["models"][name] = {"url": server.address, "protocol": "openai", "model": "small"}
    project.settings["models"][name] |= {"prompt": "{text}", **own}
    if "outputs" in settings:
        server.chats(lambda text: json.dumps({"amount": int(text.split()[-1]), "quote": text if "1" in text else None}))
    else:
        server.chats(lambda text: "spam" if "buy" in text else "ham")
    return project
