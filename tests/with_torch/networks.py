"""Small seeded networks, and how to export them."""

import torch
from torch import nn

ANY_ROWS = {0: torch.export.Dim("rows")}


class Network(nn.Module):
    """A hidden layer and a linear one, and then `end`."""

    def __init__(self, width, end=lambda x: x, middle=None, inputs=2):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(inputs, 8), middle or nn.Identity(), nn.Tanh(), nn.Linear(8, width))
        nn.init.normal_(self.layers[-1].weight)
        self.end = end
        self.eval()

    def forward(self, x):
        return self.end(self.layers(x))


def exported(network, *examples, rows=ANY_ROWS):
    """With `rows=None` it takes only as many rows as the examples have."""
    examples = examples or (torch.ones(7, 2),)
    return torch.export.export(network, examples, dynamic_shapes=rows and [rows] * len(examples))


def saved(program, folder):
    torch.export.save(program, folder / "m.pt2")
    return str(folder / "m.pt2")


def tensor(rows, dtype=torch.float32):
    return torch.tensor(rows[["a", "b"]].to_numpy(float), dtype=dtype)
