"""Golden sets: what a model was given, made of it and answered, as a Parquet file. docs/results.md has the format."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mlbehave import names, words
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.project import records
from mlbehave.project.project import unknown_name
from mlbehave.settings import GoldenSettings, Settings
from mlbehave.storage import as_dataclass, atomic_write, check_version

FORMAT, VERSION = "mlbehave golden set", 1
_KEY = b"mlbehave"


@dataclass(frozen=True)
class Origin:
    """What it was recorded from. A hash is None where there was no file."""

    model: str
    model_sha256: str | None
    prepare: str | None
    prepare_sha256: str | None
    data: str
    data_sha256: str | None
    format: str = FORMAT
    version: int = VERSION


@dataclass(frozen=True)
class GoldenSet:
    origin: Origin
    table: Any

    @classmethod
    def of(cls, origin: Origin, rows: Any, prediction: pd.Series, **parts: pd.DataFrame) -> "GoldenSet":
        """`parts` are the `input`, `feature` and `probability` columns."""
        found = {f"{part}:{name}": column for part, frame in parts.items() for name, column in frame.items()}
        found |= {"prediction": prediction}
        try:
            return cls(origin, pa.table({"row": rows, **{name: pa.array(each) for name, each in found.items()}}))
        except pa.ArrowException as error:
            raise CannotJudge(f"Its columns cannot be stored as Parquet. {describe_error(error)}") from error

    def part(self, name: str) -> Any:
        held = [each for each in self.table.column_names if each.partition(":")[0] == name]
        return self.table.select(held).rename_columns([each.partition(":")[2] for each in held])

    def write(self, path: Path) -> None:
        import pyarrow.parquet as pq

        with atomic_write(path) as draft:
            table = self.table.replace_schema_metadata({_KEY: json.dumps(asdict(self.origin))})
            pq.write_table(table, draft, compression="zstd", write_page_checksum=True)


def golden_settings(settings: Settings, typed: str) -> GoldenSettings:
    if (found := names.look_up(typed, known := settings.golden_sets)) is None:
        raise unknown_name("golden set", typed, known)
    return found


def path_of(golden: GoldenSettings, settings: Settings) -> Path:
    def path(each: GoldenSettings) -> Path:
        return each.path or settings.root / records.FOLDER / "golden" / f"{words.slug(each.name) or 'set'}.parquet"

    if len(twins := [name for name, each in settings.golden_sets.items() if path(each) == path(golden)]) > 1:
        raise CannotJudge(f"The golden sets {words.listed(twins)} would share a file. Give each a `path` of its own.")
    return path(golden)


def read_golden(path: Path, shown: str) -> GoldenSet:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
        about = json.loads((table.schema.metadata or {}).get(_KEY, "null"))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise CannotJudge(
            f"{shown} cannot be read as a golden set. It may be cut short. ({describe_error(error)})"
        ) from error
    golden = GoldenSet(as_dataclass(check_version(about, shown, FORMAT, VERSION, "a golden set"), Origin, shown), table)
    if not ({"row", "prediction"} <= set(table.column_names) and golden.part("input").num_columns):
        raise CannotJudge(
            f"{shown} is damaged: it lacks its rows, inputs or predictions. Delete it, and record it again."
        )
    return golden
