"""Every adapter reads several outputs, several labels and rankers as its own library means them."""

import pickle

import cloudpickle
import numpy as np
import pytest
from several_formats import MULTILABEL, OUTPUTS, RANKERS
from sklearn import metrics
from test_exact_sweeps import every_value
from zoo import AMOUNTS, GRADES, QUERIES, ROWS, TAGS

pytestmark = pytest.mark.filterwarnings("ignore")
MORE = 'When "a" is increased by 0.7'
MOVED = ROWS.assign(a=ROWS.a + 0.7)
TREES = "CatBoost", "XGBoost", "LightGBM", "forest", "bagging", "scaled targets"


def saved_as(formats):
    @pytest.fixture(scope="module", params=formats)
    def model(request, tmp_path_factory):
        return formats[request.param](tmp_path_factory.mktemp("model"))

    return model


def of_trees(formats):
    chosen = (name for name in formats if name == "chain" or any(each in name for each in TREES))
    return {name: formats[name] for name in chosen if "linear" not in name}


forecaster, tagger, ranker = saved_as(OUTPUTS), saved_as(MULTILABEL), saved_as(RANKERS)
trees_of_outputs, trees_of_labels = saved_as(of_trees(OUTPUTS)), saved_as(of_trees(MULTILABEL))


def install(project, model, rows, ending="parquet", **settings):
    """The file has its columns in another order than the model's and the settings', and batches are small."""
    project.configure(batch_size=50)
    project.model(model.path, **settings, **model.settings)
    project.data(rows.iloc[:, ::-1], ending=ending)


def assert_value(project, subject, expected, steps=""):
    slack = 1e-5 * expected + 1e-7
    bounds = f"between {max(0, expected - slack):.9f} and {1 if expected == 1 else expected + slack:.9f}"
    project.judge(f"{steps}Then the {subject} should be {bounds}").is_("passed")


def assert_the_same_on_a_worker(project):
    inputs = project.judge("Then there should be one prediction for each row").is_("passed").scenario.setup.model.inputs
    batch, there = inputs.batch(np.arange(len(ROWS)), {}), pickle.loads(cloudpickle.dumps(inputs.predictor))
    assert there.predict_batch(batch, "predict").equals(inputs.predictor.predict_batch(batch, "predict"))


def assert_exact_sweep(project, answer, subject, some):
    """`answer` gives the library's own value of the subject."""
    tried = every_value(-1, 1, ROWS.a[ROWS.a.abs() < 1.5].to_numpy())
    curves = answer(some.loc[some.index.repeat(len(tried))].assign(a=np.tile(tried, len(some)))).reshape(len(some), -1)
    ranges = np.ptp(curves, axis=1)
    judged = project.judge(f'When "a" rises from -1 to 1 / Then the {subject} should not change')
    assert judged.is_("failed", "so this is exact").evidence.measured["worst"] == pytest.approx(ranges.max(), rel=1e-4)
    assert judged.broken[0] == (ranges > 1e-6).sum()


class TestOutputs:
    def install(self, project, model, rows, **more):
        install(project, model, rows.join(AMOUNTS), outputs=list(AMOUNTS), target=list(AMOUNTS)[::-1], **more)

    @pytest.mark.parametrize("ending", ["parquet", "csv"])
    def test_each_is_the_librarys_own(self, project, forecaster, ending):
        own = dict(zip((f"own {name}" for name in AMOUNTS), forecaster.predict(ROWS).T, strict=True))
        self.install(project, forecaster, ROWS.assign(**own), ending=ending, prediction="wait")
        for subject, name in [*((f'output "{name}"', name) for name in AMOUNTS), ("prediction", "wait")]:
            project.judge(f'Then the {subject} should match "own {name}" within 0.0001').is_("passed")

    def test_each_is_measured_against_its_own_target(self, project, forecaster):
        self.install(project, forecaster, ROWS)
        for name, own in zip(AMOUNTS, forecaster.predict(ROWS).T, strict=True):
            expected = metrics.mean_pinball_loss(AMOUNTS[name], own, alpha=0.9)
            assert_value(project, f'pinball loss of the output "{name}" at 0.9', expected)

    def test_a_change_reaches_it(self, project, forecaster):
        self.install(project, forecaster, ROWS)
        moves = np.abs(forecaster.predict(MOVED) - forecaster.predict(ROWS))[:, 1]
        judged = project.judge(f'{MORE} / Then the output "cost" should not change by more than 0.01')
        assert judged.broken[0] == (moves > 0.01).sum() > 0

    def test_it_has_no_reasons(self, project, forecaster):
        self.install(project, forecaster, ROWS, prediction="cost")
        project.judge('Then the top reason should be "a"').is_("error", "reasons")

    def test_it_survives_the_way_to_a_worker(self, project, forecaster):
        self.install(project, forecaster, ROWS, prediction="cost")
        assert_the_same_on_a_worker(project)

    def test_a_sweep_is_exact(self, project, trees_of_outputs):
        self.install(project, trees_of_outputs, some := ROWS[:4])
        project.configure(batch_size=100_000)
        assert_exact_sweep(project, lambda rows: trees_of_outputs.predict(rows)[:, 1], 'output "cost"', some)


