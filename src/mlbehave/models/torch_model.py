"""The adapter for programs from `torch.export` that take one image, or a table: as one tensor, or as several."""

import io
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.models import torch_graphs
from mlbehave.models.answers import softmax
from mlbehave.models.base import Model, as_tensor, library
from mlbehave.models.tensors import ROWS_AT_ONCE, in_batches, in_shape
from mlbehave.settings import ModelSettings

HOW_TO_EXPORT = (
    "PyTorch models are read as exported programs: program = torch.export.export(model.eval(), (example_rows,), "
    'dynamic_shapes=[{0: torch.export.Dim("rows")}]), and then torch.export.save(program, "model.pt2").'
)
IMAGES_AT_ONCE = 64


def is_torch(native: Any) -> bool:
    """Tell whether it is an exported program, or a network that has no `predict` of its own."""
    return not hasattr(native, "predict") and any(each.__module__.startswith("torch.") for each in type(native).__mro__)


def read_program(content: bytes) -> Any:
    return library("torch.export").load(io.BytesIO(content))


class TorchModel(Model):
    """An `ExportedProgram`. Its last operation and its settings tell what its outputs mean."""

    kind = "PyTorch"

    def __init__(self, native: Any, settings: ModelSettings) -> None:
        if type(native).__name__ != "ExportedProgram":
            raise CannotJudge(f"It holds a {type(native).__name__}. {HOW_TO_EXPORT}")
        if operation := torch_graphs.training_operation(native):
            raise CannotJudge(
                f"Its operation {operation} depends on chance or on the other rows, as in training mode. "
                "Call model.eval() before exporting it."
            )
        self.native = native
        nodes = {node.name: node for node in native.graph.nodes}
        self._describe_inputs([nodes.get(each, each) for each in native.graph_signature.user_inputs], settings.inputs)
        self._describe_outputs([nodes.get(each) for each in native.graph_signature.user_outputs], settings)

    def __getstate__(self) -> dict[str, Any]:
        """A program goes to a cluster in its own format."""
        library("torch.export").save(self.native, saved := io.BytesIO())
        return {name: value for name, value in vars(self).items() if name != "_module"} | {"native": saved.getvalue()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, native=read_program(state["native"]))

    @cached_property
    def _module(self) -> Any:
        return self.native.module()

    def _describe_inputs(self, arguments: list[Any], listed: Sequence[str] | None) -> None:
        """`arguments` has a node for each tensor, and the value of each argument that was fixed in exporting."""
        examples = {place: each.meta["val"] for place, each in enumerate(arguments) if hasattr(each, "meta")}
        self._arguments = [None if place in examples else each for place, each in enumerate(arguments)]
        #: By its place among the arguments, each tensor's type and the shape of one row. None is any size.
        self._tensors = {
            place: (each.dtype, tuple(size if isinstance(size, int) else None for size in each.shape[1:]))
            for place, each in examples.items()
        }
        ranks = [each.ndim for each in examples.values()]
        self.reads_one_image = ranks == [4]
        if not (self.reads_one_image or (ranks and set(ranks) <= {1, 2})):
            raise CannotJudge("Its input is neither a table of rows and columns nor one image.")
        self._least, self._most = self._batch_sizes([each.shape[0] for each in examples.values()])
        self.is_pure = torch_graphs.is_row_by_row(self.native, next(iter(examples.values())).shape[0])
        if self.reads_one_image:
            self.forms = [None]
            return
        widths = [(*shape, 1)[0] or len(listed or [""]) for _, shape in self._tensors.values()]
        self._parts = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self.forms = ["number" for _ in range(sum(widths))]
        own = self._argument_names()
        if set(widths) == {1} and own.keys() >= examples.keys():
            named = [own[place] for place in examples]
            are_the_same = {*map(names.normalize, listed or named)} == {*map(names.normalize, named)}
            self.inputs = named if are_the_same else None

    def _argument_names(self) -> dict[int, str]:
        """Return by its place the name of each argument of `forward`, or its key in a dictionary."""
        positional, named = self.native.call_spec.in_spec.unflatten(range(len(self._arguments)))
        declared = self.native.module_call_graph[0].signature.forward_arg_names or ()
        return _keys(dict(zip(declared, positional, strict=False)) | named)

    def _batch_sizes(self, lengths: list[Any]) -> tuple[int, int]:
        """Return the fewest and the most rows that it takes at once."""
        ranges = {str(symbol): (each.lower, each.upper) for symbol, each in self.native.range_constraints.items()}
        lows, highs = zip(*((n, n) if isinstance(n, int) else ranges[str(n)] for n in lengths), strict=True)
        least = int(max(1, *lows))
        if least > min(highs):
            raise CannotJudge("Its inputs differ in length. The first dimension of each must be the rows.")
        return least, int(min(*highs, max(least, IMAGES_AT_ONCE if self.reads_one_image else ROWS_AT_ONCE)))

    def _describe_outputs(self, nodes: list[Any], settings: ModelSettings) -> None:
        widths = list(map(_width, nodes))
        width, says_labels = sum(widths), _says_labels(settings)
        keys = _keys(self.native.call_spec.out_spec.unflatten(range(len(nodes))))
        own = [keys.get(place) if each == 1 else None for place, each in enumerate(widths) for _ in range(each)]
        activations = set() if settings.outputs else set(map(torch_graphs.last_activation, nodes))
        #: What turns its numbers into probabilities. None if they are its answers as they are.
        self._source: torch_graphs.Source | None = None
        if width == 1 and not nodes[0].meta["val"].dtype.is_floating_point:
            count = torch_graphs.label_count(nodes[0])
            self.task, self.labels = ("classification", _labels(count, settings)) if count else (None, None)
        elif settings.multilabel or (width > 1 and activations == {"sigmoid"}):
            self.task, self.is_multilabel = "classification", True
            self._source, self.labels = _source(nodes), None if None in own else own
        elif says_labels or (len(nodes) == 1 and None not in activations and activations):
            if len(nodes) > 1:
                raise CannotJudge("It gives several tensors. To predict labels, it must give one.")
            self.task, self._source, self.labels = "classification", _source(nodes), _labels(width, settings)
        elif max(widths) == 1 or settings.outputs or len(settings.targets) > 1:
            self.task, self.outputs = "regression", own if width > 1 or settings.outputs else None
        else:
            raise CannotJudge(
                f"It gives {width} numbers a row, and does not show what they are. In its settings, name them as "
                "`outputs`. If they are logits, list their `labels`, with multilabel = true if a row can have several."
            )

    def predict(self, rows: pd.DataFrame) -> Any:
        size = self._most if self.reads_one_image else len(rows)  # Images may grow as they are brought to its size.
        values = np.concatenate([self._outputs(rows.iloc[start : start + size]) for start in range(0, len(rows), size)])
        if self.outputs and all(self.outputs):  # The settings may list the same names in another order.
            return pd.DataFrame(values, columns=list(self.outputs), copy=False)
        if self._source is None:
            return values if self.labels is None else np.array(self.labels)[values[:, 0]]
        probabilities = self._probabilities(values)
        return probabilities if self.is_multilabel else pd.DataFrame(probabilities, columns=self.labels, copy=False)

    def _outputs(self, rows: pd.DataFrame) -> Any:
        torch = library("torch")
        run = partial(self._run, torch, self.native.call_spec.in_spec)  # Each costs as much as a small batch.
        try:
            with torch.no_grad():
                return np.hstack(in_batches(run, self._arrays(rows), self._least, self._most))
        except IndexError as error:  # This is how an embedding refuses a code that it has no row for.
            raise ValueError(f"It has no entry for one of these values: {error}") from error

    def _arrays(self, rows: pd.DataFrame) -> list[Any]:
        if self.reads_one_image:
            [(dtype, shape)] = self._tensors.values()
            return [np.stack([_image(each, shape, dtype.is_floating_point) for each in rows.iloc[:, 0]])]
        return [
            as_tensor(rows.iloc[:, part], _in_numpy(dtype)).reshape((len(rows), -1) if shape else -1)
            for (dtype, shape), part in zip(self._tensors.values(), self._parts, strict=True)
        ]

    def _run(self, torch: Any, in_spec: Any, arrays: list[Any]) -> list[Any]:
        arguments = list(self._arguments)
        for (place, (dtype, _)), array in zip(self._tensors.items(), arrays, strict=True):
            # A copy, since a program may write to its inputs.
            arguments[place] = torch.from_numpy(np.array(array, order="C")).to(dtype)
        positional, named = in_spec.unflatten(arguments)
        outputs = torch.utils._pytree.tree_leaves(self._module(*positional, **named))
        if any(len(each) != len(arrays[0]) for each in outputs):
            raise CannotJudge("The first dimension of each of its outputs must be the rows.")
        return [(each.float() if each.is_floating_point() and each.itemsize < 4 else each).numpy() for each in outputs]

    def _probabilities(self, values: Any) -> Any:
        is_separate = self.is_multilabel or values.shape[1] == 1
        if self._source == "logits":
            values = library("scipy.special").expit(values) if is_separate else softmax(values)
        elif self._source == "log_softmax":
            values = np.exp(values)
        if not is_separate and (np.abs(values @ np.ones(values.shape[1], values.dtype) - 1) > 0.02).any():
            raise CannotJudge(
                "Its probabilities do not add up to 1. If a row can have several labels, set `multilabel`."
            )
        return np.c_[1 - values, values] if is_separate and not self.is_multilabel else values


