"""Imports run one way, as docs/architecture.md draws them."""

import ast

import pytest
from project import REPOSITORY

SOURCE = REPOSITORY / "src/mlbehave"
EVERYWHERE = {"errors", "words", "names", "settings", "fingerprints", "storage", "__version__"}
MAY_USE = {
    "language": set(),
    "settings": set(),
    "data": {"language"},
    "models": {"data"},
    "serving": {"data", "models"},
    "changes": {"language", "data"},
    "scoring": {"data", "models", "serving", "changes"},
    "cluster": {"models", "scoring"},
    "metrics": {"language"},
    "training": {"models"},
    "checks": {"language", "data", "metrics"},
    "scenario": {"language", "data", "models", "serving", "changes", "scoring", "cluster", "training", "checks"},
    "measuring": {"language", "data", "models", "changes", "metrics", "scenario"},
    "rules": {
        "language",
        "data",
        "models",
        "changes",
        "scoring",
        "metrics",
        "training",
        "checks",
        "scenario",
        "measuring",
    },
    "advice": {"language", "data", "models", "changes", "metrics", "checks", "scenario", "measuring", "rules"},
    "reports": {"checks"},
    "release": {"language", "reports"},
    "card": {"checks", "reports", "release"},
    "runner": {"language", "models", "metrics", "scenario", "advice", "reports", "release", "card"},
    "steps": {"language", "data", "changes", "metrics", "checks", "scenario", "rules", "runner"},
    "commands": {"language", "advice", "reports", "release", "card", "scenario", "runner", "steps", "api"},
}


def imported(part):
    for path in (SOURCE / part).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (f"{start}{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("part", sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")))
def test_the_direction_of_imports(part):
    names = list(imported(part))
    assert {name[1] for name in names if name[0] == "mlbehave" and name[1:]} <= MAY_USE[part] | EVERYWHERE | {part}
    libraries = {name[0] for name in names}
    assert ("behave" in libraries) == (part == "runner")
    assert ("distributed" in libraries) == (part == "cluster")
    assert part != "language" or not libraries & {"pandas", "numpy"}
