"""Matching a typed name to a known one: columns, labels, categories, models and settings alike."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from mlbehave import sensitive, words
from mlbehave.errors import CannotJudge, Fix, Fixable

T = TypeVar("T")
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_TRUTHS = dict.fromkeys(["1", "1.0", "true", "yes"], True) | dict.fromkeys(["0", "0.0", "false", "no"], False)
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")


def fold(name: object) -> str:
    """A name without its letter case, spaces and underscores."""
    text = unicodedata.normalize("NFKC", str(name)).translate(_STRAIGHT).casefold()
    return "".join(text.replace("_", " ").split())


def identity(value: object) -> Hashable:
    """Equal for `1`, `"1"` and `1.0`, and for `True` and `"true"`. A code such as `"007"` stays text."""
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return ("flag", text.lower())
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return str(value)


def truth(value: object) -> bool | None:
    return _TRUTHS.get(fold(value))


def _unpadded(value: object) -> Hashable:
    return re.sub(r"^0+(?=\d+$)", "", fold(value))


def _shown_as(source: object | None) -> Callable[[Any], str]:
    return words.quoted if source is None else partial(sensitive.quoted, source=source)


class Index:
    """A list of names, made quick to search. `known` is the list itself, and `source` is as for `unknown`."""

    def __init__(self, known: list[Any], source: object | None = None) -> None:
        self.known, self._show = known, _shown_as(source)
        self._places: dict[Callable[[object], Hashable], dict[Hashable, list[int]]] = {}

    def add(self, name: Any) -> int:
        for key, places in self._places.items():
            places.setdefault(key(name), []).append(len(self.known))
        self.known.append(name)
        return len(self.known) - 1

    def find(self, wanted: object, loosely: bool = True) -> int | None:
        """The place of the exact match, or else of the only loose one."""
        keys: tuple[Callable[[object], Hashable], ...] = (str, identity, fold, _unpadded)
        for key in keys if loosely else keys[:2]:
            if key not in self._places:
                self._places[key] = {}
                for place, name in enumerate(self.known):
                    self._places[key].setdefault(key(name), []).append(place)
            fits = self._places[key].get(key(wanted), [])
            if len(fits) == 1 or (fits and (key is str or not loosely)):
                return fits[0]
            if fits:
                raise CannotJudge(
                    f"{self._show(wanted)} could mean "
                    f"{words.listed([self.known[n] for n in fits], 'or', show=self._show)}. "
                    "Write the one you mean exactly."
                )
        return None

    def spelling(self, wanted: object) -> Any | None:
        place = self.find(wanted)
        return None if place is None else self.known[place]


def look_up(wanted: object, known: Mapping[str, T]) -> T | None:
    name = Index(list(known)).spelling(wanted)
    return None if name is None else known[name]


def respelled(wanted: str, known: Iterable[T]) -> T | None:
    """The one name that an export would have turned into `wanted`, by putting _ for each sign."""
    fits = [name for name in known if fold(re.sub(r"\W", "_", str(name))) == fold(wanted)]
    return fits[0] if len(fits) == 1 else None


def nearest(wanted: object, known: Iterable[Any], similarity: float = 0.5) -> Any | None:
    from rapidfuzz import distance, process

    choices = list(known)
    best = process.extractOne(
        fold(wanted),
        [fold(name) for name in choices],
        scorer=distance.OSA.normalized_similarity,
        score_cutoff=similarity,
    )
    return None if best is None else choices[best[2]]


def mistyped(wanted: object, known: Iterable[Any]) -> Any | None:
    """The known name that `wanted` is a slip of the fingers for. Names that differ in a digit are different names."""
    near = nearest(wanted, known, similarity=0.75)
    if near is None or re.findall(r"\d", str(near)) != re.findall(r"\d", str(wanted)):
        return None
    return near if abs(len(fold(near)) - len(fold(wanted))) <= 1 else None


def offer(wanted: object, known: Sequence[Any], show: Callable[[Any], str] = words.quoted) -> str:
    """What to write in place of an unknown name."""
    if (near := nearest(wanted, known)) is not None:
        return f"Did you mean {show(near)}?"
    return f"Choose from {words.listed(known, 'or', show=show)}." if known else ""


def unknown(
    problem: str, wanted: object, known: Sequence[Any], way_out: str = "", source: object | None = None
) -> CannotJudge:
    """The error for an unknown name. Where the names are values from data or a model, `source` says from where."""
    show = _shown_as(source)
    message = " ".join(filter(None, [f"{problem} {show(wanted)}.", offer(wanted, known, show), way_out]))
    near = nearest(wanted, known)
    return CannotJudge(message) if near is None else Fixable(message, Fix(f'"{wanted}"', f'"{near}"'))
