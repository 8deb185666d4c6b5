"""Keras models with several units or heads: named outputs, and several labels a row."""

import keras
import numpy as np
import pandas as pd
import pytest
from keras import Input, Model, layers, ops
from sklearn import metrics
from test_inputs_and_outputs import BINARY_LOGITS, MATCHES, ROWS, X, ending_in, install

from mlbehave.models.tensors import ROWS_AT_ONCE

NAMES = ["toxic", "ad", "spam"]
TAGS = dict(zip(NAMES, (np.random.default_rng(1).random((3, len(X))) > 0.5) * 1, strict=True))


@keras.saving.register_keras_serializable()
class SubclassedHeads(Model):
    def call(self, x):
        return {"toxic": x[:, :1], "ad": x[:, 1:] * 2, "spam": -x[:, :1]}


def heads(as_dictionary, activation=None):
    keras.utils.set_random_seed(0)
    start = Input((2,))
    found = {name: layers.Dense(1, activation, name=None if as_dictionary else name)(start) for name in NAMES}
    return Model(start, found if as_dictionary else list(found.values()))


def answers(model):
    """Return Keras's own answers, with a column for each of NAMES."""
    own = model.predict(X, verbose=0)
    return np.hstack([own[name] for name in NAMES] if isinstance(own, dict) else keras.tree.flatten(own)).reshape(
        len(X), 3
    )


@pytest.mark.parametrize(
    ("make", "loss", "outputs"),
    [
        (lambda: ending_in(layers.Identity(), 3), "mse", NAMES),
        (lambda: ending_in(ops.sigmoid, 3), "binary_crossentropy", NAMES),
        (lambda: ending_in(layers.Reshape((3, 1)), 3), None, NAMES),
        (lambda: ending_in(lambda x: ops.split(x, 3, axis=1), 3), None, NAMES),
        (lambda: ending_in(lambda x: [layers.Dense(1, name="toxic")(x), layers.Dense(2)(x)]), None, NAMES),
        *(
            (make, None, outputs)
            for outputs in (None, NAMES[::-1])
            for make in (lambda: heads(False), lambda: heads(True), SubclassedHeads)
        ),
        (lambda: heads(False, "sigmoid"), ["binary_crossentropy"] * 3, None),
    ],
)
def test_each_output_is_the_librarys_own(project, make, loss, outputs):
    own = answers(model := make())
    rows = ROWS.assign(**{f"own {name}": each for name, each in zip(NAMES, own.T, strict=True)}, **TAGS)
    install(
        project, model, rows, loss, inputs=["a", "b"], target=sorted(NAMES), **{"outputs": outputs} if outputs else {}
    )
    for name, each in zip(NAMES, own.T, strict=True):
        project.judge(f'Then the output "{name}" should match "own {name}" within 0.0001').is_("passed")
        loss = metrics.mean_pinball_loss(TAGS[name], each, alpha=0.2)
        bounds = f"between {loss - 1e-5:.6f} and {loss + 1e-5:.6f}"
        project.judge(f'Then the pinball loss of the output "{name}" at 0.2 should be {bounds}').is_("passed")


@keras.saving.register_keras_serializable()
class NotCompilable(Model):
    def call(self, x):
        return {"toxic": np.array(x)[:, :1] * 3, "ad": x[:, 1:], "spam": -x[:, :1]}


@pytest.mark.parametrize("make", [lambda: heads(True), lambda: heads(False), SubclassedHeads, NotCompilable])
def test_full_batches_keep_each_head_in_its_place(project, make):
    """Those go to the compiled function, which sorts a dictionary."""
    many = np.tile(X, (3 * ROWS_AT_ONCE // len(X), 1))
    own = (model := make())(many)
    own = np.array(own["toxic"] if isinstance(own, dict) else own[0])[:, 0]
    install(project, model, pd.DataFrame(many, columns=["a", "b"]).assign(own=own))
    project.judge(f'Then the output "toxic" {MATCHES}').is_("passed")


@pytest.mark.parametrize(
    ("make", "loss", "settings"),
    [
        (lambda: ending_in(ops.sigmoid, 3), "binary_crossentropy", {"target": NAMES}),
        (lambda: ending_in(layers.Identity(), 3), BINARY_LOGITS, {"labels": NAMES, "target": sorted(NAMES)}),
        (lambda: ending_in(ops.sigmoid, 3), None, {"multilabel": True, "target": NAMES}),
        (lambda: heads(False, "sigmoid"), None, {"multilabel": True, "target": sorted(NAMES)}),
        (lambda: heads(True, "sigmoid"), None, {"multilabel": True, "target": sorted(NAMES)}),
    ],
)
def test_each_label_is_the_librarys_own(project, make, loss, settings):
    own = answers(model := make())
    own = np.array(ops.sigmoid(own)) if loss is BINARY_LOGITS else own
    install(project, model, ROWS.assign(own=own[:, 1], **TAGS), loss, inputs=["a", "b"], **settings)
    project.judge(f'Then the probability of "ad" {MATCHES}').is_("passed")
    assert project.judge('Then the prediction should include "spam"').broken[0] == (own[:, 2] <= 0.5).sum()
    f1 = metrics.f1_score(np.column_stack([*TAGS.values()]), own > 0.5, average="macro")
    project.judge(f"Then the macro F1 should be between {f1 - 1e-6:.7f} and {f1 + 1e-6:.7f}").is_("passed")


@pytest.mark.parametrize(
    ("make", "loss", "settings", "says"),
    [
        (lambda: ending_in(ops.sigmoid, 3), None, {}, "multilabel = true"),
        (lambda: ending_in(ops.softmax, 3), None, {"multilabel": True, "labels": NAMES}, "picks one label a row"),
        (lambda: heads(False), [BINARY_LOGITS] * 3, {"multilabel": True}, "must give one probability"),
        (lambda: heads(True), None, {"outputs": ["x", "y", "z"], "prediction": "x"}, "no sure order"),
        (lambda: heads(True), None, {"target": ["x", "y", "z"], "prediction": "ad"}, "no sure order"),
        (SubclassedHeads, None, {"outputs": ["x", "y", "z"], "prediction": "x"}, "no sure order"),
        (lambda: ending_in(lambda x: [x, {"more": 2 * x}]), None, {}, "nested"),
    ],
)
def test_what_cannot_be_read_soundly(project, make, loss, settings, says):
    (model := make())(X)
    install(project, model, ROWS, loss, **settings).judge("Then the prediction should not be missing").is_(
        "error", says
    )
