"""Opening a dataset: which reader a file, folder, URL or DataFrame gets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mlbehave import words
from mlbehave.data import decoding
from mlbehave.data.columnar import FrameTable, feather_table
from mlbehave.data.excel import SheetTable
from mlbehave.data.images import IMAGE_ENDINGS, array_table, folder_table
from mlbehave.data.parquet import PARQUET_ENDINGS, ParquetTable
from mlbehave.data.table import Table
from mlbehave.data.text_files import CsvTable, JsonTable
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import files_in
from mlbehave.settings import DataSettings

Reader = Callable[[DataSettings], Table]
_TEXT_READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], CsvTable),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], JsonTable),
}
READERS: dict[str, Reader] = {
    **dict.fromkeys(PARQUET_ENDINGS, ParquetTable),
    **dict.fromkeys([".feather", ".arrow"], feather_table),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], SheetTable),
    **dict.fromkeys([".npz", ".npy"], array_table),
    **_TEXT_READERS,
}


def open_table(settings: DataSettings) -> Table:
    try:
        table = _reader(settings)(settings)
    except MemoryError as error:
        raise decoding.too_large_error(settings.path.name) from error
    table.apply_settings(settings)
    return table


def _reader(settings: DataSettings) -> Reader:
    if settings.url:
        return ParquetTable
    if settings.in_memory is not None:
        return FrameTable
    if (path := settings.path).is_dir():
        files = files_in(path)
        found = {each.suffix.lower() for each in files}
        is_of_images = found.isdisjoint(PARQUET_ENDINGS) and not found.isdisjoint(IMAGE_ENDINGS)
        return partial(folder_table, listed=files) if is_of_images else ParquetTable
    name = path.name.lower().replace(".parquet.gzip", ".parquet")  # It is compressed inside.
    is_compressed = Path(name).suffix in decoding.OPENERS
    ending = Path(decoding.inner_name(path) if is_compressed else name).suffix.lower()
    if reader := (_TEXT_READERS if is_compressed else READERS).get(ending):
        return reader
    endings, compressed = (words.listed(each, "or", most=30) for each in (READERS, decoding.OPENERS))
    raise CannotJudge(f"{path.name} is not a data file. Its name must end in {endings}. Text may add {compressed}.")
