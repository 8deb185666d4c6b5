"""Which label is the positive one. A scenario has one, and the production model gets its counterpart."""

from dataclasses import replace

from mlbehave.grammar.terms import Value
from mlbehave.models.labels import Labels
from mlbehave.project.setup import Setup


def _wanted(setup: Setup) -> Value | None:
    return setup.model.settings.positive if setup.positive is None and setup.model else setup.positive


def positive_label(setup: Setup, known: Labels, production: bool, needed_by: str) -> int:
    wanted = _wanted(setup)
    if not production:
        return known.positive(wanted, needed_by)
    ours = setup.predictor().labels() if setup.has_model else Labels()
    code = ours.obvious_positive if wanted is None else ours.find(wanted)
    shared = known.counterpart(ours, code) if code is not None else None if wanted is None else known.find(wanted)
    return known.positive(setup.predictor(production).settings.positive, needed_by) if shared is None else shared


def label_of_threshold(setup: Setup, known: Labels, production: bool) -> int:
    """The label that a threshold is about. One from the settings is part of the model, so no step moves it."""
    if setup.threshold is not None and not production:
        return positive_label(setup, known, production, "the threshold")
    predictor = setup.predictor(production)
    if predictor.settings.positive is not None or known.obvious_positive is not None:
        return known.positive(predictor.settings.positive, "the threshold")
    if production and setup.model and setup.model.settings.positive is not None:
        return positive_label(replace(setup, positive=None), known, production, "the threshold")
    raise predictor.error(
        f"has a `threshold` in its settings, but they do not say for which label: {known.listed('or')}. "
        'Add positive = "LABEL" beside it.'
    )


def labels_of_scores(setup: Setup, needed_by: str) -> tuple[Labels, int] | None:
    """For a number that is no label, the two labels of the true answer and the positive one."""
    labels = Labels.of_truth(setup.known_truth(), dict(setup.answer.label_names))
    if labels is None or len(labels.values) != 2:
        return None
    labels.complete = True
    return labels, labels.positive(_wanted(setup), needed_by)
