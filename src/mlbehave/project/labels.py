"""Guards against a model and a true answer that have different names or numbers for the same labels."""

from collections.abc import Sequence

from mlbehave import names, sensitive, words
from mlbehave.errors import CannotJudge
from mlbehave.models.labels import Labels
from mlbehave.project.setup import Setup

MOST_SUGGESTED = 6


def check_not_shifted(setup: Setup, labels: Labels, production: bool) -> None:
    """Refuses labels 0 to 2 beside true answers 1 to 3, where `1` in a step could mean either."""
    if labels.complete and (true := _true_labels(setup, production)):
        check_outlier_marks(setup, labels, setup.truth_column(), production)
        strays, unmet = _unmatched(setup, labels, true, production)
        if strays and unmet and len(unmet) < len(labels.names) and _are_shifted(labels, true):
            raise _mismatch(setup, labels, true, production)


def check_same_labels(setup: Setup, labels: Labels, production: bool, seem_renamed: bool = False) -> None:
    """Refuses to compare the two where each has a label that the other lacks, and that is plainly no accident.

    A model of many labels may well meet a new one in data that happens to lack another. `seem_renamed` says that the
    predictions show otherwise.
    """
    if true := _true_labels(setup, production):
        check_outlier_marks(setup, labels, setup.truth_column(), production)
        strays, unmet = _unmatched(setup, labels, true, production)
        is_plain = seem_renamed or len(true.names) == 2 or len(strays) == len(true.names)
        if strays and unmet and (is_plain or len(unmet) == len(labels.names) or _are_shifted(labels, true)):
            raise _mismatch(setup, labels, true, production)


def check_outlier_marks(setup: Setup, labels: Labels, name: str, production: bool) -> None:
    """Refuses to compare an outlier detector's 1, which means normal, with a column whose 1 may mark an outlier.

    Only -1 and 1 follow the detector's convention, and in a true answer only if -1 is the rarer.
    """
    declared = setup.predictor(production).settings.labels
    if not labels.of_outlier_detector or any(map(names.truth, declared)):
        return
    counts = setup.table.column(name).value_counts()
    one = next((each for each in counts.index if names.truth(each)), None)
    others = [each for each in counts.index if each != one]
    follows_it = all(names.identity(each) == -1 for each in others)
    if one is None or (follows_it and (name not in setup.withheld or (others and counts.idxmax() == one))):
        return
    ours, theirs = (words.quoted(words.plain(each)) for each in (one, [*others, 0][0]))
    raise CannotJudge(
        f"The {'production ' * production}model is an outlier detector: it gives -1 for an outlier and 1 for a normal "
        f"row. If {ours} in {words.quoted(setup.title(name))} marks an outlier, put "
        f"`labels = {{ {ours} = -1, {theirs} = 1 }}` in its settings. If it marks a normal row, put "
        f"`labels = {{ {ours} = 1, {theirs} = -1 }}`."
    )


def _true_labels(setup: Setup, production: bool) -> Labels | None:
    """Those of the whole column, so that no filter hides a mismatch. Clusters are not meant to match them."""
    truth = setup.known_truth()
    if truth is None or setup.predictor(production).model.task == "clustering":
        return None
    return setup.project.once(("true labels", setup.table, truth.name), lambda: Labels.of_truth(truth, {}))


def _unmatched(setup: Setup, labels: Labels, true: Labels, production: bool) -> tuple[list[str], list[str]]:
    """The true answers that are no label of the model, and its labels that are neither true anywhere nor declared."""
    found = [labels.find(value) for value in true.values]
    matched = {*found, *map(labels.find_value, setup.predictor(production).settings.labels.values())}
    strays = [name for name, code in zip(true.names, found, strict=True) if code is None]
    return strays, [name for code, name in enumerate(labels.names) if code not in matched]


def _are_shifted(labels: Labels, true: Labels) -> bool:
    """Whether both are whole numbers, which start at different places and give a shared number different ranks."""
    ours, theirs = _whole_numbers(labels.names), _whole_numbers(true.names)
    shared = set(ours) & set(theirs)
    return bool(shared) and ours[0] != theirs[0] and ours.index(min(shared)) != theirs.index(min(shared))


def _whole_numbers(texts: Sequence[str]) -> list[int]:
    """In order, or none if any is something else."""
    found = [number for number in map(names.identity, texts) if isinstance(number, int)]
    return sorted(found) if len(found) == len(texts) else []


def _mismatch(setup: Setup, labels: Labels, true: Labels, production: bool) -> CannotJudge:
    model = f"the {'production ' * production}model"
    problem = (
        f"The true answer {words.quoted(setup.title(setup.truth_column()))} holds "
        f"{sensitive.listed(true.values, setup.truth_column(), most=6)}, "
        f"but {model} gives {sensitive.listed(labels.values, sensitive.OUTPUT, most=6)}. They are not the same labels."
    )
    if setup.is_logged(production) and not setup.model:
        return CannotJudge(f"{problem} Write the same labels in both columns.")
    return CannotJudge(
        f"{problem} Under `labels` in {model}'s settings, say which true answer each of its labels stands for, as in "
        f"`labels = {{ {_suggestion(labels, true)} }}`. Check that against how it was trained. "
        "A label that stands for none of them is listed under its own name."
    )


def _suggestion(labels: Labels, true: Labels) -> str:
    """Labels that are shared stay as they are, unless shifted. The rest pair up in order, as encoders number them."""
    ours, theirs = list(labels.values), list(true.names)
    if not _are_shifted(labels, true):
        found = [labels.find(value) for value in true.values]
        ours = [value for code, value in enumerate(ours) if code not in found]
        theirs = [name for name, code in zip(theirs, found, strict=True) if code is None]
    ours.sort(key=lambda value: (isinstance(value, str), value))
    pairs = [
        f"{words.quoted(name)} = {sensitive.quoted(value, sensitive.OUTPUT)}"
        for name, value in zip(theirs, ours, strict=False)
    ]
    return ", ".join([*pairs[:MOST_SUGGESTED], *["..."] * (len(pairs) > MOST_SUGGESTED)])
