"""Sentences that make cases from templates, and that change texts."""

from collections.abc import Callable, Hashable

from mlbehave import names, words
from mlbehave.data import lexicon, numbers
from mlbehave.data.cases import Templates, WordLists
from mlbehave.errors import CannotJudge
from mlbehave.grammar.templates import choices
from mlbehave.grammar.terms import StepTable
from mlbehave.grammar.tokens import unquoted
from mlbehave.perturbations import assigning, texts
from mlbehave.perturbations.texts import Rewrite, rewrite
from mlbehave.runner.bridge import given, when
from mlbehave.scenario import Scenario

_CASES: dict[str, Callable[[str], str]] = {"upper": str.upper, "lower": str.lower, "title": texts.in_title_case}
_KINDS = {"names": ("female name", "male name", "last name"), "places": ("country", "city")}
choices("both_ways", {"both ways": True})
choices("letter_case", {f"{case} case": case for case in _CASES})
choices("added", ["appended", "prepended"])
choices("kind_of_word", [*_KINDS, "numbers", "gendered words"])


@given(
    "[more] cases in {column} from the template {text} [[,] with [the] words from {source:text}]",
    'cases in "text" from the template "The {thing} is not {bad}":',
    table=None,
)
def cases_from_a_template(
    scenario: Scenario, column: str, text: str, source: str | None = None, table: StepTable | None = None
) -> None:
    """Makes a case for each combination of words, from a table or a data file. A further template adds its cases, and
    can use the lists above it.

    Examples:
          | thing | bad   |
          | food  | awful |
          | hotel | dirty |
        Given more cases in "text" from the template "I love the {thing}" with words from "lists"
    """
    earlier = scenario.setup.cases if isinstance(scenario.setup.cases, Templates) else None
    lists = dict(earlier.texts[-1][1] if earlier else ())
    own = _lists_in_a_table(table) if table else ()
    inherited = set(lists) - set(dict(own))
    for name, cells in own if source is None else (*_lists_in_a_file(scenario, source), *own):
        lists.pop(names.Index(list(lists)).match(name) or name, None)
        lists[name] = cells
    kept = earlier.texts if earlier and not scenario.cases_were_judged else ()
    if kept and earlier and names.normalize(earlier.column) != names.normalize(column):
        raise CannotJudge("The templates of a scenario fill one column. Name the same in each.")
    if kept and scenario.setup.filters:
        raise CannotJudge("The filter or sample above would be lost. Put it below the last template.")
    typed = (*(earlier.typed if earlier and kept else ()), *(name for name, _ in own))
    locale = scenario.setup.project.settings.locale
    templates = Templates(str(column), (*kept, (text, tuple(lists.items()))), locale, typed)
    carried = [name for name, (slot, _) in templates.parts[-1].columns.items() if slot is None and name in inherited]
    if own and carried:
        name = words.quoted(carried[0])
        raise CannotJudge(f"{name} has one value for the cases above. Give this table that column too.")
    scenario.take_cases(templates)


def _lists_in_a_table(table: StepTable) -> WordLists:
    headings = [unquoted(each) for each in table.headings]
    if len(set(map(names.normalize, headings))) < len(headings):
        raise CannotJudge("Two word lists of this table have one name. Rename one.")
    return tuple((name, tuple(unquoted(row[n]) for row in table.rows)) for n, name in enumerate(headings) if name)


def _lists_in_a_file(scenario: Scenario, source: str) -> WordLists:
    table = scenario.setup.project.data(source)
    held = {name: numbers.as_texts(table.column(name, "text")).astype(object).fillna("") for name in table.names}
    return tuple((name, tuple(each.strip() for each in cells)) for name, cells in held.items())


def _rewrite(scenario: Scenario, column: str, how: Hashable, function: Rewrite, ways: int = 1) -> None:
    if scenario.setup.holds_images(scenario.setup.column(column)):
        raise CannotJudge("This change is for text, and that column holds images.")
    scenario.perturb(rewrite, column, function, how, ways)


