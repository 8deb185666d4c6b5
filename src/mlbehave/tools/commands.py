"""The short commands of `mlbehave`, and what all commands share."""

import io
import sys
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from mlbehave import names, words
from mlbehave.card.rendering import check_replaceable, write_card
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.grammar import reference
from mlbehave.grammar.catalogue import CATALOGUE, KINDS, Sentence
from mlbehave.release.approvals import NOTICE, approve
from mlbehave.release.changes import changes_since
from mlbehave.release.decision import decide, objections, vouched_for
from mlbehave.release.freshness import is_redirect, stale_files
from mlbehave.reporting.results import RESULTS_FILE, Results, load_results
from mlbehave.settings import Settings, load_settings, project_root
from mlbehave.storage import writing


def last_results(root: Path) -> Results:
    if not (root / RESULTS_FILE).exists():
        raise CannotJudge(f"There is no run to go by, since {RESULTS_FILE.as_posix()} is missing. Run behave first.")
    return load_results(root / RESULTS_FILE)


def redirects(options: Sequence[str], others: Collection[str] = ()) -> dict[str, str]:
    """The values of the -D options, by name. Beside the library's own names, only `others` are allowed."""
    from mlbehave.runner.configuration import parse_define

    found = dict(map(parse_define, options))
    for key in found:
        if not is_redirect(key) and key not in others:  # If it were passed over, the wrong file would count.
            raise CannotJudge(f'-D {key}: write it as -D "model.NAME=PATH" or -D "data.NAME=PATH".')
    return found


def say(heading: str, points: Sequence[str] = (), most: int = 20) -> None:
    print(words.printable(heading))
    for point in points[:most]:
        print("  -", "\n    ".join(map(words.printable, point.splitlines())))
    if len(points) > most:
        print(f"  - and {len(points) - most:,} more")


