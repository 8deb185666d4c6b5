"""Images. A cell holds only where one is and what has been done to it, so a table stays small until it is scored."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.data import columns
from mlbehave.data.retouching import THEN, Pixels, Span, retouched
from mlbehave.errors import CannotJudge, in_a_line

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
