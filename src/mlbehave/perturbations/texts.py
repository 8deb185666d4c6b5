"""Changes to a text. They go by whole words and whole letters, in any script."""

import hashlib
import re
import string
import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, lexicon, numbers
from mlbehave.data.columns import Mask, Positions
from mlbehave.errors import CannotJudge
from mlbehave.perturbations.rows import ChangedRows, Spread, check_size

T = TypeVar("T")
MOST_TEXTS = 10_000_000


class Draws:
    """Random draws that follow from a text alone, so that it is the same in any file, order or batch."""

    def __init__(self, purpose: str, text: str) -> None:
        self._seed, self._left, self._pool = f"{purpose}\0{text}".encode(errors="replace"), 0, 0

    def below(self, count: int) -> int:
        if self._left < count << 16:
            self._seed = hashlib.blake2b(self._seed).digest()
            self._pool, self._left = int.from_bytes(self._seed), 1 << 512
        self._pool, drawn = divmod(self._pool, count)
        self._left //= count
        return drawn

    def choice(self, among: Sequence[T]) -> T:
        return among[self.below(len(among))]


Rewrite = Callable[[str, Draws], str]


def rewrite(rows: ChangedRows, column: str, function: Rewrite, how: Hashable, ways: int = 1) -> ChangedRows:
    """`how` says what the function does. With several `ways`, a row has a variant for each that gives a new text."""
    earlier = next((each for each in rows.spreads if each.column == column and each.schedule is not None), None)
    now = earlier.points if earlier else rows.current(column)
    if not columns.is_text(now):
        raise CannotJudge(f"{words.quoted(column)} holds {numbers.kind_of(now)}, and this change is for text.")
    check_size(rows.variant_count * ways, len(rows.positions), is_sweep=False)
    turns = ways * (earlier.turns if earlier else 1)
    if turns > 1 and (count := turns * len(rows.positions)) > MOST_TEXTS:
        raise CannotJudge(f"That makes {count:,} variants, and the limit is {MOST_TEXTS:,}. Take a sample.")
    codes, texts = _variants(earlier) if earlier else _coded(now)
    purposes = (f"{rows.source.random.seed} {how} {way}" for way in range(ways))
    made = [function(text, Draws(purpose, text)) for purpose in purposes for text in texts]
    if made == texts * ways:  # Said here, since another change would hide it.
        raise CannotJudge("This step alters none of the texts, so nothing would be checked. Choose other rows.")
    if turns == 1:
        return rows.edited(column, columns.text_column(codes[0], made, now), how)
    (own,), originals = _coded(rows.before(column))
    places, points = pd.factorize(pd.Index([*made, *originals]))
    places = np.append(places, -1)
    schedule = np.concatenate([places[np.where(codes < 0, -1, codes + way * len(texts))] for way in range(ways)])
    own = places[np.where(own < 0, -1, own + len(made))]
    schedule[(schedule == own) | _repeats(schedule)] = -1
    schedule[0] = np.where(schedule.max(axis=0) < 0, own, schedule[0])  # As after a single way that leaves it alone.
    return rows.varied(column, pd.Series(pd.Categorical(points, points), name=column), own, schedule, how)


def _coded(column: pd.Series) -> tuple[Positions, list[str]]:
    """One turn of codes into the distinct texts."""
    codes, held = pd.factorize(column)
    return codes[None], list(map(str, np.asarray(held, object)))


def _variants(spread: Spread) -> tuple[Positions, list[str]]:
    """A row that has no variant at a turn repeats its first, whatever the other rows are."""
    assert spread.schedule is not None
    exists = spread.schedule >= 0
    filled = np.where(exists, spread.schedule, np.take_along_axis(spread.schedule, exists.argmax(axis=0)[None], 0))
    used, codes = np.unique(np.append(filled, -1), return_inverse=True)
    return codes[:-1].reshape(filled.shape) - 1, [spread.listed[each] for each in used[1:]]


def _repeats(schedule: Positions) -> Mask:
    """Where a row gets a text that an earlier turn gave it."""
    order = np.argsort(schedule, axis=0, kind="stable")
    found = np.zeros(schedule.shape, bool)
    np.put_along_axis(found, order[1:], np.diff(np.take_along_axis(schedule, order, 0), axis=0) == 0, 0)
    return found


