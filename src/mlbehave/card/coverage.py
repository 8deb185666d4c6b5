"""What the scenarios exercised of each model: its inputs by kind of test, and the layers."""

from collections import defaultdict
from dataclasses import dataclass

from mlbehave import names, words
from mlbehave.assertions.evidence import LAYERS
from mlbehave.reporting.results import Results, ScenarioResult, Strength

KINDS = {
    "cases": "Simple cases",
    "invariance": "Must not matter",
    "direction": "Moves it one way",
    "groups": "By group",
    "reliance": "Use of it",
    "data": "Data checks",
}
ALWAYS_SHOWN = "cases", "invariance", "direction"
MOST_EMPTY_LINES, MOST_NAMES = 12, 1000


@dataclass(frozen=True)
class Count:
    """How many scenarios cover something, and how many of those failed."""

    scenarios: int
    failed: int

    def __str__(self) -> str:
        return f"{self.scenarios:,}{f' ({self.failed:,} failed)' * bool(self.failed)}" if self.scenarios else "–"


@dataclass(frozen=True)
class ColumnCoverage:
    """One line of the coverage table: a column, with a count for each kind of test."""

    column: str
    is_input: bool
    counts: list[Count]


@dataclass(frozen=True)
class Coverage:
    """The coverage of one model. `model` is None for the scenarios that bear on no model."""

    model: str | None
    layers: dict[str, Count]
    kinds: list[str]
    lines: list[ColumnCoverage]
    remarks: list[str]
    strength: Strength | None


def coverages(results: Results) -> list[Coverage]:
    """Each model's coverage. A scenario with no model counts for every model that is checked on the same data."""
    ran = [scenario for _, scenario in results.scenarios() if scenario.verdict != "not run"]
    data_of: dict[str, set[str | None]] = defaultdict(set)
    for scenario in ran:
        for model in _models(scenario):
            data_of[model] |= {scenario.uses.get(role) for role in ("data", "training data")} - {None}
    members: dict[str | None, list[ScenarioResult]] = {model: [] for model in data_of}
    for scenario in ran:
        on_its_data = [model for model, data in data_of.items() if scenario.uses.get("data") in data]
        owners: list[str | None] = [*(_models(scenario) or on_its_data)]
        for owner in owners or [None]:
            members.setdefault(owner, []).append(scenario)
    return [_coverage(results, model, own) for model, own in members.items()]


def _models(scenario: ScenarioResult) -> list[str]:
    return list(dict.fromkeys(filter(None, [*(step.model for step in scenario.steps), scenario.uses.get("model")])))


def _coverage(results: Results, model: str | None, scenarios: list[ScenarioResult]) -> Coverage:
    # For a layer, or a column and a kind: whether each scenario that covers it held.
    layers: dict[str | None, dict[int, bool]] = defaultdict(dict)
    cells: dict[tuple[str, str], dict[int, bool]] = defaultdict(dict)
    facts = results.models.get(model or "")
    inputs = {names.normalize(name): name for name in facts.inputs} if facts else {}
    titles = dict(inputs)
    for n, scenario in enumerate(scenarios):  # A step that ended in an error has no evidence, and covers nothing.
        for evidence in (each for step in scenario.steps if step.model in (model, None) for each in step.evidence):
            covered = [(column, kind) for kind, columns in evidence.covers.items() for column in columns]
            titles |= {
                names.normalize(column): column for column, _ in covered if names.normalize(column) not in titles
            }
            for verdicts in [layers[evidence.layer], *(cells[names.normalize(name), kind] for name, kind in covered)]:
                verdicts[n] = verdicts.get(n, True) and evidence.holds
    kinds = [kind for kind in KINDS if kind in ALWAYS_SHOWN or any(kind == each for _, each in cells)]
    kinds_of = {key: {kind for kind in kinds if (key, kind) in cells} for key in titles}
    uncovered = [name for key, name in inputs.items() if not kinds_of[key]]
    lines = [
        ColumnCoverage(title, key in inputs or not inputs, [_count(cells.get((key, kind), {})) for kind in kinds])
        for key, title in sorted(titles.items(), key=lambda each: not kinds_of[each[0]])
        if kinds_of[key] or len(uncovered) <= MOST_EMPTY_LINES
    ]
    only_as_data = [name for key, name in inputs.items() if kinds_of[key] == {"data"}]
    remarks = [
        f"No scenario covers {words.listed(uncovered, 'or', MOST_NAMES)}." * bool(uncovered),
        f"Only the data is checked for {words.listed(only_as_data, most=MOST_NAMES)}." * bool(only_as_data),
        "It is handed every column, and may not read them all." * bool(uncovered and facts and facts.gets_every_column),
        f"Not counted: rules that name no layer, in {words.count(len(layers[None]), 'scenario')}." * bool(layers[None]),
    ]
    by_layer = {layer: _count(layers[layer]) for layer in LAYERS}
    headings, strength = [KINDS[kind] for kind in kinds], results.strength.get(model or "")
    return Coverage(model, by_layer, headings, lines, list(filter(None, remarks)), strength)


def _count(verdicts: dict[int, bool]) -> Count:
    return Count(len(verdicts), list(verdicts.values()).count(False))