class TestLabels:
    def install(self, project, model, rows, **more):
        install(project, model, rows.join(TAGS), labels=list(TAGS), target=list(TAGS)[::-1], **more)

    @pytest.mark.parametrize("ending", ["parquet", "csv"])
    def test_each_is_the_librarys_own(self, project, tagger, ending):
        self.install(project, tagger, ROWS, ending=ending)
        for place, name in enumerate(TAGS):
            judged = project.judge(f'Then the prediction should include "{name}"')
            assert judged.broken == ((tagger.predict(ROWS)[:, place] == 0).sum(), len(ROWS))
            if tagger.probabilities:
                ours = judged.scenario.probabilities(name).to_numpy()
                assert ours == pytest.approx(tagger.probabilities(ROWS)[:, place], abs=tagger.near)

    def test_the_targets_alone_name_the_labels(self, project, tagger):
        install(project, tagger, ROWS.join(TAGS), target=list(TAGS))
        assert_value(project, "macro F1", metrics.f1_score(TAGS, tagger.predict(ROWS) * 1, average="macro"))

    def test_each_is_measured_against_its_own_target(self, project, tagger):
        self.install(project, tagger, ROWS)
        for name, expected in zip(
            TAGS, metrics.recall_score(TAGS, tagger.predict(ROWS) * 1, average=None), strict=True
        ):
            assert_value(project, f'recall of "{name}"', expected)

    def test_a_change_reaches_it(self, project, tagger):
        self.install(project, tagger, ROWS)
        judged = project.judge(f"{MORE} / Then the prediction should not change")
        assert judged.broken[0] == (tagger.predict(MOVED) != tagger.predict(ROWS)).any(axis=1).sum() > 0

    def test_it_has_no_reasons(self, project, tagger):
        self.install(project, tagger, ROWS)
        project.judge('Then the top reason should be "a"').is_("error", "reasons")

    def test_it_survives_the_way_to_a_worker(self, project, tagger):
        self.install(project, tagger, ROWS)
        assert_the_same_on_a_worker(project)

    def test_a_sweep_is_exact(self, project, trees_of_labels):
        self.install(project, trees_of_labels, some := ROWS[:4])
        project.configure(batch_size=100_000)
        assert_exact_sweep(project, lambda rows: trees_of_labels.probabilities(rows)[:, 1], 'probability of "ad"', some)
        tried = every_value(-1, 1, ROWS.a.to_numpy())
        sets = trees_of_labels.predict(some.loc[some.index.repeat(len(tried))].assign(a=np.tile(tried, len(some))))
        changes = np.diff(sets.reshape(len(some), len(tried), -1), axis=1).any(axis=(1, 2))
        judged = project.judge('When "a" rises from -1 to 1 / Then the prediction should not change')
        assert judged.broken[0] == changes.sum() > 0


class TestRankers:
    RANKED = 'Given rows are ranked within each "query" / '

    def install(self, project, model, rows):
        rows = rows.join(ROWS[[]].assign(query=QUERIES, grade=GRADES, own=model.predict(ROWS)))
        install(project, model, rows.sample(frac=1, random_state=0), target="grade")

    def test_its_scores_are_the_librarys_own(self, project, ranker):
        self.install(project, ranker, ROWS)
        judged = project.judge(f'{self.RANKED}Then the prediction should match "own"').is_("passed")
        assert judged.scenario.setup.model.inputs.predictor.model.is_ranker

    def test_ndcg(self, project, ranker):
        self.install(project, ranker, ROWS)
        expected = metrics.ndcg_score(GRADES.reshape(-1, 10), ranker.predict(ROWS).reshape(-1, 10), k=5)
        assert_value(project, "NDCG at 5", expected, self.RANKED)

    def test_a_sweep_is_exact(self, project, ranker):
        self.install(project, ranker, some := ROWS[:4])
        project.configure(batch_size=100_000)
        assert_exact_sweep(project, ranker.predict, "prediction", some)
