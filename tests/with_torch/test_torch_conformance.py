"""Exported programs under the suite for every adapter. The answers are those of the network before exporting."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from adapters.test_conformance import *  # noqa: F403
from networks import ANY_ROWS, Network, exported, saved, tensor
from torch import nn
from zoo import ROWS

WORDS = ["low", "high", "medium"]


class Columns(Network):
    """One argument a column, of which one is looked up in an embedding."""

    def __init__(self):
        super().__init__(1, torch.sigmoid, inputs=4)
        self.zones = nn.Embedding(31, 2)

    def forward(self, zone, a, b):
        return super().forward(torch.cat([self.zones(zone), torch.stack([a, b], 1)], 1))


def columns(rows):
    if rows.zone.isna().any():
        raise ValueError
    return torch.tensor(rows.zone.to_numpy()), *tensor(rows).T.contiguous()


def case(make, own_labels=(), finish=lambda x: x, given=None, rows=ANY_ROWS, decomposed=False, **settings):
    """Networks that predict a number work in float64, since float32 sums vary with the size of the batch."""
    dtype = torch.float32 if own_labels else torch.float64
    settings |= {} if given else {"inputs": ["a", "b"]}
    given = given or (lambda table: (tensor(table, dtype),))

    def save(folder):
        network = make().to(dtype)
        program = exported(network, *given(ROWS[:7]), rows=rows)

        def answers(table):
            own = finish(network(*given(table))).detach().numpy().reshape(len(table), -1)
            return np.c_[1 - own, own] if own_labels and own.shape[1] == 1 else own

        def predict(table):
            return np.array(own_labels)[answers(table).argmax(axis=1)] if own_labels else answers(table)[:, 0]

        path = saved(program.run_decompositions() if decomposed else program, folder)
        return SimpleNamespace(
            path=path,
            predict=predict,
            probabilities=answers if own_labels else None,
            labels=own_labels,
            settings=settings,
            near=1e-6,
            refused=(),
        )

    return save


def softmax(x):
    return x.softmax(1)


PROGRAMS = {
    "a number": case(lambda: Network(1)),
    "a number, seven rows at once": case(lambda: Network(1, lambda x: x.squeeze(1).exp()), rows=None),
    "a sigmoid": case(lambda: Network(1, torch.sigmoid), [0, 1]),
    "one logit": case(lambda: Network(1), ["no", "yes"], torch.sigmoid, labels=["no", "yes"]),
    "a softmax": case(lambda: Network(3, softmax, nn.Dropout()), [0, 1, 2]),
    "a softmax, decomposed": case(lambda: Network(3, softmax, nn.BatchNorm1d(8)), [0, 1, 2], decomposed=True),
    "a log softmax": case(lambda: Network(3, nn.LogSoftmax(1)), WORDS, torch.exp, labels=WORDS),
    "logits": case(lambda: Network(3), WORDS, softmax, labels=WORDS),
    "logits, 4 to 32 rows at once": case(
        lambda: Network(3), WORDS, softmax, rows={0: torch.export.Dim("some", min=4, max=32)}, labels=WORDS
    ),
    "an argument for each column": case(Columns, [0, 1], given=columns),
}


@pytest.fixture(scope="module", params=PROGRAMS)
def model(request, tmp_path_factory):
    return PROGRAMS[request.param](tmp_path_factory.mktemp("model"))
