"""The catalogue in words, for people.

A sentence is explained by its function's docstring. Under a line `Examples:` there may follow the table that goes
with its example, and further examples.
"""

import inspect
import re
from collections.abc import Iterator

from mlbehave.language.catalogue import Sentence
from mlbehave.language.glossary import GLOSSARY
from mlbehave.language.grammar import PHRASES, Choice, Reader, Slot, Template, Word
from mlbehave.language.tokens import tokenise

#: Phrases that are a single thing, and how they are shown.
_PLAIN = {
    "quoted": '"TEXT"',
    "text": '"TEXT"',
    "column": '"COLUMN"',
    "of_column": '"COLUMN"',
    "percentage": "N%",
    **dict.fromkeys(["digits", "number", "count", "split"], "N"),
    **dict.fromkeys(["value", "item"], "VALUE"),
}
#: Phrases that are shown by a name, or more briefly than the grammar has them.
_SHOWN = {
    **{phrase: name for name, entry in GLOSSARY.items() for phrase in entry.phrases},
    "the_metric": "the [training|test] METRIC",
    "scope": "[ENDING]",
    "which_model": "the [production] model",
    "direction": "(left|right|up|down)",
    "percentile": "at the Nth percentile",
    "traffic": "[with N clients at once] [at N requests a second [for DURATION]]",
    "parameter": '"NAME" set to VALUE',
    "setting": "VALUE",
}
#: What a text stands for, by the name of its slot.
_TEXTS = {"name": '"NAME"', "source": '"NAME"', "label": '"LABEL"', "least_label": '"LABEL"'}
#: A word in capitals that the glossary explains.
PHRASE_NAME = re.compile(rf"(?<![\w\"-])({'|'.join(GLOSSARY)})(?![\w\"-])")


def in_words(template: Template) -> str:
    """`[...]` may be left out, `(a|b)` is a choice, and a word in capitals is a phrase."""
    said = " ".join(filter(None, map(_part_in_words, template))).replace("[,]", ",").replace("[the] ", "")
    # To the grammar, `model's` is `model`.
    said = re.sub(r"(?<=\] model) (?=predictions|probabilities)", "'s ", said)
    return said.replace(" %", "%").replace(" ,", ",")


def _part_in_words(part: Word | Slot | Choice) -> str:
    if isinstance(part, Word):
        return part.typed
    if isinstance(part, Choice):
        options = list(dict.fromkeys(in_words(each) for each in part.options if each))
        if () in part.options:
            return "[{}]".format("|".join(re.sub(r"^\(([^()]*)\)$", r"\1", each) for each in options))
        return f"({'|'.join(options)})" if options[1:] else "".join(options)
    said = (
        (part.phrase == "text" and _TEXTS.get(part.name))
        or _PLAIN.get(part.phrase)
        or _SHOWN.get(part.phrase)
        or _part_in_words(Choice(tuple(template for template, _ in PHRASES[part.phrase])))
    )
    return f"{said}, ..." if part.is_list else said


def _reached(template: Template, seen: set[str]) -> Iterator[Word]:
    """Its words and those of its phrases."""
    for part in template:
        if isinstance(part, Word):
            yield part
        elif isinstance(part, Choice):
            for option in part.options:
                yield from _reached(option, seen)
        elif part.phrase not in seen and part.phrase not in _PLAIN:
            seen.add(part.phrase)
            for inner, _ in PHRASES[part.phrase]:
                yield from _reached(inner, seen)


def vocabulary(sentence: Sentence) -> set[str]:
    return {word.typed for word in _reached(sentence.template, set())}


def is_about(sentence: Sentence, wanted: str) -> bool:
    """Each wanted word starts one that the sentence can hold, or that explains it."""
    text = " ".join([sentence.kind, *vocabulary(sentence), sentence.example, explanation(sentence)]).replace('"', " ")
    held = [token.value.lower() for token in tokenise(text)]
    return all(any(each.startswith(token.value.lower()) for each in held) for token in tokenise(wanted))


def _docstring(sentence: Sentence) -> tuple[str, str]:
    prose, _, more = (inspect.getdoc(sentence.action) or "").partition("\nExamples:\n")
    return prose, more


def explanation(sentence: Sentence) -> str:
    return " ".join(_docstring(sentence)[0].split())


def first_example(sentence: Sentence) -> str:
    """With no example, the form stands in."""
    return in_words(sentence.template) if sentence.example == sentence.wording else sentence.example


def examples(sentence: Sentence) -> list[list[str]]:
    """Each is a step with its keyword, and the lines of any table under it."""
    found = [[f"{sentence.kind.title()} {first_example(sentence)}"]]
    for line in filter(None, map(str.strip, _docstring(sentence)[1].splitlines())):
        if line.startswith("|"):
            found[-1].append(f"  {line}")
        else:
            found.append([line])
    return found


def form(sentence: Sentence) -> str:
    """Nothing where the example says it all, but for its own names and numbers."""
    said = in_words(sentence.template)
    is_open = re.search(r"[\[(]|\.\.\.", said) or set(PHRASE_NAME.findall(said)) - {"VALUE"}
    return said if is_open and sentence.example != sentence.wording else ""


def meanings(name: str) -> dict[str, str]:
    """Those of the glossary, and the metrics that the project has added."""
    entry = GLOSSARY[name]
    if "metric_name" not in entry.phrases:
        return entry.meanings
    known = [tokenise(each.partition(' of "')[0]) for each in entry.examples]
    own = (way for way, _ in PHRASES["metric_name"] if all(Reader(each).read(way) is None for each in known))
    return entry.meanings | dict.fromkeys(map(in_words, own), "This project's own")


def phrases_of(sentences: list[Sentence]) -> dict[str, list[str]]:
    """Examples of each phrase that these sentences show by its name, or that such a phrase refers to."""
    wanted = [name for each in sentences for name in PHRASE_NAME.findall(in_words(each.template))]
    for name in wanted:
        wanted += set(PHRASE_NAME.findall(" ".join(GLOSSARY[name].meanings.values()))) - set(wanted)
    return {name: "; ".join(meanings(name)).split("; ") for name in GLOSSARY if name in wanted}
