"""The catalogue as a page of Markdown. It links only to itself, so it can stand in any project."""

import re
from collections.abc import Iterator, Sequence

from mlbehave.language import reference
from mlbehave.language.catalogue import KINDS, Sentence
from mlbehave.language.glossary import GLOSSARY

_KINDS = {
    "given": "Names the model, and chooses the rows",
    "when": "Changes the rows, or trains the model",
    "then": "States the rule",
}
#: By the module that holds the sentences, in the order of the page.
_TOPICS: dict[str | None, str] = {
    "given": "Models, data and rows",
    "decisions": "Cut-offs and logged predictions",
    "changes": "Numbers and categories",
    "rules": "Each row",
    "metrics": "Quality and fairness",
    "inspections": "Reliance, leaks and drift",
    "texts": "Text",
    "images": "Images",
    "training": "Transformations and training",
    "serving": "Services",
}
_OWN = "This project's own"
_OPENING = """\
# The sentences

<!-- Written by `mlbehave steps --markdown`, from each sentence's example and docstring. Edit those, not this page. -->

Copy an example, and put in your own names and numbers. `And` can stand for the keyword of the step above it.

A sentence that can be said in more ways has a form. There, `[...]` may be left out, `(a|b)` is a choice, `...` means
more of the same, and N is a number. A linked word in capitals is a phrase that many sentences share.
"""


def markdown(sentences: list[Sentence], plain_steps: Sequence[str] = ()) -> str:
    """`plain_steps` are those written with behave's own decorators, each with its keyword."""
    contents, body = ["| Part | What it does | Topics |", "|---|---|---|"], []
    for kind in KINDS:
        links = []
        for topic in *_TOPICS.values(), _OWN:
            found = [each for each in sentences if each.kind == kind and _TOPICS.get(each.topic, _OWN) == topic]
            plain = [each for each in plain_steps if topic == _OWN and each.startswith(kind.title())]
            if found or plain:
                heading = f"{kind.title()}: {topic[0].lower()}{topic[1:]}"
                links.append(_link(topic, heading))
                body += [f"## {heading}", "", *_sentences(found, plain), ""]
        contents += [f"| **{kind.title()}** | {_KINDS[kind]} | {' · '.join(links)} |"] * bool(links)
    if phrases := reference.phrases_of(sentences):
        contents.append(f"| Phrases | Fill the forms | {' · '.join(_link(each, each) for each in phrases)} |")
        body += ["## Phrases", "", *(line for name in phrases for line in _phrase(name))]
    return "\n".join([_OPENING, *contents, "", *body])


def _sentences(sentences: list[Sentence], plain: list[str]) -> Iterator[str]:
    yield from ("| Write | What it means |", "|---|---|")
    tables: list[str] = []
    for sentence in sentences:
        examples, form = reference.examples(sentence), reference.form(sentence)
        meaning = [_prose(reference.explanation(sentence)), form and f"*Form:* {_form(form)}"]
        yield _row(["<br><br>".join(_code(step) for step, *_ in examples)], meaning)
        tables += [line for example in examples if example[1:] for line in example]
    yield from (_row([_code(each)], []) for each in plain)
    if tables:
        yield from ("", "With their tables:", "", "```text", *tables, "```")


def _phrase(name: str) -> Iterator[str]:
    yield from (f"### {name}", "", GLOSSARY[name].about, "", "| Write | What it means |", "|---|---|")
    for examples, meaning in reference.meanings(name).items():
        yield _row(list(map(_code, examples.split("; "))), [_with_links(meaning)])
    yield ""


def _row(*cells: list[str]) -> str:
    return "| {} |".format(" | ".join("<br>".join(filter(None, each)).replace("|", r"\|") for each in cells))


def _form(form: str) -> str:
    """In plain type, since a link cannot stand inside code."""
    return _with_links(re.sub(r"[\[\]<*_`\\]", r"\\\g<0>", form))


def _with_links(text: str) -> str:
    return reference.PHRASE_NAME.sub(lambda found: _link(found[0], found[0]), text)


def _prose(text: str) -> str:
    """Outside code, `<name>` would be taken for HTML."""
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or r"\<", text)


def _code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _link(text: str, heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"
