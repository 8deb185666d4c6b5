"""The command line. A command's own module is imported only when it runs, so that --help is quick."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from mlbehave import __version__
from mlbehave.errors import CannotJudge


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "mlbehave", description="Record values, write the model card and decide on a release."
    )
    parser.add_argument("--version", action="version", version=f"mlbehave {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands", metavar="COMMAND")

    def command(name: str, short: str, more: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=short, description=f"{short[0].upper()}{short[1:]}. {more}")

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
    record.add_argument("path", nargs="*", type=Path, help="feature files or folders (default: all)")
    record.add_argument("-t", "--tags", action="append", default=[], help="only the scenarios with these tags")

    record.add_argument("--golden-set", action="append", default=[], metavar="NAME", help="only this golden set")

    for each in release, record:
        each.add_argument(
            "-D",
            "--define",
            action="append",
            default=[],
            metavar="model.NAME=PATH",
            help="point a name at another file, as for behave; likewise data.NAME",
        )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        succeeded = import_module(f"mlbehave.commands.{options.pop('command')}").run(**options)
    except CannotJudge as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"{error.filename} cannot be used: {error.strerror}.", file=sys.stderr)
    else:
        return 0 if succeeded else 1
    return 1
