"""Random values, tests and statistics, each a text with its own answer in NumPy."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import oracle
import pandas as pd
from oracle import CATEGORIES, NothingToJudge, complete, need, ratio, sign
from random_rules import ORDERS, WHERE, Rule, Rules, typed


@dataclass(frozen=True)
class Phrase:
    """A value, a test or a statistic. `of` gives its answer for some rows."""

    text: str
    of: Callable
    kind: str = "number"
    #: Whose answers it needs: "model", "production" or both. Also "change", and the names of its columns.
    uses: frozenset = frozenset()
    better: int = 0
    is_arithmetic: bool = False
    #: For tests that are joined by `and`: each of them.
    parts: tuple = ()

    def __str__(self):
        return self.text

    def __call__(self, rows):
        return self.of(rows)

    @property
    def has_model(self):
        return bool(self.uses & {"model", "production"})


def of_model(text, of, kind="number", better=0):
    return Phrase(text, of, kind, frozenset({"model"}), better)


def column(name, kind="number", is_bare=False):
    text = f'<"{name}"|the column "{name}">' if is_bare else f'the <column|field> "{name}"'
    return Phrase(text, lambda rows: rows[name], kind, frozenset({name}))


def in_production(phrase):
    if phrase.text.endswith("likelihood>"):  # Beside the probability of a label, it would be of that label.
        phrase = replace(phrase, text=f'{phrase} of "bad"')
    text, uses = phrase.text.replace("the ", "the <production|live> model's ", 1), phrase.uses - {"model"}
    return replace(phrase, text=text, of=lambda rows: phrase.of(rows.production), uses=uses | {"production"})


def tried(function, *arguments):
    """Return the numbers that bounds are drawn from."""
    try:
        found = np.ravel(function(*arguments)).astype(float)
    except NothingToJudge:
        found = np.array([])
    return found[np.isfinite(found)] if np.isfinite(found).any() else np.array([0.5])


class Phrases(Rules):
    """Draws the phrases for one world."""

    # Values.

    def answer(self):
        """Return a number that the model gives for each row."""
        found = [of_model("the score", lambda rows: rows.score, "share" if self.labels else "number")]
        if not self.labels:
            found += [of_model("the <prediction|forecast|predicted value>", lambda rows: rows.prediction)] * 3
            found.append(of_model("the <error|prediction error>", lambda rows: rows.error))
            found.append(of_model("the absolute error", lambda rows: abs(rows.error), "size"))
            found.append(of_model("the absolute percentage error", lambda r: abs(r.error / r["outcome"]), "fraction"))
            return self.choice(found)
        label, chance = self.randrange(len(self.labels)), "the <probability|chance|likelihood>"
        found = [replace(found[0], kind="number")] * 2 if "scale" in self.world.settings else found
        found = [*found, of_model(chance, lambda rows: rows.output[:, 1], "share")] if len(self.labels) == 2 else []
        found += [of_model(f'{chance} of "{self.labels[label]}"', lambda rows: rows.output[:, label], "share")] * 2
        return self.choice([*found, of_model("the <confidence|certainty>", lambda rows: rows.confidence, "share")])

    def datum(self, is_bare=False):
        """Return a number that the data holds for each row."""
        unit, count = self.choice([("words", lambda text: len(text.split())), ("characters", len)])
        text = f'the <length of "note" in {unit}|number of {unit} in "note">'
        found = [column(name, is_bare=is_bare) for name in ("age", "income", "limit", "debt")]
        found.append(Phrase(text, lambda rows: np.array([*map(count, rows["note"])]), "size", frozenset({"note"})))
        found.append(Phrase("the headroom", lambda r: r["limit"] - r["income"], uses=frozenset({"limit", "income"})))
        truth = Phrase("the <true answer|actual value|ground truth>", lambda rows: rows["outcome"])
        return self.choice(found if self.labels else [*found, truth])

    def atom(self, is_bare=False):
        if self.chance(0.4):
            return self.datum(is_bare)
        return in_production(self.answer()) if self.chance(0.2) else self.answer()

    def change(self):
        value = self.answer()
        gap = "gap" if value.kind == "share" else "number"
        name, of, kind = self.choice([
            ("change", np.subtract, gap),
            ("absolute change", lambda new, old: abs(new - old), "distance" if gap == "gap" else "size"),
            ("percentage change", lambda new, old: ratio(new - old, np.where(new == old, 1, abs(old))), "percentage"),
        ])  # fmt: skip
        uses, kind = value.uses | {"change"}, "ratio" if value.kind == "fraction" and name == "change" else kind
        kind = "distance" if value.kind == "fraction" and name == "absolute change" else kind
        return Phrase(f"the {name} in {value}", lambda rows: of(value.of(rows), value.of(rows.before)), kind, uses)

    def arithmetic(self, first, second):
        number, uses = self.choice([0.5, 0.8, 1.1, 2, 3]), first.uses | second.uses
        text, of, uses = self.choice([
            (f"{typed(100 * number)}% of {first}", lambda a, b: number * a(), first.uses),
            (f"{number} <times|*> {first}", lambda a, b: number * a(), first.uses),
            (f"{first} <plus|+> {number}", lambda a, b: a() + number, first.uses),
            (f"{first} <plus|+> {second}", lambda a, b: a() + b(), uses),
            (f"{first} minus {second}", lambda a, b: (a() - b()) * abs(sign(a(), b())), uses),
            (f"{first} <times|multiplied by> {second}", lambda a, b: a() * b(), uses),
            (f"{first} <divided by|/> {second}", lambda a, b: ratio(a(), b()), uses),
        ])  # fmt: skip
        kind = "gap" if " minus " in text and first.kind == second.kind == "share" else "number"

        def worked_out(rows):
            return of(lambda: complete(first.of(rows)), lambda: complete(second.of(rows)))

        return Phrase(text, worked_out, kind, uses, is_arithmetic=True)

    def value(self, is_bare=False):
        return self.arithmetic(self.atom(is_bare), self.atom(True)) if self.chance(0.2) else self.atom(is_bare)

    def other_than(self, phrase, draw):
        return next(each for each in iter(draw, None) if each.uses != phrase.uses)

    def label(self):
        found = of_model("the <prediction|predicted label|predicted class>", lambda rows: rows.prediction, "label")
        return in_production(found) if self.chance(0.2) else found

    # Tests.

    def plain_test(self):
        name = self.choice(list(CATEGORIES))
        first, second = self.sample(CATEGORIES[name], 2)
        gappy, months, day = self.choice(["debt", "plan"]), self.randint(2, 4), f"2024-0{self.randint(3, 5)}-15"
        word, meets = self.choice(list(ORDERS.items()))

        def is_recent(rows):
            return rows["day"] > np.datetime64(pd.Timestamp(rows.given["day"].max()) - pd.DateOffset(months=months))

        text, of, name = self.choice([
            (f'"{name}" <is|equals> "{first}"', lambda r: r[name] == first, name),
            (f'"{name}" <is not|isn\'t> "{first}"', lambda r: (r[name] != first) & pd.notna(r[name]), name),
            (f'"{name}" is <"{first}" or "{second}"|one of "{first}", "{second}">', lambda r: (r[name] == first) | (r[name] == second), name),
            (f'"{gappy}" is <missing|null>', lambda r: pd.isna(r[gappy]), gappy),
            (f'"{gappy}" is <not missing|present>', lambda r: pd.notna(r[gappy]), gappy),
            ('"note" <contains|mentions> "late"', lambda r: np.array(["late" in each.lower() for each in r["note"]], bool), "note"),
            (f'"day" is in the last {months} months', is_recent, "day"),
            (f'"day" is {word} "{day}"', lambda r: meets((r["day"] - np.datetime64(day)).astype(int)), "day"),
        ])  # fmt: skip
        return Phrase(text, of, uses=frozenset({name}))

    def label_test(self):
        label, rule = self.label(), self.label_condition()
        whose = "the production model" if "production" in label.uses else "the model"
        return self.choice([
            replace(label, text=f"{label} is {rule.text}", of=lambda rows: rule.holds(label.of(rows))),
            replace(label, text=f"{whose} is <right|correct>", of=lambda rows: label.of(rows) == rows["outcome"]),
            replace(label, text=f"{whose} is <wrong|incorrect>", of=lambda rows: label.of(rows) != rows["outcome"]),
            Phrase(f'the true answer is "{self.labels[0]}"', lambda rows: rows["outcome"] == 0),
        ])  # fmt: skip

    def number_test(self, rows):
        value = self.value(is_bare=True)
        if self.chance(0.7):
            rule, sides = self.condition(value, tried(value.of, rows)), [value]
            text = rule.text
        else:
            sides = [value, self.other_than(value, partial(self.atom, True))]
            word, meets = self.choice(list(ORDERS.items()))
            text, rule = f"{word} {sides[1]}", Rule("", lambda a, b: meets(sign(a, b)))
        uses, is_negated = value.uses | sides[-1].uses, self.chance(0.15)

        def of(rows):
            met = pd.notna(rows["debt"]) if "debt" in uses else np.ones(len(rows), bool)
            met[met] = rule.holds(*(each.of(rows.only(met)) for each in sides)) != is_negated
            return met

        return Phrase(f"{value} is {'not ' * is_negated}{text}", of, uses=uses)

    def test(self, rows):
        """Return a test that mostly keeps a fair part of the rows. `data_as_given` reads the data before a change."""
        kinds = [self.plain_test, partial(self.number_test, rows), *[self.label_test] * bool(self.labels)]
        for _ in range(4):
            parts, word = (
                [self.choice(kinds)() for _ in range(self.choice([1, 1, 1, 2, 2, 3]))],
                self.choice(["and", "or"]),
            )

            def of(rows, data_as_given=False, parts=parts, word=word):
                is_open = np.ones(len(rows), bool)
                for part in parts:
                    left = (rows.before if data_as_given and not part.has_model else rows).only(is_open)
                    is_open[is_open] = part.of(left) == (word == "and")
                return is_open if word == "and" else ~is_open

            if 0.4 < tried(of, rows).mean() < 1:
                break
        uses = frozenset().union(*(each.uses for each in parts))
        return Phrase(f" {word} ".join(map(str, parts)), of, uses=uses, parts=tuple(parts) if word == "and" else ())

    # Statistics.

    def aggregate(self, value):
        share = self.choice([5, 25, 90, 95])
        text, of, kind = self.choice([
            *[("<average|mean>", lambda v, w: np.average(v, weights=w), value.kind)] * 2,
            ("median", lambda v, w: oracle.percentile(v, w, 0.5), value.kind),
            ("<total|sum of>", np.dot, "number"),
            ("<highest|maximum>", lambda v, w: v.max(), value.kind),
            ("<lowest|minimum>", lambda v, w: v.min(), value.kind),
            (f"{share}th percentile of", lambda v, w: oracle.percentile(v, w, share / 100), value.kind),
            ("standard deviation of", lambda v, w: np.cov(v, aweights=w, ddof=0) ** 0.5, "share" if value.kind == "share" else "size"),
        ])  # fmt: skip

        def aggregated(rows):
            values = value.of(rows)
            counts = pd.notna(values) & (rows.weights > 0)
            need(counts.any(), "no row has a value")
            return of(values[counts], rows.weights[counts])

        # `the average error` alone is refused under a ceiling, since people may mean its size.
        said = re.sub("^the <error.*", "the signed error", value.text)
        said = said if text.endswith(" of") else said.removeprefix("the ").replace("|the column", "|column")
        return Phrase(f"the {text} {said}", aggregated, kind, value.uses)

    def metric(self):
        if not self.labels or self.chance(0.35):
            text, of, better, kind = self.choice(oracle.OF_LABELS if self.labels else oracle.OF_NUMBERS)
            return of_model(f"the {text}", lambda rows: of(rows) + 0 * rows.mean(0), kind, better)
        label = self.randrange(len(self.labels))
        text, of, better, kind = self.choice([
            *oracle.OF_ONE_LABEL,
            ("selection rate", lambda rows, n: rows.mean(rows.prediction == n), 0, "share"),
            ("number of false positives", lambda r, n: np.sum((r.prediction == n) & (r["outcome"] != n)), -1, "size"),
        ])  # fmt: skip
        is_implied = len(self.labels) == 2 and label == 1 and text != "selection rate" and self.chance(0.7)
        text += "" if is_implied else f' of "{self.labels[label]}"'
        return of_model(f"the {text}", lambda rows: of(rows, label), kind, better)

    def plain_statistic(self, is_changed=False):
        if self.chance(0.05):
            return Phrase("the typical income", self.typical_income, uses=frozenset({"income"}))
        value = self.change() if is_changed and self.chance(0.15) else self.atom(is_bare=True)
        return self.metric() if self.chance(0.5) else self.aggregate(value)

    @staticmethod
    def typical_income(rows):
        need((counts := rows.weights > 0).any(), "no row has a weight")
        return oracle.percentile(rows["income"][counts], rows.weights[counts], 0.5)

    def counted(self, rows):
        test = self.test(rows)
        text, of, kind = self.choice(
            [("<share|proportion|fraction>", np.mean, "share"), ("<number|count>", np.sum, "size")]
        )
        return Phrase(
            f"the {text} of rows {WHERE} {test}",
            lambda rows: of(test.of(rows, data_as_given=test.has_model)),
            kind,
            test.uses,
        )
