"""Which reader opens which file."""

from collections.abc import Callable

from mlbehave import words
from mlbehave.data.columnar import feather_table
from mlbehave.data.frames import FrameTable
from mlbehave.data.image_tables import array_table, folder_table
from mlbehave.data.images import IMAGE_ENDINGS
from mlbehave.data.json_file import JsonTable
from mlbehave.data.parquet import PARQUET_ENDINGS, ParquetTable
from mlbehave.data.table import Table
from mlbehave.data.text_file import TextTable
from mlbehave.data.workbook import SheetTable
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import files_in
from mlbehave.settings import DataSettings

_OF_TEXT = {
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


def open_table(settings: DataSettings) -> Table:
    name = settings.path.name.lower().replace(".parquet.gzip", ".parquet")  # It is packed inside.
    ending, is_packed = f".{name.removesuffix('.gz').rpartition('.')[2]}", name.endswith(".gz")
    reader = (
        FrameTable if settings.held is not None else _folder_table if settings.path.is_dir() else READERS.get(ending)
    )
    if settings.url:
        reader = ParquetTable
    elif reader is None or (is_packed and ending not in _OF_TEXT):
        endings = words.listed(READERS, "or", most=30)
        raise CannotJudge(f"{settings.path.name} is not a data file. Its name must end in {endings}. Text may add .gz.")
    table = reader(settings)
    table.heed(settings)
    return table
