"""`mlbehave init`: the settings, steps and first feature file of a new project."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

import mlbehave.steps  # noqa: F401
from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.grammar.gherkin import FEATURE_FILES
from mlbehave.project.project import Project
from mlbehave.project.setup import Setup
from mlbehave.runner.in_process import Layout, with_own_steps
from mlbehave.settings import SETTINGS_FILE, load_settings
from mlbehave.settings.definitions import is_function
from mlbehave.settings.loading import RUNNER
from mlbehave.storage import replacing
from mlbehave.tools import drafting, starters
from mlbehave.tools.commands import new_file, say
from mlbehave.tools.study import Study


def with_entries(text: str, entries: Mapping[str, Mapping[str, Any]], features: str) -> str:
    """`entries` are by section and name. `features` is the folder that behave is to look in."""
    document: Any = tomlkit.parse(text)
    tool = document.setdefault("tool", tomlkit.table(is_super_table=True))
    behave = tool.setdefault("behave", tomlkit.table())
    behave.setdefault("paths", [features])
    if "mlbehave" not in behave.setdefault("runner", RUNNER):
        raise CannotJudge(f'[tool.behave] names another runner. Set runner = "{RUNNER}" there, or use another folder.')
    own = tool.setdefault("mlbehave", {"report": "artifacts/report.html"})
    for section, named in entries.items():
        for name, entry in named.items():
            own.setdefault(section, tomlkit.table(is_super_table=True))[name] = entry
    return tomlkit.dumps(document)


LIBRARY = "import mlbehave.steps  # noqa: F401\n"


#: Words in an error about a setting, and the option that gives that setting here.
_OPTIONS = {
    "`inputs`": "--inputs",
    "missing = ": "--missing",
    "Add what is missing": "--prepare, if a function makes them",
}


def run(model: str, data: str, target: str | None, name: str | None, **more: Any) -> bool:
    root = Path.cwd().resolve()
    try:
        _set_up(root, name or _title(model), _model_entry(root, model, more), _data_entry(root, data, more), target)
    except CannotJudge as error:
        hints = [f"Here, use the option {option}." for cue, option in _OPTIONS.items() if cue in str(error)]
        raise CannotJudge("\n".join([str(error), *hints, "Nothing was written."])) from error
    return True


def _model_entry(root: Path, model: str, more: Mapping[str, Any]) -> dict[str, Any]:
    source = "url" if "://" in model else "function" if is_function(model) and not Path(model).exists() else "path"
    inputs = [name.strip() for each in more["inputs"] for name in each.split(",")]
    entry = {source: _from(root, model) if source == "path" else model, "inputs": inputs, "prepare": more["prepare"]}
    return {key: each for key, each in entry.items() if each}


def _data_entry(root: Path, data: str, more: Mapping[str, Any]) -> dict[str, Any]:
    missing = {} if more["missing"] is None else {"missing": list(filter(None, more["missing"]))}
    return {"path": data if "://" in data else _from(root, data), **missing}


def _set_up(root: Path, name: str, model: dict[str, Any], data: dict[str, Any], target: str | None) -> None:
    """All is tried before anything is written."""
    settings = load_settings(root, {})
    name, data_name = _name(name, settings.models, model, root), _name(_title(data["path"]), settings.data, data, root)
    entries = {
        "models": {} if name in settings.models else {name: model},
        "data": {} if data_name in settings.data else {data_name: data},
    }
    with with_own_steps(root) as layout, closing(Project(load_settings(root, {}, over=entries))) as project:
        setup = Setup(project, data=project.data(data_name), model=project.model(name))
        known = setup.answer.column
        target = setup.column(target) if target else known or starters.true_answer(setup)
        setup, background = starters.givens(replace(setup, truth=None if target == known else target))
        if target and entries["models"]:
            model["target"] = target
            background = [step for step in background if "true answer is in" not in step]
        study = Study(setup)
        feature = drafting.as_feature(
            name, starters.DESCRIPTION, background, map(drafting.as_scenario, starters.first_scenarios(study))
        )
        feature += "\n" + "".join(f"  # {line}".rstrip() + "\n" for line in starters.ideas(study))
    say("Set up:", _written(root, layout, entries, name, feature) or ["Nothing, since all is there already."])
    if target:
        say(f"The true answer is taken to be in {words.quoted(target)}.")
    else:
        say("No column was found to hold the true answer. For rules about quality, set the model's `target`.")
    say("Next, run `behave`. `mlbehave edit` opens an editor for scenarios, and `mlbehave suggest` drafts some.")


def _from(root: Path, typed: str) -> str:
    return shown(Path(os.path.normpath(Path(typed).expanduser().absolute())), root)


def _title(typed: str) -> str:
    stem = typed.partition(":")[2] if is_function(typed) else Path(typed.partition("?")[0]).name.partition(".")[0]
    return (
        " ".join(words.file_name("service" if typed.startswith("http") and "://" in typed else stem).split("-"))
        or "model"
    )


def _name(wanted: str, known: Mapping[str, Any], entry: Mapping[str, Any], root: Path) -> str:
    """That of the same file or function if the settings have it, and else one that is free."""
    for name, each in known.items():
        held = {
            "path": each.path and shown(each.path, root),
            **{key: getattr(each, key, None) for key in ("function", "url")},
        }
        if any(entry.get(key) == value for key, value in held.items() if value):
            options = {key: entry[key] for key in entry.keys() - held.keys()}
            if any(
                getattr(each, key) != (tuple(own) if isinstance(own, list) else own) for key, own in options.items()
            ):
                raise CannotJudge(f"The settings have it already, as {words.quoted(name)}. Set its options there.")
            return name
    numbered = (f"{wanted} {number}" if number > 1 else wanted for number in count(1))
    return next(each for each in numbered if names.look_up(each, known) is None)


def _written(root: Path, layout: Layout, entries: Mapping[str, Any], model: str, feature: str) -> list[str]:
    file, features, done = root / SETTINGS_FILE, layout.folders[0], []
    old = file.read_bytes().decode() if file.exists() else ""
    if (new := with_entries(old, entries, shown(features, root))) != old:
        with replacing(file.resolve()) as draft:
            draft.write_bytes(new.encode())
        done.append(f"{SETTINGS_FILE}{', added to' * bool(old)}")
    if not any(b"mlbehave.steps" in each.read_bytes() for each in layout.steps.glob("*.py")):
        done.append(shown(new_file(layout.steps / "library.py", LIBRARY), root))
    if any(entries.values()) or not any(features.glob(FEATURE_FILES)):
        done.append(shown(new_file(features / f"{words.file_name(model) or 'model'}.feature", feature), root))
    return done
