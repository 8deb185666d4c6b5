"""The catalogue of sentences in words, for the terminal, the editor and a page of Markdown.

A sentence is explained by its function's docstring. Under a line `Examples:` there may follow the table that goes
with its example, and further examples.
"""

import inspect
import re
from collections.abc import Iterator, Sequence

from mlbehave.grammar.catalogue import KINDS, Sentence
from mlbehave.grammar.phrase_kinds import PHRASE_KINDS
from mlbehave.grammar.templates import PHRASES, Choice, Slot, Template
from mlbehave.grammar.tokens import Token, tokenise

#: Phrases that are a single thing, and how they are shown.
_PLAIN = {
    "quoted": '"TEXT"',
    "text": '"TEXT"',
    "content": '"TEXT"',
    "names": "",
    "term": "TERM",
    "word": "WORD",
    "column": '"COLUMN"',
    "of_column": '"COLUMN"',
    "percentage": "N%",
    **dict.fromkeys(["digits", "number", "count", "split"], "N"),
    **dict.fromkeys(["value", "item"], '(N|"TEXT")'),
}
#: Phrases that are shown by a name, or more briefly than the grammar has them.
_SHOWN = {
    **{phrase: name for name, entry in PHRASE_KINDS.items() for phrase in entry.phrases},
    "claim": "(VALUE|STATISTIC) should RULE [ENDING]",
    "topic": "STATISTIC",
    "table_follows": "where:",
    "ways": "in N ways",
    "duration": "N (ms|seconds|minutes|hours)",
    "endings": "[ENDING]",
    "which_model": "the [production] model",
    "direction": "(left|right|up|down)",
    "percentile": "at the Nth percentile",
    "traffic": "[with N clients at once] [at N requests a second [for N seconds]]",
    "has_reason": '"COLUMN" should [not] be among the top N reasons',
    "parameter": '"NAME" set to (N|"TEXT")',
    "setting": '(N|"TEXT")',
}
#: What a text stands for, by the name of its slot.
_TEXTS = {"name": '"NAME"', "names": '"COLUMN"', "source": '"NAME"', "label": '"LABEL"', "least_label": '"LABEL"'}
#: A word in capitals that the glossary explains.
PHRASE_NAME = re.compile(rf"(?<![\w\"-])({'|'.join(PHRASE_KINDS)})(?![\w\"-])")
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
    "rules": "Rules",
    "reasons": "Reasons",
    "metrics": "Groups and slices",
    "inspections": "Reliance, leaks and drift",
    "templates": "Text",
    "texts": "Text",
    "images": "Images",
    "training": "Transformations and training",
    "serving": "Services",
}
_OWN = "This project's own"
_OPENING = """\
# The sentences

<!-- Written by `mlbehave steps --markdown`. Edit the docstrings and the vocabulary, not this page. -->

Copy an example, and put in your own names and numbers. `And` can stand for the keyword of the step above it.
"""
_ANATOMY = """\
Most rules are one sentence, made of a few kinds of phrase. Each phrase goes wherever its kind goes:

| Then | VALUE or STATISTIC | should | RULE | any ENDING |
|---|---|---|---|---|
| Then | `the prediction` | should | `be above 0` | `for at least 90% of rows` |
| Then | `the recall` | should | `not be worse than the production model's` | `in every "region"` |
"""
_OTHER_WORDS = """\
## Other words

Other words and orders are understood too. `Read as:` under the step then shows what it was taken to mean.
"""
#: By their kind, Then steps in other words, each with the same in the standard wording.
OTHER_WORDS = {
    "Comparing": ("the error rate must not exceed 20%", "the error rate should be at most 20%"),
    "Moving": ("the score should never go down", "the score should not decrease"),
    "Rows": (
        'the prediction should be "approved" for at least 40% of applicants',
        'the prediction should be "approved" for at least 40% of rows',
    ),
    "Order": (
        'each "region" should have an accuracy over 70%',
        'the accuracy should be above 70% in every "region"',
    ),
    "Trade names": ("the miss rate should be under 5%", "the false negative rate should be below 5%"),
}


