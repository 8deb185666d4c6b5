"""statsmodels' results under the suite for every adapter."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from formats import Saved
from statsmodels.miscmodels.ordinal_model import OrderedModel
from test_conformance import *  # noqa: F403
from zoo import ROWS, SCORE

random = np.random.default_rng(1)
NOISY = SCORE + random.normal(size=len(ROWS))
SEEN = ROWS.astype({"plan": object}).assign(
    y=NOISY,
    flag=NOISY > 1.5,
    won=(NOISY > 1.5) * 1,
    word=np.where(NOISY > 1.5, "approved", "declined"),
    grade=np.select([NOISY < 1, NOISY < 2], [1, 10], 2),
    claims=random.negative_binomial(2, 2 / (2 + np.exp(SCORE / 2))),
)
ALL = "a + np.log1p(b) + C(zone) + plan"
POISSON, BINOMIAL = sm.families.Poisson(), sm.families.Binomial()


def plain(rows):
    return rows.astype({"plan": object})


def constant(rows):
    return sm.add_constant(rows[["a", "b"]], has_constant="add")


def array(rows):
    return sm.add_constant(rows[["a", "b"]].to_numpy(), prepend=False, has_constant="add")


def case(make, labels=(), given=plain, fit="fit", remove_data=False, options=None, **settings):
    """`labels` are in the order of its columns. Of two, it gives only the probability of the second."""

    def save(folder):
        getattr(make(), fit)(**options or {}).save(folder / "m.pkl", remove_data)
        results = sm.load(folder / "m.pkl")

        def answers(rows):
            added = {each: rows[settings[each]].to_numpy() for each in ("offset", "exposure") if each in settings}
            own = np.asarray(results.predict(given(rows), **added), float)
            return np.c_[1 - own, own] if len(labels) == 2 else own

        def most_likely(rows):
            return np.array(labels)[answers(rows).argmax(axis=1)]

        if labels:
            return Saved(str(folder / "m.pkl"), most_likely, answers, list(labels), settings)
        return Saved(str(folder / "m.pkl"), answers, settings=settings)

    return save


RESULTS = {
    "OLS": case(lambda: smf.ols(f"y ~ {ALL}", SEEN)),
    "OLS, stateful terms": case(lambda: smf.ols("y ~ standardize(a) * plan + cr(b, df=3) - 1 + C(zone, Sum)", SEEN)),
    "OLS, pandas categories": case(lambda: smf.ols(f"y ~ {ALL}", SEEN.astype({"plan": "category"}))),
    "OLS, a constant": case(lambda: sm.OLS(SEEN.y, constant(SEEN)), given=constant),
    "OLS, no constant": case(lambda: sm.OLS(SEEN.y, SEEN[["a", "b"]]), given=lambda rows: rows[["a", "b"]]),
    "OLS, no names": case(lambda: sm.OLS(SEEN.y.to_numpy(), array(SEEN)), given=array, inputs=["a", "b"]),
    "OLS, no data": case(lambda: sm.OLS(SEEN.y, constant(SEEN)), given=constant, remove_data=True, inputs=["a", "b"]),
    "OLS, a lasso": case(lambda: smf.ols(f"y ~ {ALL}", SEEN), fit="fit_regularized", options={"alpha": 0.01}),
    "WLS": case(lambda: smf.wls(f"y ~ {ALL}", SEEN, weights=SEEN.b + 1)),
    "GLS": case(lambda: sm.GLS(SEEN.y, constant(SEEN)), given=constant),
    "RLM": case(lambda: smf.rlm(f"y ~ {ALL}", SEEN)),
    "QuantReg": case(lambda: smf.quantreg(f"y ~ {ALL}", SEEN), options={"q": 0.9}),
    "GLM, an offset": case(lambda: smf.glm("claims ~ a + plan", SEEN, family=POISSON, offset=SEEN.b), offset="b"),
    "GLM, an exposure": case(
        lambda: smf.glm("claims ~ a + b + plan", SEEN, family=POISSON, exposure=SEEN.zone),
        remove_data=True,
        exposure="zone",
    ),
    "GLM, 0 and 1": case(lambda: smf.glm(f"won ~ {ALL}", SEEN, family=BINOMIAL), [0, 1]),
    "GLM, flags": case(lambda: smf.glm(f"flag ~ {ALL}", SEEN, family=BINOMIAL), [True, False]),
    "GLM, words": case(lambda: smf.glm(f"word ~ {ALL}", SEEN, family=BINOMIAL), ["declined", "approved"]),
    "GEE": case(lambda: smf.gee("claims ~ a + b", "plan", SEEN, family=POISSON, exposure=SEEN.zone), exposure="zone"),
    "Logit": case(lambda: smf.logit(f"won ~ {ALL}", SEEN), [0, 1]),
    "Logit, flags": case(lambda: sm.Logit(SEEN.flag, constant(SEEN)), [False, True], constant),
    "Probit, an offset": case(lambda: smf.probit("won ~ b + plan", SEEN, offset=SEEN.a), [0, 1], offset="a"),
    "MNLogit": case(lambda: smf.mnlogit("grade ~ a + np.log1p(b) + C(zone)", SEEN), [1, 2, 10]),
    "MNLogit, texts": case(
        lambda: sm.MNLogit(SEEN.grade.astype(str).astype(object), constant(SEEN)), ["1", "10", "2"], constant
    ),
    "OrderedModel": case(
        lambda: OrderedModel(SEEN.grade.astype(pd.CategoricalDtype([1, 10, 2], ordered=True)), SEEN[["a", "b"]]),
        [1, 10, 2],
        lambda rows: rows[["a", "b"]],
    ),
    "Poisson, both": case(
        lambda: sm.Poisson(SEEN.claims, constant(SEEN), offset=SEEN.a, exposure=SEEN.zone),
        given=constant,
        offset="a",
        exposure="zone",
    ),
    "NegativeBinomial": case(lambda: smf.negativebinomial("claims ~ a + b", SEEN, exposure=SEEN.zone), exposure="zone"),
    "NegativeBinomialP": case(lambda: sm.NegativeBinomialP(SEEN.claims, constant(SEEN)), given=constant),
    "GeneralizedPoisson": case(lambda: sm.GeneralizedPoisson.from_formula(f"claims ~ {ALL}", SEEN)),
}


@pytest.fixture(scope="module", params=RESULTS)
def model(request, tmp_path_factory):
    return RESULTS[request.param](tmp_path_factory.mktemp("model"))
