"""What to say about a sentence that the catalogue does not hold."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mlbehave import names, words
from mlbehave.errors import CannotJudge, Fix, Fixable
from mlbehave.grammar.catalogue import KINDS, Catalogue, ParsedStep
from mlbehave.grammar.parser import DIGITS, END, QUOTED, Parser
from mlbehave.grammar.tokens import Tokens, as_sentence, tokenise

MOST_EDITS, BEAM, LONGEST_MENDED = 3, 8, 60
_PLACEHOLDERS = {QUOTED: "a text in quotes", DIGITS: "a number", END: "nothing more"}
# Everyday words, and the ones that the sentences use for them.
_MEANT = {
    "must": "should", "shall": "should", "never": "not", "shouldnt": "should not", "drop": "decrease",
    "fall": "decrease", "rise": "increase", "grow": "increase", "raised": "increased", "lowered": "decreased",
    "reduced": "decreased", "over": "above", "under": "below", "equal": "match", "each": "every", "empty": "missing",
    "dataset": "data", "output": "prediction", "score": "probability", ">": "above", "<": "below",
    "after": "above", "before": "below", "more": "above", "greater": "above", "less": "below", "=": "is",
}  # fmt: skip
_COMMON_SLIPS = {
    r"should (increase|decrease|change) by (?:at most|less than|up to|no more than) (.+)": (
        r"Did you mean `should not \1 by more than \2`?"
    ),
    r"should change\b": "Say which way: `should increase` or `should decrease`.",
    r"for at (least|most) [\d.,]+ (of )?rows": r"Give a share of the rows, as in `for at \1 90% of rows`.",
    r"\s(\d{4}-\d\d-\d\d)(\s|$)": r'Put the date in quotes: "\1".',
}
_MOVES = {
    r'(?i)(".+") (?:goes up|increases|rises|grows)( by .+)': r"\1 is increased\2",
    r'(?i)(".+") (?:goes down|decreases|falls|drops)( by .+)': r"\1 is decreased\2",
}
_FILTER = "only rows where "
_FIRST_NAME = re.compile(r'^"[^"]*"')
# A hint that adds or drops one of these would offer the opposite rule.
_NEGATIONS = {"not", "no", "never", "shouldnt"}


def parse_step(catalogue: Catalogue, kind: str, text: str) -> ParsedStep:
    readings = catalogue.readings(kind, text)
    if not readings:
        raise unknown_sentence(catalogue, kind, text)
    if len(readings) > 1:
        wordings = words.listed([f"`{reading.sentence.wording}`" for reading in readings], show=str)
        raise CannotJudge(f"This step fits more than one sentence: {wordings}. Reword the project's own.")
    return readings[0]


def unknown_sentence(catalogue: Catalogue, kind: str, text: str) -> CannotJudge:
    """The error for a step that no sentence fits, with a hint and any corrections."""
    for other in KINDS:
        if catalogue.readings(other, text):
            keyword = other.title()
            message = f"This is a {keyword} step, but here it counts as a {kind.title()}. Start it with {keyword}."
            return Fixable(message, Fix(keyword=keyword))
    for slip, hint in _COMMON_SLIPS.items():
        if found := re.search(slip, text, re.IGNORECASE):
            return CannotJudge(f"This sentence is not known. {found.expand(hint)}")
    meant = _sentences_meant(catalogue, kind, text)
    fixes = [Fix(text, new, None if own == kind else own.title()) for own, new in meant]
    steps = [f"{own.title()} {new}" for own, new in meant]
    if len(meant) == 2:
        return Fixable(
            "This sentence is not known, and could mean two things.\n"
            f"To look only at such rows, write: {steps[0]}\nTo change every row, write: {steps[1]}",
            replace(fixes[0], label="Keep only those rows"),
            replace(fixes[1], label="Change every row"),
        )
    if meant:
        return Fixable(f"This sentence is not known. Did you mean: {steps[0]}", *fixes)
    return CannotJudge(_what_could_stand(catalogue, kind, text))


def _sentences_meant(catalogue: Catalogue, kind: str, text: str) -> list[tuple[str, str]]:
    """Each with its kind. `"sex" is "Female"` gives two: the filter, and then the change."""
    for slip, new in _MOVES.items():
        if (found := re.fullmatch(slip, text)) and catalogue.readings("when", found.expand(new)):
            return [("when", found.expand(new))]
    if respelled := mend(catalogue, kind, text, only_spelling=True):
        return [(kind, respelled)]
    if kind != "then" and (narrowing := _as_filter(catalogue, text)):
        column, verb, *value = tokenise(narrowing.removeprefix(_FILTER))
        change = f"{column.typed} is set to {as_sentence(tuple(value))}"
        may_be_change = verb.value == "is" and catalogue.readings("when", change)
        return [("given", narrowing), *[("when", change)] * bool(may_be_change)]
    return [(kind, mended)] if (mended := mend(catalogue, kind, text)) else []


def _as_filter(catalogue: Catalogue, condition: str) -> str | None:
    """The Given that keeps the rows which meet a condition such as `"age" is above 30`, small slips put right."""
    text = _FILTER + condition
    return text if catalogue.readings("given", text) else mend(catalogue, "given", text)


def _what_could_stand(catalogue: Catalogue, kind: str, text: str) -> str:
    if len(re.findall('["“”]', text)) % 2 and "'" not in text:
        return 'This sentence is not known. A name or text must have a " at both ends.'
    reader = catalogue.read(kind, tokenise(text))[1]
    if reader.furthest > 1:
        options = [_PLACEHOLDERS.get(word) or f"`{_run_on(catalogue, kind, reader, word)}`" for word in reader.expected]
        start = as_sentence(reader.tokens[: reader.furthest])
        return f"This sentence is not known. After `{start}` can come {words.listed(options, 'or', show=str)}."
    examples = [sentence.example for sentence in catalogue.sentences if sentence.kind == kind]
    near = names.nearest(text, examples, similarity=0)
    if near is None:
        return "This sentence is not known. A file in steps/ must hold `import mlbehave.steps`."
    if own := _FIRST_NAME.match(text):
        near = _FIRST_NAME.sub(lambda _: own[0], near)
    return f"This sentence is not known. The nearest that is: {kind.title()} {near}"


def mend(catalogue: Catalogue, kind: str, text: str, only_spelling: bool = False) -> str | None:
    """The writer's own sentence with up to three slips put right, if that makes it a known one."""
    attempts = [catalogue.read(kind, tokenise(text))[1]]
    for start in () if only_spelling else ("the", "only"):
        if catalogue.read(kind, tokens := tokenise(f"{start} {text}"))[0]:
            return as_sentence(tokens)
    for _ in range(MOST_EDITS if len(attempts[0].tokens) <= LONGEST_MENDED else 0):
        edits = [edit for reader in attempts for edit in _respellings(reader)]
        if not only_spelling:
            edits += [edit for reader in attempts for edit in _rewordings(catalogue, kind, reader)]
        left_to_read = min(len(reader.tokens) - reader.furthest for reader in attempts)
        attempts = []
        for tokens in edits:
            readings, reader = catalogue.read(kind, tokens)
            if readings:
                return as_sentence(tokens)
            if len(tokens) - reader.furthest < left_to_read:
                attempts.append(reader)
        attempts = sorted(attempts, key=lambda reader: len(reader.tokens) - reader.furthest)[:BEAM]
        if not attempts:
            break
    return None


