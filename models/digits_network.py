"""The digit features again, on a network while it is trained: KERAS_BACKEND=jax python -m models.digits_network"""

import keras

from mlbehave.keras import Checks
from models import ROOT, digits


def network() -> keras.Model:
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            layers.Rescaling(1 / 16),
            layers.Conv2D(32, 3, activation="relu"),
            layers.Flatten(),
            layers.Dense(10, "softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    return model


if __name__ == "__main__":
    images, _, labels, _ = digits.split()
    checks = Checks("digit reader", ROOT / "features/digits")
    network().fit(images[..., None], labels, epochs=15, verbose=0, callbacks=[checks])
    print(checks.after)
