"""A rule about rows after `any realistic row` or `any possible row`: searched for a counterexample, or proved."""

from dataclasses import replace

import numpy as np

from mlbehave import words
from mlbehave.assertions.base import Assertion
from mlbehave.assertions.every_label import ForEveryOutput
from mlbehave.assertions.evidence import Evidence
from mlbehave.assertions.independence import Independence
from mlbehave.assertions.rows import RowAssertion
from mlbehave.checks.counterexamples import with_counterexamples
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression, Source, columns_in, node
from mlbehave.expressions.ranking import Rank
from mlbehave.expressions.values import TrueAnswer
from mlbehave.grammar.strictness import Demands
from mlbehave.grammar.terms import HowMany
from mlbehave.models.predictor import Predictor
from mlbehave.project.setup import Setup
from mlbehave.proofs.prover import Proved, Refuted, Undecided, prove
from mlbehave.search.climbing import Search
from mlbehave.search.moves import Moves
from mlbehave.search.plainness import nearest_real_rows
from mlbehave.search.space import MadeUpRows, Space
from mlbehave.search.trials import Question

#: A search's predictions: for most models, for a service or another slow one, and for a language model.
BUDGET, BUDGET_IF_SLOW, BUDGET_OF_A_LANGUAGE_MODEL = 100_000, 2000, 200
#: The share of that with which a proof is checked against the model's own answers.
SHARE_AFTER_A_PROOF = 0.05


def about_any_row(tree: object, setup: Setup) -> Assertion:
    """Return a Then step's tree with its rule about rows judged for any row. Any other Then is an error."""
    rule = tree
    while isinstance(rule, Independence | ForEveryOutput):
        (rule,) = rule.children
    if not isinstance(rule, RowAssertion):
        raise only_for_rules_about_rows(setup)
    assert isinstance(tree, Assertion)
    return tree.transformed(lambda each: ForAnyRow(each) if isinstance(each, RowAssertion) else each)


def only_for_rules_about_rows(setup: Setup) -> CannotJudge:
    return CannotJudge(
        f"After `any {setup.any_row} row`, a rule must be about each row by itself, such as `the prediction should not "
        "decrease`. Made-up rows have no share, average or metric. Give this step a scenario of its own."
    )


@node
class ForAnyRow(Assertion):
    """A rule that must hold for made-up rows too: any that is realistic, or any that is possible."""

    rule: RowAssertion

    def __str__(self) -> str:
        return str(self.rule)

    def demands(self) -> Demands:
        return self.rule.demands()

    def validate_parts(self, source: Source) -> None:
        setup, rule, step = source.setup, self.rule, f"`any {source.setup.any_row} row`"
        super().validate_parts(source)
        if rule.how_many != HowMany() or rule.groups or rule.confidence:
            raise CannotJudge(f"After {step}, a rule must hold for every row. Leave out its share, average or groups.")
        if not rule.predicate.models:
            raise CannotJudge(f"This rule is about the data alone, so {step} would only break it. Leave that out.")
        if setup.cases or source.rows.times_asked > 1 or len(setup.trainings) > 1:
            raise CannotJudge(f"With {step}, there can be no cases, and no asking or training several times.")
        for role in dict.fromkeys(role for each in (rule, *setup.filters) for role in each.models):
            role(setup).check_not_logged("cannot answer for made-up rows")
            if (selection := role(setup).selection) and selection.is_by_rank:
                raise CannotJudge(f"With {step}, there is no top of the rows. Select by a cut-off on the score.")
        tests = [each for each in setup.filters if isinstance(each, Expression)]
        for each in (part for tree in (rule, *tests) for part in tree.walk()):
            if each.is_statistic or isinstance(each, Rank):
                raise CannotJudge(f"`{each}` depends on the other rows, so it cannot be used with {step}.")
            if isinstance(each, TrueAnswer) or rule.known_only or setup.withheld & {*map(setup.column, each.columns)}:
                raise CannotJudge(f"A made-up row has no true answer, so that cannot be used with {step}.")

    def judge(self, source: Source) -> Evidence:
        question, is_possible = _question(source, self.rule), source.setup.any_row == "possible"
        search, budget = Search(question, Moves.of(question, is_possible)), _budget(question)
        if data := question.on_the_data():
            search.start_from(data)
        found = None if search.is_refuted else prove(question, only_cheaply=True)
        search.run(budget * (SHARE_AFTER_A_PROOF if isinstance(found, Proved) and data else 1))
        if is_possible and isinstance(found, Undecided) and not search.is_refuted:
            found = prove(question)
        if is_possible and isinstance(found, Refuted):
            like = nearest_real_rows(question.space, found.values, search.moves.starts)
            search.judge(MadeUpRows(question.space, found.values, like), search.sweep_points)
        if (first := search.first) is None or not (search.tried or search.is_refuted or isinstance(found, Proved)):
            raise CannotJudge(
                "No row could be made up that meets the filters and that the When steps alter, so nothing was checked."
            )
        evidence = self.rule.evidence(first.source, first.plan, first.comparator, first.outcome)
        real = int(data.outcome.counted.sum()) if data else 0
        evidence = replace(evidence, rows_counted=real + search.tried, rows_left_out={}, rests_on="search")
        evidence.measured |= {"rows_tried": search.tried, "predictions": search.spent}
        if search.is_refuted:
            return with_counterexamples(evidence, search, data)
        if isinstance(found, Proved):
            return _proved(evidence, question, found)
        if is_possible:
            raise _undecided(found, search)
        return _not_refuted(evidence, search, real)


