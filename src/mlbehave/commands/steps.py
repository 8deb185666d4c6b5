"""`mlbehave steps`"""

import textwrap
from pathlib import Path

import mlbehave.steps  # noqa: F401
from mlbehave import names
from mlbehave.language import reference
from mlbehave.language.catalogue import CATALOGUE, KINDS
from mlbehave.runner.in_process import with_own_steps
from mlbehave.settings import project_root

WIDTH = 110


def run(word: list[str]) -> bool:
    wanted = " ".join(word)
    with with_own_steps(project_root(Path())) as layout:
        found = [each for each in CATALOGUE.sentences if reference.is_about(each, wanted)]
        others = [each for each in layout.plain_steps if wanted.lower() in each.lower()]
        if not (found or others):
            known = sorted({word for each in CATALOGUE.sentences for word in reference.vocabulary(each)})
            raise names.unknown(
                "No sentence holds", wanted, [], names.offer(wanted, known) if names.nearest(wanted, known) else ""
            )
        for each in sorted(found, key=lambda each: KINDS.index(each.kind)):
            form = reference.in_words(each.template)
            print(f"{each.kind.title()} {each.example}")
            for text in [f"Form: {form}"] * (form != each.example) + [reference.explanation(each)]:
                print(
                    *textwrap.wrap(text, WIDTH, initial_indent="    ", subsequent_indent="    "),
                    sep="\n",
                    end="\n" * bool(text),
                )
            print()
        print(*(f"{each}\n" for each in others), sep="\n", end="\n" * bool(others))
        for name, ways in reference.phrases_of(found).items():
            print(textwrap.fill(f"{name}: {'; '.join(ways)}", WIDTH, subsequent_indent="    ", break_on_hyphens=False))
    print("\n[...] may be left out, and (a|b) is a choice. VALUE is a number, true, false or a text in quotes.")
    return True
