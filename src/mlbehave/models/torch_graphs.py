"""What the graph of an exported PyTorch program shows: training mode, the mixing of rows, and what its outputs are."""

from collections.abc import Iterator
from typing import Any, Literal

#: What a number comes from: a layer with no activation, one of three activations, or anything else.
Source = Literal["logits", "sigmoid", "softmax", "log_softmax", "other"]
_ACTIVATIONS: dict[str, Source] = {
    "sigmoid": "sigmoid",
    "hardsigmoid": "sigmoid",
    "special_expit": "sigmoid",
    "softmax": "softmax",
    "log_softmax": "log_softmax",
}
_LAYERS = (
    "linear", "bilinear", "addmm", "embedding", "conv1d", "conv2d", "convolution", "batch_norm",
    "native_batch_norm_legit_no_training", "layer_norm", "native_layer_norm",
)  # fmt: skip
#: These are layers too, unless they are given probabilities, of which they may be a weighted average.
_PRODUCTS = "mm", "mv", "bmm", "matmul", "einsum"
#: These hand on the values of their first argument when the model predicts.
_KEEP_VALUES = (
    "alias", "clone", "contiguous", "detach", "dropout", "flatten", "getitem", "reshape", "squeeze", "to", "to_copy",
    "type_as", "unsafe_view", "unsqueeze", "view",
)  # fmt: skip
#: These make logits of logits, and may make probabilities of probabilities, as an ensemble's average does.
_COMBINE = (
    "adaptive_avg_pool2d", "add", "cat", "concat", "div", "mean", "mul", "neg", "rsub", "select", "slice", "stack",
    "sub", "sum",
)  # fmt: skip


def training_operation(program: Any) -> str | None:
    """Return the name of an operation that draws random numbers or uses the statistics of its batch, if any does."""
    graphs = (each.graph for each in program.graph_module.modules() if hasattr(each, "graph"))
    for node in (node for graph in graphs for node in graph.nodes if hasattr(node.target, "_schema")):
        declared = node.target._schema.arguments
        given = {each.name: each.default_value for each in declared} | node.kwargs
        given |= {each.name: value for each, value in zip(declared, node.args, strict=False)}
        is_random = any(tag.name == "nondeterministic_seeded" for tag in node.target.tags)
        is_on = given.get("train", given.get("training", is_random))
        if is_on and given.get("p", given.get("dropout", given.get("dropout_p"))) != 0:
            return _name(node)
    return None


def is_row_by_row(program: Any, rows: Any) -> bool:
    """Tell whether a row's result is sure not to depend on the others. `rows` is the size of the inputs' first axis.

    That holds if each operation is a plain one whose result has a free number of rows, and as its first axis alone.
    """
    for node in (each for each in program.graph.nodes if each.op not in ("placeholder", "output")):
        name, shape = _name(node), getattr(node.meta.get("val"), "shape", ())
        if not shape or str(shape[0]) != str(rows) or not all(isinstance(each, int) for each in shape[1:]):
            return False
        if name in ("softmax", "log_softmax"):
            is_plain = node.args[1] % len(shape) != 0
        elif name == "embedding":
            is_plain = node.args[0].op == "placeholder"
        else:
            is_pointwise = any(tag.name == "pointwise" for tag in getattr(node.target, "tags", ()))
            is_plain = is_pointwise or name in (*_LAYERS, *_KEEP_VALUES, *_COMBINE)
        if not is_plain:
            return False
    return not isinstance(rows, int)


def last_activation(node: Any) -> Source | None:
    """Return the activation that is the last thing done to an output, or None."""
    return _ACTIVATIONS.get(_name(_origin(node)))


def label_count(node: Any) -> int | None:
    """Return among how many columns an output chooses, if it is the index of the greatest."""
    origin = _origin(node)
    is_index = _name(origin) in ("argmax", "max") and not node.meta["val"].dtype.is_floating_point
    shape: Any = origin.args[0].meta["val"].shape if is_index else ()
    return int(shape[1]) if len(shape) == 2 else None


def sources(node: Any) -> set[Source]:
    """Return what an output is made of, looking back through sums, averages and the like."""
    return set(_sources(node, set()))


def _sources(node: Any, seen: set[Any]) -> Iterator[Source]:
    node = _origin(node)
    if node in seen or node.op == "placeholder" or not hasattr(node.meta.get("val", ()), "__len__"):
        return  # An input, a weight or a size.
    seen.add(node)
    if _name(node) in _COMBINE:
        for each in node.all_input_nodes:
            yield from _sources(each, seen)
    elif _name(node) in _PRODUCTS:
        given = {source for each in node.all_input_nodes for source in _sources(each, seen)}
        yield "other" if given & {"sigmoid", "softmax"} else "logits"
    else:
        yield "logits" if _name(node) in _LAYERS else _ACTIVATIONS.get(_name(node), "other")


def _origin(node: Any) -> Any:
    while _name(node) in _KEEP_VALUES:
        node = node.args[0]
    return node


def _name(node: Any) -> str:
    """Return an operation's name without its overload and its marks: `_softmax.default` gives `softmax`."""
    return str(getattr(node.target, "__name__", "")).partition(".")[0].strip("_")