def in_words(template: Template) -> str:
    """Write a template for readers: `[...]` may be left out, `(a|b)` is a choice, and capitals name a phrase."""
    said = " ".join(filter(None, map(_part_in_words, template))).replace("[,]", ",").replace("[the] ", "")
    # To the grammar, `model's` is `model`.
    said = re.sub(r"(?<=\] model) (?=predictions|probabilities)", "'s ", said)
    return said.replace(" %", "%").replace(" ,", ",")


def _part_in_words(part: Token | Slot | Choice) -> str:
    if isinstance(part, Token):
        return part.typed
    if isinstance(part, Slot) and part.phrase == "names":
        return ""
    if isinstance(part, Choice):
        options = list(dict.fromkeys(in_words(each) for each in part.options if each))
        flat = "|".join(re.sub(r"^\(([^()]*)\)$", r"\1", each) for each in options)
        return f"[{flat}]" if () in part.options else f"({flat})" if options[1:] else "".join(options)
    said = (
        (part.phrase == "text" and _TEXTS.get(part.name))
        or _PLAIN.get(part.phrase)
        or _SHOWN.get(part.phrase)
        or _part_in_words(Choice(tuple(each.template for each in PHRASES[part.phrase] if each.is_standard)))
    )
    return f"{said}, ..." if part.is_list else said


def _words_of(template: Template, seen: set[str]) -> Iterator[str]:
    """Yield the words of a template, and of the phrases in it that are not `seen` yet."""
    for part in template:
        if isinstance(part, Token):
            yield part.typed
        elif isinstance(part, Choice):
            for option in part.options:
                yield from _words_of(option, seen)
        elif part.phrase not in seen and part.phrase not in _PLAIN:
            seen.add(part.phrase)
            for inner in (each for each in PHRASES[part.phrase] if each.is_standard):
                yield from _words_of(inner.template, seen)


def vocabulary(sentence: Sentence) -> set[str]:
    return set(_words_of(sentence.template, set()))


def is_about(sentence: Sentence, wanted: str) -> bool:
    """Say whether each wanted word starts a word of the sentence, its example or its explanation."""
    text = " ".join([sentence.kind, *vocabulary(sentence), sentence.example, explanation(sentence)]).replace('"', " ")
    held = [token.value.lower() for token in tokenise(text)]
    return all(any(each.startswith(token.value.lower()) for each in held) for token in tokenise(wanted))


def _docstring(sentence: Sentence) -> tuple[str, str]:
    prose, _, more = (inspect.getdoc(sentence.function) or "").partition("\nExamples:\n")
    return prose, more


def explanation(sentence: Sentence) -> str:
    return " ".join(_docstring(sentence)[0].split())


def first_example(sentence: Sentence) -> str:
    """Return the sentence's example, or its template in words if it has none."""
    return in_words(sentence.template) if sentence.example == sentence.wording else sentence.example


def examples(sentence: Sentence) -> list[list[str]]:
    """Return each example as lines: the step with its keyword, and any table under it."""
    found = [[f"{sentence.kind.title()} {first_example(sentence)}"]]
    for line in filter(None, map(str.strip, _docstring(sentence)[1].splitlines())):
        if line.startswith("|"):
            found[-1].append(f"  {line}")
        else:
            found.append([line])
    return found


def form(sentence: Sentence) -> str:
    """Return the sentence's template in words, or nothing if its example shows all that it can say."""
    said = in_words(sentence.template)
    is_open = re.search(r"[\[(]|\.\.\.", said) or PHRASE_NAME.search(said)
    return said if is_open and sentence.example != sentence.wording else ""


def meanings(name: str) -> dict[str, str]:
    """Return a glossary entry's examples with their meanings, including any metrics that the project has added."""
    entry = PHRASE_KINDS[name]
    if "metric_name" not in entry.phrases:
        return entry.meanings
    own = (each.template for each in PHRASES["metric_name"] if each.is_own)
    return entry.meanings | dict.fromkeys(map(in_words, own), "This project's own")


