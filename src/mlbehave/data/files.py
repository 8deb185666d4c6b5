"""Which reader opens which file."""

from collections.abc import Callable
from pathlib import Path

from mlbehave import words
from mlbehave.data import decoding
from mlbehave.data.columnar import FrameTable, feather_table
from mlbehave.data.csv_file import TextTable
from mlbehave.data.decoding import too_large
from mlbehave.data.excel import SheetTable
from mlbehave.data.images import IMAGE_ENDINGS, array_table, folder_table
from mlbehave.data.json_file import JsonTable
from mlbehave.data.parquet import PARQUET_ENDINGS, ParquetTable
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import files_in
from mlbehave.settings import DataSettings

_OF_TEXT: dict[str, Callable[[DataSettings], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], TextTable),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], JsonTable),
}
READERS: dict[str, Callable[[DataSettings], Table]] = {
    **dict.fromkeys(PARQUET_ENDINGS, ParquetTable),
    **dict.fromkeys([".feather", ".arrow"], feather_table),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], SheetTable),
    **dict.fromkeys([".npz", ".npy"], array_table),
    **_OF_TEXT,
}


def _folder_table(settings: DataSettings) -> Table:
    files = files_in(settings.path)
    endings = {each.suffix.lower() for each in files}
    is_of_images = endings.isdisjoint(PARQUET_ENDINGS) and not endings.isdisjoint(IMAGE_ENDINGS)
    return folder_table(settings, files) if is_of_images else ParquetTable(settings)


def _reader(path: Path) -> Callable[[DataSettings], Table]:
    name = path.name.lower().replace(".parquet.gzip", ".parquet")  # It is compressed inside.
    is_packed = Path(name).suffix in decoding.OPENERS
    ending = Path(decoding.inner_name(path) if is_packed else name).suffix.lower()
    if reader := (_OF_TEXT if is_packed else READERS).get(ending):
        return reader
    endings, packed = (words.listed(each, "or", most=30) for each in (READERS, decoding.OPENERS))
    raise CannotJudge(f"{path.name} is not a data file. Its name must end in {endings}. Text may add {packed}.")


def open_table(settings: DataSettings) -> Table:
    try:
        if settings.url:
            table: Table = ParquetTable(settings)
        elif settings.held is not None:
            table = FrameTable(settings)
        else:
            table = (_folder_table if settings.path.is_dir() else _reader(settings.path))(settings)
    except MemoryError as error:
        raise too_large(settings.path.name) from error
    table.heed(settings)
    return table
