"""`mlbehave record`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlbehave import words
from mlbehave.api import run_with
from mlbehave.commands.shared import redirects, say
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.runner.configuration import project_settings
from mlbehave.runner.recording import Recording
from mlbehave.scenario.golden import Golden, path_of, read_golden
from mlbehave.scenario.records import Records, file_of, read_records
from mlbehave.settings import project_root
from mlbehave.storage import write_json

_ABSENT: Any = object()


def run(path: list[Path], tags: list[str], define: list[str], golden_set: list[str]) -> bool:
    root, recording = project_root(Path()), Recording(golden_set, is_whole=not (path or tags))
    settings = project_settings(root, redirects(define))
    done = run_with(settings, path, tags, before=recording.prepare)
    passed = {
        (feature["path"], scenario["line"])
        for feature in done.results["features"]
        for scenario in feature["scenarios"]
        if scenario["verdict"] == "passed"
    }
    if problems := recording.explained(done.results["problems"]):
        say("Nothing was recorded.", problems)
        return False
    # All are read before any is written, so that one which cannot be read stops everything.
    files = {feature: read_records(root, feature) for feature in recording.ledgers}
    golden_sets = {path_of(each, settings): new for each, new in recording.golden_sets.items()}
    try:
        earlier = {file: read_golden(file, shown(file, root)) for file in golden_sets if file.exists()}
    except CannotJudge as error:
        raise CannotJudge(f"{error}\nNothing was recorded. If that file is of no use, delete it first.") from error
    for file, golden in golden_sets.items():
        if changes := list(_changes(earlier.get(file), golden)):
            golden.write(file)
        say(f"{shown(file, root)} {'is written' if changes else 'is up to date'}.", changes)
    for feature, old in files.items():
        ledgers = recording.ledgers[feature]
        new = {
            each.scenario: each.taken if (feature, line) in passed else old.scenarios.get(each.scenario)
            for line, each in ledgers.items()
        }
        _update(root, file_of(feature), old, {name: values for name, values in new.items() if values})
    if is_spoiled := any(verdict != "passed" for verdict in done.verdicts.values()) and not done.passed:
        print(f"\n{done!r}")
        say("Nothing was recorded for the scenarios that did not pass.")
    return not is_spoiled


def _changes(old: Golden | None, new: Golden) -> Iterator[str]:
    if old is None or old.origin != new.origin:
        about = f"{words.count(new.table.num_rows, 'row')} of {words.quoted(new.origin.data)}"
        mark = f", SHA-256 {new.origin.model_sha256[:12]}" if new.origin.model_sha256 else ""
        yield f"It holds {about}, as answered by {words.quoted(new.origin.model)}{mark}."
    for part in ("row", "input", "feature", "probability", "prediction") if old else ():
        if old and not old.part(part).to_pandas().equals(new.part(part).to_pandas()):
            yield f"Its {'probabilities' if part == 'probability' else f'{part}s'} have changed."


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
