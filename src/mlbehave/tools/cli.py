"""The command line: the options of each command, and which function runs it."""

import argparse
import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from mlbehave import __version__
from mlbehave.errors import CannotJudge

#: The function behind each command. Its module is imported only when it runs, so that --help is quick.
FUNCTIONS = {
    "init": "mlbehave.tools.init:run",
    "steps": "mlbehave.tools.short_commands:steps",
    "edit": "mlbehave.tools.short_commands:edit",
    "check": "mlbehave.tools.short_commands:check",
    "suggest": "mlbehave.tools.suggest:run",
    "strength": "mlbehave.tools.strength:run",
    "card": "mlbehave.tools.short_commands:card",
    "approve": "mlbehave.tools.short_commands:approve",
    "release": "mlbehave.tools.short_commands:release",
    "record": "mlbehave.tools.record:run",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status. Its function takes the options, and says whether it succeeded."""
    options = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        function = resolve_name(FUNCTIONS[options.pop("command")])
        return 0 if function(**options) else 1
    except CannotJudge as error:
        print(error, file=sys.stderr)
    except BrokenPipeError:  # As under `head`.
        sys.stdout = io.StringIO()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
    except OSError as error:
        print(f"{error.filename} cannot be used: {error.strerror}.", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "mlbehave",
        description="Write, check and strengthen scenarios for a model, and decide on its release. `behave` runs them.",
        epilog="To start: mlbehave init MODEL DATA",
    )
    parser.add_argument("--version", action="version", version=f"mlbehave {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands", metavar="COMMAND")

    def command(name: str, short: str, more: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=short, description=f"{short[0].upper()}{short[1:]}. {more}")

    init = command(
        "init",
        "set up a project for a model and its data",
        "It works in the current folder, adds to what is there, and replaces nothing. Afterwards, run behave.",
    )
    init.add_argument(
        "model", metavar="MODEL", help="a model file, a function as package.module:name, or a service's address"
    )
    init.add_argument("data", metavar="DATA", help="a file of rows that the model did not learn from")
    init.add_argument("--name", help="what scenarios call the model (default: by its file)")
    init.add_argument("--inputs", nargs="+", default=[], metavar="COLUMN", help="in order, if the model holds no names")
    init.add_argument("--prepare", metavar="MODULE:NAME", help="a function from the rows to the model's inputs")
    init.add_argument("--missing", nargs="*", metavar="TEXT", help="what stands for no value in the data, such as NA")

    steps = command("steps", "list the sentences, with examples", "The project's own are among them.")
    steps.add_argument("word", nargs="*", metavar="WORD", help="only those that can hold these words, such as accuracy")
    steps.add_argument("--markdown", action="store_true", help="print them as a page of reference, arranged by topic")

    edit = command(
        "edit",
        "write and try scenarios in the browser",
        "It serves a page to this machine alone, and writes only feature files. It needs the extra [editor].",
    )
    edit.add_argument("--port", type=int, help="default: one that this project keeps, or else any free one")
    edit.add_argument("--no-browser", action="store_true", help="only print the address")

    check = command(
        "check",
        "find mistakes in the features and settings",
        "It opens no model and scores no row, and gives each problem as file:line.",
    )

    suggest = command(
        "suggest",
        "draft scenarios from what a model does",
        "Surprises come first, as scenarios that fail. A person must decide what the model should do.",
    )
    suggest.add_argument(
        "model", nargs="?", metavar="MODEL", help="a name in the settings, or a path (default: the only one)"
    )
    suggest.add_argument("data", nargs="?", metavar="DATA", help="likewise")
    suggest.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: a new file in features/")

    strength = command(
        "strength",
        "test the tests, by planting faults in the model",
        "It says which faults no scenario notices, each with a scenario that would. The score goes on the card.",
    )
    strength.add_argument("--model", metavar="NAME", help="only this one (default: each that is checked)")
    strength.add_argument(
        "--at-least", type=_share, metavar="PERCENT", help="fail if a model's score is lower, such as 90%%"
    )
    strength.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write those scenarios to a new feature file"
    )

    card = command("card", "write the model card from a run's results", "It needs neither the model nor the data.")
    card.add_argument("file", nargs="*", type=Path, help="ending in .html or .md (default: the setting `report`)")
    card.add_argument("--results", type=Path, metavar="FILE", help="a results.json (default: the last run's)")
    card.add_argument("--since", type=Path, metavar="FILE", help="an earlier results.json, to show what changed")

    approve = command(
        "approve",
        "record that a reviewer approves the last run",
        "It writes a file in approvals/, to be committed. That is a record for code review, not an authentication: "
        "anyone can type any name. It stops counting when the model, data, features, settings or results change.",
    )
    approve.add_argument("--name", required=True, help="the reviewer")
    approve.add_argument("--comment", required=True, help="what was reviewed, or why it is accepted")
    approve.add_argument(
        "--results", type=Path, metavar="FILE", help="the results.json of a run made elsewhere, such as in CI"
    )

    release = command(
        "release",
        "decide whether the model may ship",
        "The exit status is 0 only if the last run was complete, green, made with exactly the files that are there "
        "now, and approved where the settings demand it. Otherwise it says what is missing.",
    )

    record = command(
        "record",
        "write the recorded values and golden sets that scenarios compare with",
        "It shows what has changed in each. With a path or tags, it writes only what those scenarios use. "
        "Commit artifacts/recorded/.",
    )
    record.add_argument("--golden-set", action="append", default=[], metavar="NAME", help="only this golden set")

    for each in init, suggest:
        each.add_argument(
            "--target", metavar="COLUMN", help="the true answer (default: the column that the model predicts)"
        )
    for each in check, strength, record:
        each.add_argument("path", nargs="*", type=Path, help="feature files or folders (default: all)")
    for each in strength, record:
        each.add_argument("-t", "--tags", action="append", default=[], help="only the scenarios with these tags")
    for each in edit, check, suggest, strength, release, record:
        each.add_argument(
            "-D",
            "--define",
            action="append",
            default=[],
            metavar="model.NAME=PATH",
            help="point a name at another file, as for behave; likewise data.NAME",
        )
    return parser


def _share(text: str) -> float:
    """Read 0.9, 90 and 90% alike as 0.9."""
    with suppress(ValueError):
        number = float(text.strip().removesuffix("%"))
        if 0 < (share := number / 100 if "%" in text or number > 1 else number) <= 1:
            return share
    raise argparse.ArgumentTypeError(f"{text} is no share above 0 and up to 100%")
