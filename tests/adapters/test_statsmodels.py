"""What is special to statsmodels: offsets, formulas, dropped rows and reasons."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel

import mlbehave

pytestmark = pytest.mark.filterwarnings("ignore")
random, COUNT = np.random.default_rng(0), 400
POLICIES = pd.DataFrame(
    {
        "age": random.integers(18, 80, COUNT),
        "power": random.lognormal(4, 0.3, COUNT),
        "region": pd.Series(random.choice(["north", "south", "west"], COUNT), dtype=object),
        "member": random.random(COUNT) < 0.4,
        "years": random.uniform(0.1, 3, COUNT),
    }
)
RATE = np.exp(2 - POLICIES.age / 40 + POLICIES.power / 100 + (POLICIES.region == "west"))
POLICIES = POLICIES.assign(claims=random.poisson(RATE * POLICIES.years), log_years=np.log(POLICIES.years))
POISSON, ANY = sm.families.Poisson(), "Then the prediction should not be missing"


def claims(rows=POLICIES, formula="age + np.log(power) + region", **added):
    return smf.glm(f"claims ~ {formula}", rows, family=POISSON, **added).fit()


def assert_answers(project, own, rows=POLICIES, ending="parquet"):
    project.data(rows.assign(own=np.asarray(own)), ending=ending)
    assert project.judge('Then the prediction should match "own" within 0.000000001').is_("passed").broken[1] == len(
        rows
    )


def in_memory(project, results, rows, step):
    project.save_settings()
    project.write("steps/library.py", "import mlbehave.steps\n")
    feature = f'Feature: F\nScenario: S\nGiven the model "m"\nAnd the data "d"\n{step}\n'
    return mlbehave.run(project.write("features/it.feature", feature), models={"m": results}, data={"d": rows})


EXPOSURE, OFFSET = {"exposure": POLICIES.years}, {"offset": POLICIES.log_years}


@pytest.mark.parametrize(
    ("fitted", "settings"),
    [(EXPOSURE, {"exposure": "Years"}), (OFFSET, {"offset": "log_years"}), (OFFSET, {"exposure": "years"})],
)
def test_an_exposure_scales_the_prediction(project, fitted, settings):
    project.model(results := claims(**fitted), **settings)
    assert_answers(project, results.fittedvalues)
    doubled = 'When "years" is multiplied by 2 / And "log_years" is increased by 0.6931472 / Then the prediction should'
    project.judge(f"{doubled} increase by at least 99.9% of its value").is_("passed")
    project.judge(f"{doubled} not increase by more than 100.1% of its value").is_("passed")


@pytest.mark.parametrize(
    ("fitted", "settings", "says"),
    [
        (EXPOSURE, {}, 'fitted with an exposure. Put this in its settings: exposure = "years".'),
        (OFFSET, {}, 'fitted with an offset. Put this in its settings: offset = "log_years".'),
        ({"offset": np.log(POLICIES.power)}, {}, 'exposure = "power"'),
        ({"offset": POLICIES.years / 12}, {}, 'offset = "COLUMN"'),
        (EXPOSURE, {"offset": "years"}, 'exposure = "years"'),
        (OFFSET, {"offset": "years"}, "do not give the offset that it was fitted with"),
        (EXPOSURE, {"exposure": "age"}, "do not give the offset that it was fitted with"),
        (EXPOSURE, {"exposure": "years", "offset": "log_years"}, "fitted with an exposure."),
        (EXPOSURE | OFFSET, {"exposure": "years"}, 'offset = "log_years" and exposure = "years"'),
        (EXPOSURE, {"exposure": "months"}, 'reads "months", which cannot be found'),
        ({}, {"exposure": "years"}, "fitted with no offset or exposure"),
    ],
)
def test_a_missing_or_wrong_offset_is_an_error(project, fitted, settings, says):
    project.model(claims(**fitted), **settings)
    project.data(POLICIES)
    project.judge(ANY).is_("error", says)


@pytest.mark.parametrize("kind", [sm.Poisson, sm.NegativeBinomial, lambda *a, **k: sm.GLM(*a, family=POISSON, **k)])
def test_an_exposure_is_demanded_of_a_model_without_its_data(project, kind):
    results = kind(POLICIES.claims, sm.add_constant(POLICIES[["age"]]), **EXPOSURE).fit()
    results.remove_data()
    project.model(results, inputs=["age"])
    project.data(POLICIES)
    project.judge(ANY).is_("error", 'exposure = "COLUMN"')


def test_another_librarys_model_has_no_exposure(project):
    project.model(lambda rows: rows.age, exposure="years")
    project.data(POLICIES)
    project.judge(ANY).is_("error", "no `offset` or `exposure`")


def test_two_names_for_one_file_keep_their_own_offsets(project):
    project.model(results := claims(**EXPOSURE), exposure="years")
    project.model("artifacts/m.joblib", "yearly", exposure="one year")
    own = results.fittedvalues
    project.data(POLICIES.assign(**{"one year": 1}, own=own, rate=own / POLICIES.years))
    project.judge('Then the prediction should match "own" within 0.000000001').is_("passed")
    project.judge('Given the model "yearly" / Then the prediction should match "rate" within 0.000000001').is_("passed")


@pytest.mark.parametrize(("value", "says"), [(np.nan, "a missing value"), (-1, "-1")])
def test_an_exposure_with_no_logarithm_is_an_error(project, value, says):
    project.model(claims(**EXPOSURE), exposure="years")
    project.data(POLICIES.assign(years=POLICIES.years.mask(POLICIES.index == 6, value)))
    project.judge(ANY).is_("error", says, 'in "years", as in row 7')


@pytest.mark.parametrize("column", ["age", "region", "years"])
def test_rows_with_missing_values_are_never_dropped_or_shifted(project, column):
    rows = POLICIES.assign(**{column: POLICIES[column].mask(POLICIES.index % 9 == 2)})
    results = claims(rows.set_axis([0] * COUNT), exposure=rows.years.to_numpy())
    project.model(results, exposure="years")
    project.data(rows.assign(own=pd.Series(np.asarray(results.fittedvalues), rows.dropna().index)))
    project.judge(ANY).is_("error", f'a missing value in "{column}", as in row 3')
    rule = 'Then the prediction should match "own" within 0.000000001'
    judged = project.judge(f'Given only rows where "{column}" is not missing / {rule}')
    assert judged.broken == (0, len(rows.dropna()))


def test_a_formula_may_fill_missing_values(project):
    rows = POLICIES.assign(power=POLICIES.power.mask(POLICIES.index % 9 == 2))
    project.model(results := claims(rows, "power.fillna(50) + power.isna()"))
    assert_answers(project, results.fittedvalues, rows, "csv")


def test_a_value_outside_a_transformation_is_an_error(project):
    project.model(claims(formula="bs(age, df=4) + np.log(power)"))
    project.data(POLICIES)
    project.judge(f'When "power" is set to -1 / {ANY}').is_("error", 'cannot take -1 in "power"')
    project.judge(f'When "age" is set to 99 / {ANY}').is_("error", 'cannot take 99 in "age"')


@pytest.mark.parametrize(
    "seen",
    [
        POLICIES.astype({"region": pd.CategoricalDtype(["north", "south", "west", "zealand"])}),
        pd.concat([POLICIES, POLICIES[:3].assign(region="zealand", age=np.nan)], ignore_index=True),
    ],
    ids=["an unused category", "only in dropped rows"],
)
def test_a_level_with_no_row_in_the_fit_is_not_taken_for_the_reference(project, seen):
    project.model(claims(seen))
    project.data(POLICIES.assign(region=POLICIES.region.mask(POLICIES.index == 4, "zealand")))
    project.judge(ANY).is_("error", 'cannot take "zealand" in "region", as in row 5')


@pytest.mark.parametrize(
    "formula",
    [
        "member + I(~member):age",
        "C(region, Treatment('west')) * center(age)",
        "C(age // 20) + I(region == 'west')",
        "I(age ** 2) + np.minimum(power, 60)",
        "Q('engine size') + region.str.startswith('n')",
        "started.dt.month",
    ],
)
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_formulas(project, formula, ending):
    started = pd.Timestamp("2024-01-01") + pd.to_timedelta(POLICIES.index, "D")
    rows = POLICIES.assign(**{"engine size": POLICIES.power / 30}, started=started)
    project.model(results := claims(rows, formula))
    assert_answers(project, results.fittedvalues, rows.astype({"age": np.int8}), ending)


@pytest.mark.parametrize("formula", ["region + C(band)", "I(region > 'north') + band"])
def test_pandas_categories_keep_the_order_of_the_fit(project, formula):
    rows = POLICIES.assign(band=POLICIES.age // 20)
    orders = {"region": ["west", "north", "south"], "band": [3, 1, 0, 2]}
    seen = rows.astype({name: pd.CategoricalDtype(order, ordered=True) for name, order in orders.items()})
    project.model(results := claims(seen, formula))
    assert_answers(project, results.fittedvalues, rows, "csv")
    assert_answers(project, results.fittedvalues, rows.astype(dict.fromkeys(orders, "category")))


def test_it_reads_only_the_columns_of_its_formula(project):
    project.model(claims())
    project.data(POLICIES)
    project.judge('When "years" is increased by 1 / Then the prediction should not decrease').is_("error", '"years"')


@pytest.mark.parametrize("term", ["I(age - age.mean())", "np.log(age / np.max(age))", "np.maximum.accumulate(power)"])
def test_a_formula_that_looks_at_other_rows_is_an_error(project, term):
    project.model(claims(formula=term))
    project.data(POLICIES)
    project.judge(ANY).is_("error", "depends on the order of the rows, on the other rows")


def capped(values):
    return np.minimum(values, 60)


def test_a_function_of_the_projects_works_only_in_memory(project):
    results = smf.ols("claims ~ capped(age)", POLICIES).fit()
    rule = 'Then the prediction should match "own" within 0.000000001'
    assert in_memory(project, results, POLICIES.assign(own=results.fittedvalues), rule).passed
    project.model(results)
    project.data(POLICIES)
    project.judge(ANY).is_("error", "Its formula uses a name that the file does not hold")


@pytest.mark.parametrize("term", ["POLICIES.power", "I(age * POLICIES.power)", "I(age * weights)"])
def test_a_term_from_outside_the_rows_is_an_error(project, term):
    weights = POLICIES.power.to_numpy()  # noqa: F841
    run = in_memory(project, smf.ols(f"claims ~ {term}", POLICIES).fit(), POLICIES, ANY)
    assert not run.passed
    assert "reads values from outside its DataFrame" in str(run)


def test_an_ordered_model_from_a_formula(project):
    rows = POLICIES.assign(risk=pd.qcut(POLICIES.claims, 3, ["low", "medium", "high"]))
    results = OrderedModel.from_formula("risk ~ age + region", rows).fit(method="bfgs", disp=0)
    rule = 'Then the probability of "high" should match "own" within 0.000000001'
    assert in_memory(project, results, rows.assign(own=results.predict(rows)[2]), rule).passed


def test_a_binomial_model_of_shares_predicts_a_number(project):
    rows = POLICIES.assign(spared=20)
    project.model(results := smf.glm("claims + spared ~ age", rows, family=sm.families.Binomial()).fit())
    assert_answers(project, results.fittedvalues)


@pytest.mark.parametrize("dtype", [int, float])
def test_the_labels_of_a_multinomial_model_are_the_datas(project, dtype):
    rows = POLICIES.assign(band=(np.digitize(POLICIES.claims, [4, 10]) * 5).astype(dtype))
    project.model(results := smf.mnlogit("band ~ age + years", rows).fit(disp=0), target="band")
    project.data(rows, ending="csv")
    accuracy = np.trace(results.pred_table()) / COUNT
    project.judge(f"Then the accuracy should be between {accuracy - 1e-6:f} and {accuracy + 1e-6:f}").is_("passed")


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: smf.ols("claims ~ age", POLICIES), "not fitted"),
        (lambda: smf.ols("I(claims * np.inf + 1) ~ age", POLICIES).fit(), "its fit failed"),
        (lambda: smf.mixedlm("claims ~ age", POLICIES, groups="region").fit(), "Its class is MixedLM"),
        (lambda: sm.tsa.ARIMA(POLICIES.power).fit(), "Its class is ARIMA"),
        (lambda: sm.OLS(POLICIES.claims, sm.add_constant(POLICIES.age.to_numpy())).fit(), "List its 1 column"),
    ],
)
def test_what_cannot_be_read(project, make, says):
    project.model(make())
    project.data(POLICIES)
    project.judge(ANY).is_("error", says)


def test_reasons_are_the_terms_of_each_column(project):
    project.model(results := claims(formula="age + I(age ** 2) + power", **EXPOSURE), exposure="years")
    weights = results.params
    terms = {
        "age": weights["age"] * POLICIES.age + weights["I(age ** 2)"] * POLICIES.age**2,
        "power": weights["power"] * POLICIES.power,
        "years": POLICIES.log_years,
    }
    pushes = pd.DataFrame(terms) - pd.DataFrame(terms).mean()
    project.data(POLICIES.assign(own=pushes.idxmax(axis=1).where(pushes.max(axis=1) > 0, "no reason")))
    project.judge('Then the top reason should match "own"').is_("passed")
    project.model(claims(formula="age * power"))
    project.judge('Then the top reason should match "own"').is_("error", '"age:power" is made from several inputs')


def test_the_tools(project):
    claims(**EXPOSURE).save(project.write("claims.pkl", b""))
    POLICIES.drop(columns="log_years").to_csv(project.root / "policies.csv", index=False)
    project.mlbehave("init", "claims.pkl", "policies.csv").is_(1, 'exposure = "years"', "--set")
    project.mlbehave("init", "claims.pkl", "policies.csv", "--set", "exposure=years").is_(0, 'taken to be in "claims"')
    project.mlbehave("suggest").is_(0)
    project.mlbehave("check").is_(0)
    verdicts = project.behave().is_(1, "Scenarios:").verdicts
    assert verdicts['Higher "years" raises the prediction'] == verdicts["It beats a guess"] == "passed"
    assert "error" not in verdicts.values()
    assert "GLM" in project.read("artifacts/report.html")
    project.mlbehave("strength").is_(0, "planted faults (100%)")