REPLACEMENTS = 100
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
# These scripts put no space between words, so any place in them is an edge.
_START = rf"(?:(?<![\w--[{_UNSPACED}]])|(?=[{_UNSPACED}]))"
_END = rf"(?:(?![\w--[{_UNSPACED}]]|['’]t\b)|(?<=[{_UNSPACED}]))"
_WORD = r"(?:\p{L}\p{M}*){2,}"
_MONTH = r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|O[ck]t|Nov|De[cz])(?:r?uary?|ch|il|e|y|ust|t?ember|ober)?\b"
_NUMBER = (
    rf"(?V1)(?<![\w--[{_UNSPACED}]]|\d[-.,:/]|{_MONTH}\.? )(?!0\d|(?:19|20)\d\d\b)\d{{1,9}}"
    rf"(?![\w--[{_UNSPACED}]]|[-.,:/]\d|\.? {_MONTH}| (?i:[ap]\.?m|o.clock)\b)"
)
_PUNCTUATION = r"(?<=\w)(\p{P}{2,})(?=\w)|(?<!\w)(?:(?![-.]\d)\p{P})+|\p{P}+(?![\w\p{P}])|[、。！？，]"
_ARTICLE = re.compile(r"(?i)(?<![\w'’])an? $")
_STROKES = str.maketrans("øØłŁđĐ", "oOlLdD")


@cache
def _compiled(pattern: str) -> Any:
    """Python's own `re` ends a word at a vowel sign, and knows no scripts."""
    import regex

    return regex.compile(pattern)


def typos(count: int) -> Rewrite:
    """Two letters change places, or one is dropped or doubled."""

    word_in, letter_in = _compiled(_WORD), _compiled(r"\X")

    def mistype(text: str, draws: Draws) -> str:
        spans = [found.span() for found in word_in.finditer(text)]
        chosen = [spans.pop(draws.below(len(spans))) for _ in range(min(count, len(spans)))]
        for start, end in sorted(chosen, reverse=True):
            word = text[start:end]
            letters = list(word) if word.isascii() else letter_in.findall(word)
            place = draws.below(len(letters) - 1)
            one, other = letters[place : place + 2]
            slips = [[one], [one, other, other], *[[other, one]] * 2 * (one != other)]
            letters[place : place + 2] = draws.choice(slips)
            text = text[:start] + "".join(letters) + text[end:]
        return text

    return mistype


def without_punctuation(text: str) -> str:
    """Marks inside a word or a number stay, as in don't and 3.5."""
    plain, count = _compiled(_PUNCTUATION).subn(lambda found: " " if found[1] else "", text)
    return " ".join(filter(None, plain.split(" "))) if count else text


def in_title_case(text: str) -> str:
    """Python's own makes "Isn'T"."""
    return str(_compiled(r"\w[\w'’]*").sub(lambda found: found[0].capitalize(), text))


