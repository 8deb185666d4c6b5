"""What the adapters of neural networks share: batches of the size that a graph takes, and images in its shape."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

ROWS_AT_ONCE = 8192
_CHANNELS = 1, 3, 4


def in_batches(run: Callable[[list[Any]], Sequence[Any]], arrays: list[Any], least: int, most: int) -> list[Any]:
    """Run a graph that takes from `least` to `most` rows at once, and return each of its outputs as a table.

    A batch that is too short is filled with copies of its last row.
    """
    count, parts = len(arrays[0]), []
    for start in range(0, count, most):
        size = min(most, count - start)
        rows = slice(start, start + size) if size >= least else start + np.minimum(np.arange(least), size - 1)
        parts.append([each.reshape(max(size, least), -1)[:size] for each in run([each[rows] for each in arrays])])
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def in_shape(pixels: Any, shape: tuple[int | None, ...]) -> Any:
    """Bring an image to the model's size and channels, as `keras.utils.image_dataset_from_directory` does."""
    from PIL import Image

    if len(shape) == 3 and shape[0] in _CHANNELS and (shape[2] or 5) > 4:
        return in_shape(pixels, (*shape[1:], shape[0])).transpose(2, 0, 1)
    planes, (height, width, channels) = np.atleast_3d(pixels).astype(np.float32), (*shape, 1)[:3]
    is_whole = pixels.dtype.kind in "iu"
    if channels == 1 and planes.shape[2] >= 3:
        planes = planes[..., :3] @ (np.array([[19595], [38470], [7471]]) / 65536)  # Pillow's weights for grey.
        planes = (np.floor(planes + 0.5) if is_whole else planes).astype(np.float32)
    elif channels in (3, 4):
        planes = planes.repeat(3, axis=2) if planes.shape[2] == 1 else planes[..., :channels]
        if (channels, planes.shape[2], pixels.dtype) == (4, 3, np.uint8):
            planes = np.dstack([planes, np.full_like(planes[..., 0], 255)])
    if (size := (width or planes.shape[1], height or planes.shape[0])) != planes.shape[1::-1]:
        # Pillow's `resize` smooths an image that it shrinks, which Keras does not.
        how = size, Image.Transform.EXTENT, (0, 0, *planes.shape[1::-1]), Image.Resampling.BILINEAR
        planes = np.dstack([np.asarray(Image.fromarray(each).transform(*how)) for each in planes.transpose(2, 0, 1)])
    return planes if len(shape) == 3 else planes[..., 0]
