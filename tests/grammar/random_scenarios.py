"""Random Given and When steps and groupings, with the rows that they leave."""

from dataclasses import dataclass, replace

import numpy as np
from oracle import CATEGORIES, need, sign
from random_phrases import Phrase, Phrases
from random_rules import typed

EVERY = "<in every|for each|in each>"


@dataclass
class Groups:
    """`keys` gives the group of each row. With a `least`, smaller groups are left out."""

    text: str = ""
    keys: object = lambda rows: np.zeros(len(rows))
    columns: frozenset = frozenset()
    least: int = 0
    share: float = 1


class Setting(Phrases):
    """The steps before a Then. After a When with several `variants`, each is a whole table."""

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.steps, self.filters = ['Given the production model "live"'], []
        self.rows, self.variants, self.is_sweep, self.is_changed = world.rows(), None, False, False

    def given(self):
        if self.chance(0.2):
            self.steps.append('Given rows are weighted by "exposure"')
            self.rows = replace(self.rows, is_weighted=True)
        for _ in range(self.choice([0, 0, 0, 1, 1, 2])):
            seniors = Phrase("seniors", lambda rows: rows["age"] >= 45, uses=frozenset({"age"}))
            test = seniors if self.chance(0.1) else self.test(self.rows)
            self.steps.append("Given only seniors" if test is seniors else f"Given only rows where {test}")
            self.filters.append(test)
            self.rows = self.kept(self.rows, test.of(self.rows))
        self.rows = replace(self.rows, scenario=self.rows.at)

    @staticmethod
    def kept(rows, mask):
        need(mask.any(), "no row is left")
        return rows.only(mask)

    def when(self):
        name, size = self.choice(["age", "income"]), self.choice([5, 10, 25])
        given, region, self.is_changed = self.rows.given, self.choice(CATEGORIES["region"]), True
        old, points = given[name], sorted(self.sample(range(20, 60, 5), 3))
        text, name, news = self.choice([
            (f"<is increased|goes up|rises> by {size}", name, [old + size]),
            (f"<is decreased|is reduced|drops> by {size}%", name, [old - old * size / 100]),
            ("<is multiplied by 2|is doubled>", name, [old * 2]),
            (f"<is set to|is changed to> {points[1]}", name, [points[1]]),
            ('is set to the column "limit"', name, [given["limit"]]),
            (f'<is set to|is changed to> "{region}"', "region", [region]),
            ("takes every other value", "region", CATEGORIES["region"]),
            (f"rises through {', '.join(map(str, points))}", name, points),
        ])  # fmt: skip
        self.steps.append(f'When "{name}" {text}')
        self.changed, self.is_sweep = name, text.startswith("rises through")
        tables = [
            given | {name: np.broadcast_to(np.array(new, object if name == "region" else float), 60)} for new in news
        ]
        self.variants, self.rows = tables if tables[1:] else None, replace(self.rows, now=tables[0])
        need(self.variants or self.altered(self.rows).any(), "no row is altered")

    def altered(self, rows):
        return rows[self.changed] != rows.before[self.changed]

    # Groups.

    def groups(self):
        if self.chance(0.6):
            return Groups()
        split = self.choice([30, 40, 42.5])
        text, keys, *columns = self.choice([
            *[('"region"', lambda rows: rows["region"], "region")] * 2,
            ('"plan"', lambda rows: rows["plan"].astype(str), "plan"),
            ('"region" and "plan"', lambda rows: rows["region"] + rows["plan"].astype(str), "region", "plan"),
            (f'"age" band split at {split}', lambda rows: rows["age"] >= split, "age"),
            *[("predicted label", lambda rows: rows.prediction, "model")] * bool(self.labels),
        ])  # fmt: skip
        least, share = self.choice([0, 0, 1, 6, 15]), self.choice([1, 1, 1, 0.5, 0.6])
        text = f"{EVERY} {text}" if share == 1 else f"in at least {typed(100 * share)}% of {text} groups"
        return Groups(f" {text}{f' with at least {least} rows' * bool(least)}", keys, frozenset(columns), least, share)

    def parted(self, rows, groups, tests, counts=None):
        """Return a mask for each group that is judged. Only a filter on the grouping column may empty a group."""
        keys, whole = groups.keys(rows.before), self.world.rows()
        for test in (part for each in (*self.filters, *tests) for part in each.parts or [each]):
            if len(test.uses) == 1 and test.uses <= groups.columns - {"model"}:
                whole = whole.only(test.of(whole))
        if "model" in groups.columns and any("model" in each.uses for each in (*self.filters, *tests)):
            whole = rows.before
        need("band" not in groups.text or len(set(keys)) == 2, "a band has no row")
        demanded = {each for each in groups.keys(whole) if "None" not in str(each)}
        lacks_a_region = "region" in groups.columns and set(whole["region"]) != set(rows.before["region"])
        need(groups.least or (demanded <= set(keys) and not lacks_a_region), "a group has no row")
        masks = [(keys == key) & (True if counts is None else counts) for key in sorted(set(keys))]
        masks = [each for each in masks if each.sum() >= max(groups.least, 1)]
        need(masks, "no group is left")
        return masks

    @staticmethod
    def verdict(holds, groups):
        return "passed" if sign(np.mean(holds), groups.share) >= 0 else "failed"
