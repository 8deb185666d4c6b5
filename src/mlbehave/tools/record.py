"""`mlbehave record`: storing recorded values and golden sets."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from behave.model import Status

from mlbehave import names, words
from mlbehave.api import run_with
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.project.golden import Golden, golden_settings, path_of, read_golden
from mlbehave.project.project import Project
from mlbehave.project.records import RecordedValues, Records, file_of, read_records
from mlbehave.project.replay import recorded
from mlbehave.runner.bridge import quoted_texts, recorded_values_of
from mlbehave.runner.configuration import project_settings
from mlbehave.runner.session import NOTHING_RAN, Session, unused_redirects
from mlbehave.settings import GoldenSettings, project_root
from mlbehave.storage import write_json
from mlbehave.tools.commands import redirects, say


class Recording:
    def __init__(self, only_golden: Sequence[str], is_whole: bool) -> None:
        """Unless `is_whole`, a golden set is recorded only if a chosen scenario names it."""
        self._only_golden, self._is_whole = only_golden, is_whole
        #: By feature file and line, for every scenario that may have a recorded value.
        self.ledgers: dict[str, dict[int, RecordedValues]] = {}
        self.golden_sets: dict[GoldenSettings, Golden] = {}
        self._if_nothing_ran = ["No scenario that was chosen has a recorded value or a golden set."]

    def prepare(self, project: Project, session: Session) -> None:
        for settings in self._chosen_golden_sets(project, session):
            try:
                self.golden_sets[settings] = recorded(project, settings)
            except CannotJudge as error:
                raise CannotJudge(f"The golden set {words.quoted(settings.name)}: {error}") from error
            self._if_nothing_ran = unused_redirects(project)
        session.followers.append(partial(self._prepare_feature, project))
        for feature in session.features:
            self._prepare_feature(project, feature)

    def _prepare_feature(self, project: Project, feature: Any) -> None:
        for scenario in (each for each in feature.walk_scenarios() if each.status in (Status.untested, Status.skipped)):
            if self._only_golden:
                scenario.mark_skipped()
                continue
            ledger = recorded_values_of(scenario, project)
            ledger.taken = {}
            of_its_file = self.ledgers.setdefault(project.shown(Path(scenario.filename)), {})
            if any(map(_may_record, scenario.all_steps)):
                of_its_file[scenario.line] = ledger
            else:
                scenario.mark_skipped()

    def _chosen_golden_sets(self, project: Project, session: Session) -> list[GoldenSettings]:
        if self._only_golden:
            return [golden_settings(project.settings, name) for name in self._only_golden]
        steps = (step for each in session.scenarios() if each.should_run(session.config) for step in each.all_steps)
        named = set(map(names.fold, quoted_texts(step for step in steps if "golden" in step.name.lower())))
        return [
            each for name, each in project.settings.golden_sets.items() if self._is_whole or names.fold(name) in named
        ]

    def explained(self, problems: list[str]) -> list[str]:
        return self._if_nothing_ran if problems == [NOTHING_RAN] else problems


def _may_record(step: Any) -> bool:
    """A project's own Then may run any other."""
    return step.step_type == "then" and (
        "recorded value" in " ".join(step.name.lower().split()) or not CATALOGUE.is_built_in("then", step.name)
    )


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
