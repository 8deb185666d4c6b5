"""Carrying out the changes that an image's cell lists. Each keeps the image's size and number type."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from mlbehave import sensitive
from mlbehave.errors import CannotJudge

#: Stands between an image's place and each change to it.
THEN = "\t"
Pixels = npt.NDArray[Any]
Span = tuple[float, float]


def retouched(pixels: Pixels, changes: list[str], span: Span) -> Pixels:
    """A change is its name and then its numbers. `span` runs from black to white."""
    for change in changes:
        name, *numbers = change.split(" ")
        if not is_change(change):
            raise CannotJudge(f"{sensitive.quoted(change, sensitive.ANY_COLUMN)}, which is no image.")
        values = np.clip(_CHANGES[name](pixels, span, *map(float, numbers)), *span)
        pixels = (values if pixels.dtype.kind == "f" or values.dtype == pixels.dtype else values.round()).astype(
            pixels.dtype
        )
    return pixels


def is_change(text: str) -> bool:
    return _CHANGE.fullmatch(text) is not None


def in_words(change: str) -> str:
    """Without its seed."""
    name, *held = change.split(" ")
    first, second, *_ = *map(float, held), 0, 0
    size, towards = abs(first + second), ("right" if first > 0 else "left") if first else "down" if second > 0 else "up"
    said = {
        "rotated": f"rotated {first:g} degrees",
        "shifted": f"shifted {towards} {size:g} px",
        "slid": f"shifted {towards} {size * 100:g}%",
        "tilted": "in another perspective",
        "brightened": f"{size * 100:g}% {'brighter' if first > 0 else 'darker'}",
        "blurred": "blurred",
        "noised": "with noise",
    }
    return said.get(name, name)


def _warped(pixels: Pixels, warp: Callable[..., Any]) -> Pixels:
    """What comes into view has the usual colour of the edge, so that a white page gets no black corners."""
    from PIL import Image

    planes = np.atleast_3d(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32))
    edge = np.median(np.concatenate([planes[0], planes[-1], planes[:, 0], planes[:, -1]]), axis=0).astype(planes.dtype)
    done = [
        warp(Image.fromarray(planes[..., n]), resample=Image.Resampling.BILINEAR, fillcolor=fill.item())
        for n, fill in enumerate(edge)
    ]
    return np.dstack(done).reshape(pixels.shape)


def _rotated(pixels: Pixels, span: Span, degrees: float) -> Pixels:
    return _warped(pixels, lambda image, **how: image.rotate(degrees, **how))


def _shifted(pixels: Pixels, span: Span, right: float, down: float) -> Pixels:
    from PIL import Image

    move = 1, 0, -right, 0, 1, -down
    return _warped(pixels, lambda image, **how: image.transform(image.size, Image.Transform.AFFINE, move, **how))


def _slid(pixels: Pixels, span: Span, right: float, down: float) -> Pixels:
    return _shifted(pixels, span, right * pixels.shape[1], down * pixels.shape[0])


def _in_perspective(pixels: Pixels, span: Span, share: float, seed: float) -> Pixels:
    """Each corner moves by up to that share of the width and of the height."""
    from PIL import Image

    size = np.array(pixels.shape[1::-1])
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    moved = corners + np.random.default_rng(int(seed)).uniform(-share, share, (4, 2)) * size
    equations = [
        line
        for (x, y), (u, v) in zip(moved, corners, strict=True)
        for line in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    terms = np.linalg.solve(equations, corners.ravel()).tolist()
    return _warped(pixels, lambda image, **how: image.transform(image.size, Image.Transform.PERSPECTIVE, terms, **how))


def _blurred(pixels: Pixels, span: Span, radius: float) -> Pixels:
    """Pillow blurs only in 256 levels."""
    from PIL import Image, ImageFilter

    step = (span[1] - span[0] or 1) / 255
    levels = np.atleast_3d((pixels - float(span[0])) / step).round().astype(np.uint8)
    done: Any = [
        Image.fromarray(levels[..., n]).filter(ImageFilter.GaussianBlur(radius)) for n in range(levels.shape[2])
    ]
    return np.asarray(np.dstack(done).reshape(pixels.shape) * step + span[0])


def _noisy(pixels: Pixels, span: Span, share: float, seed: float) -> Pixels:
    return np.asarray(pixels + np.random.default_rng(int(seed)).normal(0, share * (span[1] - span[0]), pixels.shape))


_CHANGES: dict[str, Callable[..., Pixels]] = {
    "rotated": _rotated,
    "mirrored": lambda pixels, span: pixels[:, ::-1],
    "shifted": _shifted,
    "slid": _slid,
    "tilted": _in_perspective,
    "brightened": lambda pixels, span, share: span[0] + (pixels - float(span[0])) * (1 + share),
    "blurred": _blurred,
    "noised": _noisy,
}
_CHANGE = re.compile(rf"({'|'.join(_CHANGES)})( -?\d+(\.\d+)?(e[-+]\d+)?)*")
