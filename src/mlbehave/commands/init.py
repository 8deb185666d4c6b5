"""`mlbehave init`"""

import os
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import mlbehave.steps  # noqa: F401
from mlbehave import names, words
from mlbehave.advice import drafting, starting
from mlbehave.advice.study import Study
from mlbehave.commands.shared import new_file, say
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.runner.in_process import with_own_steps
from mlbehave.scenario.project import Project
from mlbehave.scenario.setup import Setup
from mlbehave.settings import SETTINGS_FILE, load_settings
from mlbehave.settings.editing import with_entries
from mlbehave.settings.schema import is_function
from mlbehave.storage import replacing

LIBRARY = "import mlbehave.steps  # noqa: F401\n"


def run(**options: Any) -> bool:
    try:
        return _set_up(**options)
    except CannotJudge as error:
        here = [
            f"For `{key}`, give init the option --{key}."
            for key in ("inputs", "missing")
            if re.search(f"`{key}`|{key} = ", str(error))
        ]
        raise CannotJudge("\n".join([str(error), *here, "Nothing was written."])) from error


def _set_up(
    model: str, data: str, target: str | None, name: str | None, inputs: list[str], missing: list[str] | None
) -> bool:
    """All is tried before anything is written."""
    root, settings = Path.cwd().resolve(), load_settings(Path.cwd().resolve(), {})
    source = "url" if "://" in model else "function" if is_function(model) and not Path(model).exists() else "path"
    own: dict[str, Any] = {source: _from(root, model) if source == "path" else model}
    own |= {"inputs": [name.strip() for each in inputs for name in each.split(",")]} if inputs else {}
    rows: dict[str, Any] = {
        "path": data if "://" in data else _from(root, data),
        **({} if missing is None else {"missing": [each for each in missing if each]}),
    }
    model_name = _name(name or _title(model, source), settings.models, own, root)
    data_name = _name(_title(data, "path"), settings.data, rows, root)
    entries: dict[str, dict[str, Any]] = {"models": {model_name: own}, "data": {data_name: rows}}
    entries = {
        section: {key: each for key, each in found.items() if key not in getattr(settings, section)}
        for section, found in entries.items()
    }
    with with_own_steps(root), closing(Project(load_settings(root, {}, over=entries))) as project:
        setup = Setup(project, data=project.data(data_name), model=project.model(model_name))
        target = setup.column(target) if target else setup.answer.column or starting.true_answer(setup)
        study = Study(replace(setup, truth=target))
        background = [f"Given the model {words.quoted(model_name)}", f"Given the data {words.quoted(data_name)}"]
        if target and entries["models"]:
            own["target"] = target
        elif target and target != setup.answer.column:
            background.append(f"Given the true answer is in {words.quoted(target)}")
        description = ["Say here what the model is for, and what it must not be used for."]
        feature = drafting.as_feature(model_name, description, background, starting.first_scenarios(study))
        feature += "\n" + "".join(f"  # {line}".rstrip() + "\n" for line in starting.ideas(study))
    say("Set up:", _written(root, entries, model_name, feature) or ["Nothing, since all is there already."])
    if target:
        say(f"The true answer is taken to be in {words.quoted(target)}.")
    else:
        say("No column was found to hold the true answer. For rules about quality, set the model's `target`.")
    say("Next, run `behave`. `mlbehave suggest` drafts more scenarios, and `mlbehave steps` lists the sentences.")
    return True


def _from(root: Path, typed: str) -> str:
    return shown(Path(os.path.normpath(Path(typed).expanduser().absolute())), root)


def _title(typed: str, source: str) -> str:
    stem = {"url": "service", "function": typed.partition(":")[2]}.get(source) or Path(
        typed.partition("?")[0]
    ).name.partition(".")[0]
    return " ".join(words.file_name(stem).split("-")) or "model"


def _name(wanted: str, known: Mapping[str, Any], entry: Mapping[str, Any], root: Path) -> str:
    """That of the same file or function if the settings have it, and else one that is free."""
    for name, each in known.items():
        held = {
            "path": each.path and shown(each.path, root),
            **{key: getattr(each, key, None) for key in ("function", "url")},
        }
        if any(entry.get(key) == value for key, value in held.items() if value):
            return name
    numbered = (f"{wanted} {number}" if number > 1 else wanted for number in count(1))
    return next(each for each in numbered if names.look_up(each, known) is None)


def _written(root: Path, entries: Mapping[str, Any], model: str, feature: str) -> list[str]:
    file, done = root / SETTINGS_FILE, []
    old = file.read_bytes().decode() if file.exists() else ""
    new, folder = with_entries(old, entries)
    if new != old:
        with replacing(file.resolve()) as draft:
            draft.write_bytes(new.encode())
        done.append(f"{SETTINGS_FILE}{', added to' * bool(old)}")
    features = root / folder
    steps = next(
        (
            each / "steps"
            for each in (features, *features.parents)
            if each.is_relative_to(root) and (each / "steps").is_dir()
        ),
        root / "steps",
    )
    if not any(b"mlbehave.steps" in each.read_bytes() for each in steps.glob("*.py")):
        done.append(shown(new_file(steps / "library.py", LIBRARY), root))
    if any(entries.values()) or not any(features.glob("**/*.feature")):
        done.append(shown(new_file(features / f"{words.file_name(model) or 'model'}.feature", feature), root))
    return done
