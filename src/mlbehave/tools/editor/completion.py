"""What to offer someone who is typing a feature file: words, whole sentences and the project's real names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from mlbehave import names, words
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.grammar import reference
from mlbehave.grammar.catalogue import CATALOGUE, Sentence
from mlbehave.grammar.completer import Completer, Placeholder, continuations, follow
from mlbehave.grammar.gherkin import Cursor, cells_of, heading_words, step_words
from mlbehave.grammar.tokens import tokenise
from mlbehave.project.labels import known_labels
from mlbehave.project.project import Project
from mlbehave.project.setup import Setup

MOST_OFFERS, MOST_LABELS, LONGEST_STEP = 150, 200, 1000
#: The order of whole sentences: what a beginner needs, and then the project's own.
_FIRST_TOPICS = "given", "changes", "rules", "metrics", None
_OPEN_QUOTE = re.compile(r'(?:[^"“”]*["“][^"“”]*["”])*[^"“”]*(["“][^"“”]*)')
_CHANGED_COLUMN = re.compile(r'["“]([^"“”]+)["”]')
#: What a person would type over in an example: the text in each pair of quotes, and each number.
_REPLACEABLE = re.compile(r'(?<=")[^"]*(?="(?:[^"]*"[^"]*")*[^"]*$)|(?<![\w.,])(?:\d[\d,.]*)?\d\b|\bN\b')
_BLANK_NAMES = {"set": "golden set"}
#: Returns the names that can fill a blank, as `names_for` does.
Names = Callable[[Placeholder], Sequence[object]]


@dataclass(frozen=True)
class Offer:
    """One entry in the list of completions. It replaces `typed`, which ends at the cursor."""

    label: str
    typed: str
    #: Fixed text and places to fill in, by turns. If there are none, the label is inserted.
    parts: list[str] = field(default_factory=list)
    detail: str = ""
    explanation: str = ""
    #: Whether the sentence needs more words after it.
    goes_on: bool = False


def offers(cursor: Cursor, names_for: Names, plain_steps: Sequence[str]) -> list[Offer]:
    """Return the completions at the cursor. `plain_steps` are the project's own, made with behave's decorators."""
    if len(cursor.line) > LONGEST_STEP:
        return []
    if cursor.step:
        found = _step_offers(cursor.step.kind, cursor.step.text, names_for, plain_steps)
    else:
        found = _table_offers(cursor, names_for) if cursor.line.startswith("|") else _keyword_offers(cursor)
    return list({each.label: each for each in islice(found, MOST_OFFERS)}.values())


def _keyword_offers(cursor: Cursor) -> Iterator[Offer]:
    headings = [f"{word}:" for word in heading_words(cursor.keywords)]
    for word in *step_words(cursor.keywords), *sorted(headings, key=lambda each: each != "Scenario:"):
        if word.lower().startswith(cursor.line.lower()) and word != cursor.line:
            yield Offer(word, cursor.line, goes_on=True)


def _table_offers(cursor: Cursor, names_for: Names) -> Iterator[Offer]:
    above, cells = [*cursor.background, *cursor.steps][-1:], cells_of(cursor.line)
    if not above or above[0].kind == "then":
        return
    step, typed = above[0], cursor.line.rpartition("|")[2].lstrip()
    headings = step.rows[0] if step.rows else ()
    if step.kind == "when":  # The headings are `from` and `to`.
        blanks = [Placeholder("category", each.value) for each in tokenise(step.text)[:1] if headings]
    elif not headings:
        blanks = [Placeholder("column")]
    else:
        known = set(map(names.normalize, names_for(Placeholder("data column"))))
        heading = "".join(headings[len(cells) - 1 : len(cells)])
        blanks = [Placeholder("category", heading) if names.normalize(heading) in known else Placeholder("label")]
    for blank in blanks:
        for name in _matching(typed, names_for(blank)):
            yield Offer(str(name), typed, [str(name).replace("|", "\\|")], blank.kind)


def _step_offers(kind: str, text: str, names_for: Names, plain_steps: Sequence[str]) -> Iterator[Offer]:
    sentences = sorted((each for each in CATALOGUE.sentences if each.kind == kind), key=_topic_rank)
    if changed := kind == "when" and _CHANGED_COLUMN.match(text):
        unfit = names_for(Placeholder("unfit topic", changed[1]))
        sentences = [each for each in sentences if each.topic not in unfit]
    quote = _OPEN_QUOTE.fullmatch(text)
    typed = quote[1] if quote else re.split(r'[\s"”,]', text)[-1]
    start = text.removesuffix(typed)
    if not quote and (typed[:1].isdigit() or start[-1:].strip() or (typed and CATALOGUE.readings(kind, text))):
        return
    follower = follow(sentences if text else sentences[:1], tokenise(start))
    found = list(_name_offers(follower, typed, names_for)) if text else []
    if not quote and (start or (kind == "then" and not text)):
        found += _word_offers(follower, typed)
    elif not quote and kind != "when" and not "the".startswith(typed.lower()):
        without_the = _word_offers(follow(sentences, tokenise("the")), typed)
        yield from (replace(each, label=f"the {each.label}") for each in without_the)
    yield from found
    if not (start and found) and '"' not in text:
        yield from (_sentence_offer(each, text) for each in sentences if _matches_sentence(each, text))
    for keyword, _, pattern in (each.partition(" ") for each in plain_steps):
        if keyword.lower() in (kind, "step") and text.lower() in pattern.lower() and text != pattern:
            yield Offer(pattern, text, re.split(r"\{([^{}]*)\}", pattern), "this project")


def _topic_rank(sentence: Sentence) -> int:
    return _FIRST_TOPICS.index(sentence.topic) if sentence.topic in _FIRST_TOPICS else len(_FIRST_TOPICS)


def _matches_sentence(sentence: Sentence, text: str) -> bool:
    """Whether the text starts the sentence's example, or is a few search words that are not yet its beginning."""
    if sentence.example.lower().startswith(text.lower()):
        return True
    is_begun = len(text.split()) > 1 and follow([sentence], tokenise(text)).candidates
    return not is_begun and len(text.split()) < 6 and reference.is_about(sentence, text)


