"""Word lists for text changes and templates: English grammar, and names and places from the Faker package."""

import re
import zlib
from functools import cache
from importlib import import_module
from typing import Any

from mlbehave import words
from mlbehave.errors import CannotJudge

_ENGLISH = re.compile(
    r"(?i)\b(the|is|are|were|be|it|this|that|you|we|they|she|have|had|what|of|and|with|for|my|not|such|or|at|from|very"
    r"|his|was|saw|got)\b"
)
_FOREIGN = re.compile(
    r"(?i)\b(el|la|las|los|de|del|que|es|un|una|uno|y|voy|va|vamos|le|les|je|il|elle|est|une|et|nous|io|e|di|che|vado"
    r"|andiamo|eu|vou|um|uma|ich|wir|sie|er|der|das|ist|und|ein|eine|nicht|az|jest)\b(?!-)|[^\W\x00-\x7f]"
)
_SOUNDS_LIKE_A_VOWEL = re.compile(
    r"(?i:(?!eu|ewe|once\b|one\b|uni(?![mn]|d[el])|u[bfkrstv][aeiou]|ukr|unanim|ugand)[aeiouàáâäéèêíîóôöú]|hour|honest|hono|heir)"
    r"|[FHLMNRSX](?:[A-Z]{0,2}\b|[A-Z]*-|[B-DF-HJ-NP-TV-Z]+\b)|x-|8|1[18](?:,\d{3})*\b"
)

_VERBS = ["do", "does", "did", "is", "are", "was", "were", "has", "have", "had", "would", "could", "should", "must"]
_PERSONS = ["I", "you", "he", "she", "it", "we", "they"]
CONTRACTIONS = {
    **{f"{verb} not": f"{verb}n't" for verb in _VERBS},
    "will not": "won't",
    "cannot": "can't",
    "I am": "I'm",
    **{f"{who} are": f"{who}'re" for who in ("you", "we", "they")},
    **{f"{who} is": f"{who}'s" for who in ("he", "she", "it", "that", "there", "what", "who")},
    **{f"{who} will": f"{who}'ll" for who in _PERSONS},
    **{f"{who} would": f"{who}'d" for who in _PERSONS},
}
EXPANSIONS = {short: long for long, short in CONTRACTIONS.items()}
# "I have a dog" has no short form, so these only go one way.
EXPANSIONS |= {"let's": "let us", **{f"{who}'ve": f"{who} have" for who in ("I", "you", "we", "they")}}

_PAIRS = """he/she himself/herself man/woman men/women boy/girl boys/girls male/female males/females father/mother
fathers/mothers dad/mom daddy/mommy son/daughter sons/daughters brother/sister brothers/sisters husband/wife
husbands/wives boyfriend/girlfriend uncle/aunt nephew/niece grandfather/grandmother grandpa/grandma
grandson/granddaughter gentleman/lady gentlemen/ladies king/queen prince/princess waiter/waitress actor/actress
businessman/businesswoman chairman/chairwoman spokesman/spokeswoman widower/widow sir/madam mr/ms"""
GENDERED = {
    **{one: other for pair in _PAIRS.split() for one, other in (pair.split("/"), pair.split("/")[::-1])},
    **{"him": "her", "his": "her", "her": "his", "hers": "his", "mrs": "mr", "mum": "dad"},
}
_NO_NOUN = frozenset(
    ["a", "an", "the", "this", "that", "and", "or", "but", "so", "as", "to", "in", "on", "at", "for", "with",
     "from", "by", "about", "if", "when", "what", "how", "why", "because", "again", "too", "now", "today",
     "yesterday", "up", "out", "off", "some", "any", "my", "your", "is", "was", "it", "i", "we", "you", "he", "she",
     "they", "very", "much", "not", "there", "here", "well", "back", "twice", "before", "after"]
)  # fmt: skip

LISTS = ("name", "first name", "female name", "male name", "last name", "city", "country")
WORDS_PER_SLOT = 20
_NAMES_THAT_ARE_WORDS = (
    "April May June August Will Hope Joy Grace Faith Dawn Rose Chad Turkey Nice Reading Male Independence Easter"
)
#: Short forms and large cities that Faker lacks.
EXTRA_PLACES = {
    "country": ["United States", "USA", "UK", "Russia", "South Korea", "North Korea", "England", "Scotland", "Wales"],
    "city": ["San Francisco", "Boston", "Seattle", "Houston", "Miami", "Munich", "Milan", "Barcelona", "Mumbai"],
}


