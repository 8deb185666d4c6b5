"""Which settings there are, and what each may hold."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mlbehave import names, words
from mlbehave.settings.addresses import (
    ADDRESS_IN_WORDS,
    CLUSTER_IN_WORDS,
    PLACE_IN_WORDS,
    is_address,
    is_cluster,
    is_place,
)
from mlbehave.settings.kinds import DataSettings, GoldenSettings, ModelSettings

CARD_ENDINGS = {".html": "html", ".htm": "html", ".md": "md", ".markdown": "md"}
RUNNER = "mlbehave.runner:Runner"
PROTOCOLS = "open inference", "mlflow", "json"
#: A slip in these may put a secret in them, so what they hold is never repeated.
_DISCREET = "url", "token_variable", "token_header", "headers"


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_cards(value: Any) -> bool:
    paths = [value] if isinstance(value, str) else value
    return _is_texts(paths) and all(Path(path).suffix.lower() in CARD_ENDINGS for path in paths)


def _is_label(value: object) -> bool:
    return isinstance(value, str | int | float)


def _is_labels(value: Any) -> bool:
    labels = list(value.values()) if isinstance(value, dict) else value
    return isinstance(labels, list) and all(map(_is_label, labels)) and _distinct(labels)


def _is_categories(value: Any) -> bool:
    return isinstance(value, dict) and all(
        each == [] or (isinstance(each, list) and _is_labels(each)) for each in value.values()
    )


def _distinct(values: list[Any]) -> bool:
    return 0 < len(set(map(names.identity, values))) == len(values)


def is_function(value: Any) -> bool:
    parts = value.split(":") if isinstance(value, str) else []
    return len(parts) == 2 and all(word.isidentifier() for part in parts for word in part.split("."))


def _is_tables(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(table, dict) for table in value.values())


def _is_header(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"[\w-]+", name, re.ASCII))


def _is_headers(value: Any) -> bool:
    return isinstance(value, dict) and all(
        _is_header(name)
        and not re.search(r"(?i)authorization|api-?key|token$|secret|cookie", name)
        and isinstance(text, str)
        and text.isascii()
        and text.isprintable()
        for name, text in value.items()
    )


def _whole(least: int, most: int) -> tuple[Callable[[Any], bool], str]:
    return lambda v: type(v) is int and least <= v <= most, f"a whole number from {least} to {most}"


_Schema = dict[str, tuple[Callable[[Any], bool], str]]
_FROM_ZERO = (lambda v: type(v) is int and v >= 0, "a whole number from 0 up")
_FROM_ONE = (lambda v: type(v) is int and v > 0, "a whole number from 1 up")
_FLAG = (lambda v: isinstance(v, bool), "true or false")
_COLUMNS = (_is_texts, "a list of columns")
_PATH = (_is_text, "the path of a file, in quotes")
_FUNCTION = (is_function, 'a function, written "package.module:name"')
TOP: _Schema = {
    "seed": _FROM_ZERO,
    "batch_size": _FROM_ONE,
    "cluster": (is_cluster, CLUSTER_IN_WORDS),
    "locale": (lambda v: isinstance(v, str) and v.isidentifier(), 'a locale of Faker\'s, such as "de_DE"'),
    "report": (_is_cards, "the path of a file that ends in .html or .md, or a list of them"),
    "since": _PATH,
    "show_columns": _COLUMNS,
    "required_approvals": _FROM_ZERO,
    "models": (_is_tables, "one table a model, such as [tool.mlbehave.models.loans]"),
    "data": (_is_tables, "one table a data set, such as [tool.mlbehave.data.applicants]"),
    "recipes": (_is_tables, "one table a recipe, such as [tool.mlbehave.recipes.forest]"),
    "transformations": (_is_tables, "one table a transformation, such as [tool.mlbehave.transformations.age]"),
    "golden_sets": (_is_tables, "one table a golden set, such as [tool.mlbehave.golden_sets.release]"),
    "columns": (lambda v: isinstance(v, dict) and all(map(_is_text, v.values())), 'a table of "name" = "column"'),
}
_MODEL: _Schema = {
    "path": _PATH,
    "function": _FUNCTION,
    "target": (_is_text, "the name of a column"),
    "labels": (_is_labels, "different labels with their names, such as { approved = 1, declined = 0 }, or a list"),
    "positive": (_is_label, "one of the model's labels"),
    "threshold": (lambda v: type(v) is float and 0 < v < 1, "a number above 0 and below 1"),
    "inputs": (lambda v: _is_texts(v) and _distinct(v), "a list of different columns"),
    "prepare": _FUNCTION,
    "images": _COLUMNS,
    "huggingface": (_is_text, 'the name of a model on the hub, such as "owner/name"'),
    "trusted": (_is_texts, "a list of types"),
    "categories": (_is_categories, 'each column with its categories in order, such as { plan = ["free", "team"] }'),
    "files": (_is_texts, "a list of files or folders"),
}
_FIELD = 'the name of a field of the reply, such as "predictions.score"'
SERVICE: _Schema = {
    "protocol": (lambda v: v in PROTOCOLS, words.listed(PROTOCOLS, "or")),
    "request": (lambda v: isinstance(v, dict | list | str), 'a template such as { instances = "$rows" }'),
    "prediction": (lambda v: isinstance(v, str), _FIELD),
    "probabilities": (lambda v: isinstance(v, str), _FIELD),
    "order": (lambda v: isinstance(v, list) and _is_labels(v), "a list of different labels"),
    "features": (lambda v: _is_text(v) or (v and _is_texts(v)), f"{_FIELD}, or a list of them"),
    "token_variable": (
        lambda v: isinstance(v, str) and bool(re.fullmatch(r"[A-Z_][A-Z\d_]*", v)),
        'the name of an environment variable, in capitals, such as "LOANS_TOKEN"',
    ),
    "token_header": (_is_header, 'the name of a header, such as "X-Api-Key"'),
    "token_over_http": _FLAG,
    "headers": (_is_headers, 'a table such as { Host = "loans.example" }. For a secret, use `token_variable`'),
    "certificates": _PATH,
    "batch_size": _FROM_ONE,
    "concurrency": _whole(1, 64),
    "timeout": (lambda v: type(v) in (int, float) and 0 < v <= 3600, "a number of seconds, above 0 and at most 3600"),
    "retries": _whole(0, 10),
}
_GOLDEN: _Schema = {
    "model": (_is_text, "the name of a model"),
    "data": (_is_text, "the name of a data set"),
    "rows": _FROM_ONE,
    "columns": _COLUMNS,
    "path": (lambda v: _is_text(v) and v.endswith(".parquet"), "the path of a file that ends in .parquet"),
}
_DATA: _Schema = {
    "path": (is_place, PLACE_IN_WORDS),
    "missing": (lambda v: isinstance(v, list) and all(map(_is_label, v)), 'a list such as ["NA", "?"]'),
    "text": _COLUMNS,
    "decimal": (lambda v: v in (".", ","), '"." or ","'),
    "day_first": _FLAG,
    "header_row": _FROM_ONE,
    "sheet": (_is_text, "the name of a sheet, in quotes"),
    "encoding": (_is_text, 'the name of an encoding, such as "cp1251"'),
}
_RECIPE: _Schema = {
    **{key: each for key, each in _MODEL.items() if key not in ("path", "huggingface", "trusted")},
    "fit": (lambda v: isinstance(v, dict), "a table of options for `fit`, such as { epochs = 5 }"),
}
_TRANSFORMATION: _Schema = {**{key: _MODEL[key] for key in ("function", "inputs", "files")}, "dates": _COLUMNS}
SOURCES = "path", "function", "huggingface", "url"
#: For each table of named entries: their settings, the sets of which each needs exactly one, and their class.
SECTIONS: dict[str, tuple[_Schema, list[tuple[str, ...]], type]] = {
    "models": ({**_MODEL, "url": (is_address, ADDRESS_IN_WORDS), **SERVICE}, [SOURCES], ModelSettings),
    "data": (_DATA, [("path",)], DataSettings),
    "recipes": (_RECIPE, [("function",)], ModelSettings),
    "transformations": (_TRANSFORMATION, [("function",)], ModelSettings),
    "golden_sets": (_GOLDEN, [("model",), ("data",)], GoldenSettings),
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


def problems_in(title: str, table: Mapping[str, Any], schema: _Schema) -> list[Problem]:
    problems = []
    for key, value in table.items():
        if key not in schema:
            problems.append(Problem(title, key, str(names.unknown(f"[{title}] has no setting", key, list(schema)))))
        elif not schema[key][0](value):
            instead = "" if key in _DISCREET or "://" in str(value) else f", not {words.quoted(value)}"
            problems.append(Problem(title, key, f"`{key}` in [{title}] must be {schema[key][1]}{instead}."))
    return problems
