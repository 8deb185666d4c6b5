"""The sentences in which a rule about rows gives its verdict, and those that rules about metrics share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mlbehave import words
from mlbehave.checks.judging import Trial
from mlbehave.checks.outcome import Outcome
from mlbehave.checks.tally import Tally
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import Grouping
from mlbehave.grammar.terms import Comparison, HowMany, Level

#: Each ends the words "Left out: 12 rows".
NOT_ALTERED, IN_SMALL_GROUPS = "that the change did not alter", "in groups that are too small"
_MOVES = {"above": ("rise", "rose"), "below": ("fall", "fell"), "equal": ("change", "changed")}


@dataclass(frozen=True)
class Verbs:
    """What a row did that met the rule, and one that broke it. `never` is for a rule that forbids something."""

    met: str
    broke: str
    never: str | None = None


def verbs(trial: Trial, is_sweep: bool) -> Verbs:
    rule = trial.rule
    if isinstance(rule, Level) and rule.condition.test == "contains":
        texts = words.listed(rule.condition.values, "or")
        has, lacks = f"contained {texts}", f"did not contain {texts}"
        return Verbs(has, lacks) if rule.wanted else Verbs(lacks, has, f"never contained {texts}")
    if isinstance(rule, Level):
        if rule.wanted:
            broke = f"failed to be {rule.condition}"
            if rule.condition.negated:
                broke = (
                    f"was {replace(rule.condition, negated=False)}{' or missing' * (rule.condition.test != 'missing')}"
                )
            return Verbs(f"was {rule.condition}", broke)
        return Verbs(f"avoided being {rule.condition}", f"was {rule.condition}", f"was never {rule.condition}")
    by = " by more than that" if rule.amount else ""
    if rule.other and rule.relation == "equal":
        return Verbs(f"matched {trial.other_title}", f"differed from {trial.other_title}{by}")
    if rule.other:
        side = f"{rule.relation.removeprefix('not ')} {trial.other_title}{by}"
        return Verbs(f"avoided being {side}", f"was {side}", f"was never {side}")
    go, went = _MOVES[rule.relation.removeprefix("not ")]
    if rule.relation in ("above", "below"):
        by = " by that much" if rule.amount else ""
        return Verbs(f"{went}{by}", f"{'turned back or ' * is_sweep}failed to {go}{by}")
    return Verbs(f"did not {go}{by}", f"{went}{by}", f"never {went}{by}")


def unread(columns: Iterable[str]) -> str:
    return f"The model does not read {words.listed(columns, 'or')}, so nothing could move."


def summary(trial: Trial, said: Verbs, how_many: HowMany, tally: Tally, grouping: Grouping | None) -> str:
    order = tally.worst_first()
    finding = _finding(trial, said, how_many, tally, int(order[0]))
    return verdict_line(finding, grouping, order, tally.fails, tally.badness)


def verdict_line(finding: str, grouping: Grouping | None, order: Positions, fails: Mask, badness: Floats) -> str:
    """`order` holds the judged groups, and `finding` is about the first."""
    if grouping is None:
        return finding[0].upper() + finding[1:]
    judged = words.count(len(order), "group")
    verdict = f"It is broken in {fails.sum():,} of {judged}. Worst"
    if not fails.any():
        verdict = f"It holds in {judged}. {'Weakest' if np.ptp(badness[order]) else 'For one,'}"
    return f"{verdict} where {grouping.name(int(order[0]))}: {finding}{grouping.left_out(order)}"


def _finding(trial: Trial, said: Verbs, how_many: HowMany, tally: Tally, group: int) -> str:
    size, broken = int(tally.sizes[group]), int(tally.broken[group])
    if how_many.kind == "at most":
        return f"it {said.met} in {_of_rows(size - broken, size, how_many.share)}. {_allowed(how_many.share)}"
    allowed = round(1 - how_many.share, 14)
    if broken:
        rows = f"{said.broke} in {_of_rows(broken, size, allowed)}."
    else:
        rows = (
            f"{said.never} in {size:,} rows." if said.never and size > 1 else f"{said.met} in {_of_rows(size, size)}."
        )
    if how_many.kind == "average":
        return f"on average it {average(trial, tally, group)}. It {rows}"
    return f"it {rows} {_allowed(allowed)}" if broken and size > 1 else f"it {rows}"


def _of_rows(part: int, whole: int, bound: float | None = None) -> str:
    if part == whole:
        return "the one row" if whole == 1 else f"all {whole:,} rows"
    return f"{part:,} of {words.count(whole, 'row')} ({words.percent(part / whole, bound)})"


def _allowed(share: float) -> str:
    return f"At most {words.exact(100 * share)}% may." if share else "None may."


def average(trial: Trial, tally: Tally, group: int) -> str:
    assert tally.mean is not None
    mean = tally.mean[group]
    if tally.reference_mean is None:
        bounds = trial.rule.condition.values if isinstance(trial.rule, Level) else ()
        digits = max((words.digits_to_tell_apart(mean, float(bound)) for bound in bounds), default=4)
        return f"was {words.number(mean, min(digits, 12))}"
    other = tally.reference_mean[group]
    before, after = (words.number(value, words.digits_to_tell_apart(mean, other)) for value in (other, mean))
    difference = f"({'+' * bool(mean >= other)}{words.number(mean - other)})"
    if trial.is_movement:
        return f"went from {before} to {after} {difference}"
    return f"was {after} against {before} for {trial.other_title} {difference}"


def span(outcome: Outcome, judged: Mask) -> tuple[dict[str, float], list[str]]:
    """What `be CONDITION` measured of a number, and a sentence on it."""
    values = outcome.value[judged & ~np.isnan(outcome.value)]
    if not len(values):
        return {}, []
    low, high = float(values.min()), float(values.max())
    ends = [words.number(end, words.digits_to_tell_apart(low, high)) for end in (low, high)]
    return {"lowest": low, "highest": high}, [f"It ran from {' to '.join(ends)}."] if low < high else []


def extremes(
    trial: Trial, rule: Comparison, outcome: Outcome, judged: Mask, has_variants: bool
) -> tuple[dict[str, float], list[str]]:
    """What a comparison of numbers measured, and sentences on it."""
    gaps = outcome.gap if judged.all() else outcome.gap[judged]
    gap, ties = float(gaps.max()), int((gaps == 0).sum())
    digits = words.digits_to_tell_apart(abs(gap), rule.amount.size, 3, most=10) if rule.amount else 3
    size = (
        f"{words.number(100 * abs(gap), digits)}% of its value" if rule.is_relative else words.number(abs(gap), digits)
    )
    wrong, right = ("fall", "rise") if rule.relation in ("above", "not below") else ("rise", "fall")
    if rule.other or rule.relation == "equal":
        wrong = "difference" if rule.other else "change"
    notes = [f"The largest {wrong} was {size}."] if gap > 0 else []
    if trial.is_movement and gap < 0:
        notes.append(f"The smallest {right} was {size}.")
    if trial.is_movement and ties and rule.relation in ("above", "below"):
        notes.append(f"It stayed the same in {words.count(ties, 'row')}, which is no {right}.")
    elif trial.is_movement and gap == 0 and (rule.relation == "equal" or (ties == len(gaps) and not has_variants)):
        notes.append("It did not move at all.")
    elif trial.is_movement and gap == 0 and rule.amount:
        notes.append(f"There was no {wrong} at all.")
    return {"worst": gap}, notes
