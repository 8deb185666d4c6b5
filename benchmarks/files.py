"""Time reading each source of data, against its library alone: python benchmarks/files.py [ROWS] [--databases]

With --databases it times SQLite, PostgreSQL and a Delta table, and needs what tests/with_databases does.
"""

import argparse
import os
import runpy
import sqlite3
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, feather, json, parquet

from features import table
from mlbehave.data.files import is_known_by_rows, open_table
from mlbehave.settings import DataSettings

SERVER, QUERY = Path(__file__).parent.parent / "tests/with_databases/postgresql_server.py", "select * from t"
#: Each data set, with the read of its library alone where there is one.
Sources = Iterator[tuple[DataSettings, Callable[[], object] | None]]


def every_column(settings: DataSettings) -> None:
    found = open_table(settings)
    for name in found.names:
        found.column(name)
    if is_known_by_rows(settings):
        found.digest()


def files(rows: pd.DataFrame, folder: Path) -> Sources:
    formats = {
        "plain.csv": (lambda path: rows.to_csv(path, index=False), csv.read_csv),
        "quoted.csv": (lambda path: csv.write_csv(pa.table(rows), path), csv.read_csv),
        "european.csv": (lambda path: rows.to_csv(path, index=False, sep=";", decimal=","), None),
        "rows.jsonl": (lambda path: rows.to_json(path, orient="records", lines=True), json.read_json),
        "rows.parquet": (rows.to_parquet, parquet.read_table),
        "rows.feather": (rows.to_feather, feather.read_table),
        "a twentieth.xlsx": (lambda path: rows[: len(rows) // 20].to_excel(path, index=False), None),
    }
    for name, (write, plain) in formats.items():
        write(path := folder / name)
        yield DataSettings(name, path), plain and partial(plain, path)


def databases(rows: pd.DataFrame, folder: Path) -> Sources:
    from adbc_driver_postgresql import dbapi
    from deltalake import DeltaTable, write_deltalake

    with closing(sqlite3.connect(file := folder / "rows.db")) as connection:
        rows.to_sql("t", connection, index=False)
        settings = DataSettings("SQLite", sql=QUERY, connection=f"sqlite:///{file}")
        yield settings, lambda: connection.execute(QUERY).fetchall()

    def fetched() -> object:
        with dbapi.connect(address) as server, server.cursor() as cursor:
            cursor.execute(QUERY)
            return cursor.fetch_arrow_table()

    with runpy.run_path(str(SERVER))["running"]() as address:
        with dbapi.connect(address, autocommit=True) as server, server.cursor() as cursor:
            cursor.adbc_ingest("t", pa.table(rows))
        os.environ["BENCHMARK_DATABASE"] = address
        yield DataSettings("PostgreSQL", sql=QUERY, connection_variable="BENCHMARK_DATABASE"), fetched

    write_deltalake(path := folder / "rows", rows, partition_by=["plan"])
    yield DataSettings("Delta table", path), lambda: DeltaTable(path).to_pyarrow_table(engine="datafusion")


def seconds(*reads: Callable[[], object] | None) -> list[float]:
    """Return the median of five times for each read. They take turns, so that a busy machine slows all alike."""
    turns = [[timeit.timeit(read, number=1) if read else 0 for read in reads] for _ in range(5)]
    return [sorted(times)[2] for times in zip(*turns, strict=True)]


def main(count: int, sources: Callable[[pd.DataFrame, Path], Sources]) -> None:
    rows = table(count, 1).assign(visits=lambda each: (each.n0 * 100).astype(int))
    print("| Source | Library alone, s | mlbehave, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for settings, plain in sources(rows, Path(folder)):
            ours, theirs = seconds(partial(every_column, settings), plain)
            alone, ratio = (f"{theirs:.2f}", f"{ours / theirs:.1f}") if theirs else ("", "")
            print(f"| {settings.name} | {alone} | {ours:.2f} | {ratio} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=1_000_000)
    parser.add_argument("--databases", dest="sources", action="store_const", const=databases, default=files)
    options = parser.parse_args()
    main(options.rows, options.sources)
