"""Names and places, from the Faker package."""

import zlib
from functools import cache
from importlib import import_module
from typing import Any

from mlbehave import words
from mlbehave.errors import CannotJudge

LISTS = ("name", "first name", "female name", "male name", "last name", "city", "country")
WORDS_OF_A_LIST = 20
_ALSO_WORDS = (
    "April May June August Will Hope Joy Grace Faith Dawn Rose Chad Turkey Nice Reading Male Independence Easter"
)
#: Short forms and large cities that Faker lacks.
ALSO_FOUND = {
    "country": ["United States", "USA", "UK", "Russia", "South Korea", "North Korea", "England", "Scotland", "Wales"],
    "city": ["San Francisco", "Boston", "Seattle", "Houston", "Miami", "Munich", "Milan", "Barcelona", "Mumbai"],
}


def _provider(topic: str, locale: str = "") -> Any:
    try:
        return import_module(f"faker.providers.{topic}{locale and f'.{locale}'}").Provider
    except ImportError as error:
        raise CannotJudge(
            f"Faker has no {topic} list for the locale {words.quoted(locale)}. Choose another `locale` in the "
            "settings, such as en_US or de_DE, or give the words in a table."
        ) from error


@cache
def words_of(kind: str, locale: str) -> tuple[str, ...]:
    """The most common first, where Faker knows how common they are."""
    if kind in ("name", "first name"):
        pairs = zip(words_of("female name", locale), words_of("male name", locale), strict=False)
        return tuple(dict.fromkeys(name for pair in pairs for name in pair))
    found: Any
    if kind == "city":
        world = _provider("date_time").countries
        zones = (zone.rpartition("/")[2].replace("_", " ") for each in world for zone in each.timezones)
        found = [*getattr(_provider("address", locale), "cities", ()), *(each.capital for each in world), *zones]
    elif kind == "country":
        found = _provider("address", locale).countries
    else:
        person = _provider("person", locale)
        own = {"female name": "first_names_female", "male name": "first_names_male", "last name": "last_names"}[kind]
        found = getattr(person, own, person.first_names)
        if not isinstance(found, dict):  # In the alphabet's order, the first would all be alike.
            found = sorted(found, key=lambda each: zlib.crc32(each.encode()))
    found = sorted(found, key=lambda each: -found[each]) if isinstance(found, dict) else found
    return tuple(dict.fromkeys(each for each in found if "(" not in each and "," not in each))


def for_templates(kind: str, locale: str) -> tuple[str, ...]:
    """A few: the most common names, and places from all over the list."""
    found = [each for each in words_of(kind, locale) if each not in everyday_words()]
    return tuple(
        found[:: max(1, len(found) // WORDS_OF_A_LIST) if kind in ("city", "country") else 1][:WORDS_OF_A_LIST]
    )


@cache
def everyday_words() -> frozenset[str]:
    """With a capital, as at the start of a sentence, where they would pass for names."""
    lorem = _provider("lorem", "en_US")
    common = [*lorem.word_list, *(word for part in lorem.parts_of_speech.values() for word in part)]
    return frozenset([*map(str.title, common), *_ALSO_WORDS.split()])
