"""What the scenarios exercised of each model: its inputs by kind of test, and the layers."""

from collections import defaultdict

from mlbehave import names, words
from mlbehave.assertions.evidence import LAYERS
from mlbehave.reporting.results import Results, ScenarioResult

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


class Count:
    """How many scenarios cover something, and how many of those failed."""

    def __init__(self, held_by_scenario: dict[int, bool]) -> None:
        self.scenarios, self.failed = len(held_by_scenario), list(held_by_scenario.values()).count(False)

    def __str__(self) -> str:
        return f"{self.scenarios:,}{f' ({self.failed:,} failed)' * bool(self.failed)}" if self.scenarios else "–"


class Coverage:
    """The coverage of one model by layer, and as a table of columns by kinds of test. `model` may be None."""

    def __init__(self, results: Results, model: str | None, scenarios: list[ScenarioResult]) -> None:
        self.model, self.strength = model, results.strength.get(model or "")
        # For a layer, or a column and a kind: whether each scenario that covers it held.
        layers: dict[str | None, dict[int, bool]] = defaultdict(dict)
        cells: dict[str, dict[str, dict[int, bool]]] = defaultdict(dict)
        facts = results.models.get(model or "")
        inputs = {names.normalize(name): name for name in facts.inputs} if facts else {}
        titles = dict(inputs)
        for n, scenario in enumerate(scenarios):  # A step that ended in an error has no evidence, and covers nothing.
            for evidence in (each for step in scenario.steps if step.model in (model, None) for each in step.evidence):
                covered = [layers[evidence.layer]]
                for kind, column in ((kind, each) for kind, columns in evidence.covers.items() for each in columns):
                    titles.setdefault(key := names.normalize(column), column)
                    if kind in KINDS:
                        covered.append(cells[key].setdefault(kind, {}))
                for held in covered:
                    held[n] = held.get(n, True) and evidence.holds
        kinds = [kind for kind in KINDS if kind in ALWAYS_SHOWN or any(kind in each for each in cells.values())]
        uncovered = [name for key, name in inputs.items() if not cells[key]]
        self.layers, self.kinds = {layer: Count(layers[layer]) for layer in LAYERS}, [KINDS[kind] for kind in kinds]
        #: For each column: its title, whether it is an input, and a count for each of `kinds`.
        self.lines = [
            (titles[key], key in inputs or not inputs, [Count(cells[key].get(kind, {})) for kind in kinds])
            for key in sorted(titles, key=lambda key: not cells[key])
            if cells[key] or len(uncovered) <= MOST_EMPTY_LINES
        ]
        self.remarks = []
        if uncovered:
            self.remarks.append(f"No scenario covers {words.listed(uncovered, 'or', MOST_NAMES)}.")
        if only_as_data := [name for key, name in inputs.items() if cells[key].keys() == {"data"}]:
            self.remarks.append(f"Only the data is checked for {words.listed(only_as_data, most=MOST_NAMES)}.")
        if uncovered and facts and facts.gets_every_column:
            self.remarks.append("It is handed every column, and may not read them all.")
        if unnamed := len(layers[None]):
            self.remarks.append(f"Not counted: rules that name no layer, in {words.count(unnamed, 'scenario')}.")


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
    return [Coverage(results, model, own) for model, own in members.items()]


def _models(scenario: ScenarioResult) -> list[str]:
    return list(dict.fromkeys(filter(None, [*(step.model for step in scenario.steps), scenario.uses.get("model")])))
