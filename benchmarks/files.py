"""Time reading each data format, against pyarrow alone where it reads that: python benchmarks/files.py [ROWS]"""

import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, feather, json, parquet

from features import table
from mlbehave.data.files import open_table
from mlbehave.settings import DataSettings


def every_column(path: Path) -> None:
    found = open_table(DataSettings("", path))
    for name in found.names:
        found.column(name)


def seconds(read: Callable[[Path], object], path: Path) -> float:
    return sorted(timeit.repeat(lambda: read(path), number=1, repeat=5))[2]


def main(count: int) -> None:
    rows = table(count, 1).assign(visits=lambda each: (each.n0 * 100).astype(int))
    files = {
        "plain.csv": (lambda path: rows.to_csv(path, index=False), csv.read_csv),
        "quoted.csv": (lambda path: csv.write_csv(pa.table(rows), path), csv.read_csv),
        "european.csv": (lambda path: rows.to_csv(path, index=False, sep=";", decimal=","), None),
        "rows.jsonl": (lambda path: rows.to_json(path, orient="records", lines=True), json.read_json),
        "rows.parquet": (rows.to_parquet, parquet.read_table),
        "rows.feather": (rows.to_feather, feather.read_table),
        "a twentieth.xlsx": (lambda path: rows[: count // 20].to_excel(path, index=False), None),
    }
    print("| File | pyarrow, s | mlbehave, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, plain) in files.items():
            write(path := Path(folder, name))
            ours, theirs = seconds(every_column, path), plain and seconds(plain, path)
            alone, ratio = (f"{theirs:.2f}", f"{ours / theirs:.1f}") if theirs else ("", "")
            print(f"| {name} | {alone} | {ours:.2f} | {ratio} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
