"""Opening a dataset: which reader a file, folder, URL, query or DataFrame gets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mlbehave import words
from mlbehave.data import decoding
from mlbehave.data.columnar import FrameTable, feather_table
from mlbehave.data.delta import delta_table, is_delta
from mlbehave.data.excel import SheetTable
from mlbehave.data.images import IMAGE_ENDINGS, array_table, folder_table
from mlbehave.data.parquet import PARQUET_ENDINGS, ParquetTable
from mlbehave.data.queries import QueryTable, names_a_database
from mlbehave.data.table import Table
from mlbehave.data.text_files import CsvTable, JsonTable
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import files_in
from mlbehave.settings import DataSettings, redacted_url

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


def open_table(settings: DataSettings, root: Path = Path()) -> Table:
    """Open a data set. The path of a SQLite file starts at `root`."""
    try:
        table = _reader(settings, root)(settings)
    except MemoryError as error:
        raise decoding.too_large_error(settings.path.name or settings.name) from error
    table.apply_settings(settings)
    return table


def is_known_by_rows(settings: DataSettings) -> bool:
    """Whether its fingerprint is that of its rows, because its database or folder holds much else."""
    return settings.in_memory is None and bool(settings.sql or names_a_database(settings) or is_delta(settings))


def digest_rows(settings: DataSettings, root: Path) -> str:
    """Return the hash of the rows that a query or a Delta table has now."""
    if not is_known_by_rows(settings):
        raise CannotJudge("It is gone, or is no longer a query or a Delta table.")
    return open_table(settings, root).digest()


def _reader(settings: DataSettings, root: Path) -> Reader:
    if settings.in_memory is not None:
        return FrameTable
    if names_a_database(settings):
        raise CannotJudge(
            f"{redacted_url(settings.url or settings.path.name)} is a database. Give a query a name in the settings, "
            "under [tool.mlbehave.data.NAME] with `sql` and `connection`."
        )
    if not settings.sql and is_delta(settings):
        return delta_table
    if settings.version is not None:
        raise CannotJudge(f"The data {words.quoted(settings.name)} has a `version`, but is no Delta table.")
    if settings.sql:
        return partial(QueryTable, root=root)
    if settings.url:
        return ParquetTable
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