def _says_labels(settings: ModelSettings) -> bool:
    return bool(settings.labels or settings.ascending) or {settings.positive, settings.threshold} != {None}


def _labels(width: int, settings: ModelSettings) -> list[Any]:
    """Return the labels of so many outputs: their indexes, or the values in the settings where those are no indexes."""
    indexes, listed = list(range(max(2, width))), list(settings.labels.values())
    if set(listed) <= set(indexes):
        return indexes
    if len(listed) != len(indexes):
        raise CannotJudge(f"It has outputs for {len(indexes)} labels, but `labels` lists {len(listed)}.")
    if width == 1 and settings.positive == listed[0]:
        raise CannotJudge(
            f"Its one number is about the second of its `labels`, but {words.quoted(listed[0])} is first and "
            'positive. List them the other way round, or number them: labels = { "LABEL" = 1, "OTHER" = 0 }.'
        )
    return listed


def _source(nodes: list[Any]) -> torch_graphs.Source:
    """Return whether these outputs are logits or probabilities, and raise if the graph does not show it."""
    found = {each for node in nodes for each in torch_graphs.sources(node)}
    if len(found) != 1 or "other" in found:
        raise CannotJudge(
            "Its last operations do not show whether it gives logits or probabilities. "
            "Export it with a linear layer, a sigmoid or a softmax at the end."
        )
    return found.pop()


