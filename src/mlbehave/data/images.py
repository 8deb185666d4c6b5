"""Image data. A cell holds only an image's place and the changes to it, so pixels exist only inside a batch."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa

from mlbehave import sensitive, words
from mlbehave.data import columns, decoding
from mlbehave.data.columnar import HeldTable
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.settings import DataSettings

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


IMAGE_ENDINGS = ".png", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".tif", ".tiff", ".webp"
THUMBNAIL = 96
#: For the size of a batch.
LEAST_PIXELS, USUAL_PIXELS = 10_000, 1_000_000


@dataclass(frozen=True, eq=False)
class Gallery:
    """Paths start from one of the `folders`, and with `fence` may not leave that. `#12` is the twelfth of `arrays`."""

    folders: tuple[Path, ...] = ()
    fence: Path | None = None
    arrays: Any = None
    span: Span | None = None

    def open(self, cell: str) -> Pixels:
        place, *changes = cell.split(THEN)
        if (
            self.arrays is not None
            and place[:1] == "#"
            and place[1:].isdigit()
            and 0 < int(place[1:]) <= len(self.arrays)
        ):
            pixels = np.array(self.arrays[int(place[1:]) - 1])
        else:
            pixels = self._read(place)
        return retouched(pixels, changes, self._span_of(pixels)) if changes else pixels

    def _span_of(self, pixels: Pixels) -> Span:
        return self.span or (0, np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else float(pixels.max()))

    def _read(self, place: str) -> Pixels:
        from PIL import Image, ImageOps

        tried = [folder / place.strip().replace("\\", "/") for folder in self.folders]
        if self.fence:
            tried = [each for each in tried if each.resolve().is_relative_to(self.fence)]
        if (path := next(filter(Path.is_file, tried), None)) is None:
            raise _no_image(place, "is no file in the project." if self.fence else "is no file.")
        try:
            with Image.open(path, formats=["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"]) as stored:
                image = ImageOps.exif_transpose(stored)  # As the camera was held.
                if image.has_transparency_data and image.mode != "I;16":
                    laid = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
                    image = laid.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
                is_grey = image.mode in ("L", "I", "I;16", "F")
                return np.array(image if is_grey else image.convert("L" if image.mode == "1" else "RGB"))
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise _no_image(place, f"cannot be read as an image. {in_a_line(error)}") from error

    def column(self, cells: pd.Series) -> pd.Series:
        """An array for each row."""
        if missing := columns.where_missing(cells):
            raise CannotJudge(f"{words.quoted(cells.name)} has no image in {missing}. Filter such rows out.")
        held = np.empty(len(cells), object)
        for place, (row, cell) in enumerate(cells.items()):
            with _in_row(row, cells.name):
                held[place] = self.open(str(cell))
        return pd.Series(held, cells.index, name=cells.name)

    def contact_sheet(self, lines: list[list[str]]) -> bytes:
        """A small PNG, with a line of images for each list of cells."""
        from PIL import Image, ImageOps

        step = THUMBNAIL + 4
        sheet = Image.new("RGB", (step * len(lines[0]) - 4, step * len(lines) - 4), "white")
        for down, cells in enumerate(lines):
            for across, pixels in enumerate(map(self.open, cells)):
                low, high = self._span_of(pixels)
                levels = ((pixels.astype(float) - low) * 255 / (high - low or 1)).clip(0, 255).astype(np.uint8)
                image = Image.fromarray(levels[..., :3] if levels.shape[2:] >= (3,) else np.atleast_3d(levels)[..., 0])
                how = Image.Resampling.NEAREST if max(image.size) < THUMBNAIL else Image.Resampling.LANCZOS
                sheet.paste(ImageOps.contain(image, (THUMBNAIL, THUMBNAIL), how), (across * step, down * step))
        sheet.quantize(128).save(file := io.BytesIO(), "PNG", optimize=True)
        return file.getvalue()


def _no_image(place: str, problem: str) -> CannotJudge:
    return CannotJudge(f"{sensitive.quoted(place, sensitive.ANY_COLUMN)}, which {problem}")


@contextmanager
def _in_row(row: Any, column: object) -> Iterator[None]:
    try:
        yield
    except CannotJudge as error:
        raise CannotJudge(f"In row {row + 1:,}, {words.quoted(column)} holds {error}") from error


def holds_paths(column: pd.Series) -> bool:
    known: Any = column.cat.categories[:20] if columns.is_text(column) else []
    return len(known) > 0 and all(
        str(each).partition(THEN)[0].strip().lower().endswith(IMAGE_ENDINGS) for each in known
    )


def are_retouched(column: pd.Series) -> bool:
    return holds_paths(column) and THEN in str(column.iloc[0])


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
        decoding.refuse_swelling_archive(settings.path, "Save it with numpy.savez, which does not compress.")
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
