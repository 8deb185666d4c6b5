"""A seeded generator of whole scenarios, each with the verdict and the numbers that the oracle expects of it."""

import re
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import oracle
import pandas as pd
from oracle import NothingToJudge, complete, need, sign
from random_phrases import Phrase, of_model, tried
from random_rules import NOT, WHERE, Rule, typed
from random_scenarios import Groups, Setting

SHOULD = "<should|must|has to>"


@dataclass
class Expected:
    verdict: str
    #: For a rule about rows: how many broke it, and how many counted.
    broken: tuple | None = None
    #: For a statistic or an average: its value in each group that the evidence could be about.
    values: list = field(default_factory=list)
    reason: str = ""


def worded(text, choose=lambda wordings: wordings[0]):
    """Return the text with one wording for each `<a|b>`, by default the standard one."""
    while "<" in text:
        text = re.sub(r"<([^<>]*)>", lambda found: choose(found[1].split("|")), text)
    return text


class Generated(Setting):
    """One scenario. About as many pass as fail, since the Then is drawn until it has the verdict that a coin picks."""

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.trouble = None
        try:
            self.given()
            if self.chance(0.5):
                self.when()
        except NothingToJudge as error:
            self.trouble = error
        wanted = self.choice(["passed", "failed"])
        draw = self.about_rows if self.chance(0.9 if self.variants else 0.5) else self.about_a_statistic
        for _ in range(self.choice([1, 8, 8, 8])):
            then, judge = draw()
            try:
                need(not self.trouble, str(self.trouble))
                self.expected = judge()
            except NothingToJudge as error:
                self.expected = Expected("error", reason=str(error))
            if self.expected.verdict == wanted:
                break
        self.steps.append(f"Then {then}")

    # Rules about rows.

    def rule_of_rows(self, rows):
        """Return a subject, a rule, and the other side if there is one. That is "before" for a movement rule."""
        is_label = self.labels and self.chance(0.3)
        if self.is_changed and self.chance(0.65):
            subject = self.label() if is_label else self.answer()
            ours, theirs = tried(subject.of, rows), tried(subject.of, rows.before)
            return subject, self.comparison(subject, None, ours, theirs), "before"
        is_change = self.is_changed and not self.variants and self.chance(0.3)
        subject = self.label() if is_label else self.change() if is_change else self.value()
        ours = tried(subject.of, rows)
        if self.chance(0.5):
            rule = self.label_condition() if is_label else self.condition(subject, ours)
            if self.chance(0.25):
                return subject, Rule(f"{NOT} be {rule.text}", lambda values: ~rule.holds(values)), None
            return subject, replace(rule, text=f"<be|stay> {rule.text}"), None
        sides = [Phrase("the true answer", lambda rows: rows["outcome"])]
        if not is_label:
            sides = [self.other_than(subject, self.value) for _ in range(2)]
        if "production" not in subject.uses and subject.has_model and not subject.is_arithmetic:
            sides.append(of_model("the <production|live> model's", lambda rows: subject.of(rows.production)))
        side = self.choice(sides)
        return subject, self.comparison(subject, side.text, ours, tried(side.of, rows)), side

    def met(self, rows, subject, rule, side, is_any):
        """Return the rows that meet the rule, in all variants or in any, and those that count."""
        # Where the data must match something, a gap is a mismatch. In any other comparison it is an error.
        gaps_differ = rule.claim == "same" and not subject.has_model and ("within" in rule.text or not side.has_model)

        def numbers(phrase, rows):
            values = self.ranked(phrase.of(rows)) if subject.kind == "label" and side else phrase.of(rows)
            return complete(values) if side and not gaps_differ else values

        variants = [replace(rows, now=each) for each in self.variants or [rows.now]]
        every = np.ones(len(rows), bool)
        looks_back = any("change" in getattr(each, "uses", ()) for each in (subject, side))
        need(not (looks_back and self.is_sweep), "a sweep has no one value before")
        if side == "before" and self.is_sweep:
            values = [numbers(subject, each) for each in variants]
            if rule.claim.startswith(("not", "same")):
                return np.all([rule.holds(b, a) for a, b in combinations(values, 2)], axis=0), every
            need(not is_any, "a rise is about the whole range")
            way = 1 if re.search("increase", rule.text) else -1
            is_steady = np.all([way * sign(b, a) >= 0 for a, b in combinations(values, 2)], axis=0)
            return is_steady & rule.holds(values[-1], values[0]), every
        is_altered_only = side == "before" or looks_back or (self.variants and not self.is_sweep)
        counts = np.array([self.altered(each) if is_altered_only else every for each in variants])

        def holds(rows):
            others = [numbers(subject, rows.before)] if side == "before" else [numbers(side, rows)] if side else []
            return rule.holds(numbers(subject, rows), *others)

        met = np.array([holds(each) for each in variants])
        return (met & counts).any(axis=0) if is_any else (met | ~counts).all(axis=0), counts.any(axis=0)

    def about_rows(self):
        subject, rule, side = self.rule_of_rows(self.rows)
        groups, tests = self.groups(), [self.test(self.rows.before)] if self.chance(0.2) else []
        how = self.choice(["every", "at least", "at least", "at most", *["average"] * (subject.kind != "label")])
        own = tried(lambda: self.met(self.rows, subject, rule, side, how == "at most")[0]).mean(keepdims=True)
        share, count = self.near(own, "share"), max(1, round(own[0] * len(self.rows))) if self.chance(0.2) else None
        so_many = f"{count} rows" if count else f"{typed(100 * share)}% of <rows|cases|applicants>"
        ending = {"every": "<| for every row>", "average": " on average"}.get(how, f" for {how} {so_many}")
        # At the start of a rule, `80% of` could be a share of the rows.
        said = re.sub("^80% of", "0.8 times", subject.text)
        claim, where = f"{said} {SHOULD} {rule.text}", "".join(f" where {each}" for each in tests)
        orders = [f"{claim}{ending}{groups.text}{where}", f"{claim}{groups.text}{ending}{where}"]
        orders += [f"for rows{where}, {claim}{ending}{groups.text}"] * bool(where)
        orders += [f"{groups.text[1:]}, {claim}{ending}{where}"] * bool(groups.text)

        def judge():
            rows = self.kept(self.rows, tests[0].of(self.rows.before)) if tests else self.rows
            need(not self.is_changed or self.variants or self.altered(rows).any(), "no row is altered")
            met, counts = self.met(rows, subject, rule, side, how == "at most")
            if how == "average":
                return self.on_average(rows, subject, rule, side, groups, tests, counts)
            masks = self.parted(rows, groups, tests, counts)
            bounds = [(count or share * each.sum()) if how != "every" else each.sum() for each in masks]
            way = -1 if how == "at most" else 1
            holds = [way * sign(met[each].sum(), bound) >= 0 for each, bound in zip(masks, bounds, strict=True)]
            judged = np.any(masks, axis=0)
            return Expected(self.verdict(holds, groups), (int(np.sum(met[judged] == (way < 0))), int(judged.sum())))

        return f"<{'|'.join(orders)}>", judge

    def on_average(self, rows, subject, rule, side, groups, tests, counts):
        need(not self.variants, "there is no one average")
        need(rule.claim != "same" or side == "before", "errors would cancel out")
        parts = [rows.only(each) for each in self.parted(rows, groups, tests, counts & pd.notna(subject.of(rows)))]
        ours = np.array([each.mean(subject.of(each)) for each in parts])
        theirs = [each.mean(subject.of(each.before) if side == "before" else side.of(each)) for each in parts if side]
        return Expected(self.verdict(rule.holds(ours, *[np.array(theirs)] * bool(side)), groups), values=list(ours))

    # Rules about statistics.

    def last_year(self):
        rows = replace(self.world.rows(1), is_weighted=self.rows.is_weighted)
        for test in self.filters:
            rows = self.kept(rows, test.of(rows))
        return rows

    @staticmethod
    def counting(statistic, rows):
        """Return the rows that a statistic is of. Only a count or a share of rows takes those with no weight."""
        if re.match(
            "the (<share|<number.count>|number of false)", re.sub(r"^[\d.]+(% of| <times.*?>) ", "", statistic.text)
        ):
            return np.ones(len(rows), bool)
        return (rows.weights > 0) & (pd.notna(rows["debt"]) | ("debt" not in statistic.uses))

    def other_side(self, subject, groups, size, is_plain):
        """Return the words for the other side, and a function from a group's rows to its number."""
        sides = []

        def enough(rows):
            need(size(rows) >= groups.least, "the other side has too few rows")
            return subject.of(rows)

        if subject.has_model and "production" not in subject.uses:
            sides += [("the <production|live> model's", lambda rows: enough(rows.production))] * 2
        if self.is_changed and "change" not in subject.uses and subject.has_model:
            sides += [(None, lambda rows: enough(rows.before))] * 6

        def last_year(rows):
            is_total = re.match("the (<total|<number.count>|number of false)", subject.text)
            need(subject.is_arithmetic or not is_total, "it grows with the number of rows")
            other = self.last_year()
            return enough(self.kept(other, groups.keys(other) == groups.keys(rows.before)[0]))

        if "change" not in subject.uses and "model" not in groups.columns:
            sides.append(('<|that >on the data "last year"', last_year))
        if is_plain:
            other = self.other_than(subject, self.plain_statistic)
            sides.append((other.text, other))
        if groups.text and is_plain:
            sides += [(subject.text.replace("the ", "the overall ", 1), lambda rows: subject.of(rows.overall))] * 2
        if groups.columns == {"region"} and is_plain:

            def north(rows):
                return subject.of(self.kept(rows.overall, rows.overall.before["region"] == "north"))

            sides += [('the "north" group\'s', north)] * 3
        text, of = self.choice(sides) if sides else ("", None)
        if text and not text.startswith("<|") and self.chance(0.25):
            share = self.choice([0.8, 0.95, 1.25])
            uses = of.uses if isinstance(of, Phrase) else subject.uses
            return f"{typed(100 * share)}% of {text}", Phrase(
                of.text if isinstance(of, Phrase) else subject.text, lambda rows: share * of(rows), uses=uses
            )
        return text, of

    def picked(self, test, rows):
        return test.of(rows, data_as_given=True) if "change" in test.uses else test.of(rows.before)

    def about_a_statistic(self):
        if self.labels and self.chance(0.1):
            return self.about_every_label()
        groups, form = self.groups(), self.choice(["plain", "plain", "plain", "where", "counted", "arithmetic"])
        subject = self.counted(self.rows) if form == "counted" else self.plain_statistic(self.is_changed)
        operands = [self.metric(), self.plain_statistic()] if form == "arithmetic" else []
        if operands:
            subject = self.arithmetic(*operands)
            operands = (
                operands
                if subject.text.endswith(f" {operands[1]}") and subject.text.startswith(operands[0].text)
                else []
            )
        plain, tests = subject, [self.test(self.rows)] if form == "where" else []
        if tests:

            def restricted(rows):
                return plain.of(self.kept(rows, self.picked(tests[0], rows)))

            subject = replace(plain, text=f"{plain} {WHERE} {tests[0]}", of=restricted, uses=plain.uses | tests[0].uses)

        def counting(rows):
            return self.counting(plain, rows) & (self.picked(tests[0], rows) if tests else True)

        def parts():
            rows, counts = self.rows, counting(self.rows)
            keys = groups.keys(rows.before)
            if len(groups.columns) > 1 and not groups.least and not any(each.uses & groups.columns for each in tests):
                need(set(keys) == set(keys[counts]), "no row of a combination counts")
            masks = self.parted(inner := self.kept(rows, counts), groups, tests)
            return [rows.only(keys == groups.keys(inner.only(each).before)[0]) for each in masks]

        def each_group(of):
            return np.array([of(each) for each in parts()], float)

        ours = tried(each_group, subject.of)
        side, other = (
            self.other_side(subject, groups, lambda rows: counting(rows).sum(), form == "plain")
            if self.chance(0.65)
            else ("", None)
        )
        if other:
            rule = self.comparison(subject, side, ours, tried(each_group, other))
        else:
            rule = self.condition(subject, ours)
            rule = replace(rule, text=f"be {rule.text}")

        def judge():
            need(not self.variants, "there is no one statistic")
            for pair in operands, [subject, other] * isinstance(other, Phrase):
                need(
                    len({self.counting(each, self.rows).tobytes() for each in pair}) < 2,
                    "they are not of the same rows",
                )
            values, is_judged = each_group(subject.of), np.ones(len(parts()), bool)
            holds = rule.holds(values, *[each_group(other)] if other else [])
            if side and '"north" group' in side:
                is_judged = each_group(lambda rows: rows.before["region"][0] != "north") > 0
            if side and "overall" in side:
                is_judged = each_group(len) < len(self.rows)
            need(is_judged.any(), "a group is compared with itself")
            return Expected(self.verdict(holds[is_judged], groups), values=list(values))

        claim = f"{subject} {SHOULD} {rule.text}"
        return f"<{claim}{groups.text}|{groups.text[1:]}, {claim}>" if groups.text else claim, judge

    def about_every_label(self):
        text, of, better, kind = self.choice(oracle.OF_ONE_LABEL)
        subject = of_model(f"the {text}", lambda r: np.array([of(r, n) for n in range(len(self.labels))]), kind, better)
        ours, theirs = tried(subject.of, self.rows), tried(subject.of, self.rows.production)
        rule, sides = self.comparison(subject, "the production model's", ours, theirs), [self.rows.production]
        if self.chance(0.6):
            rule, sides = self.condition(subject, ours), []
            rule = replace(rule, text=f"be {rule.text}")

        def judge():
            need(not self.variants, "there is no one statistic")
            holds = rule.holds(*map(subject.of, [self.rows, *sides]))
            return Expected(self.verdict(holds, Groups()), values=list(ours))

        return f"<{subject} of every label {SHOULD} {rule.text}|{subject} {SHOULD} {rule.text} for each label>", judge
