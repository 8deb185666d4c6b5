"""`mlbehave strength`"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlbehave import words
from mlbehave.advice.drafting import NOTICE, as_feature
from mlbehave.api import run_with
from mlbehave.card.files import check_replaceable, write_card
from mlbehave.commands.shared import last_results, new_file, redirects, say, unused
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.release import strength as stored
from mlbehave.reports.progress import ProgressBar
from mlbehave.reports.results import RESULTS_FILE, Strength
from mlbehave.runner.configuration import project_settings
from mlbehave.runner.session import Session
from mlbehave.runner.strength import measured_strengths
from mlbehave.scenario.project import Project
from mlbehave.settings import Settings, project_root
from mlbehave.storage import write_json


def run(
    path: list[Path], tags: list[str], model: str | None, at_least: float | None, output: Path | None, define: list[str]
) -> bool:
    root, found = project_root(Path()), dict[str, Strength]()
    settings, progress = (
        project_settings(root, redirects(define)),
        ProgressBar(sys.stderr, "planting", " faults"),
    )
    output = unused(output)

    def measure(project: Project, session: Session) -> None:
        found.update(measured_strengths(session, project, model, progress))
        stored.keep(found, session.results.files, root)

    done = run_with(settings, path, tags, after=measure)
    progress.clear()
    if done.results["problems"]:
        say("The strength was not measured.", done.results["problems"])
        return False
    cards = _updated_cards(settings)
    for name, each in found.items():
        _tell(name, each)
    if broken := [name for name, verdict in done.verdicts.items() if verdict != "passed"]:
        say("These do not pass as it is, so they could notice nothing:", broken)
    remedies = dict.fromkeys(tuple(fault.remedy) for each in found.values() for fault in each.faults if fault.remedy)
    if remedies and output:
        text = as_feature("Scenarios that notice more faults", NOTICE, [], remedies)
        say(f"Wrote {words.count(len(remedies), 'scenario')} to {shown(new_file(output, text), root)}.")
    elif remedies:
        say("Add --output features/NAME.feature to write those scenarios to a file.")
    for card in cards:
        say(f"The model card is in {shown(card, root)}.")
    weak = [name for name, each in found.items() if at_least is not None and each.score < at_least - 1e-9]
    if weak and at_least is not None:
        say(f"Below the {words.exact(100 * at_least)}% that is asked for: {words.listed(weak)}.")
    return not weak


def _tell(name: str, strength: Strength) -> None:
    say(f"{words.quoted(name)}: {strength}")
    by_remedy: dict[tuple[str, ...], list[str]] = {}
    for fault in strength.unnoticed:
        by_remedy.setdefault(tuple(fault.remedy), []).append(fault.title)
    for remedy, titles in by_remedy.items():
        print()
        say("  Not noticed:", titles, most=100)
        lines = (
            ["This would notice:", *remedy] if remedy else ["Add cases with their expected answers, or a golden set."]
        )
        print(*(f"  {words.printable(line)}" for line in lines), sep="\n")
    if strength.not_counted:
        say(f"  Not counted, as idle or refused: {words.listed(strength.not_counted, most=5, show=str)}.")
    print()


def _updated_cards(settings: Settings) -> Sequence[Path]:
    """If the last run was of the same files. Otherwise the next such run shows it."""
    with suppress(CannotJudge):
        results = last_results(settings.root)
        stored.attach(results, settings.root)
        if results.strength and results.verdict != "running":
            write_json(results, settings.root / RESULTS_FILE)
            for card in settings.report:
                check_replaceable(card)
                write_card(results, card)
            return settings.report
    return ()