def _run_on(catalogue: Catalogue, kind: str, reader: Parser, word: str) -> str:
    """A word with those that must follow it, as "of" follows "one"."""
    while True:
        tokens = (*reader.tokens[: reader.furthest], *tokenise(word))
        readings, further = catalogue.read(kind, tokens)
        if readings or len(further.expected) != 1 or (following := next(iter(further.expected))) in _PLACEHOLDERS:
            return word
        word = f"{word} {following}"


def _spliced(reader: Parser, dropped: int, new: str) -> Tokens:
    return (*reader.tokens[: reader.furthest], *tokenise(new), *reader.tokens[reader.furthest + dropped :])


def _respellings(reader: Parser) -> Iterator[Tokens]:
    for token in reader.tokens[reader.furthest : reader.furthest + 1]:
        if token.kind == "word" and token.value in _MEANT:
            yield _spliced(reader, 1, _MEANT[token.value])
        elif token.kind == "word":
            known = [word for word in reader.expected if word not in _PLACEHOLDERS]
            if near := names.nearest(token.typed, known, similarity=0.5 if len(token.typed) < 5 else 0.65):
                yield _spliced(reader, 1, near)


def _rewordings(catalogue: Catalogue, kind: str, reader: Parser) -> Iterator[Tokens]:
    for word in reader.expected if reader.furthest < len(reader.tokens) else ():
        if word not in (*_PLACEHOLDERS, *_NEGATIONS, "%"):
            yield from (_spliced(reader, 0, new) for new in (word, _run_on(catalogue, kind, reader, word)))
    ahead = reader.tokens[reader.furthest : reader.furthest + 1]
    if ahead and ahead[0].kind == "word" and ahead[0].value not in _NEGATIONS:
        if QUOTED in reader.expected:
            yield _spliced(reader, 1, f'"{ahead[0].typed}"')
        if ahead[0].value in ("the", "a", "be", "is", "to", "of", "column", "always", "then", "that", "than", *"$€£"):
            yield _spliced(reader, 1, "")
