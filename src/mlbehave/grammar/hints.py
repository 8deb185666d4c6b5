"""Help with a step that is not a sentence yet: hints for a wrong one, and what can follow an unfinished one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from mlbehave import names, words
from mlbehave.errors import CannotJudge, Fix, Fixable
from mlbehave.grammar.catalogue import KINDS, Catalogue, ParsedStep, Sentence
from mlbehave.grammar.parser import (
    DIGITS,
    END,
    QUOTED,
    Choice,
    Parser,
    Slot,
    Slots,
    Token,
    Tokens,
    as_sentence,
    tokenise,
)

MOST_EDITS, BEAM, MOST_TOKENS_CORRECTED = 3, 8, 60
_PLACEHOLDERS = {QUOTED: "a text in quotes", DIGITS: "a number", END: "nothing more"}
# Everyday words, and the ones that the sentences use for them.
_SYNONYMS = {
    "must": "should", "shall": "should", "never": "not", "shouldnt": "should not", "drop": "decrease",
    "fall": "decrease", "rise": "increase", "grow": "increase", "raised": "increased", "lowered": "decreased",
    "reduced": "decreased", "over": "above", "under": "below", "equal": "match", "each": "every", "empty": "missing",
    "dataset": "data", "output": "prediction", "score": "probability", ">": "above", "<": "below",
    "after": "above", "before": "below", "more": "above", "greater": "above", "less": "below", "=": "is",
}  # fmt: skip
_COMMON_MISTAKES = {
    r"should (increase|decrease|change) by (?:at most|less than|up to|no more than) (.+)": (
        r"Did you mean `should not \1 by more than \2`?"
    ),
    r"should change\b": "Say which way: `should increase` or `should decrease`.",
    r"for at (least|most) [\d.,]+ (of )?rows": r"Give a share of the rows, as in `for at \1 90% of rows`.",
    r"\s(\d{4}-\d\d-\d\d)(\s|$)": r'Put the date in quotes: "\1".',
}
_CHANGE_WORDINGS = {
    r'(?i)(".+") (?:goes up|increases|rises|grows)( by .+)': r"\1 is increased\2",
    r'(?i)(".+") (?:goes down|decreases|falls|drops)( by .+)': r"\1 is decreased\2",
}
_FILTER = "only rows where "
_FIRST_NAME = re.compile(r'^"[^"]*"')
# A hint that adds or drops one of these would offer the opposite rule.
_NEGATIONS = {"not", "no", "never", "shouldnt"}
#: A word is offered together with those after it, unless it can go on in more ways than this.
MOST_BRANCHES = 24
_NAMED_BY = {"model", "service", "data", "recipe", "transformation", "set"}
_ORDERING = {"above", "below", "least", "most", "between", "and"}


def parse_step(catalogue: Catalogue, kind: str, text: str) -> ParsedStep:
    """Match a step to its one sentence, or raise an error with a hint."""
    readings = catalogue.readings(kind, text)
    if not readings:
        raise unknown_sentence(catalogue, kind, text)
    if len(readings) > 1:
        wordings = words.listed([f"`{reading.sentence.wording}`" for reading in readings], show=str)
        raise CannotJudge(f"This step fits more than one sentence: {wordings}. Reword the project's own.")
    return readings[0]


def unknown_sentence(catalogue: Catalogue, kind: str, text: str) -> CannotJudge:
    """Return the error for a step that no sentence fits, with a hint and any corrections."""
    for other in KINDS:
        if catalogue.readings(other, text):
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
    for pattern, new in _CHANGE_WORDINGS.items():
        if (found := re.fullmatch(pattern, text)) and catalogue.readings("when", found.expand(new)):
            return [("when", found.expand(new))]
    if respelled := corrected(catalogue, kind, text, only_spelling=True):
        return [(kind, respelled)]
    if kind != "then":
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
    parser = catalogue.read(kind, tokenise(text))[1]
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
    attempts = [catalogue.read(kind, tokenise(text))[1]]
    for start in () if only_spelling else ("the", "only"):
        if catalogue.read(kind, tokens := tokenise(f"{start} {text}"))[0]:
            return as_sentence(tokens)
    for _ in range(MOST_EDITS if len(attempts[0].tokens) <= MOST_TOKENS_CORRECTED else 0):
        edits = [edit for parser in attempts for edit in _respellings(parser)]
        if not only_spelling:
            edits += [edit for parser in attempts for edit in _rewordings(catalogue, kind, parser)]
        left_to_read = min(len(parser.tokens) - parser.furthest for parser in attempts)
        attempts = []
        for tokens in edits:
            readings, parser = catalogue.read(kind, tokens)
            if readings:
                return as_sentence(tokens)
            if len(tokens) - parser.furthest < left_to_read:
                attempts.append(parser)
        attempts = sorted(attempts, key=lambda parser: len(parser.tokens) - parser.furthest)[:BEAM]
        if not attempts:
            break
    return None


def _run_on(catalogue: Catalogue, kind: str, parser: Parser, word: str) -> str:
    """Return an expected word with those that must follow it, as "of" follows "one"."""
    while True:
        tokens = (*parser.tokens[: parser.furthest], *tokenise(word))
        readings, further = catalogue.read(kind, tokens)
        if readings or len(further.expected) != 1 or (following := next(iter(further.expected))) in _PLACEHOLDERS:
            return word
        word = f"{word} {following}"


def _spliced(parser: Parser, dropped: int, new: str) -> Tokens:
    """Return the tokens with `new` in place of so many at the point where the parser stopped."""
    return (*parser.tokens[: parser.furthest], *tokenise(new), *parser.tokens[parser.furthest + dropped :])


def _word_ahead(parser: Parser) -> Token | None:
    return next((each for each in parser.tokens[parser.furthest :][:1] if each.kind == "word"), None)


def _respellings(parser: Parser) -> Iterator[Tokens]:
    """Yield the tokens with the word that did not fit replaced by its synonym, or by the nearest expected word."""
    if token := _word_ahead(parser):
        known = [word for word in parser.expected if word not in _PLACEHOLDERS]
        similarity = 0.5 if len(token.typed) < 5 else 0.65
        if new := _SYNONYMS.get(token.value) or names.nearest(token.typed, known, similarity):
            yield _spliced(parser, 1, new)


def _rewordings(catalogue: Catalogue, kind: str, parser: Parser) -> Iterator[Tokens]:
    """Yield the tokens with an expected word put in, or with the word that did not fit quoted or dropped."""
    for word in parser.expected if parser.furthest < len(parser.tokens) else ():
        if word not in (*_PLACEHOLDERS, *_NEGATIONS, "%"):
            yield from (_spliced(parser, 0, new) for new in (word, _run_on(catalogue, kind, parser, word)))
    if (ahead := _word_ahead(parser)) and ahead.value not in _NEGATIONS:
        if QUOTED in parser.expected:
            yield _spliced(parser, 1, f'"{ahead.typed}"')
        if ahead.value in ("the", "a", "be", "is", "to", "of", "column", "always", "then", "that", "than", *"$€£"):
            yield _spliced(parser, 1, "")


@dataclass(frozen=True)
class Placeholder:
    """What a text in quotes would name: a column, a category of `column`, a label, or something in the settings."""

    kind: str
    column: str | None = None


@dataclass
class Completer(Parser):
    """A parser that collects what can come after the last token, for completion in the editor."""

    #: The words that can come next, and whether each is needed. The others are fillers, synonyms, true and false.
    words: dict[str, bool] = field(default_factory=dict)
    placeholders: dict[Placeholder, None] = field(default_factory=dict)
    takes_number: bool = False
    is_complete: bool = False
    #: The sentences that can still be meant.
    candidates: list[Sentence] = field(default_factory=list)
    #: The slots that are being matched, from the outermost, and the position of the last token that named a column.
    _inside: list[Slot] = field(default_factory=list)
    _column: int = -1
    _is_at_end: bool = False
    _is_optional: bool = False

    @property
    def needed(self) -> list[str]:
        return [word for word, is_needed in self.words.items() if is_needed]

    def follow(self, sentences: Sequence[Sentence]) -> "Completer":
        for sentence in sentences:
            self._is_at_end, self._column = False, -1
            # Not `read`, which would stop at the first way to end the sentence.
            ends = [end for end, _ in self._sequence(sentence.template, 0)]
            self.is_complete |= len(self.tokens) in ends
            if self._is_at_end:
                self.candidates.append(sentence)
        return self

    def _part(self, part: Token | Slot | Choice, at: int) -> Iterator[tuple[int, Slots]]:
        if isinstance(part, Choice) and at == len(self.tokens) and not _holds_a_slot(part):
            for option in part.options:  # Words that fill no slot all mean the same.
                was_optional = self._is_optional
                self._is_optional |= () in part.options or option is not part.options[0]
                readings = list(self._sequence(option, at))
                self._is_optional = was_optional
                yield from readings
            return
        if not isinstance(part, Slot):
            yield from super()._part(part, at)
            return
        self._inside.append(part)
        readings = list(super()._part(part, at))
        self._inside.pop()
        if readings and part.phrase == "column":
            self._column = max(self._column, at)
        yield from readings

    def _missed(self, at: int, wanted: str) -> None:
        if at < len(self.tokens):
            return
        self._is_at_end = True
        if wanted == DIGITS:
            self.takes_number = True
        elif wanted != QUOTED:
            self.words[wanted] = self.words.get(wanted) or not (self._is_optional or wanted in ("true", "false", ","))
        elif placeholder := self._placeholder():
            self.placeholders[placeholder] = None

    def _placeholder(self) -> Placeholder | None:
        """Return what a quoted text would name at the end of the tokens, or None if none should be offered."""
        phrases, slots = [each.phrase for each in self._inside], {each.name for each in self._inside}
        said = [token.value for token in self.tokens if token.kind == "word"]
        last = self.tokens[-1].value if self.tokens and self.tokens[-1].kind == "word" else ""
        if "column" in phrases:
            return Placeholder("column")
        if phrases[-3:-1] == ["subject", "text"]:  # It is read only to be refused.
            return None
        if slots & {"label", "least_label"}:
            return Placeholder("label")
        if not {"value", "item"} & set(phrases) or last == "value":
            return Placeholder(last if last in _NAMED_BY else "text")
        if last == "of" and "test" not in phrases and "each" not in said:
            return Placeholder("label")
        if last in _ORDERING and "item" not in phrases:
            return None
        if self._column >= 0:
            return Placeholder("category", self.tokens[self._column].value)
        return Placeholder("label") if "prediction" in said else None


def _holds_a_slot(choice: Choice) -> bool:
    parts = (part for option in choice.options for part in option)
    return any(isinstance(part, Slot) or (isinstance(part, Choice) and _holds_a_slot(part)) for part in parts)


def follow(sentences: Sequence[Sentence], tokens: Tokens) -> Completer:
    """Parse an unfinished step against these sentences, to learn what can come next."""
    return Completer(tokens).follow(sentences)


def continuations(before: Completer, word: str) -> Iterator[tuple[str, bool]]:
    """Yield each way to go on from a word to the next thing to fill in, and whether the sentence can end there."""
    after = follow(before.candidates, (*before.tokens, *tokenise(word)))
    forks = word in ("should", "be") and len(after.needed) > 1
    must_stop = after.is_complete or bool(after.placeholders) or forks or len(after.needed) > MOST_BRANCHES
    if must_stop or after.takes_number:
        yield word, after.is_complete
    for following in () if must_stop else after.needed:
        for rest, is_complete in continuations(after, following):
            yield f"{word} {rest}", is_complete
