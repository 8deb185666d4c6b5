"""Hints for a step that no sentence fits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from mlbehave import names, words
from mlbehave.errors import CannotJudge, Fix, Fixable
from mlbehave.grammar.catalogue import KINDS, Catalogue, Meaning
from mlbehave.grammar.lattice import DIGITS, END, QUOTED, TERM, WORD
from mlbehave.grammar.parser import TracingParser
from mlbehave.grammar.terms import Names, NotKnown, StepTable
from mlbehave.grammar.tokens import Token, Tokens, as_sentence, tokenise

MOST_EDITS, BEAM, MOST_TOKENS_CORRECTED = 3, 8, 60
_PLACEHOLDERS = {QUOTED: "a text in quotes", DIGITS: "a number", END: "nothing more"}
_COMMON_MISTAKES = {
    r"should (increase|decrease|change) by (?:at most|less than|up to|no more than) (.+)": (
        r"Did you mean `should not \1 by more than \2`?"
    ),
    r"should change\b": "Say which way: `should increase` or `should decrease`.",
    r"for at (least|most) [\d.,]+ (of )?rows": r"Give a share of the rows, as in `for at \1 90% of rows`.",
    r"\s(\d{4}-\d\d-\d\d)(\s|$)": r'Put the date in quotes: "\1".',
}
_FILTER = "only rows where "
_FIRST_NAME = re.compile(r'^"[^"]*"')
# A hint that adds or drops one of these would offer the opposite rule.
_NEGATIONS = {"not", "no", "never", "shouldnt"}


def understand(
    catalogue: Catalogue, kind: str, text: str, table: StepTable | None = None, names: Names | None = None
) -> Meaning:
    """Return what a step means, or raise an error with a hint."""
    with suppress(NotKnown):
        if catalogue.readings(kind, text):
            return catalogue.meaning(kind, text, table, names or Names())
    raise unknown_sentence(catalogue, kind, text)


def _traced(catalogue: Catalogue, kind: str, tokens: Tokens) -> tuple[bool, TracingParser]:
    """Say whether some sentence fits the tokens, and return the parser, which knows where the others stopped."""
    parser = TracingParser(catalogue.with_terms(tokens), is_lenient=False)
    try:
        fits = [parser.read(each) for s in catalogue.sentences if s.kind == kind for each in s.wordings]
    except RecursionError:
        return False, parser
    parser.expected = {each: None for each in parser.expected if each not in (TERM, WORD)}
    return any(fits), parser


def unknown_sentence(catalogue: Catalogue, kind: str, text: str) -> CannotJudge:
    """Return the error for a step that no sentence fits, with a hint and any corrections."""
    for other in KINDS:
        if other != kind and catalogue.readings(other, text):
            keyword = other.title()
            message = f"This is a {keyword} step, but here it counts as a {kind.title()}. Start it with {keyword}."
            return Fixable(message, Fix(keyword=keyword))
    for pattern, hint in _COMMON_MISTAKES.items():
        if found := re.search(pattern, text, re.IGNORECASE):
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
    return CannotJudge(_expectation_hint(catalogue, kind, text))


def _sentences_meant(catalogue: Catalogue, kind: str, text: str) -> list[tuple[str, str]]:
    """Return the kind and text of each step that may be meant. `"sex" is "Female"` may be a filter or a change."""
    if respelled := corrected(catalogue, kind, text, only_spelling=True):
        return [(kind, respelled)]
    if kind != "then" and len(tokenise(text)) > 2:
        typed = _FILTER + text
        if row_filter := typed if catalogue.readings("given", typed) else corrected(catalogue, "given", typed):
            column, verb, *value = tokenise(row_filter.removeprefix(_FILTER))
            change = f"{column.typed} is set to {as_sentence(tuple(value))}"
            may_be_change = verb.value == "is" and catalogue.readings("when", change)
            return [("given", row_filter), ("when", change)] if may_be_change else [("given", row_filter)]
    return [(kind, reworded)] if (reworded := corrected(catalogue, kind, text)) else []


def _expectation_hint(catalogue: Catalogue, kind: str, text: str) -> str:
    """Return a message that says what could stand where the parser stopped, or else gives the nearest example."""
    if len(re.findall('["“”]', text)) % 2 and "'" not in text:
        return 'This sentence is not known. A name or text must have a " at both ends.'
    parser = _traced(catalogue, kind, tokenise(text))[1]
    if parser.furthest > 1:
        options = [_PLACEHOLDERS.get(word) or f"`{_run_on(catalogue, kind, parser, word)}`" for word in parser.expected]
        start = as_sentence(parser.tokens[: parser.furthest])
        return f"This sentence is not known. After `{start}` can come {words.listed(options, 'or', show=str)}."
    examples = [sentence.example for sentence in catalogue.sentences if sentence.kind == kind]
    near = names.nearest(text, examples, similarity=0)
    if near is None:
        return "This sentence is not known. A file in steps/ must hold `import mlbehave.steps`."
    if own := _FIRST_NAME.match(text):
        near = _FIRST_NAME.sub(lambda _: own[0], near)
    return f"This sentence is not known. The nearest that is: {kind.title()} {near}"


def corrected(catalogue: Catalogue, kind: str, text: str, only_spelling: bool = False) -> str | None:
    """Return the step with up to three small mistakes corrected, if a beam search finds that it then parses."""
    attempts = [_traced(catalogue, kind, tokenise(text))[1]]
    for start in () if only_spelling else ("the", "only"):
        if _traced(catalogue, kind, tokens := tokenise(f"{start} {text}"))[0]:
            return as_sentence(tokens)
    for _ in range(MOST_EDITS if len(attempts[0].tokens) <= MOST_TOKENS_CORRECTED else 0):
        edits = [edit for parser in attempts for edit in _respellings(parser)]
        if not only_spelling:
            edits += [edit for parser in attempts for edit in _rewordings(catalogue, kind, parser)]
        left_to_read = min(len(parser.tokens) - parser.furthest for parser in attempts)
        attempts = []
        for tokens in edits:
            readings, parser = _traced(catalogue, kind, tokens)
            if readings:
                return as_sentence(tokens)
            if len(tokens) - parser.furthest < left_to_read:
                attempts.append(parser)
        attempts = sorted(attempts, key=lambda parser: len(parser.tokens) - parser.furthest)[:BEAM]
        if not attempts:
            break
    return None


def _run_on(catalogue: Catalogue, kind: str, parser: TracingParser, word: str) -> str:
    """Return an expected word with those that must follow it, as "of" follows "one"."""
    while True:
        tokens = (*parser.tokens[: parser.furthest], *tokenise(word))
        readings, further = _traced(catalogue, kind, tokens)
        if readings or len(further.expected) != 1 or (following := next(iter(further.expected))) in _PLACEHOLDERS:
            return word
        word = f"{word} {following}"


def _spliced(parser: TracingParser, dropped: int, new: str) -> Tokens:
    """Return the tokens with `new` in place of so many at the point where the parser stopped."""
    return (*parser.tokens[: parser.furthest], *tokenise(new), *parser.tokens[parser.furthest + dropped :])


def _word_ahead(parser: TracingParser) -> Token | None:
    return next((each for each in parser.tokens[parser.furthest :][:1] if each.kind == "word"), None)


def _respellings(parser: TracingParser) -> Iterator[Tokens]:
    """Yield the tokens with the word that did not fit replaced by the nearest expected word."""
    if token := _word_ahead(parser):
        known = [word for word in parser.expected if word not in _PLACEHOLDERS]
        similarity = 0.5 if len(token.typed) < 5 else 0.65
        if new := names.nearest(token.typed, known, similarity):
            yield _spliced(parser, 1, new)


def _rewordings(catalogue: Catalogue, kind: str, parser: TracingParser) -> Iterator[Tokens]:
    """Yield the tokens with an expected word put in, or with the word that did not fit quoted or dropped."""
    for word in parser.expected if parser.furthest < len(parser.tokens) else ():
        if word not in (*_PLACEHOLDERS, *_NEGATIONS, "%"):
            yield from (_spliced(parser, 0, new) for new in (word, _run_on(catalogue, kind, parser, word)))
    if (ahead := _word_ahead(parser)) and ahead.value not in _NEGATIONS:
        if QUOTED in parser.expected:
            yield _spliced(parser, 1, f'"{ahead.typed}"')
        if ahead.value in ("the", "a", "be", "is", "to", "of", "column", "always", "then", "that", "than", *"$€£"):
            yield _spliced(parser, 1, "")
