"""Hints for a step whose words are right, but which belongs under another keyword or is really two steps."""

from collections.abc import Iterator

from mlbehave.grammar.catalogue import KINDS
from mlbehave.grammar.hints.attempt import MODALS, NEGATIONS, Attempt, Hint, Offer, Step

_BEFORE_A_CHANGE = "when", "whenever", "if", "after", "once", "as"
_BEFORE_A_DETAIL = "of", "for", "where", "in", "among", "on"
_BEFORE_A_BOUND = "above", "below", "at", "over", "under"
_MOVES = "increase|rise|grow|go up|decrease|fall|drop|go down|be higher|be lower"


def other_keyword(attempt: Attempt) -> Hint | None:
    """Offer the step under the keyword where it has a meaning. `When "age" is 30` may be a filter or a change."""
    text, offers = attempt.text, []
    if attempt.kind != "then" and attempt.modal is None and "where" not in attempt.said:
        if attempt.runs(row_filter := f"only rows where {text}", "given"):
            offers.append(Offer((Step("given", row_filter),)))
        is_one_value = attempt.said[-2:-1] == ["is"] and not attempt.said[-1]
        if is_one_value and attempt.runs(change := f"{attempt.typed(0, -1)} set to {attempt.typed(-1)}", "when"):
            offers.append(Offer((Step("when", change),)))
    if len(offers) == 2:
        return Hint(
            f"It could mean two things.\nTo look only at such rows, write:{offers[0]}\n"
            f"To change every row, write:{offers[1]}",
            [Offer(offers[0].steps, "Keep only those rows"), Offer(offers[1].steps, "Change every row")],
        )
    kinds = [each for each in KINDS if each != attempt.kind]
    kinds = [each for each in kinds if not attempt.problem(Step(each, text), is_rehearsed=each != "then")]
    if offers and "when" not in kinds:
        purpose = "look only at such rows" if offers[0].steps[0].kind == "given" else "change every row"
        return Hint(f"To {purpose}, write:{offers[0]}", offers)
    if not kinds:
        return None
    keyword = kinds[-1].title()
    message = f"It is a {keyword} step, but here it counts as a {attempt.kind.title()}. Start it with {keyword}."
    return Hint(message, [Offer((Step(kinds[-1], text),))])


def when_and_then(attempt: Attempt) -> Hint | None:
    """Offer a When and a Then for a rule that has its change in it."""
    for change, rule, remark in _changes_and_rules(attempt) if attempt.modal is not None else ():
        offer = Offer((Step("when", change), Step("then", rule)), "Make it two steps")
        if not attempt.problem(*offer.steps):
            return Hint(f"A change is a step of its own.{remark} Write:{offer}", [offer])
    return None


def _changes_and_rules(attempt: Attempt) -> Iterator[tuple[str, str, str]]:
    said, modal, pairs = attempt.said, attempt.modal or 0, []
    pairs += [(attempt.typed(at + 1), attempt.typed(0, at)) for at in _places(said, _BEFORE_A_CHANGE) if at > modal]
    if (start := int(said[0] in _BEFORE_A_CHANGE)) or attempt.kind == "when":
        for at in _places(said[:modal], (",", "then", "the", "it")):
            pairs.append((attempt.typed(start, at), attempt.typed(at + (said[at] in (",", "then")))))
    if found := attempt.search(rf'(?:{_MOVES})( with (?:the |a )?(?:higher |rising |increasing )?("_*"))'):
        column = attempt.text[slice(*found.span(2))]
        pairs.append((f"{column} is increased", attempt.text[: found.start(1)] + attempt.text[found.end(1) :]))
    for change, rule in pairs:
        yield change, rule, ""
        if not any(each.isdigit() for each in change):
            yield f"{change} by 10%", rule, " It needs a size, for which 10% is only an example."


def two_steps(attempt: Attempt) -> Hint | None:
    """Offer two lines for a step that has two rules, two subjects or two changes."""
    for at in _places(attempt.said, ("and", "but", ";", "while")):
        for texts in _halves(attempt, at) if 0 < at < len(attempt.said) - 1 else ():
            offer = Offer(tuple(Step(attempt.kind, each) for each in texts), "Make it two steps")
            if not attempt.problem(*offer.steps):
                remark = " Each is judged by itself, with only the words in its own line." * (attempt.kind == "then")
                return Hint(f"A step says one thing.{remark} Write:{offer}", [offer])
    return None


def _halves(attempt: Attempt, at: int) -> Iterator[tuple[str, str]]:
    """Yield ways to part a step at a conjunction, where each half borrows what it lacks from the other."""
    said, modal, first, second = attempt.said, attempt.modal, attempt.typed(0, at), attempt.typed(at + 1)
    if modal is None:
        yield first, second
        if "is" in said[:at]:
            yield from ((first, f"{attempt.typed(0, said.index('is') + n)} {second}") for n in (0, 1))
        elif "is" in said:
            yield from _two_subjects(attempt, at, said.index("is"))
    elif at < modal:
        yield from _two_subjects(attempt, at, modal)
    elif said[at + 1] in MODALS or (said[at + 1] == "it" and _places(said[at + 2 : at + 3], MODALS)):
        yield first, f"{attempt.typed(0, modal)} {attempt.typed(at + 1 + (said[at + 1] == 'it'))}"
    elif _places(said[at:], MODALS):
        yield first, second
    else:
        if not _places(said[:at], NEGATIONS):  # It could reach over the conjunction, or not.
            yield from ((first, f"{attempt.typed(0, modal + 1)} {verb}{second}") for verb in ("", "be "))
        for end in range(at + 2, min(at + 6, len(said))):  # `... and the recall above 70%`
            if said[at + 1] == "the" and said[modal + 1] == "be" and said[end] in _BEFORE_A_BOUND:
                yield first, f"{attempt.typed(at + 1, end)} {attempt.typed(modal, modal + 2)} {attempt.typed(end)}"


def _two_subjects(attempt: Attempt, at: int, verb: int) -> Iterator[tuple[str, str]]:
    """`the average "a" and "b"` are two averages, and `the precision and recall of "a"` are both of "a"."""
    said, first, second = attempt.said, attempt.typed(0, at), attempt.typed(at + 1)
    if _places(said[:at], (*NEGATIONS, "%", "between", "where", "with", "sum")):
        return
    if attempt.tokens[at - 1].kind == attempt.tokens[at + 1].kind == "text":
        second = f"{attempt.typed(0, at - 1)} {second}".strip()
    elif said[0] == "the" and said[at + 1] not in ("the", ""):
        second = f"the {second}"
    details = [place for place in _places(said[:verb], _BEFORE_A_DETAIL) if place > at]
    shared = details[0] if details and not _places(said[:at], _BEFORE_A_DETAIL) else verb
    if said[verb + 1 : verb + 2] in (["both"], ["each"]):
        yield from _two_subjects(attempt.retyped(attempt.spliced((verb + 1, verb + 2, ""))), at, verb)
    yield f"{first.removeprefix('both ')} {attempt.typed(shared)}", second.removeprefix("both ")
    if (at, verb) == (1, 3) and not (said[0] or said[2]):
        yield f"the column {first} {attempt.typed(verb)}", f"the column {second}"


def _places(said: list[str], wanted: tuple[str, ...]) -> list[int]:
    return [at for at, word in enumerate(said) if word in wanted]
