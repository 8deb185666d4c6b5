"""What to say about a sentence that the catalogue does not hold."""

import re
from collections.abc import Iterator

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.language.catalogue import KINDS, Catalogue, Understood
from mlbehave.language.grammar import DIGITS, END, QUOTED, Reader
from mlbehave.language.tokens import Tokens, as_sentence, tokenise

MOST_EDITS, BEAM, LONGEST_MENDED = 3, 8, 60
_PLACEHOLDERS = {QUOTED: "a text in quotes", DIGITS: "a number", END: "nothing more"}
# Everyday words, and the ones that the sentences use for them.
_MEANT = {
    "must": "should", "shall": "should", "never": "not", "shouldnt": "should not", "drop": "decrease",
    "fall": "decrease", "rise": "increase", "grow": "increase", "raised": "increased", "lowered": "decreased",
    "reduced": "decreased", "over": "above", "under": "below", "equal": "match", "each": "every", "empty": "missing",
    "dataset": "data", "output": "prediction", "score": "probability", ">": "above", "<": "below",
    "after": "above", "before": "below", "more": "above", "greater": "above", "less": "below",
}  # fmt: skip
_COMMON_SLIPS = {
    r"should (increase|decrease|change) by (?:at most|less than|up to|no more than) (.+)": (
        r"Did you mean `should not \1 by more than \2`?"
    ),
    r'^(".+") (?:goes up|increases|rises|grows)( by .+)': r"Did you mean: When \1 is increased\2",
    r'^(".+") (?:goes down|decreases|falls|drops)( by .+)': r"Did you mean: When \1 is decreased\2",
    r"should change\b": "Say which way: `should increase` or `should decrease`.",
    r"for at (least|most) [\d.,]+ (of )?rows": r"Give a share of the rows, as in `for at \1 90% of rows`.",
    r"\s(\d{4}-\d\d-\d\d)(\s|$)": r'Put the date in quotes: "\1".',
}
_FIRST_NAME = re.compile(r'^"[^"]*"')
# A hint that adds or drops one of these would offer the opposite rule.
_NEGATIONS = {"not", "no", "never", "shouldnt"}


def understand(catalogue: Catalogue, kind: str, text: str) -> Understood:
    readings = catalogue.readings(kind, text)
    if not readings:
        raise CannotJudge(explain(catalogue, kind, text))
    if len(readings) > 1:
        wordings = words.listed([f"`{reading.sentence.wording}`" for reading in readings], show=str)
        raise CannotJudge(f"This step fits more than one sentence: {wordings}. Reword the project's own.")
    return readings[0]


def explain(catalogue: Catalogue, kind: str, text: str) -> str:
    for other in KINDS:
        if catalogue.readings(other, text):
            keyword = other.title()
            return f"This is a {keyword} step, but here it counts as a {kind.title()}. Start it with {keyword}."
    for slip, hint in _COMMON_SLIPS.items():
        if found := re.search(slip, text, re.IGNORECASE):
            return f"This sentence is not known. {found.expand(hint)}"
    if mended := mend(catalogue, kind, text):
        return f"This sentence is not known. Did you mean: {kind.title()} {mended}"
    if len(re.findall('["“”]', text)) % 2 and "'" not in text:
        return 'This sentence is not known. A name or text must have a " at both ends.'
    reader = catalogue.read(kind, tokenise(text))[1]
    if reader.furthest > 1:
        options = [_PLACEHOLDERS.get(word) or f"`{_run_on(catalogue, kind, reader, word)}`" for word in reader.expected]
        start = as_sentence(reader.tokens[: reader.furthest])
        return f"This sentence is not known. After `{start}` can come {words.listed(options, 'or', show=str)}."
    examples = [sentence.example for sentence in catalogue.sentences if sentence.kind == kind]
    near = names.nearest(text, examples, likeness=0)
    if near is None:
        return "This sentence is not known. A file in steps/ must hold `import mlbehave.steps`."
    if own := _FIRST_NAME.match(text):
        near = _FIRST_NAME.sub(lambda _: own[0], near)
    return f"This sentence is not known. The nearest that is: {kind.title()} {near}"


def with_fix(line: str, message: str) -> str | None:
    """The line as a message about it suggests, if that leaves no choice."""
    indent, keyword, rest = re.match(r"(\s*)(\S*)(.*)", line).groups()  # type: ignore[union-attr]
    if found := re.search(r"Did you mean: \w+( .*)$", message):
        return f"{indent}{keyword}{found[1]}"
    if (found := re.search(r'("[^"]*")\. Did you mean ("[^"]*")\?', message)) and found[1] in line:
        return line.replace(found[1], found[2])
    if found := re.search(r"Start it with (?:`(\w+)` and a space|(Given|When|Then))\.$", message):
        is_glued = len(keyword) > len(meant := found[1] or found[2]) + 1
        return None if is_glued else f"{indent}{meant}{rest}"
    return None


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


def _run_on(catalogue: Catalogue, kind: str, reader: Reader, word: str) -> str:
    """A word with those that must follow it, as "of" follows "one"."""
    while True:
        tokens = (*reader.tokens[: reader.furthest], *tokenise(word))
        readings, further = catalogue.read(kind, tokens)
        if readings or len(further.expected) != 1 or (following := next(iter(further.expected))) in _PLACEHOLDERS:
            return word
        word = f"{word} {following}"


def _spliced(reader: Reader, dropped: int, new: str) -> Tokens:
    return (*reader.tokens[: reader.furthest], *tokenise(new), *reader.tokens[reader.furthest + dropped :])


def _respellings(reader: Reader) -> Iterator[Tokens]:
    for token in reader.tokens[reader.furthest : reader.furthest + 1]:
        if token.kind == "word" and token.value in _MEANT:
            yield _spliced(reader, 1, _MEANT[token.value])
        elif token.kind == "word":
            known = [word for word in reader.expected if word not in _PLACEHOLDERS]
            if near := names.nearest(token.typed, known, likeness=0.5 if len(token.typed) < 5 else 0.65):
                yield _spliced(reader, 1, near)


def _rewordings(catalogue: Catalogue, kind: str, reader: Reader) -> Iterator[Tokens]:
    for word in reader.expected if reader.furthest < len(reader.tokens) else ():
        if word not in (*_PLACEHOLDERS, *_NEGATIONS, "%"):
            yield from (_spliced(reader, 0, new) for new in (word, _run_on(catalogue, kind, reader, word)))
    ahead = reader.tokens[reader.furthest : reader.furthest + 1]
    if ahead and ahead[0].kind == "word" and ahead[0].value not in _NEGATIONS:
        if QUOTED in reader.expected:
            yield _spliced(reader, 1, f'"{ahead[0].typed}"')
        if ahead[0].value in ("the", "a", "be", "is", "to", "of", "column", "always", "then", "that", "than", *"$€£"):
            yield _spliced(reader, 1, "")
