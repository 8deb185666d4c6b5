"""`mlbehave steps`"""

import io
import sys
import textwrap
from pathlib import Path

import mlbehave.steps  # noqa: F401
from mlbehave import names
from mlbehave.language import reference, reference_page
from mlbehave.language.catalogue import CATALOGUE, KINDS, Sentence
from mlbehave.runner.in_process import with_own_steps
from mlbehave.settings import project_root

WIDTH = 110


def run(word: list[str], markdown: bool = False) -> bool:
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
            print(reference_page.markdown(found, others), end="")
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
