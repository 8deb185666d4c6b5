"""`mlbehave init`: the settings, steps and first feature file of a new project."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

import mlbehave.steps  # noqa: F401
from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import display_path
from mlbehave.grammar.gherkin import FEATURE_FILES
from mlbehave.project.project import Project
from mlbehave.project.setup import Setup
from mlbehave.runner.in_process import LocalSession, loaded_session
from mlbehave.settings import RUNNER, SETTINGS_FILE, is_function, load_settings
from mlbehave.storage import atomic_write, numbered
from mlbehave.tools.commands import new_file, say
from mlbehave.tools.discovery import find_target, missing_settings, with_queries
from mlbehave.tools.drafts import FEW_ROWS, NEW_DESCRIPTION, Draft, feature_text, starters, unasked, with_background
from mlbehave.tools.quality import beats_baseline
from mlbehave.tools.study import Study

STEPS_FILE_TEXT = "import mlbehave.steps  # noqa: F401\n"
#: Words in an error about a setting, and the option that gives that setting here.
_OPTION_HINTS = {
    "`inputs`": "--inputs",
    "`outputs`": "--outputs",
    "several values a row": "--outputs",
    "`prediction`": "--prediction",
    "multilabel = true": "--multilabel",
    "as `labels`": "--target for each label, in order,",
    "`labels`": "--labels",
    "`target`": "--target for each column",
    "`model` and a `prompt`": "--language-model with --prompt",
    "`token_variable`": "--set token_variable=NAME",
    "missing = ": "--missing",
    "Add what is missing": "--prepare, if a function makes them",
    "Put this in its settings": "--set KEY=VALUE",
}
#: The settings of one model or data set, as the settings file has them.
Entry = dict[str, Any]


def run(
    model: str,
    data: str,
    name: str | None,
    target: list[str] | None,
    query: str | None,
    missing: list[str] | None,
    language_model: str | None,
    more: list[str],
    **options: Any,
) -> bool:
    """Set up a project in the working folder. It adds to what is there, and writes only once all has been tried.

    The other `options` are settings of the model.
    """
    root = Path.cwd().resolve()
    source = "url" if "://" in model else "function" if is_function(model) and not Path(model).exists() else "path"
    model_entry: Entry = {source: _relative(model, root) if source == "path" else model}
    if options["prompt"] or language_model or model.rstrip("/").endswith("/chat/completions"):
        if source != "url":
            raise CannotJudge("For a language model, MODEL is its server's address, such as http://localhost:8000/v1.")
        options = {"protocol": "openai", "model": language_model, **options}
    for key, value in options.items():
        if value and isinstance(value, list):
            model_entry[key] = [part.strip() for each in value for part in each.split(",")]
        elif value:
            model_entry[key] = value
    model_entry |= dict(map(_setting, more))
    if target and target[1:]:
        model_entry["target"], target = target, None
    data_entry: Entry = {"path": data if "://" in data else _relative(data, root)}
    if missing is not None:
        data_entry["missing"] = list(filter(None, missing))
    try:
        name = name or _default_name(language_model.replace(".", " ") if language_model else model)
        _set_up(root, name, model_entry, data_entry, target[0] if target else None, query)
    except CannotJudge as error:
        fitting = dict.fromkeys(option for cue, option in _OPTION_HINTS.items() if cue in str(error))
        hints = [f"Here, use the option {words.listed(fitting, 'or', show=str)}."] if fitting else []
        raise CannotJudge("\n".join([str(error), *hints, "Nothing was written."])) from error
    return True


def _set_up(root: Path, name: str, model: Entry, data: Entry, target: str | None, query: str | None) -> None:
    settings = load_settings(root, {})
    name = _entry_name(name, model, settings.models, root)
    if (named := names.look_up(data["path"], settings.data)) and not (root / data["path"]).is_file():
        if data.keys() - {"path"}:
            raise CannotJudge(f"The settings have it already, as {words.quoted(named.name)}. Set its options there.")
        data_name = named.name
    else:
        data_name = _entry_name(_default_name(data["path"]), data, settings.data, root)
    entries = {
        "models": {} if name in settings.models else {name: model},
        "data": {} if data_name in settings.data else {data_name: data},
    }
    with loaded_session(root) as session, ExitStack() as projects:

        def opened() -> Setup:
            project = projects.enter_context(closing(Project(load_settings(root, {}, over=entries))))
            return unasked(Setup(project, data=project.data(data_name), target=target).with_model(project.model(name)))

        setup = opened()
        if entries["models"] and (found := missing_settings(setup)):
            model |= found
            setup = opened()
        setup, known = with_queries(replace(setup, target=None), query), setup.model.predictor.settings.targets
        target = setup.column(target) if target else None if known else find_target(setup)
        setup, background = with_background(replace(setup, target=None if (target,) == known else target))
        if target and entries["models"]:
            model["target"] = target
            background = [step for step in background if "true answer is in" not in step]
        targets = setup.target_columns() if target or known[1:] else known
        feature, remarks = _first_feature(Study(setup), name, background), list(_remarks(setup, targets))
    say("Set up:", _write_files(session, entries, name, feature) or ["Nothing, since all is there already."])
    for remark in remarks:
        say(remark)
    say("Next, run `behave`. `mlbehave edit` opens an editor for scenarios, and `mlbehave suggest` drafts some.")


def _setting(typed: str) -> tuple[str, Any]:
    """Read KEY=VALUE as the settings file would. A text needs no quotes."""
    key, _, value = map(str.strip, typed.partition("="))
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _remarks(setup: Setup, targets: Sequence[str]) -> Iterator[str]:
    """Say what was taken to be so, and what is not known."""
    predictor = setup.model.predictor
    if outputs := predictor.outputs.names:
        main = predictor.main_output
        which = f"{words.quoted(main)} is the prediction" if main else "none is the `prediction`, so a step names one"
        yield f"Its outputs are {words.listed(outputs)}, and {which}."
    if setup.ranking:
        yield f"Rows are ranked within each {words.quoted(setup.ranking.column)}."
    if targets:
        yield f"The true answer is taken to be in {words.listed(targets)}."
    else:
        yield "No column was found to hold the true answer. For rules about quality, set the model's `target`."
    if predictor.settings.is_language_model:
        yield "No request was sent to the language model, so its first scenario is untried."


def _relative(typed: str, root: Path) -> str:
    return display_path(Path(os.path.normpath(Path(typed).expanduser().absolute())), root)


def _default_name(typed: str) -> str:
    if typed.startswith("http") and "://" in typed:
        return "service"
    stem = typed.partition(":")[2] if is_function(typed) else Path(typed.partition("?")[0]).name.partition(".")[0]
    return words.slug(stem).replace("-", " ") or "model"


def _entry_name(wanted: str, entry: Entry, known: Mapping[str, Any], root: Path) -> str:
    """Return the name that the settings have for the entry's file, function or URL, or else a free one."""
    for name, each in known.items():
        sources = {key: getattr(each, key, None) for key in ("function", "url")}
        sources["path"] = each.path and display_path(each.path, root)
        if any(value and entry.get(key) == value for key, value in sources.items()):
            held = {**vars(each), **vars(getattr(each, "service", each))}
            if held.get("prompt") and any(entry.get(key) not in (None, held[key]) for key in ("prompt", "model")):
                continue  # One server has many models, and one model many prompts.
            for key in entry.keys() - sources:
                if entry[key] != (list(held[key]) if isinstance(entry[key], list) and held.get(key) else held.get(key)):
                    raise CannotJudge(f"The settings have it already, as {words.quoted(name)}. Set its options there.")
            return name
    return next(each for each in numbered(wanted, " {}") if names.look_up(each, known) is None)


