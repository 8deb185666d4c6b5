"""The moves by which the search makes new rows from the best so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlbehave.assertions.sweeps import final_estimators
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import columns_in
from mlbehave.perturbations.tabular import thinned
from mlbehave.search.relations import Relation, relations_in
from mlbehave.search.space import Domain, MadeUpRows, Space, differing
from mlbehave.search.trials import Question

#: How many of a quantity's own values are tried, and how many even steps across its range.
VALUES_TRIED, STEPS_TRIED, MOST_SPLITS_TRIED = 128, 16, 1000
#: Of more rows than this, a sample is started from and shows the relations.
MOST_STARTS = 20_000


def values_to_try(domain: Domain, splits: Floats) -> Floats:
    """Return a column's values for the search, sorted. `splits` are the last values below the model's split points."""
    if not domain.is_quantity:
        found = np.arange(domain.ends[1] + 1.0)
    else:
        own = thinned(np.sort(thinned(domain.encoded[~np.isnan(domain.encoded)], 20_000)), VALUES_TRIED)
        step = 10.0**-domain.decimals
        below = np.floor(splits / step) * step
        found = np.unique(domain.rounded(np.r_[own, np.linspace(*domain.ends, STEPS_TRIED), below, below + step]))
    return np.r_[found, [np.nan] * domain.has_missing]


def _split_points(question: Question, domain: Domain) -> Floats:
    """Return where trees split on a quantity, if they get it as it is."""
    found: list[Floats] = [np.empty(0)]
    for model in (role(question.source.setup) for role in question.rule.models):
        places = [n for n, each in enumerate(model.inputs.input_columns) if each.column == domain.name]
        for estimator in final_estimators(model) if domain.is_quantity and not model.predictor.prepare else ():
            found += [splits.lower for n in places if not estimator.preprocess and (splits := estimator.splits(n))]
    return thinned(np.unique(np.concatenate(found)), MOST_SPLITS_TRIED)


@dataclass(frozen=True)
class Moves:
    """Makes rows that differ from one of the `starts` in at most `most_edits` columns, and keep the `relations`."""

    space: Space
    starts: Positions
    #: For each column, the values that it may be given. Those of a column that stays as it is are empty.
    choices: list[Floats]
    relations: list[Relation]
    most_edits: int
    random: np.random.Generator

    @classmethod
    def of(cls, question: Question, is_unlimited: bool) -> "Moves":
        """Return the moves among realistic rows, or with `is_unlimited` among all that are possible."""
        setup, space = question.source.setup, question.space
        # In the order of their content, so that the file's own order never matters.
        starts = setup.rows.positions[setup.random.order("search", setup.rows.positions)[:MOST_STARTS]]
        sweep = question.source.rows.sweep

        def is_editable(name: str) -> bool:
            is_tabular = not (setup.holds_images(name) or setup.row_source.is_free_text(name))
            is_swept = sweep and sweep.column == name and name not in map(setup.column, columns_in(question.filters))
            return is_tabular and not is_swept and (is_unlimited or name in question.inputs)

        choices = [
            values_to_try(each, _split_points(question, each)) if is_editable(each.name) else np.empty(0)
            for each in space.domains
        ]
        if sweep and not any(len(each) > 1 for each in choices):  # The swept column is its only input.
            choices = [values_to_try(each, np.empty(0)) for each in space.domains]
        if not any(len(each) > 1 for each in choices):
            raise CannotJudge("Rows are made up from numbers and categories, and no such input has two values.")
        some = setup.random.sample(np.arange(space.table.length), MOST_STARTS)
        relations = [] if is_unlimited else relations_in(space, space.real(some))
        most_edits = len(choices) + 1 if is_unlimited else 2
        return cls(
            space,
            starts,
            choices,
            relations,
            max(most_edits, 2 + is_unlimited),
            np.random.default_rng(setup.project.settings.seed),
        )

    @cached_property
    def editable(self) -> Positions:
        return np.flatnonzero([len(each) > 1 for each in self.choices])

    def explored(self, count: int) -> MadeUpRows:
        """Return real rows with random values in two columns, or in more where more may differ."""
        like = self.random.choice(self.starts, count)
        rows = MadeUpRows(self.space, self.space.real(like), like)
        rows = MadeUpRows.joined(
            self.edited(self.edited(rows.take(slice(count // 4, None)))), self.crossed(rows.take(slice(count // 4)))
        )
        return rows if self.most_edits <= 2 else self.crossed(rows, share=0.5)

    def edited(self, rows: MadeUpRows) -> MadeUpRows:
        """Give each row any other value in one column."""
        values, places = rows.values.copy(), self.random.choice(self.editable, len(rows))
        for place in np.unique(places):
            chosen = places == place
            values[chosen, place] = self.random.choice(self.choices[place], chosen.sum())
        return self._limited(MadeUpRows(self.space, values, rows.like), places)

    def nudged(self, rows: MadeUpRows) -> MadeUpRows:
        """Move one value of each row a little: most often one that differs from the real row already."""
        odds = (rows.differs[:, self.editable] * len(self.editable) + 1.0) * self.random.random(
            (len(rows), len(self.editable))
        )
        values, places = rows.values.copy(), self.editable[odds.argmax(axis=1)]
        for place in np.unique(places):
            chosen, domain = places == place, self.space.domains[place]
            known = self.choices[place][~np.isnan(self.choices[place])]
            steps = self.random.standard_cauchy(chosen.sum()) * max(1, len(known) / 100)
            at = np.interp(values[chosen, place], known, np.arange(len(known))) + steps
            values[chosen, place] = domain.rounded(np.interp(at, np.arange(len(known)), known))
        return self._limited(MadeUpRows(self.space, values, rows.like), places)

    def transplanted(self, rows: MadeUpRows, onto: Positions) -> MadeUpRows:
        """Give other real rows two of each row's values: those that were edited, or else others of its own."""
        odds = self.random.random(rows.values.shape) + rows.differs * self.random.choice([0.3, 1], (len(rows), 1))
        taken = self._highest(odds, min(self.most_edits, max(2, len(self.editable) // 2)))
        return MadeUpRows(self.space, np.where(taken, rows.values, self.space.real(onto)), onto)

    def crossed(self, rows: MadeUpRows, share: float = 0) -> MadeUpRows:
        """Give each row two values of another real row, or a `share` of them. That keeps any relation between those."""
        donors = self.space.real(self.random.choice(self.starts, len(rows)))
        taken = self._highest(self.random.random(rows.values.shape), max(2, int(share * len(self.editable))))
        return MadeUpRows(self.space, np.where(taken, donors, rows.values), rows.like)

    def _highest(self, odds: Floats, count: int) -> Mask:
        """Return, in each row, the editable cells with the highest odds."""
        taken, best = np.zeros(odds.shape, bool), np.argsort(-odds[:, self.editable], axis=1)[:, :count]
        np.put_along_axis(taken, self.editable[best], True, axis=1)
        return taken

    def _limited(self, rows: MadeUpRows, newest: Positions) -> MadeUpRows:
        """Where a row has too many edits, take back one that is not the newest."""
        if self.most_edits >= len(self.editable):
            return rows
        real = self.space.real(rows.like)
        odds = differing(rows.values, real) * (1 + self.random.random(real.shape))
        odds[np.arange(len(rows)), newest] = 3
        return MadeUpRows(self.space, np.where(self._highest(odds, self.most_edits), rows.values, real), rows.like)

    def are_realistic(self, rows: MadeUpRows) -> Mask:
        """Tell which rows keep every relation of the columns in which they differ from the real ones."""
        kept, differs = np.ones(len(rows), bool), rows.differs
        for each in self.relations:
            touched = np.flatnonzero(kept & differs[:, each.places].any(axis=1))
            kept[touched] = each.holds(rows.values[touched])
        return kept
