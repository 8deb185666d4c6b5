"""Settings and -D options that are wrong say so."""

import numpy as np
import pytest

from mlbehave.errors import CannotJudge
from mlbehave.settings import load_settings

MODEL = '[tool.mlbehave.models.loans]\npath = "a.cbm"\n'


def load(project, text, **defines):
    project.write("pyproject.toml", text)
    return load_settings(project.root, defines)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[tool.mlbehave]\nsead = 1", 'Did you mean "seed"'),
        ("[tool.mlbehave]\nseed = -1", "whole number"),
        ("[tool.mlbehave]\nseed = true", "whole number"),
        ("[tool.mlbehave]\nbatch_size = 0", "from 1 up"),
        ('[tool.mlbehave.model.loans]\npath = "a"', 'Did you mean "models"'),
        ('[tool.mlbehave.models]\nloans = "a.cbm"', "one table a model"),
        ("[tool.mlbehave.models.loans]", "either `path`, `function`"),
        (MODEL + 'function = "a:b"', "either `path`, `function`"),
        (MODEL + "treshold = 0.5", 'Did you mean "threshold"'),
        (MODEL + "threshold = 50", "below 1"),
        (MODEL + 'inputs = "income"', "a list"),
        (MODEL + 'inputs = ["a", "a"]', "different columns"),
        (MODEL + "labels = { yes = 1, si = 1 }", "different labels"),
        (MODEL + 'prepare = "models/loans.py"', "package.module:name"),
        ("[tool.mlbehave.data.d]", "needs either `path` or `sql`"),
        ('[tool.mlbehave.data.d]\npath = "a"\nmissing = "NA"', "a list"),
        ('[tool.mlbehave.data.d]\npath = "a"\nencoding = "cyrillic-1"', "name of an encoding"),
        ('[tool.mlbehave.data.d]\npath = "a"\nencoding = "hex"', "name of an encoding"),
        (MODEL + 'ascending = ["low"]', "two or more different"),
        (MODEL + 'ascending = ["low", "low"]', "two or more different"),
        (MODEL + "scale = { points = 600, odds = 50 }", "doubling = 20"),
        (MODEL + "scale = { points = 600, odds = 0, doubling = 20 }", "above 0"),
        (MODEL + "scale = { points = nan, odds = 1, doubling = 20 }", "above 0"),
        (MODEL + "scale = { points = 600, odds = 1, doubling = 20, floor = 300 }", "floor"),
        ("[tool.mlbehave.glossary]\nPD = 3", "definition"),
        (MODEL + "dates = []", "has no setting"),
        (MODEL + 'held = "a"', "has no setting"),
        ("[tool.mlbehave.columns]\nrooms = 3", "column"),
        ("[tool.mlbehave", "pyproject.toml"),
        ("[tool]\nmlbehave = 3", "table"),
    ],
)
def test_bad_settings(project, text, says):
    with pytest.raises(CannotJudge, match=says):
        load(project, text)


def test_every_problem_is_listed(project):
    with pytest.raises(CannotJudge) as raised:
        load(project, MODEL + "treshold = 0.5\ninputs = 3\n[tool.mlbehave.data.d]")
    assert len(str(raised.value).splitlines()) == 3


@pytest.mark.parametrize("name", ["cp1251", "Windows-1250", "Shift_JIS", "UTF-16"])
def test_an_encoding_may_have_any_of_its_names(project, name):
    assert load(project, f'[tool.mlbehave.data.d]\npath = "a"\nencoding = "{name}"').data["d"].encoding == name


def test_labels_may_come_from_numpy(project):
    settings = load_settings(project.root, {}, over={"models": {"m": {"path": "a", "labels": list(np.arange(2.0))}}})
    assert settings.models["m"].labels == {"0.0": 0, "1.0": 1}


def test_an_order_and_a_scale_reach_a_candidate(project):
    text = MODEL + 'ascending = ["a", "b"]\nscale = { points = 600, odds = 50, doubling = 20 }\n'
    text += '[tool.mlbehave.models.new]\npath = "b.cbm"'
    by_name, by_path = (load(project, text, **{"model.loans": each}) for each in ("new", "c.cbm"))
    over = {"models": {"loans": {"scale": {"points": 600.0}}}, "glossary": {"PD": "the probability"}}
    held = load_settings(project.root, {}, over=over, held={"models": {"loans": len}})
    assert held.glossary == {"PD": "the probability"}
    for model in (each.models["loans"] for each in (by_name, by_path, held)):
        assert model.ascending == ("a", "b")
        assert model.scale.points_of([1 / 51, 1 / 101, 0]) == pytest.approx([600, 620, np.inf])


def test_a_redirect_keeps_the_other_settings(project):
    text = '[tool.mlbehave.models."loan approval"]\nfunction = "a:b"\nthreshold = 0.3'
    model = load(project, text, **{"model.Loan_Approval": "/new.cbm", "browser": "x"}).models["loan approval"]
    assert (model.path.name, model.function, model.threshold) == ("new.cbm", None, 0.3)


@pytest.mark.parametrize("key", ["model.laons", "models.loans", "Model.loans", "modle.loans", "model", "data.loans"])
def test_a_mistyped_redirect_would_gate_the_old_model(project, key):
    with pytest.raises(CannotJudge, match="-D"):
        load(project, MODEL, **{key: "new.cbm"})
