"""A SQLite file, a PostgreSQL database and a Delta table, which a test fills and names as the data "d"."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
from adbc_driver_postgresql import dbapi
from deltalake import DeltaTable, write_deltalake
from harness import TestProject, scenario

from mlbehave.data.files import open_table
from mlbehave.settings import load_settings

VARIABLE = "SHOP_DATABASE"
GIVEN = 'Given the model "m"', 'And the data "d"'
FEATURE = "Feature: F\n" + scenario("good", *GIVEN, "Then the prediction should be above 0")


@dataclass
class Source:
    project: TestProject

    def name(self, name="d", **settings):
        self.project.configure(data={**self.project.settings["data"], name: settings})
        self.project.save_settings()

    def opened(self):
        return open_table(load_settings(self.project.root, {}).data["d"], self.project.root)


class Database(Source):
    def query(self, sql, name="d", **settings):
        self.name(name, sql=sql, **self.connection, **settings)
        return self

    def holds(self, rows):
        self.execute("drop table if exists t")
        self.insert(rows)
        return self.query("select * from t")

    def delete(self, condition):
        self.execute(f"delete from t where {condition}")

    def change_something_else(self):
        self.execute("create table other as select 1 as a")


class Sqlite(Database):
    @property
    def connection(self):
        return {"connection": "sqlite:///shop.db"}

    def connect(self):
        return closing(sqlite3.connect(self.project.root / "shop.db", isolation_level=None))

    def execute(self, *statements):
        with self.connect() as connection:
            return [connection.execute(each).fetchall() for each in statements][-1]

    def insert(self, rows):
        with self.connect() as connection:
            connection.isolation_level = "DEFERRED"
            rows.to_sql("t", connection, index=False)


@dataclass
class Postgresql(Database):
    address: str

    @property
    def connection(self):
        return {"connection_variable": VARIABLE}

    def execute(self, *statements):
        with dbapi.connect(self.address, autocommit=True) as connection, connection.cursor() as cursor:
            for each in statements:
                cursor.execute(each)
            return cursor.fetchall() if cursor.description else []

    def insert(self, rows):
        with dbapi.connect(self.address, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("t", pa.Table.from_pandas(rows, preserve_index=False))


class Delta(Source):
    @property
    def folder(self):
        return self.project.root / "data/orders"

    def holds(self, rows, mode="overwrite", **options):
        rows = rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False)
        write_deltalake(self.folder, rows, mode=mode, **options)
        self.name(path="data/orders")
        return self

    def delete(self, condition):
        DeltaTable(self.folder).delete(condition)

    def change_something_else(self):
        DeltaTable(self.folder).alter.set_table_description("Orders")
        DeltaTable(self.folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