def _matching(typed: str, known: Iterable[object]) -> list[object]:
    """Return the names that contain the typed text. Those that start with it come first."""
    wanted = names.normalize(typed)
    folded = ((names.normalize(each), each) for each in known if len(str(each)) <= words.LONGEST_TEXT)
    found = islice((each for each in folded if wanted in each[0]), None if wanted else MOST_OFFERS)
    return [name for _, name in sorted(found, key=lambda each: not each[0].startswith(wanted))]


def _name_offers(follower: Completer, typed: str, names_for: Names) -> Iterator[Offer]:
    ends = follow(follower.candidates, (*follower.tokens, *tokenise('""'))).is_complete
    for blank in follower.placeholders:
        for name in _matching(typed.lstrip('"“'), names_for(blank)):
            yield Offer(words.quoted(name), typed, detail=_BLANK_NAMES.get(blank.kind, blank.kind), goes_on=not ends)


def _word_offers(follower: Completer, typed: str) -> Iterator[Offer]:
    starts = [word for word in follower.needed if word.lower().startswith(typed.lower())]
    if typed:
        starts += [word for word in follower.words if word not in starts and word.lower().startswith(typed.lower())]
    for way, ends in (
        each for word in starts or follower.needed if word != "%" for each in continuations(follower, word)
    ):
        is_clumsy = "'s should" in way  # The grammar takes it, for the sake of other sentences.
        if not is_clumsy and any(word.startswith(typed.lower()) for word in way.lower().split()):
            yield Offer(way, typed, goes_on=not ends)
    if not typed and follower.takes_number and follower.tokens:
        yield Offer("a number", "", ["", "10", ""])
    if not typed and Placeholder("text") in follower.placeholders:
        yield Offer("a text in quotes", "", ['"', "", '"'])


def _sentence_offer(sentence: Sentence, typed: str) -> Offer:
    """Offer a sentence's example, with the names left open and the numbers ready to be typed over."""
    example, label, parts, done = reference.first_example(sentence), "", [""], 0
    for found in _REPLACEABLE.finditer(example):
        fixed, done = example[done : found.start()], found.end()
        blanks = follow([sentence], tokenise(example[: found.start() - 1])).placeholders if fixed.endswith('"') else {}
        kind = next((each.kind for each in blanks if each.kind != "text"), None)
        label += fixed + (_BLANK_NAMES.get(kind, kind) if kind else found[0])
        parts[-1:] = [fixed, "" if kind else found[0], ""]
    parts[-1] = example[done:]
    detail = "" if sentence.is_built_in else "this project"
    return Offer(label + parts[-1], typed, parts, detail, reference.explanation(sentence))


def names_for(blank: Placeholder, setup: Setup, real: Project) -> list[object]:
    """Return the real names that can fill a blank. The `real` project opens the model if only that has the labels."""
    settings = setup.project.settings
    with suppress(CannotJudge):
        match blank.kind:
            case "column":
                return list(dict.fromkeys(_columns(setup)))
            case "data column":
                return list(_columns(replace(setup, cases=None)))
            case "category":
                return _categories(setup.without_cases(), str(blank.column))
            case "label":
                return _labels(setup.without_cases(), real)
            case "unfit topic":
                return _unfit_topics(setup, setup.column(str(blank.column)))
    named = {
        "model": settings.models,
        "service": [name for name, each in settings.models.items() if each.url],
        "data": settings.data,
        "recipe": settings.recipes,
        "transformation": settings.transformations,
        "set": settings.golden_sets,
    }
    return list(named.get(blank.kind, ()))


def _columns(setup: Setup) -> Iterator[str]:
    if setup.data:
        yield from (setup.data.title_of(name, setup.project.settings.columns) for name in setup.data.names)
    with suppress(CannotJudge):
        yield from map(setup.title, setup.table.names if setup.cases else ())


def _unfit_topics(setup: Setup, name: str) -> list[object]:
    """Return the topics of the When steps that do not apply to this column."""
    if setup.holds_images(name):
        return ["texts"]
    return ["images"] if columns.is_text(setup.table.column(name)) else ["images", "texts"]


def _categories(setup: Setup, typed: str) -> list[object]:
    column = setup.table.column(name := setup.column(typed))
    if name in setup.withheld and setup.label_column.label_names:
        return [label for label, _ in setup.label_column.label_names]
    if columns.is_flag(column):
        return [True, False]
    if not columns.is_text(column) or setup.holds_images(name):
        return []
    return [each.strip() for each in column.value_counts().index]


def _labels(setup: Setup, real: Project) -> list[object]:
    known, predictor = known_labels(setup), setup.model_spec.predictor
    if not known.names and predictor and not (predictor.settings.url or predictor.settings.function):
        known = real.model(predictor.settings.name).labels()
    return list(known.names[:MOST_LABELS])
