"""From each row's outcome to a verdict: the share or the average in each group, and the words for it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import Grouping
from mlbehave.errors import CannotJudge
from mlbehave.expressions.comparisons import Comparison, IsRight
from mlbehave.expressions.outcome import Comparator, Outcome
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.ranking import IsPlaced
from mlbehave.expressions.replies import IsValid
from mlbehave.expressions.scales import OPPOSITE, RANK, demands_a_difference
from mlbehave.expressions.values import Values
from mlbehave.grammar.terms import HowMany
from mlbehave.metrics.base import Array

_MOVES = {"above": ("rise", "rose"), "below": ("fall", "fell"), "unequal": ("change", "changed")}
_MOVES_IN_RANK = {"above": ("get worse", "got worse"), "below": ("get better", "got better")}


@dataclass(frozen=True)
class Verbs:
    """The words for a row that met the rule, and for one that broke it. `never` is for a rule that forbids."""

    met: str
    broke: str
    never: str | None = None


@dataclass(frozen=True)
class Tally:
    """A rule about rows, counted up. The arrays have a place for each group, and without groups just one."""

    comparator: Comparator[Values]
    outcome: Outcome
    how_many: HowMany
    grouping: Grouping | None
    sizes: Positions
    broken: Positions
    judged: Mask
    fails: Mask
    #: How far the group is from meeting the rule.
    violation: Floats
    mean: Floats | None = None
    reference_mean: Floats | None = None

    @classmethod
    def of(
        cls,
        comparator: Comparator[Values],
        outcome: Outcome,
        how_many: HowMany,
        grouping: Grouping | None,
        weights: Floats | None,
    ) -> "Tally":
        """Count the outcome. `weights` bear only on an average, since a share counts rows."""

        def count(rows: Mask) -> Positions:
            return np.array([np.count_nonzero(rows)]) if grouping is None else grouping.sizes(rows)

        def total(values: Array) -> Floats:
            counted = pd.Series(values[outcome.counted], dtype=float)
            if grouping is None:
                return np.array([counted.sum()])
            return counted.groupby(grouping.of_row[outcome.counted]).sum().reindex(range(grouping.count)).to_numpy()

        def average(values: Array) -> Floats:
            if weights is None:
                return total(values) / np.maximum(sizes, 1)
            if not (mass := total(weights))[judged].all():
                raise CannotJudge("The weights of these rows add up to 0, so they have no average.")
            return total(values * weights) / np.where(judged, mass, 1)

        sizes, broken, mean, reference_mean = count(outcome.counted), count(outcome.broken), None, None
        if grouping and comparator.predicate.looks_back:
            grouping = grouping.altered_in(outcome.counted)
        judged = sizes > 0 if grouping is None else grouping.judged(outcome.counted)
        if how_many.kind == "average":
            mean = average(outcome.value)
            reference_mean = None if outcome.reference is None else average(outcome.reference)
            fails, violation = comparator.compare(mean, reference_mean)
        else:
            sign = 1 if how_many.kind == "at least" else -1
            share = how_many.share if how_many.count is None else how_many.count / np.maximum(sizes, 1)
            violation = sign * (share - (sizes - broken) / np.maximum(sizes, 1))
            fails = violation > (-1e-13 if how_many.is_exclusive else 1e-13)  # 9 of 10 meets 90%, however it rounds.
        counts = sizes, broken, judged, fails & judged, violation
        return cls(comparator, outcome, how_many, grouping, *counts, mean, reference_mean)

    @property
    def holds(self) -> bool:
        return self.grouping.allows(self.fails[self.judged]) if self.grouping else not self.fails.any()

    @cached_property
    def judged_rows(self) -> Mask:
        counted = self.outcome.counted
        return counted if self.grouping is None else counted & self.judged[self.grouping.of_row]

    @cached_property
    def offending_rows(self) -> Mask:
        """The rows that count against the rule, in the groups that fail."""
        outcome = self.outcome
        against = outcome.counted & ~outcome.broken if self.how_many.kind == "at most" else outcome.broken
        return np.asarray(against & (self.fails[0] if self.grouping is None else self.fails[self.grouping.of_row]))

    @cached_property
    def worst_first(self) -> Positions:
        """The judged groups."""
        groups = np.flatnonzero(self.judged)
        return groups[np.lexsort((-self.violation[groups], ~self.fails[groups]))]

    @property
    def comparison(self) -> Comparison[Values] | None:
        """The predicate, if it has a right side."""
        return self.comparator.predicate if isinstance(self.comparator.predicate, Comparison) else None

    @property
    def right_title(self) -> str:
        """What evidence calls the right side."""
        assert self.comparison and self.comparator.right
        right, values = self.comparison.right, self.comparator.right
        if self.comparison.is_range:
            return "the nearest end of that range"
        return f"the {values.scale.title}" if values.column else right.worded_beside(self.comparison.left)

    @cached_property
    def unjudged_count(self) -> int:
        """How many rows count against a language model because it gave no answer to compare."""
        unjudged = self.comparator.unjudged(self.comparator.left, self.comparator.right)
        return 0 if unjudged is None else int((unjudged & self.judged_rows).sum())

    @cached_property
    def verbs(self) -> Verbs:
        verbs, against = self._verbs_of_the_rule(), "met" if self.how_many.kind == "at most" else "broke"
        either = {against: f"{getattr(verbs, against)}, or gave no valid answer,"}
        return replace(verbs, **either) if self.unjudged_count else verbs

    def _verbs_of_the_rule(self) -> Verbs:
        predicate = self.comparator.predicate
        if isinstance(predicate, Meets):
            return _verbs_of_a_condition(predicate)
        rule = self.comparison
        assert rule
        is_positive, other = demands_a_difference(rule.relation), self.right_title
        relation = rule.relation if is_positive else OPPOSITE[rule.relation]
        is_more = rule.amount and is_positive == rule.amount.is_exclusive
        by = "" if not rule.amount else " by more than that" if is_more else " by that much"
        is_rank = self.comparator.left.definition is RANK
        if isinstance(rule, IsRight):
            return Verbs("was wrong", "was right") if is_positive else Verbs("was right", "was wrong")
        if rule.is_range:
            inside, outside = "was in that range", "was outside that range"
            return Verbs(outside, inside) if is_positive else Verbs(inside, outside)
        if rule.is_movement:
            go, went = (_MOVES | _MOVES_IN_RANK if is_rank else _MOVES)[relation]
            if is_positive:
                in_a_sweep = bool(self.comparator.left.source.rows.sweep)
                return Verbs(f"{went}{by}", f"{'turned back or ' * in_a_sweep}failed to {go}{by}")
            return Verbs(f"did not {go}{by}", f"{went}{by}", f"never {went}{by}")
        if relation == "unequal":
            same, differed = f"matched {other}", f"differed from {other}{by}"
            return Verbs(differed, same) if is_positive else Verbs(same, differed)
        side = f"{('worse than' if relation == 'above' else 'better than') if is_rank else relation} {other}{by}"
        if is_positive:
            return Verbs(f"was {side}", f"failed to be {side}")
        return Verbs(f"avoided being {side}", f"was {side}", f"was never {side}")

    def finding(self, group: int) -> str:
        """Say in a sentence what came of the rule in a group."""
        size, broken, verbs, share = int(self.sizes[group]), int(self.broken[group]), self.verbs, self.how_many.share
        if self.how_many.count is not None or self.how_many.is_exclusive:
            asked = str(self.how_many).removeprefix("for ")
            return f"it {verbs.met} in {_of_rows(size - broken, size, share)}. The rule asks for {asked}."
        if self.how_many.kind == "at most":
            return f"it {verbs.met} in {_of_rows(size - broken, size, share)}. {_allowed(share)}"
        allowed = round(1 - share, 14)
        if broken:
            rows = f"{verbs.broke} in {_of_rows(broken, size, allowed)}."
        elif verbs.never and size > 1:
            rows = f"{verbs.never} in {size:,} rows."
        else:
            rows = f"{verbs.met} in {_of_rows(size, size)}."
        if self.how_many.kind == "average":
            return f"on average it {self.average_in_words(group)}. It {rows}"
        return f"it {rows} {_allowed(allowed)}" if broken and size > 1 else f"it {rows}"

    def average_in_words(self, group: int) -> str:
        assert self.mean is not None
        mean, predicate = self.mean[group], self.comparator.predicate
        if self.reference_mean is None:
            bounds = predicate.condition.values if isinstance(predicate, Meets) else ()
            digits = max((words.digits_to_tell_apart(mean, float(bound)) for bound in bounds), default=4)
            return f"was {words.number(mean, min(digits, 12))}"
        other = self.reference_mean[group]
        before, after = (words.number(value, words.digits_to_tell_apart(mean, other)) for value in (other, mean))
        difference = f"({'+' * bool(mean >= other)}{words.number(mean - other)})"
        if predicate.is_movement:
            return f"went from {before} to {after} {difference}"
        return f"was {after} against {before} for {self.right_title} {difference}"


def verdict_line(finding: str, grouping: Grouping | None, groups: Positions, fails: Mask, violation: Floats) -> str:
    """Return the first line of the evidence. The arrays hold the judged groups, and `finding` is about the first."""
    if grouping is None:
        return finding[0].upper() + finding[1:]
    judged, may = words.count(len(fails), "group"), round(1 - grouping.share, 14)
    verdict = f"It is broken in {fails.sum():,} of {judged}.{f' {_allowed(may)}' if may else ''} Worst"
    if not fails.any():
        verdict = f"It holds in {judged}. {'Weakest' if np.ptp(violation) else 'For one,'}"
    return f"{verdict} where {grouping.name(int(groups[0]))}: {finding}{grouping.left_out(groups)}"


def _verbs_of_a_condition(predicate: Meets[Values]) -> Verbs:
    condition = predicate.condition
    if condition.is_text_search:
        verb, texts = condition.operator, words.listed(condition.values, "or")
        has, lacks = re.sub(r"s\b", "ed", verb) + f" {texts}", "did not " + re.sub(r"s\b", "", verb) + f" {texts}"
        return Verbs(has, lacks) if predicate.wanted != condition.negated else Verbs(lacks, has, f"never {has}")
    said = predicate.verb_phrase.partition("be ")[2] if isinstance(predicate, IsPlaced | IsValid) else condition
    if not predicate.wanted:
        return Verbs(f"avoided being {said}", f"was {said}", f"was never {said}")
    if condition.negated:
        or_missing = " or missing" * (not condition.is_about_gaps)
        return Verbs(f"was {condition}", f"was {replace(condition, negated=False)}{or_missing}")
    return Verbs(f"was {said}", f"failed to be {said}")


def _of_rows(part: int, whole: int, bound: float | None = None) -> str:
    if part == whole:
        return "the one row" if whole == 1 else f"all {whole:,} rows"
    return f"{part:,} of {words.count(whole, 'row')} ({words.percent(part / whole, bound)})"


def _allowed(share: float) -> str:
    return f"At most {words.exact(100 * share)}% may." if share else "None may."
