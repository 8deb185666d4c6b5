"""Which table may hold which settings, and converting a table to their types."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from mlbehave import names, words
from mlbehave.settings.addresses import is_place
from mlbehave.settings.kinds import DataSettings, GoldenSettings, ModelSettings, Must, ServiceSettings, Settings

RUNNER = "mlbehave.runner:Runner"
SOURCES = "path", "function", "huggingface", "url"
#: A slip in these may put a secret in them, so what they hold is never repeated.
_DISCREET = "url", "token_variable", "token_header", "headers"
#: The annotated type of each setting.
Schema = dict[str, Any]


def _schema(kind: type, *left_out: str) -> Schema:
    settings = (each for each in fields(kind) if isinstance(getattr(each.type, "__metadata__", [None])[-1], Must))
    return {each.name: each.type for each in settings if each.name not in left_out}


class Section(NamedTuple):
    """A table of named entries. An entry needs exactly one setting from each set in `needs`."""

    noun: str
    example: str
    kind: type
    schema: Schema
    needs: list[tuple[str, ...]]


SERVICE = _schema(ServiceSettings)
_RECIPE = _schema(ModelSettings, "path", "huggingface", "url", "trusted", "dates")
_TRANSFORMATION = {key: _schema(ModelSettings)[key] for key in ("function", "inputs", "files", "dates")}
SECTIONS = {
    "models": Section("model", "loans", ModelSettings, _schema(ModelSettings, "fit", "dates") | SERVICE, [SOURCES]),
    "data": Section("data set", "applicants", DataSettings, _schema(DataSettings), [("path",)]),
    "recipes": Section("recipe", "forest", ModelSettings, _RECIPE, [("function",)]),
    "transformations": Section("transformation", "age", ModelSettings, _TRANSFORMATION, [("function",)]),
    "golden_sets": Section("golden set", "release", GoldenSettings, _schema(GoldenSettings), [("model",), ("data",)]),
}
TOP = _schema(Settings) | {
    key: Annotated[
        dict[str, dict[str, Any]], Must(f"one table a {each.noun}, such as [tool.mlbehave.{key}.{each.example}]")
    ]
    for key, each in SECTIONS.items()
}


class Problem(NamedTuple):
    table: str
    key: str
    text: str

    def line_in(self, file: str) -> int | None:
        """The key's first line from the table's heading on."""
        name, lines = re.escape(self.table.rpartition('."')[2].removesuffix('"')), file.splitlines()
        heading = re.compile(rf"""^\s*(\[(.*\.)?["']?{name}["']?\]|["']?{name}["']?\s*=)""")
        key = re.compile(rf"""(^|[\s{{,.])["']?{re.escape(self.key)}["']?\s*[=.\]]""")
        start = next((n for n, line in enumerate(lines) if heading.search(line)), None)
        found = (n for n in range(start or 0, len(lines)) if self.key and key.search(lines[n]))
        return None if (place := next(found, start)) is None else place + 1


def converted(title: str, table: Mapping[str, Any], schema: Schema, root: Path) -> tuple[dict[str, Any], list[Problem]]:
    """Return the table's sound settings in their types, and a problem for each of the others."""

    def as_path(_: type, text: Any) -> Path:
        if not is_place(text):
            raise ValueError
        return root / Path(text).expanduser()

    values, problems = {}, []
    for key, written in table.items():
        if key not in schema:
            problems.append(Problem(title, key, str(names.unknown(f"[{title}] has no setting", key, list(schema)))))
            continue
        must = schema[key].__metadata__[-1]
        with suppress(msgspec.ValidationError):
            value = msgspec.convert(_in_full(key, written), schema[key], dec_hook=as_path)
            if value is not None and must.meet(value):
                values[key] = value
        if key not in values:
            instead = "" if key in _DISCREET or "://" in str(written) else f", not {words.quoted(written)}"
            problems.append(Problem(title, key, f"`{key}` in [{title}] must be {must.be}{instead}."))
    return values, problems


def _in_full(key: str, written: Any) -> Any:
    """Spell out the short forms that some settings allow."""
    match key, written:
        case "report", str():
            return [written]
        case "labels", list() if len(set(map(str, written))) == len(written):
            return _in_full(key, {str(label): label for label in written})
        case "labels", dict():
            return {
                name: _in_full(key, label) if isinstance(label, float) else label for name, label in written.items()
            }
        case _, float():
            return float(written)  # msgspec does not take NumPy's.
        case "missing", list():
            return [str(each) if isinstance(each, int | float) else each for each in written]
    return written
