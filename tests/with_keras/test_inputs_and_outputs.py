"""A Keras model gets the values that the data holds, and its outputs are read as it means them."""

import keras
import numpy as np
import pandas as pd
import pytest
from keras import Input, Model, Sequential, layers, losses, ops

from mlbehave.models.keras_model import KerasModel

X = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32)
ROWS = pd.DataFrame(X, columns=["a", "b"])
BINARY_LOGITS = losses.BinaryCrossentropy(from_logits=True)
MATCHES = 'should match "own" within 0.0001'


@keras.saving.register_keras_serializable()
class Subclassed(Model):
    def __init__(self, squashes=False, **options):
        super().__init__(**options)
        self.squashes, self.dense = squashes, layers.Dense(1)

    def get_config(self):
        return {"squashes": self.squashes}

    def call(self, x):
        return ops.sigmoid(self.dense(x)) if self.squashes else self.dense(x)


@keras.saving.register_keras_serializable()
class LastDigit(Model):
    def call(self, x):
        return ops.mod(x, 10)


def install(project, model, rows, loss=None, **settings):
    if loss:
        model.compile("sgd", loss)
    model.save(project.root / "m.keras")
    project.model("m.keras", **{"inputs": [each for each in rows if each != "own"], **settings})
    project.data(rows)
    return project


def ending_in(ending, units=1):
    keras.utils.set_random_seed(0)
    return Model(start := Input((2,)), ending(layers.Dense(units)(start)))


@pytest.mark.parametrize(
    "ending",
    [
        layers.Activation("sigmoid"),
        ops.sigmoid,
        Sequential([layers.Dense(1, "sigmoid"), layers.Dropout(0.5)]),
        lambda x: layers.Activation("linear", dtype="float32")(layers.Flatten()(layers.Dense(1, "sigmoid")(x))),
        lambda x: {"chance": layers.Dense(1, "sigmoid")(x)},
    ],
)
def test_a_probability_gets_no_second_sigmoid(project, ending):
    own = keras.tree.flatten((model := ending_in(ending)).predict(X, verbose=0))[0][:, 0]
    install(project, model, ROWS.assign(own=own), BINARY_LOGITS).judge(f"Then the probability {MATCHES}").is_("passed")


@pytest.mark.parametrize("loss", [losses.CategoricalCrossentropy(from_logits=True), "binary_crossentropy"])
def test_a_softmax_is_taken_as_it_is_whatever_the_loss(project, loss):
    own = (model := ending_in(layers.Softmax(), 3)).predict(X, verbose=0)[:, 2]
    install(project, model, ROWS.assign(own=own), loss).judge(f"Then the probability of 2 {MATCHES}").is_("passed")


@pytest.mark.parametrize(("squashes", "outcome"), [(False, ["passed"]), (True, ["error", "from_logits=True"])])
def test_logits_from_the_projects_own_code(project, squashes, outcome):
    own = np.array(ops.sigmoid((model := Subclassed(squashes))(X)))[:, 0]
    install(project, model, ROWS.assign(own=own), BINARY_LOGITS).judge(f"Then the probability {MATCHES}").is_(*outcome)


def test_an_average_of_probabilities_is_not_taken_for_logits(project):
    model = ending_in(lambda x: layers.Average()([layers.Dense(1, "sigmoid")(x) for _ in range(2)]))
    install(project, model, ROWS, BINARY_LOGITS).judge("Then the probability should be above 0.5").is_(
        "error", "0 and 1"
    )


def test_one_label_of_several_may_be_scored_by_sigmoids(project):
    own = (model := ending_in(ops.sigmoid, 3)).predict(X, verbose=0).argmax(axis=1)
    install(project, model, ROWS.assign(own=own), "sparse_categorical_crossentropy")
    project.judge('Then the prediction should match "own"').is_("passed")


@pytest.mark.parametrize(
    "ending",
    [
        lambda x: layers.BatchNormalization()(x, training=True),
        lambda x: Sequential([layers.BatchNormalization()])(x, training=True),
        layers.Softmax(axis=0),
        lambda x: x - ops.mean(x, axis=0),
        lambda x: layers.Dense(1, lambda y: y - ops.mean(y))(x),
    ],
)
def test_a_network_that_looks_at_other_rows_is_never_taken_for_pure(ending):
    assert not KerasModel(ending_in(ending)).is_pure
    assert KerasModel(ending_in(Sequential([layers.BatchNormalization(), layers.Dropout(0.5)]))).is_pure


@pytest.mark.parametrize("kind", ["int32", "int64", None])
def test_large_whole_numbers_stay_apart(project, kind):
    ids = 20_000_001 + np.arange(10)
    model = Model(code := Input((1,), dtype=kind), ops.mod(code, 10)) if kind else LastDigit()
    model(ids[:, None])
    install(project, model, pd.DataFrame({"id": ids, "own": ids % 10}))
    project.judge(f"Then the prediction {MATCHES}").is_("passed")


@pytest.mark.parametrize("change", ["is increased by 20%", "is missing", "is set to 5000000000"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_whole_number_input_gets_nothing_else(project, change, is_named):
    visits, spend = Input((1,), dtype="int64", name="visits"), Input((1,), name="spend")
    rows, total = pd.DataFrame({"visits": [1, 2], "spend": 0.5}), ops.cast(visits, "float32")
    model = Model([visits, spend], total + spend) if is_named else Model(visits, total)
    install(project, model, rows if is_named else rows[["visits"]])
    project.judge('When "visits" is increased by 100% / Then the prediction should increase').is_("passed")
    project.judge(f'When "visits" {change} / Then the prediction should not change').is_("error", 'in "visits"')


@pytest.mark.parametrize(
    ("mode", "shape"), [("rgb", (7, 9, 3)), ("grayscale", (30, 5, 1)), ("rgba", (7, 9, 4)), ("rgb", (3, 7, 9))]
)
def test_an_image_is_resized_as_in_a_keras_data_set(project, mode, shape):
    pixels, paths = np.random.default_rng(0).integers(0, 256, (3, 20, 23, 3), np.uint8), ["0.png", "1.png", "2.png"]
    for path, each in zip(paths, pixels, strict=True):
        keras.utils.save_img(project.root / path, each, scale=False)
    loaded = np.array([keras.utils.img_to_array(keras.utils.load_img(project.root / each, mode)) for each in paths])
    is_first = shape[0] == 3
    small = np.array(ops.image.resize(loaded, shape[1:] if is_first else shape[:2]))
    model = Sequential([Input(shape), layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(1)])
    own = model.predict(small.transpose(0, 3, 1, 2) if is_first else small, verbose=0)[:, 0]
    install(project, model, pd.DataFrame({"image": paths, "own": own}))
    project.judge(f"Then the prediction {MATCHES}").is_("passed")