def phrases_of(sentences: list[Sentence]) -> dict[str, list[str]]:
    """Return examples of each phrase that these sentences show by its name, or that such a phrase refers to."""
    wanted = [name for each in sentences for name in PHRASE_NAME.findall(in_words(each.template))]
    for name in wanted:
        entry = PHRASE_KINDS[name]
        wanted += set(PHRASE_NAME.findall(" ".join([entry.about, *entry.meanings.values()]))) - set(wanted)
    return {name: "; ".join(meanings(name)).split("; ") for name in PHRASE_KINDS if name in wanted}


def markdown(sentences: list[Sentence], plain_steps: Sequence[str] = ()) -> str:
    """Return the reference page. `plain_steps` were written with behave's own decorators, and have their keywords."""
    contents, body = ["| Part | What it does | Topics |", "|---|---|---|"], []
    for kind in KINDS:
        links = []
        for topic in *dict.fromkeys(_TOPICS.values()), _OWN:
            found = [each for each in sentences if each.kind == kind and _TOPICS.get(each.topic, _OWN) == topic]
            plain = [each for each in plain_steps if topic == _OWN and each.startswith(kind.title())]
            if found or plain:
                heading = f"{kind.title()}: {topic[0].lower()}{topic[1:]}"
                links.append(_link(topic, heading))
                body += [f"## {heading}", "", *_sentence_table(found, plain), ""]
        if links:
            contents.append(f"| **{kind.title()}** | {_KINDS[kind]} | {' · '.join(links)} |")
    if phrases := phrases_of(sentences):
        contents.insert(2, f"| **Phrases** | Make up a rule | {' · '.join(_link(each, each) for each in phrases)} |")
        body[:0] = ["## Phrases", "", *(line for name in phrases for line in _phrase_section(name)), *_other_words()]
    anatomy = [_with_links(_ANATOMY)] if "RULE" in phrases else []
    return "\n".join([_OPENING, *anatomy, *contents, "", *body])


def _other_words() -> Iterator[str]:
    yield from (_OTHER_WORDS, "| Kind | You write | Read as |", "|---|---|---|")
    yield from (_row([kind], [_code(typed)], [_code(read)]) for kind, (typed, read) in OTHER_WORDS.items())
    yield ""


def _sentence_table(sentences: list[Sentence], plain: list[str]) -> Iterator[str]:
    yield from ("| Write | What it means |", "|---|---|")
    tables: list[str] = []
    for sentence in sentences:
        # The library's explanations name their variants, which is easier to read than a form.
        shown, general = examples(sentence), "" if sentence.is_built_in else form(sentence)
        # Outside code, `<name>` would be taken for HTML.
        prose = re.sub(r"(`[^`]*`)|<", lambda found: found[1] or r"\<", explanation(sentence))
        meaning = [prose, general and f"*Form:* {_code(general)}"]
        yield _row(["<br><br>".join(_code(step) for step, *_ in shown)], meaning)
        tables += [line for example in shown if example[1:] for line in example]
    yield from (_row([_code(each)], []) for each in plain)
    if tables:
        yield from ("", "With their tables:", "", "```text", *tables, "```")


def _phrase_section(name: str) -> Iterator[str]:
    about = _with_links(PHRASE_KINDS[name].about)
    yield from (f"### {name}", "", about, "", "| Write | What it means |", "|---|---|")
    for examples, meaning in meanings(name).items():
        yield _row(list(map(_code, examples.split("; "))), [_with_links(meaning)])
    yield ""


def _row(*cells: list[str]) -> str:
    return "| {} |".format(" | ".join("<br>".join(filter(None, each)).replace("|", r"\|") for each in cells))


def _with_links(text: str) -> str:
    return PHRASE_NAME.sub(lambda found: _link(found[0], found[0]), text)


def _code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _link(text: str, heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"
