"""`mlbehave record`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlbehave import words
from mlbehave.api import run_with
from mlbehave.commands.shared import redirects, say
from mlbehave.runner.recording import Recording
from mlbehave.scenario.records import Records, file_of, read_records
from mlbehave.settings import load_settings, project_root
from mlbehave.storage import write_json

_ABSENT: Any = object()


def run(path: list[Path], tags: list[str], define: list[str]) -> bool:
    root, recording = project_root(Path()), Recording()
    done = run_with(load_settings(root, redirects(define)), path, tags, before=recording.prepare)
    passed = {
        (feature["path"], scenario["line"])
        for feature in done.results["features"]
        for scenario in feature["scenarios"]
        if scenario["verdict"] == "passed"
    }
    if done.results["problems"]:
        say("Nothing was recorded.", recording.explained(done.results["problems"]))
        return False
    # All are read before any is written, so that one which cannot be read stops everything.
    files = {feature: read_records(root, feature) for feature in recording.ledgers}
    for feature, old in files.items():
        ledgers = recording.ledgers[feature]
        new = {
            each.scenario: each.taken if (feature, line) in passed else old.scenarios.get(each.scenario)
            for line, each in ledgers.items()
        }
        _update(root, file_of(feature), old, {name: values for name, values in new.items() if values})
    if not done.passed:
        print(f"\n{done!r}")
        say("Nothing was recorded for the scenarios that did not pass.")
    return done.passed


def _update(root: Path, file: Path, old: Records, new: dict[str, dict[str, Any]]) -> None:
    lines = list(_differences(old.scenarios, new, []))
    if lines:
        write_json(Records(scenarios=new), root / file)
    if lines or new:
        say(f"{file.as_posix()} {'is written' if lines else 'is up to date'}.", lines, most=200)


def _differences(old: Any, new: Any, place: list[str]) -> Iterator[str]:
    old, new = (
        {f"row {n + 1:,}": cell for n, cell in enumerate(each)} if isinstance(each, list) else each
        for each in (old, new)
    )
    if all(isinstance(each, dict) or each is _ABSENT for each in (old, new)):
        then, now = (dict[str, Any]({} if each is _ABSENT else each) for each in (old, new))
        for key in {**then, **now}:
            yield from _differences(then.get(key, _ABSENT), now.get(key, _ABSENT), [*place, key])
    elif old != new:
        before, after = ("(none)" if each is _ABSENT else words.quoted(each) for each in (old, new))
        yield f"{place[0]}: {', '.join(place[1:])}: {before} -> {after}"
