"""The files that a run leaves behind, kept so that none of them outlives the verdict that it shows."""

from contextlib import suppress
from pathlib import Path

from mlbehave.card.files import check_replaceable, remove_card, write_card
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.release import strength
from mlbehave.release.changes import changes_since
from mlbehave.reports.results import RESULTS_FILE, Changes, Results
from mlbehave.reports.stored import load_results
from mlbehave.settings import load_settings
from mlbehave.storage import write_json


class Outputs:
    def __init__(self, results: Results, root: Path) -> None:
        self._results, self._root = results, root
        self._cards: list[Path] = []
        self._earlier: tuple[Results, str] | None = None

    def begin(self) -> None:
        """The results say `running` from here on, and the cards are gone, so a killed run leaves no old verdict."""
        with suppress(CannotJudge):  # The run itself reports what is wrong with the settings.
            if since := load_settings(self._root, {}, only="since").since:
                self._read_earlier(since)  # First, since it may be the file that is about to be replaced.
        write_json(self._results, self._root / RESULTS_FILE)
        cards: tuple[Path, ...] = ()
        with suppress(CannotJudge):
            cards = load_settings(self._root, {}, only="report").report
        for card in cards:
            remove_card(card)
        for card in cards:
            check_replaceable(card)
            self._cards.append(card)

    def _read_earlier(self, path: Path) -> None:
        name = shown(path, self._root)
        try:
            self._earlier = load_results(path), name
        except CannotJudge as error:  # A first release has nothing to compare with.
            problem = str(error).replace(str(path), name) if path.exists() else f"There is no {name} yet."
            self._results.changes = Changes(name, problem=problem)

    def finish(self) -> list[str]:
        """Gives remarks for the console. A card that cannot be written is a problem of the run."""
        results, file = self._results, self._root / RESULTS_FILE
        if self._earlier:
            results.changes = changes_since(self._earlier[0], results, self._earlier[1])
        results.settle()
        strength.attach(results, self._root)
        write_json(results, file)
        try:
            if self._cards:
                stored = load_results(file)
                for card in self._cards:
                    write_card(stored, card)
        except CannotJudge as error:
            for card in self._cards:
                remove_card(card)
            results.problems.append(str(error))
            self._cards = []
            return self.finish()
        remarks = [f"The model card is in {shown(card, self._root)}." for card in self._cards]
        if results.changes and results.changes.problem:
            remarks.append(f"Nothing was compared. {results.changes.problem}")
        return remarks