def _question(source: Source, rule: RowAssertion) -> Question:
    """Rows may differ in the inputs of every model that is asked, and in the columns that the steps name."""
    setup = source.setup
    roles = dict.fromkeys(role for each in (rule, *setup.filters) for role in each.models)
    inputs = [name for role in roles for name in role(setup).inputs.column_forms]
    named = sorted(map(setup.column, columns_in((rule, *setup.filters))))
    space = Space.of(setup.row_source, [*sorted(inputs), *named, *source.rows.changed_columns])
    return Question(source, rule, space, frozenset(inputs))


def _budget(question: Question) -> int:
    def of_one(predictor: Predictor) -> int:
        settings = predictor.settings
        usual = BUDGET_IF_SLOW if settings.url or predictor.model.most_rows else BUDGET
        return int(settings.search_budget or (BUDGET_OF_A_LANGUAGE_MODEL if settings.is_language_model else usual))

    return min(of_one(role(question.source.setup).predictor) for role in question.rule.models)


def _proved(evidence: Evidence, question: Question, proof: Proved) -> Evidence:
    setup, domains = question.source.setup, question.space.domains
    whole = [setup.title(each.name) for each in domains if each.is_quantity and each.is_whole]
    scope = "A possible row has any of the data's categories, and any numbers within the data's ranges"
    scope += f", which for {words.listed(whole)} are whole" if whole else ""
    scope += ". A value may be missing where the data has gaps." if any(each.has_missing for each in domains) else "."
    rows = "every possible row" + " that meets the filters" * bool(question.filters)
    notes = [proof.how, scope]
    return replace(evidence, summary=f"It is proved for {rows}.", notes=notes, pictures=[], rests_on="proof")


def _not_refuted(evidence: Evidence, search: Search, real: int) -> Evidence:
    setup, domains = search.question.source.setup, search.question.space.domains
    tried = words.count(search.tried, "made-up row") + (f", nor in the data's {real:,}" if real else "")
    related = {tuple(sorted(setup.title(domains[n].name) for n in each.places)) for each in search.moves.relations}
    note = "Each made-up row differs from a real one in at most two inputs."
    if related:
        between = words.listed(sorted(related), show=words.listed, most=3)
        note += f" It keeps the relations that the data shows between {between}."
    assert search.first
    notes = [note, *filter(None, [search.first.plan.note])]
    if "worst" in evidence.measured:
        evidence.measured["worst"] = float(np.max(search.best.fitness))
    summary = f"No counterexample was found in {tried}. That is no proof."
    return replace(evidence, summary=summary, notes=notes, pictures=[])


def _undecided(found: object, search: Search) -> CannotJudge:
    why = found.why if isinstance(found, Undecided) else "the model did not confirm the row that should break it"
    return CannotJudge(
        f"It could not be proved, because {why}. Nor was a counterexample found in "
        f"{words.count(search.tried, 'made-up row')}. To accept a search, write `Given any realistic row`."
    )