def new_file(wanted: Path, text: str) -> Path:
    """Never over another: if the name is taken, it gets a number."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    for path in (wanted.with_stem(f"{wanted.stem}_{number}") if number > 1 else wanted for number in count(1)):
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    try:
        with writing(path):
            path.write_text(text, "utf-8")
    except OSError:
        path.unlink()
        raise
    return path


def unused(output: Path | None) -> Path | None:
    """Said before the work begins."""
    if output and output.exists():
        raise CannotJudge(f"{output.name} exists, and is not replaced. Choose another name.")
    return output and output.absolute()


def run_approve(name: str, comment: str, results: Path | None) -> bool:
    if not (name.strip() and comment.strip()):
        raise CannotJudge("An approval needs a name and a comment that are not empty.")
    root = project_root(Path())
    found = load_results(results) if results else last_results(root)
    missing = objections(found)
    if not missing and results is None:
        missing += stale_files(found, load_settings(root, {}), as_named=False)
    if missing:
        say("This run cannot be approved.", missing)
        return False
    lines = "\n".join(map(words.printable, comment.strip().splitlines()))
    path = approve(found, words.printable(name.strip()), lines, root)
    say(f"{name.strip()} approved the run of {words.moment(found.started)}.", vouched_for(found))
    say(f"Commit {path.as_posix()}.")
    say(NOTICE)
    return True


def run_card(file: list[Path], results: Path | None, since: Path | None) -> bool:
    root = project_root(Path())
    cards = file or load_settings(root, {}, only="report").report
    if not cards:
        raise CannotJudge("Name a file that ends in .html or .md, or set `report` in the settings.")
    for card in cards:
        check_replaceable(card)
    found = load_results(results) if results else last_results(root)
    if since:
        import mlbehave.steps  # noqa: F401  The sentences know which way is looser.

        found.changes = changes_since(load_results(since), found, shown(since, root))
    for card in cards:
        write_card(found, card)
        say(f"The model card is in {shown(card, root)}.")
    return True


def run_check(path: list[Path], define: list[str]) -> bool:
    import mlbehave.steps  # noqa: F401
    from mlbehave.runner.checking import checked

    problems, count = checked(project_root(Path()), path, redirects(define))
    for problem in problems:
        print("\n    ".join(map(words.printable, problem.splitlines())))
    found = words.count(len(problems), "problem") if problems else "no problem"
    print(f"Read {words.count(count, 'scenario')} and found {found}. No model was run.")
    return not problems


def run_release(define: list[str]) -> bool:
    from mlbehave.runner.configuration import configuration, settings_files, settings_with

    root = project_root(Path())
    results = last_results(root)
    defines = redirects(define, results.defines)
    # Settings that behave refuses leave the results of an earlier run in place, so they must stop a release here.
    settings = settings_with(root, configuration(root).userdata, defines)
    decision = decide(results, settings, defines, settings_files(root))
    if missing := decision.missing or list(_new_deployments(results, settings)):
        say("NOT READY TO SHIP.", missing)
    else:
        approvals = [f"Approved by {each.reviewer} on {each.time[:10]}: {each.comment}" for each in decision.approvals]
        say(f"READY TO SHIP, by the run of {words.moment(results.started)}.", [*approvals, *vouched_for(results)])
    for remark in decision.remarks:
        say(remark)
    return not missing


def _new_deployments(results: Results, settings: Settings) -> Iterator[str]:
    """Ask each service that showed which model it served whether it still serves that one."""
    for file in (each for each in results.files if each.deployment):
        from mlbehave.models.service import Service

        name = words.quoted(file.name)
        try:
            if Service(settings.models[file.name]).deployment != file.deployment:
                yield f"The service {name} no longer shows the model that the run checked. Run behave again."
        except CannotJudge as error:
            yield f"The service {name} cannot be asked which model it serves now. {error}"


WIDTH = 110


def run_steps(word: list[str], markdown: bool = False) -> bool:
    import mlbehave.steps  # noqa: F401
    from mlbehave.runner.in_process import with_own_steps

    wanted = " ".join(word)
    with with_own_steps(project_root(Path())) as layout:
        found = [each for each in CATALOGUE.sentences if reference.is_about(each, wanted)]
        others = [each for each in layout.plain_steps if wanted.lower() in each.lower()]
        if not (found or others):
            known = sorted({word for each in CATALOGUE.sentences for word in reference.vocabulary(each)})
            raise names.unknown(
                "No sentence holds", wanted, [], names.offer(wanted, known) if names.nearest(wanted, known) else ""
            )
        if markdown:
            if isinstance(sys.stdout, io.TextIOWrapper):  # It goes to a file, whatever the console's encoding.
                sys.stdout.reconfigure(encoding="utf-8")
            print(reference.markdown(found, others), end="")
        else:
            _list(found, others)
    return True


def _list(sentences: list[Sentence], others: list[str]) -> None:
    for each in sorted(sentences, key=lambda each: KINDS.index(each.kind)):
        print(*(line for example in reference.examples(each) for line in example), sep="\n")
        form = reference.form(each)
        for text in filter(None, [reference.explanation(each), form and f"Form: {form}"]):
            print(textwrap.fill(text, WIDTH, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False))
        print()
    for other in others:
        print(f"{other}\n")
    for name, examples in reference.phrases_of(sentences).items():
        print(textwrap.fill(f"{name}: {'; '.join(examples)}", WIDTH, subsequent_indent="    ", break_on_hyphens=False))
    print("\nIn a form, [...] may be left out, (a|b) is a choice, and N is a number.")


def run_suggest(
    model: str | None, data: str | None, target: str | None, output: Path | None, define: list[str]
) -> bool:
    import mlbehave.steps  # noqa: F401
    from mlbehave.project.project import Project
    from mlbehave.project.setup import Setup
    from mlbehave.runner.configuration import project_settings
    from mlbehave.runner.in_process import with_own_steps
    from mlbehave.tools import drafting, starters
    from mlbehave.tools.study import Study

    root = project_root(Path())
    settings, output = project_settings(root, redirects(define)), unused(output)
    with with_own_steps(root) as layout, closing(Project(settings)) as project:
        predictor = project.model(model or _only("model", settings.models))
        setup = Setup(project, model=predictor, data=project.data(data or _only("data set", settings.data)))
        target = target or (None if setup.answer.column else starters.true_answer(setup))
        setup, background = starters.givens(replace(setup, truth=target))
        drafts, name = drafting.drafted(Study(setup)), predictor.settings.name
    if not drafts:
        raise CannotJudge("Nothing was found to draft. It needs columns of numbers or categories, or the true answer.")
    odd = [each.finding for each in drafts if not each.holds]
    notice = [
        *drafting.NOTICE,
        *[f"Those tagged {drafting.SURPRISE} fail. Mend the model, or accept it and delete them."] * bool(odd),
    ]
    text = drafting.as_feature(
        f"What {words.quoted(name)} does today", notice, background, map(drafting.as_scenario, drafts)
    )
    file = new_file(output or layout.folders[0] / f"{words.file_name(name)}-suggested.feature", text)
    say(f"Drafted {words.count(len(drafts), 'scenario')} in {shown(file, root)}. Please review them.")
    if not any(file.is_relative_to(folder) for folder in layout.folders):
        say(f"A plain `behave` does not look there. Move it to {shown(layout.folders[0], root)}/.")
    if odd:
        say(f"{words.count(len(odd), 'surprise')} {'fails' if len(odd) == 1 else 'fail'} today:", odd)
    if not setup.withheld:
        say("The true answer is not known, so nothing is said of quality. Name its column with --target.")
    return True


def _only(kind: str, known: Mapping[str, object]) -> str:
    if len(known) != 1:
        way_out = f"Choose from {words.listed(known, 'or')}." if known else "Run `mlbehave init MODEL DATA` first."
        raise CannotJudge(f"Name the {kind}, as in `mlbehave suggest MODEL DATA`. {way_out}")
    return next(iter(known))