def _first_feature(study: Study, name: str, background: list[str]) -> str:
    """Return a feature file with what any model should meet, and the starters as comments."""
    drafts = _first_drafts(study)
    comments = ["Add scenarios like these, by hand or with `mlbehave edit`."]
    comments[0] += " `mlbehave suggest` drafts more." * (not study.setup.model.predictor.settings.is_language_model)
    comments += [line.removeprefix("  ") for each in starters(study.setup) for line in ("", *each.lines())]
    commented = [f"  # {line}".rstrip() for line in comments]
    return feature_text(name, NEW_DESCRIPTION, background, [*map(Draft.lines, drafts), commented])


def _first_drafts(study: Study) -> list[Draft]:
    if study.setup.model.predictor.settings.is_language_model:
        return [Draft("Its replies are valid", (FEW_ROWS, "Then the reply should be valid"))]
    steps = ["Then there should be one prediction for each row"]
    if study.has_probabilities and not study.is_multilabel:
        steps.append("Then the probabilities should sum to 1")
    answers = Draft("It answers for every row", tuple(steps))
    return [*([answers] if answers.tried_on(study) else []), *beats_baseline(study, "RMSE", "balanced accuracy")]


def _write_files(session: LocalSession, entries: Mapping[str, Any], model: str, feature: str) -> list[str]:
    """Write what the project lacks, and return a line about each file."""
    root, features, steps = session.root, session.feature_folders[0], session.steps_folder
    file, written = root / SETTINGS_FILE, []
    old = file.read_bytes().decode() if file.exists() else ""
    if (new := _add_settings(old, entries, display_path(features, root))) != old:
        with atomic_write(file.resolve()) as temporary:
            temporary.write_bytes(new.encode())
        written.append(f"{SETTINGS_FILE}, added to" if old else SETTINGS_FILE)
    if not any(b"mlbehave.steps" in each.read_bytes() for each in steps.glob("*.py")):
        written.append(display_path(new_file(steps / "library.py", STEPS_FILE_TEXT), root))
    if any(entries.values()) or not any(features.glob(FEATURE_FILES)):
        written.append(display_path(new_file(features / f"{words.slug(model) or 'model'}.feature", feature), root))
    return written


def _add_settings(text: str, entries: Mapping[str, Mapping[str, Entry]], features_folder: str) -> str:
    """Return a settings file with `entries` added by section and name. All that it holds stays as it is written."""
    document: Any = tomlkit.parse(text)
    tool = document.setdefault("tool", tomlkit.table(is_super_table=True))
    behave = tool.setdefault("behave", tomlkit.table())
    behave.setdefault("paths", [features_folder])
    if "mlbehave" not in behave.setdefault("runner", RUNNER):
        raise CannotJudge(f'[tool.behave] names another runner. Set runner = "{RUNNER}" there, or use another folder.')
    own = tool.setdefault("mlbehave", {"report": "artifacts/report.html"})
    for section, named in entries.items():
        for name, entry in named.items():
            own.setdefault(section, tomlkit.table(is_super_table=True))[name] = entry
    return tomlkit.dumps(document)
