"""The words for reliance, drift and the state of the data. Their sentences are in `steps/inspections.py`."""

from mlbehave.expressions.contexts import Production
from mlbehave.grammar.lattice import synonyms
from mlbehave.grammar.templates import also, choices, phrase, same
from mlbehave.vocabulary.changes import offering

synonyms({
    "PSI": "population stability [index]|stability index|characteristic stability index|CSI",
    "most important": "most influential|strongest|top",
    "duplicate": "duplicated|repeated|identical",
})  # fmt: skip

choices("be", {"be": True, "not be": False})
choices("have", {"have": True, "not have": False})
choices("have", {"contain": True, "(not contain|have no)": False}, also)
choices("include", {"contain": True, "not contain": False}, also)
choices("inputs", {"column": False, "input": True})
choices("measure", ["AUC", "R2"])
phrase("key_column", "{column}", lambda column: (column,))

# What a value may have drifted from. None is the training data.

choices("drift_reference", {"the training data": None, "the production model": Production})
phrase("drift_reference", "the data {name:text}", same)
choices("drift_reference", {"training": None, "production model (score|prediction|probability)": Production}, also)
also("drift_reference", "{text} data", same)
also("drift_against", "(against|from|since|versus|vs [.]|(compared|relative) (to|with)) {drift_reference}", same)

also(
    "unclear_drift",
    "{subject} should not (drift|have drifted) [{drift_against}]",
    offering(
        "Say how much drift is too much. Up to 0.1 is usually held to be stable:",
        "Then {subject} should not have drifted from the training data by more than 0.1 PSI",
    ),
)
also(
    "unclear_drift",
    "PSI [{drift_against}] should be (below|at most) {number}",
    offering(
        "Say of what the PSI is:",
        "Then the PSI of the score should be below {number}",
        "Then the PSI of every column should be below {number}",
    ),
)
