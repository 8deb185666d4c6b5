"""`mlbehave record`: a run in which steps store their values and golden sets, and do not compare them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mlbehave import names, words
from mlbehave.api import run_with
from mlbehave.checks.golden import recorded
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import display_path
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.project import records
from mlbehave.project.project import Project
from mlbehave.project.records import GoldenSet, RecordedValues, Records
from mlbehave.runner.bridge import quoted_texts, recorded_values_of
from mlbehave.runner.configuration import parse_defines, project_settings
from mlbehave.runner.session import NOTHING_RAN, Session, unused_redirects
from mlbehave.settings import GoldenSettings, Settings, project_root
from mlbehave.storage import write_json
from mlbehave.tools.commands import say

_ABSENT: Any = object()
#: By feature file and line, for every scenario that may have a recorded value.
ValuesByPlace = dict[str, dict[int, RecordedValues]]


def run(path: list[Path], tags: list[str], define: list[str], golden_set: list[str]) -> bool:
    """Write the recorded values and golden sets of the chosen scenarios, and print what changed in each."""
    root = project_root(Path())
    settings = project_settings(root, parse_defines(define))
    golden_sets: dict[GoldenSettings, GoldenSet] = {}
    values: ValuesByPlace = {}
    problems_if_nothing_ran = ["No scenario that was chosen has a recorded value or a golden set."]

    def prepare(project: Project, session: Session) -> None:
        for each in _chosen_golden_sets(session, settings, golden_set, is_whole=not (path or tags)):
            try:
                golden_sets[each] = recorded(project, each)
            except CannotJudge as error:
                raise CannotJudge(f"The golden set {words.quoted(each.name)}: {error}") from error
            problems_if_nothing_ran[:] = unused_redirects(project)
        choose = partial(_choose_scenarios, project, None if golden_set else values)
        session.on_feature_changed.append(choose)
        for feature in session.features:
            choose(feature)

    done = run_with(settings, path, tags, before=prepare)
    problems = done.results["problems"]
    if problems == [NOTHING_RAN]:
        problems = problems_if_nothing_ran
    if problems:
        say("Nothing was recorded.", problems)
        return False
    # All are read before any is written, so that one which cannot be read stops everything.
    old_records = {feature: records.read_records(root, feature) for feature in values}
    _write_golden_sets(root, {records.path_of(each, settings): new for each, new in golden_sets.items()})
    scenarios = ((feature["path"], each) for feature in done.results["features"] for each in feature["scenarios"])
    passed = {(feature, each["line"]) for feature, each in scenarios if each["verdict"] == "passed"}
    for feature, old in old_records.items():
        new = {
            each.scenario: each.taken if (feature, line) in passed else old.scenarios.get(each.scenario)
            for line, each in values[feature].items()
        }
        _write_values(root, records.file_of(feature), old, {name: taken for name, taken in new.items() if taken})
    if done.passed or all(verdict == "passed" for verdict in done.verdicts.values()):
        return True
    print(f"\n{done!r}")
    say("Nothing was recorded for the scenarios that did not pass.")
    return False


def _choose_scenarios(project: Project, values: ValuesByPlace | None, feature: Any) -> None:
    """Make the feature's scenarios collect their `values`, and skip those that have none. With None, skip them all."""
    for scenario in feature.walk_scenarios():
        if scenario.status.name not in ("untested", "skipped"):  # It ran before the hook of a later Rule.
            continue
        if values is not None:
            own = recorded_values_of(scenario, project)
            own.taken = {}
            by_line = values.setdefault(project.display_path(Path(scenario.filename)), {})
            if any(map(_may_record, scenario.all_steps)):
                by_line[scenario.line] = own
                continue
        scenario.mark_skipped()


def _chosen_golden_sets(session: Session, settings: Settings, only: list[str], is_whole: bool) -> list[GoldenSettings]:
    """The golden sets that --golden-set names, or else all for the whole suite, or else those of the chosen steps."""
    if only:
        return [records.golden_settings(settings, name) for name in only]
    steps = (step for each in session.scenarios() if each.should_run(session.config) for step in each.all_steps)
    named = set(map(names.normalize, quoted_texts(step for step in steps if "golden" in step.name.lower())))
    return [each for name, each in settings.golden_sets.items() if is_whole or names.normalize(name) in named]


def _may_record(step: Any) -> bool:
    """Whether the step compares with a recorded value, or is a Then of the project's own, which may run any other."""
    mentions_it = "recorded value" in " ".join(step.name.lower().split())
    return step.step_type == "then" and (mentions_it or not CATALOGUE.is_built_in("then", step.name))


def _write_golden_sets(root: Path, golden_sets: dict[Path, GoldenSet]) -> None:
    try:
        old = {file: records.read_golden(file, display_path(file, root)) for file in golden_sets if file.exists()}
    except CannotJudge as error:
        raise CannotJudge(f"{error}\nNothing was recorded. If that file is of no use, delete it first.") from error
    for file, new in golden_sets.items():
        if changes := list(_golden_changes(old.get(file), new)):
            new.write(file)
        say(f"{display_path(file, root)} {'is written' if changes else 'is up to date'}.", changes)


def _golden_changes(old: GoldenSet | None, new: GoldenSet) -> Iterator[str]:
    if old is None or old.origin != new.origin:
        rows = f"{words.count(new.table.num_rows, 'row')} of {words.quoted(new.origin.data)}"
        sha256 = f", SHA-256 {new.origin.model_sha256[:12]}" if new.origin.model_sha256 else ""
        yield f"It holds {rows}, as answered by {words.quoted(new.origin.model)}{sha256}."
    for part in "row", "input", "feature", "probability", "output", "prediction":
        if old and not old.part(part).to_pandas().equals(new.part(part).to_pandas()):
            yield f"Its {'probabilities' if part == 'probability' else f'{part}s'} have changed."


def _write_values(root: Path, file: Path, old: Records, new: dict[str, dict[str, Any]]) -> None:
    changes = list(_value_changes(old.scenarios, new, []))
    if changes:
        write_json(Records(scenarios=new), root / file)
    if changes or new:
        say(f"{file.as_posix()} {'is written' if changes else 'is up to date'}.", changes, most=200)


def _value_changes(old: Any, new: Any, keys: list[str]) -> Iterator[str]:
    """Yield a line for each value that differs between two nested records. `keys` lead to them."""
    old, new = (
        {f"row {n + 1:,}": cell for n, cell in enumerate(each)} if isinstance(each, list) else each
        for each in (old, new)
    )
    if all(isinstance(each, dict) or each is _ABSENT for each in (old, new)):
        old, new = ({} if each is _ABSENT else each for each in (old, new))
        for key in old | new:
            yield from _value_changes(old.get(key, _ABSENT), new.get(key, _ABSENT), [*keys, key])
    elif old != new:
        before, after = ("(none)" if each is _ABSENT else words.quoted(each) for each in (old, new))
        yield f"{keys[0]}: {', '.join(keys[1:])}: {before} -> {after}"
