"""Cases made by filling the slots of templates with every combination of some words."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave import names, words
from mlbehave.data import english, lexicon
from mlbehave.data.cells import Spelling, typed
from mlbehave.data.columns import Form
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge

MOST_CASES = 1_000_000
TEMPLATE = "template"
_SLOT = re.compile(r"(?i)(?:(?<![\w/])(?P<article>a/an|a\(n\)|an?) )?\{(?P<wants>a:)?\s*(?P<name>[^{}]*?)\s*\}")
#: Each heading with its cells, of which an empty one is no word.
WordLists = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class Templates:
    """Each text with the word lists that were known at its step."""

    column: str
    texts: tuple[tuple[str, WordLists], ...]
    locale: str
    #: The lists that stand in the steps' own tables. One that is not used is a slip, and its words would go untried.
    typed: tuple[str, ...] = ()

    @property
    def headings(self) -> tuple[str, ...]:
        return (self.column, *(name for part in self.parts for name in part.columns), TEMPLATE)

    @cached_property
    def parts(self) -> list["_Filled"]:
        parts = [_Filled(text, dict(lists), self.locale) for text, lists in self.texts]
        if (count := sum(part.count for part in parts)) > MOST_CASES:
            raise CannotJudge(
                f"That makes {count:,} cases, and the limit is {MOST_CASES:,}. Use fewer words or fewer slots."
            )
        return parts


class _Filled:
    """One template. `columns` gives each of its columns the slot that it goes by, and a value for each word of that."""

    def __init__(self, text: str, lists: Mapping[str, tuple[str, ...]], locale: str) -> None:
        self.text, self._lists, self._locale = text, lists, locale
        if re.search("[{}]", _SLOT.sub("", text)):
            raise CannotJudge("A brace in this template has no partner. Write a slot as {thing}.")
        #: Each slot with the list that it draws from. `{name1}` and `{name2}` are two different words of one list.
        self._slots = dict(self._slot(found["name"]) for found in _SLOT.finditer(text))
        self._words = {slot: self._words_of(source) for slot, source in self._slots.items()}
        self.count = math.prod(
            math.perm(len(self._words_of(source)), list(self._slots.values()).count(source))
            for source in set(self._slots.values())
        )
        if not self.count:
            raise CannotJudge("A word list of this template has too few words, so it makes no case.")
        self.columns: dict[str, tuple[str | None, list[str]]] = {slot: (slot, own) for slot, own in self._words.items()}
        self._add_companions()

    def uses(self, name: str) -> bool:
        return names.fold(name) in map(names.fold, (*self._slots.values(), *self.columns))

    def _slot(self, typed: str) -> tuple[str, str]:
        known = names.Index([*self._lists, *(name for name in lexicon.LISTS if not names.look_up(name, self._lists))])
        if name := known.spelling(typed):
            return name, name
        if source := known.spelling(re.sub(r"\s*\d+$", "", typed)):
            return names.fold(source) + re.findall(r"\d+", typed)[-1], source
        raise names.unknown("There is no word list", typed, known.known, "Give it a column in a table below.")

    def _words_of(self, source: str) -> list[str]:
        cells = self._lists[source] if source in self._lists else lexicon.for_templates(source, self._locale)
        return list(filter(None, cells))

    def _add_companions(self) -> None:
        """A column that is no slot goes with the nearest slot on its left, row by row. One value goes with all."""
        leader = None
        for name, cells in self._lists.items():
            filled = list(filter(None, cells))
            if name in self._slots.values():
                leader = name if name in self._slots else None
            elif leader and list(map(bool, cells)) == list(map(bool, self._lists[leader])):
                self.columns[name] = leader, filled
            elif len(filled) == 1:
                self.columns[name] = None, filled

    def filled(self) -> dict[str, pa.Array]:
        """The texts under "", and then each column."""
        picks: dict[str | None, np.ndarray] = {None: np.zeros(1, np.int32)}
        for slot, own in self._words.items():
            count = len(picks[None])
            picks = {each: pick.repeat(len(own)) for each, pick in picks.items()} | {
                slot: np.tile(np.arange(len(own)), count)
            }
            for other in (each for each in picks if each and each != slot and self._slots[each] == self._slots[slot]):
                differs = picks[other] != picks[slot]
                picks = {each: pick[differs] for each, pick in picks.items()}
        pieces, end = [], 0
        for found in _SLOT.finditer(self.text):
            slot = self._slot(found["name"])[0]
            pieces += [self.text[end : found.start()], pa.array(self._in_place(found, slot)).take(picks[slot])]
            end = found.end()
        texts = pc.binary_join_element_wise(pa.repeat("", self.count), *pieces, self.text[end:], "")
        held = {name: pa.array(own).take(picks[slot]) for name, (slot, own) in self.columns.items()}
        return {"": texts, **held, TEMPLATE: pa.repeat(self.text, self.count)}

    def _in_place(self, found: re.Match[str], slot: str) -> list[str]:
        """A plain "a" is another word in other languages."""
        article, own = found["article"] or "", self._words[slot]
        is_plain = article and english.is_article(article, self.text[: found.start()])
        is_english = self._locale.startswith("en") and not english.is_foreign(_SLOT.sub(" ", self.text))
        if not (found["wants"] or len(article) > 2 or (is_plain and is_english)):
            return [f"{article} {word}" if article else word for word in own]
        is_capital = article[:1].isupper() or (not article and found.start() == 0)
        return [f"{english.article(word, is_capital)} {word}" for word in own]


class TemplateTable(Table):
    def __init__(self, templates: Templates) -> None:
        if taken := names.look_up(templates.column, {name: name for name in templates.headings[1:]}):
            raise CannotJudge(f"{words.quoted(taken)} cannot name both the cases and a word list. Rename one.")
        if unused := [each for each in templates.typed if not any(part.uses(each) for part in templates.parts)]:
            raise CannotJudge(
                f"No case uses the column {words.quoted(unused[0])}. Write {{{unused[0]}}} in the template. Or, if it "
                "goes with a slot, put it to the right of that and give it a value for each word."
            )
        parts = [pa.table(part.filled()) for part in templates.parts]
        self._cells = pa.concat_tables(parts, promote_options="default")
        super().__init__("", [templates.column, *self._cells.column_names[1:]], self._cells.num_rows)
        self.text_column, self.typed_columns = templates.column, [templates.column]
        self.slots = self.names[1:]

    def _read(self, name: str, form: Form | None) -> pd.Series:
        cells = self._cells.column(self.places[name]).fill_null("")
        if name in (self.text_column, TEMPLATE) and form not in ("number", "code"):
            return pd.Series(cells.dictionary_encode().to_pandas())
        return typed(name, cells, Spelling((), "."), form)