def is_foreign(text: str) -> bool:
    """Whether a text has more signs of another language than of English. Others have a word "a" or "an" too."""
    return len(_FOREIGN.findall(text)) > len(_ENGLISH.findall(text))


def is_surely_english(text: str) -> bool:
    return len(_ENGLISH.findall(text)) > len(_FOREIGN.findall(text))


def is_article(word: str, before: str) -> bool:
    """Whether "a" or "an" is an article after the text `before`, unlike the A of "Vitamin A"."""
    return word.islower() or not before.rstrip()[-1:].isalnum()


def article(word: str, is_capital: bool = False) -> str:
    """Return "a" or "an" for a word, by its sound as far as its letters tell: an hour, a user, an MBA."""
    found = "an" if _SOUNDS_LIKE_A_VOWEL.match(word) and not re.match(r"U[A-Z]*\b", word) else "a"
    return found.title() if is_capital else found


def can_contract(phrase: str, following: str) -> bool:
    """Whether a phrase has a short form before the text `following`. "Yes, it is." has none."""
    return phrase.lower().endswith("not") or re.match(r" \w", following) is not None


def can_expand(short: str, following: str) -> bool:
    """Whether a contraction has only one reading here. "It's" may be "it has", and "she'd" may be "she had"."""
    if short[-1] in "dD":
        return re.match(r"(?i) (be|have|like|love|rather|prefer|say|go|recommend)\b", following) is not None
    return short[-1] not in "sS" or not re.match(r"(?i) (\w+ )?(been|got|had|gone|done|taken|made|become)\b", following)


def other_gender(word: str, following: str) -> str:
    """Return a word in the other gender. "Her book" is "his book", but "I saw her" is "I saw him"."""
    after = re.match(r" +(\w+)", following)
    stands_alone = after is None or after[1].lower() in _NO_NOUN
    return ({"her": "him", "his": "hers"} if stands_alone else {}).get(word) or GENDERED[word]


@cache
def words_of(kind: str, locale: str) -> tuple[str, ...]:
    """Return one of the `LISTS` for a locale, the most common words first if Faker knows how common they are."""
    if kind in ("name", "first name"):
        pairs = zip(words_of("female name", locale), words_of("male name", locale), strict=False)
        return tuple(dict.fromkeys(name for pair in pairs for name in pair))
    found: Any
    if kind == "city":
        world = _faker_provider("date_time").countries
        zones = (zone.rpartition("/")[2].replace("_", " ") for each in world for zone in each.timezones)
        found = [*getattr(_faker_provider("address", locale), "cities", ()), *(each.capital for each in world), *zones]
    elif kind == "country":
        found = _faker_provider("address", locale).countries
    else:
        person = _faker_provider("person", locale)
        lists = {"female name": "first_names_female", "male name": "first_names_male", "last name": "last_names"}
        found = getattr(person, lists[kind], person.first_names)
        if not isinstance(found, dict):  # In the alphabet's order, the first would all be alike.
            found = sorted(found, key=lambda each: zlib.crc32(each.encode()))
    found = sorted(found, key=lambda each: -found[each]) if isinstance(found, dict) else found
    return tuple(dict.fromkeys(each for each in found if "(" not in each and "," not in each))


def for_templates(kind: str, locale: str) -> tuple[str, ...]:
    """Return a short list for a template's slot: the most common names, or places from all over the list."""
    found = [each for each in words_of(kind, locale) if each not in everyday_words()]
    step = max(1, len(found) // WORDS_PER_SLOT) if kind in ("city", "country") else 1
    return tuple(found[::step][:WORDS_PER_SLOT])


@cache
def everyday_words() -> frozenset[str]:
    """Return common words with a capital, as at the start of a sentence, where they would pass for names."""
    lorem = _faker_provider("lorem", "en_US")
    common = [*lorem.word_list, *(word for part in lorem.parts_of_speech.values() for word in part)]
    return frozenset([*map(str.title, common), *_NAMES_THAT_ARE_WORDS.split()])


def _faker_provider(topic: str, locale: str = "") -> Any:
    try:
        return import_module(f"faker.providers.{topic}{locale and f'.{locale}'}").Provider
    except ImportError as error:
        raise CannotJudge(
            f"Faker has no {topic} list for the locale {words.quoted(locale)}. Choose another `locale` in the "
            "settings, such as en_US or de_DE, or give the words in a table."
        ) from error
