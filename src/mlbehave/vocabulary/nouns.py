"""The everyday nouns for rows, and the words for a model's decisions, such as `approve` and `approval`."""

from functools import partial

from mlbehave.grammar.templates import also, same
from mlbehave.grammar.terms import Misfit, Names, NotKnown
from mlbehave.grammar.tokens import stem


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


#: What a row is called in one trade or another. Any other noun does too, unless the data gives it a meaning.
_ROWS = _stems(
    "applicant application account borrower booking call car case claim client comment contract customer document "
    "email mail employee example house image input instance item lead listing loan member message mortgage "
    "observation order patient payment people person policy policyholder post product property quote record request "
    "review row sample sale subscriber test text ticket transaction user vehicle visit card credit insurance "
    "support"
)
#: Nouns for some of the rows, which must never be taken for all of them.
_SOME_ROWS = _stems(
    "women woman men man female male child children minor senior pensioner retiree student teenager adult youngster "
    "elderly smoker defaulter default fraud fraudster churner outlier anomaly positive negative error mistake alert "
    "alarm approval rejection decline referral newcomer renter homeowner foreigner minority good bad complaint "
    "other rest"
)
#: Where rows are ranked, these stand for whole queries.
_QUERIES = _stems("query queries search searches request session ranking list")
#: Nouns that the language has a use of its own for.
_RESERVED = _stems(
    "group label class segment category slice column value score change them those training data day week month "
    "quarter year decile quintile quartile band point word character true false missing rate confidence output"
)
#: Each decision as a verb, a participle and a noun. The label may be any of the three.
_DECISIONS = [
    ("approve", "approved", "approval"), ("accept", "accepted", "acceptance"), ("decline", "declined", "decline"),
    ("reject", "rejected", "rejection"), ("deny", "denied", "denial"), ("refer", "referred", "referral"),
    ("block", "blocked", "block"), ("escalate", "escalated", "escalation"), ("select", "selected", "selected"),
    ("flag", "flagged", "(flag|flagging|alert)"),
]  # fmt: skip
DECISIONS = {participle for _, participle, _ in _DECISIONS}
_SEXES = {"women": ("female", "woman"), "men": ("male", "man")}
#: Of two labels, the one that is flagged.
_SUSPECT = "fraud", "fraudulent", "suspicious", "spam", "anomaly", "outlier", "toxic", "abusive"


def is_neutral(word: str) -> bool:
    return stem(word) in _ROWS


def _spellings(word: str) -> list[str]:
    return [word, stem(word), word.removesuffix("es"), *_SEXES.get(word.lower(), ())]


def column_of(word: str, names: Names) -> str | None:
    """Return the column that a noun names, in the singular or the plural."""
    return next(filter(None, map(names.column, _spellings(word))), None)


def id_column_of(word: str, names: Names) -> str | None:
    """Return the column that tells which customer or the like a row belongs to, if some have several rows."""
    column = names.column(f"{stem(word)} id") or (names.query_column if stem(word) in _QUERIES else None)
    return column if column and names.has_repeats(column) else None


def category_of(word: str, names: Names) -> str | None:
    """Return the category or label that a noun names. It is an error if the noun could also mean every row."""
    if stem(word) in _RESERVED or stem(word) in ("row", "case", "record"):
        return None
    found = next((each for each in _spellings(word) if names.is_label(each) or names.columns_holding(each)), None)
    if found and is_neutral(word):
        raise Misfit(
            f'`{word}` could be all the rows, or those that hold "{found}". Write `rows`, or `"{found}" rows`.'
        )
    return found


def check_means_every_row(word: str, names: Names) -> None:
    if (
        stem(word) in _RESERVED
        or word.lower().endswith(("ly", "ed"))
        or (column_of(word, names) and not is_neutral(word))
    ):
        raise NotKnown
    if stem(word) in _QUERIES and names.query_column:
        raise NotKnown
    if stem(word) in _SOME_ROWS:
        raise Misfit(f'`{word}` are only some of the rows. Say which, as in `rows where "COLUMN" is "VALUE"`.')
    if not is_neutral(word) and stem(word) == word.lower():
        raise NotKnown  # An unknown word in the singular is more likely no noun at all.


def _decided(spellings: tuple[str, ...], names: Names) -> str:
    known = [each for each in spellings if names.is_label(each)]
    if "flag" in spellings and not known:
        known = [each for each in _SUSPECT if names.label_count == 2 and names.is_label(each)]
        if len(known) != 1:
            raise Misfit('Say which label is flagged, as in `flagged as "LABEL"`.')
    return known[0] if known else spellings[1]


def _label(word: str, names: Names) -> str:
    if not names.is_label(word) or word.lower() in {each for forms in _DECISIONS for each in forms}:
        raise NotKnown
    return word


for _forms in _DECISIONS:
    for _name, _word in zip(("decide", "decision", "deciding"), _forms, strict=True):
        also(_name, f"{_word} {{names}}", partial(_decided, _forms))
also("a_label", "{text}", same)
also("a_label", "{word} {names}", _label)