def _width(node: Any) -> int:
    """Return how many numbers an output has for each row."""
    shape = getattr(node and node.meta.get("val"), "shape", ())
    sizes = [each for each in shape[1:] if not isinstance(each, int) or each > 1]
    if not shape or len(sizes) > 1 or not all(isinstance(each, int) for each in sizes):
        raise CannotJudge("Each of its outputs must be a tensor with a number, or a fixed list of them, for each row.")
    return int(sizes[0]) if sizes else 1


def _keys(tree: Any) -> dict[int, str]:
    """Return the key of each leaf that has one, in nested dictionaries and tuples whose leaves are their own places."""
    found: dict[int, str] = {}
    for key, each in tree.items() if isinstance(tree, dict) else ():
        found |= {each: str(key)} if isinstance(each, int) else _keys(each)
    for each in tree if isinstance(tree, tuple | list) else ():
        found |= _keys(each)
    return found


def _in_numpy(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.").replace("bfloat16", "float32")


def _image(pixels: Any, shape: tuple[int | None, ...], takes_floats: bool) -> Any:
    """Return an image in the program's shape. Floats run from 0 to 1, as torchvision's `ToTensor` gives them."""
    planes = in_shape(pixels, shape)
    if not takes_floats:
        return planes.round()
    return planes / np.float32(np.iinfo(pixels.dtype).max) if pixels.dtype.kind == "u" else planes
