"""The little that mlbehave knows of English grammar."""

import re

from mlbehave.data import lexicon

_COMMON = frozenset(
    ["the", "is", "was", "are", "were", "am", "be", "i", "it", "this", "that", "you", "we", "they", "she", "have",
     "had", "what", "of", "and", "with", "for", "my", "not", "to", "such", "or", "at", "from", "by", "very", "his",
     "saw", "got", "met", "ate", "bought", "took", "gave", "made", "found"]
)  # fmt: skip
_SOUNDS_LIKE_A_VOWEL = re.compile(
    r"(?i:(?!eu|ewe|once\b|one\b|uni(?![mn]|d[el])|u[bfkrstv][aeiou]|ukr)[aeiouàáâäéèêíîóôöú]|hour|honest|hono|heir)"
    r"|[FHLMNRSX](?:[A-Z]{0,2}\b|[A-Z]*-)|8|1[18](?:,\d{3})*\b"
)


def is_english(text: str) -> bool:
    """By one telling word, or by most of its words. A text of nothing but slots and an article counts too."""
    found = [each for each in re.findall(r"\w+", text.lower()) if each not in ("a", "an")]
    if not found or not _COMMON.isdisjoint(found):
        return True
    known = lexicon.everyday_words()
    stems = [re.sub(r"(?<=...)(ing|ed)$", "", each).title() for each in found]
    is_inflected = any(
        each.title() != stem and {stem, f"{stem}e"} & known for each, stem in zip(found, stems, strict=True)
    )
    return is_inflected or 2 * sum(each in known or each.removesuffix("s") in known for each in stems) > len(found)


def article(word: str, is_capital: bool = False) -> str:
    """By its sound, as far as its letters tell: an hour, a user, an MBA."""
    found = "an" if _SOUNDS_LIKE_A_VOWEL.match(word) and not re.match(r"U[A-Z]*\b", word) else "a"
    return found.title() if is_capital else found


_VERBS = ["do", "does", "did", "is", "are", "was", "were", "has", "have", "had", "would", "could", "should", "must"]
_PERSONS = ["I", "you", "he", "she", "it", "we", "they"]
CONTRACTIONS = {
    **{f"{verb} not": f"{verb}n't" for verb in _VERBS},
    "will not": "won't",
    "cannot": "can't",
    "I am": "I'm",
    "let us": "let's",
    **{f"{who} are": f"{who}'re" for who in ("you", "we", "they")},
    **{f"{who} is": f"{who}'s" for who in ("he", "she", "it", "that", "there", "what", "who")},
    **{f"{who} will": f"{who}'ll" for who in _PERSONS},
    **{f"{who} would": f"{who}'d" for who in _PERSONS},
}
#: "I have a dog" has no short form, so these only go one way.
EXPANSIONS = {short: long for long, short in CONTRACTIONS.items()} | {
    f"{who}'ve": f"{who} have" for who in ("I", "you", "we", "they")
}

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
     "yesterday", "up", "out", "off", "some", "any", "my", "your", "is", "was"]
)  # fmt: skip


def other_gender(word: str, following: str) -> str:
    """ "Her book" is "his book", but "I saw her" is "I saw him"."""
    after = re.match(r" +(\w+)", following)
    stands_alone = after is None or after[1].lower() in _NO_NOUN
    return ({"her": "him", "his": "hers"} if stands_alone else {}).get(word) or GENDERED[word]