@when("{column} gets (a typo|{count} typos) [{ways}]", '"text" gets a typo')
def typos(scenario: Scenario, column: str, count: int = 1, ways: int = 1) -> None:
    """Each typo is in another word: two letters change places, or one is dropped or doubled.

    Examples:
        When "text" gets 2 typos in 5 ways
    """
    _rewrite(scenario, column, ("typos", count), texts.typos(count), ways)


@when("{column} is in {letter_case}", '"text" is in upper case')
def letter_case(scenario: Scenario, column: str, letter_case: str) -> None:
    """Rewrites the text in CAPITALS, in small letters, or With A Capital For Each Word."""
    _rewrite(scenario, column, letter_case, lambda text, _: _CASES[letter_case](text))


@when("{column} has {text} {added}", '"text" has " Thanks!" appended')
def added_text(scenario: Scenario, column: str, text: str, added: str) -> None:
    """Adds exactly what stands between the quotes, so mind the space. `appended` is at the end, and `prepended` at the
    start.
    """
    _rewrite(scenario, column, (added, text), lambda old, _: old + text if added == "appended" else text + old)


@when("{column} has a (URL|link) appended [{ways}]", '"text" has a URL appended')
def added_link(scenario: Scenario, column: str, ways: int = 1) -> None:
    """Adds a random address at example.com to the end of the text."""
    _rewrite(scenario, column, "link", texts.with_a_link, ways)


@when("{column} loses its punctuation", '"text" loses its punctuation')
def no_punctuation(scenario: Scenario, column: str) -> None:
    """Drops the punctuation marks. Those inside a word or a number stay."""
    _rewrite(scenario, column, "punctuation", lambda text, _: texts.without_punctuation(text))


@when("{column} loses its accents", '"text" loses its accents')
def no_accents(scenario: Scenario, column: str) -> None:
    """Drops the accents of Latin and Greek letters, so that café becomes cafe."""
    _rewrite(scenario, column, "accents", lambda text, _: texts.without_accents(text))


@when("{column} has its contractions expanded", '"text" has its contractions expanded')
def expanded(scenario: Scenario, column: str) -> None:
    """Turns "isn't" into "is not", in English. One that could mean "has" or "had" mostly stays."""
    _rewrite(scenario, column, "expanded", texts.swapping(lexicon.EXPANSIONS, lexicon.can_expand))


@when("{column} has its words contracted", '"text" has its words contracted')
def contracted(scenario: Scenario, column: str) -> None:
    """Turns "is not" into "isn't", in English."""
    _rewrite(scenario, column, "contracted", texts.swapping(lexicon.CONTRACTIONS, lexicon.can_contract))


@when("{column} has these words swapped [{both_ways}]", '"text" has these words swapped:', table=True)
def words_swapped(scenario: Scenario, column: str, table: StepTable, both_ways: bool = False) -> None:
    """Swaps whole words or phrases by a table headed `from` and `to`, all at once and in any letter case.

    Examples:
          | from | to    |
          | film | movie |
    """
    pairs = [(unquoted(old), unquoted(new)) for old, new in assigning.from_and_to(table)]
    pairs += [(new, old) for old, new in pairs if both_ways]
    olds = [old.casefold() for old, _ in pairs]
    if not pairs or not all(olds) or len(set(olds)) < len(olds):
        raise CannotJudge("Each word to swap must stand in the table once, and only once.")
    _rewrite(scenario, column, tuple(pairs), texts.swapping(dict(pairs)))


@when("{column} has its {kind:kind_of_word} (swapped|changed) [{ways}]", '"text" has its names swapped')
def kind_swapped(scenario: Scenario, column: str, kind: str, ways: int = 1) -> None:
    """`names`: a first name for another of the same sex, and a last name after it or after a title. `places`: a country
    for a country, and a city for a city. `numbers`: whole numbers, by up to a fifth and at least 1, but no dates,
    years, times or fractions. `gendered words`: "he" and "she", "son" and "daughter", and first names with them, in
    English.

    Examples:
        When "text" has its numbers changed in 3 ways
    """
    locale = scenario.setup.project.settings.locale
    if kind in _KINDS:
        function = texts.with_other_names(_KINDS[kind], locale)
    else:
        function = texts.with_other_numbers if kind == "numbers" else texts.with_the_other_gender(locale)
    _rewrite(scenario, column, kind, function, ways)