def without_accents(text: str) -> str:
    """Only of Latin and Greek letters. In other scripts, such marks make another letter."""
    plain = _compiled(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+").sub("", unicodedata.normalize("NFD", text))
    plain = unicodedata.normalize("NFC", plain).translate(_STROKES)
    return text if plain == unicodedata.normalize("NFC", text) else plain


def with_a_link(text: str, draws: Draws) -> str:
    return f"{text} https://example.com/{''.join(draws.choice(string.ascii_letters) for _ in range(7))}"


def with_other_numbers(text: str, draws: Draws) -> str:
    """Whole numbers move by up to a fifth. Dates, times and fractions stay."""

    def other(found: Any) -> str:
        number = int(found[0])
        step = 1 + draws.below(max(1, number // 5))
        return str(number + step if number < 3 or draws.below(2) else number - step)

    return str(_compiled(_NUMBER).sub(other, text))


def _finder(phrases: Iterable[str], any_case: bool) -> Any:
    """The longest first, so that "New York" is not taken for "York". By first letter, which is several times faster."""
    listed = {spelling for each in phrases for spelling in (each, each.replace("'", "’"))}
    ordered = sorted(listed, key=lambda each: (each[0].lower(), -len(each), each))
    groups = (list(own) for _, own in groupby(ordered, lambda each: each[0].lower()))
    choices = "|".join(f"{_first_letters(own)}(?:{'|'.join(map(re.escape, own))})" for own in groups)
    return _compiled(rf"(?V1{'fi' * any_case}){_first_letters(ordered)}{_START}(?:{choices}){_END}")


def _first_letters(phrases: list[str]) -> str:
    return f"(?=[{''.join(sorted({re.escape(each[0]) for each in phrases}))}])"


def _key(phrase: str) -> str:
    return phrase.casefold().replace("’", "'")


def _in_the_case_of(old: str, new: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new


def _replaced(text: str, finder: Any, new: Callable[[Any], str]) -> str:
    """An English article before a word is made to fit the new one."""
    parts, end = [], 0
    for found in finder.finditer(text):
        before, word = text[end : found.start()], new(found)
        article = _ARTICLE.search(before[-4:])
        if (
            article
            and word != found[0]
            and lexicon.is_article(article[0], text[: found.start() - len(article[0])])
            and lexicon.is_surely_english(text)
        ):
            before = f"{before[: -len(article[0])]}{lexicon.article(word, article[0][0].isupper())} "
        parts += [before, word]
        end = found.end()
    return "".join(parts) + text[end:] if parts else text


def swapping(pairs: Mapping[str, str], fits: Callable[[str, str], bool] | None = None) -> Rewrite:
    """All at once, in any letter case, which the new word takes over. `fits` judges a phrase by what follows it."""
    finder, others = _finder(pairs, any_case=True), {_key(old): (old, new) for old, new in pairs.items()}

    def new(found: Any) -> str:
        listed, other = others.get(_key(found[0]), (found[0], found[0]))
        if fits and not fits(found[0], found.string[found.end() :]):
            return str(found[0])
        return other if found[0] == listed else _in_the_case_of(found[0], other)

    return lambda text, _: _replaced(text, finder, new)


@cache
def _by_kind(kinds: tuple[str, ...], locale: str) -> tuple[dict[str, str], dict[str, list[str]], Any]:
    """Each word's kind, the replacements for each kind, and what finds the words."""
    lists = {
        kind: [each for each in lexicon.words_of(kind, locale) if each not in lexicon.everyday_words()]
        for kind in kinds
    }
    kind_of = {word: kind for kind in reversed(kinds) for word in (*lists[kind], *lexicon.ALSO_FOUND.get(kind, ()))}
    replacements = {kind: own[: REPLACEMENTS if "name" in kind else None] for kind, own in lists.items()}
    return kind_of, replacements, _finder(kind_of, any_case=False)


def with_others(kinds: tuple[str, ...], locale: str, across: Mapping[str, str] | None = None) -> Rewrite:
    """A word gets another of its kind, or of the kind `across` from it: the same one wherever it stands in the text."""
    kind_of, replacements, finder = _by_kind(kinds, locale)
    first_names = set(lexicon.words_of("first name", locale)) - lexicon.everyday_words() - set(kind_of)

    def swap(text: str, draws: Draws) -> str:
        chosen: dict[str, str] = {}

        def new(found: Any) -> str:
            word, kind = found[0], kind_of[found[0]]
            if kind == "last name" and not _follows_a_name(text[: found.start()], chosen):
                return str(word)
            if "name" not in kind and _follows_a_name(text[: found.start()], first_names):
                return str(word)  # Michael Jordan
            if word not in chosen:
                among = replacements[(across or {}).get(kind, kind)]
                start = draws.below(len(among))
                tried = (among[(start + n) % len(among)] for n in range(len(among)))
                chosen[word] = next((each for each in tried if each not in text and each not in chosen.values()), word)
            return chosen[word]

        return _replaced(text, finder, new)

    return swap


def _follows_a_name(before: str, first_names: Collection[str]) -> bool:
    """Many last names are words too."""
    last = "".join(before.split()[-1:]).rstrip(".")
    return last in first_names or last in ("Mr", "Mrs", "Ms", "Miss", "Dr", "Herr", "Frau", "M", "Mme", "Sr", "Sra")


def with_the_other_gender(locale: str) -> Rewrite:
    """First names change with the words, so that "John said he would" stays one person."""
    if not locale.startswith("en"):
        raise CannotJudge("The gendered words are English. Use `has these words swapped both ways:` with your own.")
    sexes = "female name", "male name"
    rename, finder = (
        with_others(sexes, locale, dict(zip(sexes, sexes[::-1], strict=True))),
        _finder(lexicon.GENDERED, True),
    )

    def new(found: Any) -> str:
        if found[0] == "ms":  # Milliseconds
            return "ms"
        return _in_the_case_of(found[0], lexicon.other_gender(_key(found[0]), found.string[found.end() :]))

    return lambda text, draws: rename(_replaced(text, finder, new), draws)
