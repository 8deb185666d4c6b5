"""Tables of images: a folder of them, or a NumPy file."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mlbehave import words
from mlbehave.data import packing
from mlbehave.data.columnar import HeldTable
from mlbehave.data.images import Gallery
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.settings import DataSettings

#: Any other file in a folder of images counts as one, so that none is skipped unseen.
_BESIDE_IMAGES = (
    ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".xmp", ".yaml", ".yml", ".db", ".ini", ".dvc",
)  # fmt: skip


class ImageTable(HeldTable):
    """Its column `image` holds images for any model."""

    def __init__(self, name: str, cells: list[str], others: dict[str, Any], gallery: Gallery) -> None:
        super().__init__(name, pa.table({"image": pa.array(cells, pa.string()), **others}))
        self.images, self.gallery = frozenset({"image"}), gallery


def folder_table(settings: DataSettings, listed: list[Path]) -> ImageTable:
    """The folder that an image is in gives its `label`."""
    found = (each.relative_to(settings.path) for each in listed)
    files = [
        each for each in found if each.suffix.lower() not in _BESIDE_IMAGES and (each.suffix or len(each.parts) > 1)
    ]
    labels = [each.parts[0] if len(each.parts) > 1 else None for each in files]
    others = {"label": pa.array(labels, pa.string())} if any(labels) else {}
    return ImageTable(settings.name, [each.as_posix() for each in files], others, Gallery((settings.path,)))


def array_table(settings: DataSettings) -> ImageTable:
    """The one array of three or four dimensions holds the images, and each plain one of that length is a column."""
    file = settings.path.name
    try:
        packing.refuse_swelling_archive(settings.path, "Save it with numpy.savez, which does not compress.")
        stored = np.load(settings.path, mmap_mode="r", allow_pickle=False)
        arrays = {"image": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise CannotJudge(f"{file} cannot be read as arrays of numbers or texts. ({in_a_line(error)})") from error
    found = [name for name, each in arrays.items() if each.ndim in (3, 4) and each.dtype.kind in "iuf"]
    if len(found) != 1 or arrays[found[0]].shape[3:] > (4,):
        raise CannotJudge(
            f"{file} must hold one array of images, shaped (images, height, width) or with up to 4 channels last. "
            f"It holds {words.listed((f'{name} {each.shape}' for name, each in arrays.items()), show=str)}."
        )
    images = arrays.pop(found[0])
    others = {name: each.ravel() for name, each in arrays.items() if each.shape in ((len(images),), (len(images), 1))}
    span = None if images.dtype == np.uint8 or not len(images) else (min(0.0, float(images.min())), float(images.max()))
    cells = [f"#{n + 1}" for n in range(len(images))]
    return ImageTable(settings.name, cells, others, Gallery(arrays=images, span=span))
