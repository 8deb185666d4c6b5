"""Multi-label models, held to scikit-learn's metrics."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

LABELS = ["toxic", "spam", "sale"]
RANDOM = np.random.default_rng(6)
ROWS = pd.DataFrame(RANDOM.normal(size=(500, 3)), columns=["a", "b", "c"])
TRUE = ROWS.to_numpy() + RANDOM.normal(0, 0.8, (500, 3)) > [0, 0.5, 1]
ROWS[LABELS] = TRUE.astype(int)
ROWS["site"] = RANDOM.choice(["x", "y"], 500)
ROWS["tags"] = ["; ".join(np.compress(row, LABELS)) or "none" for row in TRUE]


def tagger(rows):
    return pd.DataFrame(1 / (1 + np.exp([0, 1, 2] - 2 * rows[["a", "b", "c"]].to_numpy())), columns=LABELS)


CHANCES = tagger(ROWS).to_numpy()
GOT = CHANCES > 0.5
FORMS = {
    "columns": (tagger, {"target": LABELS}),
    "columns in another order": (tagger, {"target": LABELS[::-1]}),
    "an array": (lambda rows: tagger(rows).to_numpy(), {"target": LABELS}),
    "columns with longer names": (tagger, {"target": [f"is {each}" for each in LABELS[::-1]]}),
    "one column of lists": (tagger, {"target": "lists"}),
    "one column of sets": (tagger, {"target": "tags"}),
}


@pytest.fixture
def tags(project):
    project.data(ROWS)
    project.model(tagger, multilabel=True, target=LABELS)
    return project


METRICS = {
    'recall of "spam"': metrics.recall_score(TRUE[:, 1], GOT[:, 1]),
    'accuracy of "sale"': metrics.accuracy_score(TRUE[:, 2], GOT[:, 2]),
    'AUC of "toxic"': metrics.roc_auc_score(TRUE[:, 0], CHANCES[:, 0]),
    'log loss of "sale"': metrics.log_loss(TRUE[:, 2], CHANCES[:, 2]),
    'selection rate of "spam"': GOT[:, 1].mean(),
    'number of rows of "spam"': TRUE[:, 1].sum(),
    "accuracy": metrics.accuracy_score(TRUE, GOT),
    "Hamming loss": metrics.hamming_loss(TRUE, GOT),
    "macro F1": metrics.f1_score(TRUE, GOT, average="macro"),
    "micro precision": metrics.precision_score(TRUE, GOT, average="micro"),
    "weighted recall": metrics.recall_score(TRUE, GOT, average="weighted"),
    "macro AUC": metrics.roc_auc_score(TRUE, CHANCES),
    "macro average precision": metrics.average_precision_score(TRUE, CHANCES),
    'share of rows where the true answer includes "sale"': TRUE[:, 2].mean(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_metrics_are_scikit_learns(tags, form):
    lists = [np.compress(row, LABELS).tolist() for row in TRUE]
    tags.data(ROWS.assign(lists=lists, **{f"is {each}": ROWS[each] for each in LABELS}))
    tags.model(FORMS[form][0], multilabel=True, **FORMS[form][1])
    for metric, expected in METRICS.items():
        judged = tags.judge(f"Then the {metric} should be below 0.01").is_("failed")
        assert judged.evidence.measured["value"] == pytest.approx(expected), metric


AFTER = tagger(ROWS.assign(b=ROWS.b + 0.4)).to_numpy() > 0.5


@pytest.mark.parametrize(
    ("steps", "met"),
    [
        ('Then the prediction should include "spam"', GOT[:, 1]),
        ('Then the prediction should not include "spam" or "sale"', ~GOT[:, 1:].any(axis=1)),
        ('Then the prediction should be "spam, toxic"', (GOT == [1, 1, 0]).all(axis=1)),
        ("Then the prediction should not be empty", GOT.any(axis=1)),
        ("Then the number of labels should be at most 1", GOT.sum(axis=1) <= 1),
        ('When "b" is increased by 0.4 / Then the label "spam" should not change', (GOT == AFTER)[:, 1]),
        ("Then the prediction should be right", (GOT == TRUE).all(axis=1)),
        ('Then the prediction should match "tags"', (GOT == TRUE).all(axis=1)),
        ('Then the probability of "sale" should be below 0.7', CHANCES[:, 2] < 0.7),
        ('Given the decision threshold is 0.2 / Then the prediction should include "sale"', CHANCES[:, 2] >= 0.2),
        ('When "b" is increased by 0.4 / Then the prediction should not change', (GOT == AFTER).all(axis=1)),
        (
            'Given only rows where the prediction includes "sale" / Then the column "c" should be above 1.5',
            ROWS.c[GOT[:, 2]] > 1.5,
        ),
    ],
)
def test_rules_about_rows(tags, steps, met):
    assert tags.judge(steps).is_("failed").broken == ((~met).sum(), len(met))


@pytest.mark.parametrize(
    "decide",
    [lambda rows: tagger(rows) > 0.5, lambda rows: [list(np.compress(x, LABELS)) for x in tagger(rows).values > 0.5]],
)
def test_a_function_may_decide_for_itself(tags, decide):
    tags.model(decide, multilabel=True, target=LABELS)
    assert tags.judge("Then the macro F1 should be above 0.1").evidence.measured["value"] == pytest.approx(
        METRICS["macro F1"]
    )
    tags.judge('Then the probability of "spam" should be above 0').is_("error", "no probabilities")
    tags.judge("Then the macro AUC should be above 0.5").is_("error", "no probabilities")


def test_every_label_groups_confidence_and_guesses(tags):
    recalls = metrics.recall_score(TRUE, GOT, average=None)
    judged = tags.judge("Then the recall should be at least 99% for every label").is_("failed", "3 of 3 labels")
    assert judged.evidence.measured["value"] == pytest.approx(recalls.min())
    for metric in "macro F1", "macro AUC", 'recall of "spam"', "accuracy":
        rule = f'Then the {metric} should be above 20% in every "site" with 95% confidence'
        measured = tags.judge(rule).is_("passed").evidence.measured
        assert measured["value"] - 0.15 < measured["lower_bound"] < measured["value"]
    for metric in "micro F1", "macro AUC", "Hamming loss":
        tags.judge(f"Then the {metric} should be better than a constant guess's").is_("passed")
    tags.judge("Then no slice of at least 50 rows should have a macro F1 below 70%").is_("failed")


def test_production_may_list_its_labels_in_another_order(tags):
    tags.model(lambda rows: tagger(rows.assign(b=rows.b + 0.4))[LABELS[::-1]], "old", multilabel=True)
    old = 'Given the production model "old" / Then'
    assert tags.judge(f"{old} the prediction should match the production model's").broken[0] == (GOT != AFTER).sum()
    expected = {
        "macro F1": metrics.f1_score(TRUE, AFTER, average="macro"),
        'precision of "spam"': metrics.precision_score(TRUE[:, 1], AFTER[:, 1]),
        "macro AUC": METRICS["macro AUC"],
    }
    for metric, value in expected.items():
        judged = tags.judge(f"{old} the {metric} should not be worse than the production model's with 90% confidence")
        assert judged.evidence.measured["reference"] == pytest.approx(value)
    tags.model(lambda rows: tagger(rows)[LABELS[:2]], "old", multilabel=True)
    tags.judge(f"{old} the macro F1 should be better than the production model's").is_("error", "same labels")


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ('Then the prediction should not be "spam"', 'should include "spam"'),
        ('Then the prediction should not include "spma"', 'Did you mean "spam"'),
        ('Then the prediction should include "spam", "toxic"', "join them with `or`"),
        ("Then the recall should be above 0.1", "say which is meant"),
        ("Then the probability should be above 0", "say which is meant"),
        ("Then the balanced accuracy should be above 0.1", "say which is meant"),
        ("Then the confidence should be above 0.1", "several labels"),
        ("Then the accuracy should be above 0.1 in every predicted label", "make no groups"),
        ('Given the model selects the top 10% of rows / Then the recall of "spam" should be above 0', "one score"),
        ('Given only rows where "c" is below -1.5 / Then the macro recall should be above 0', "undefined"),
        ('Then the output "spam" should be above 0', "has no outputs"),
    ],
)
def test_what_cannot_be_judged(tags, steps, says):
    tags.judge(steps).is_("error", says)


def test_true_answers_that_do_not_fit(tags):
    tags.model(tagger, multilabel=True, target=["toxic", "spam", "site"])
    tags.judge("Then the accuracy should be above 0").is_("error", "list a column for each label")
    tags.data(ROWS.assign(spam=ROWS.spam * 2, sale=ROWS.sale.where(ROWS.a > 0)))
    tags.model(tagger, multilabel=True, target=LABELS)
    tags.judge('Then the recall of "spam" should be above 0').is_("error", "must hold 1 and 0")
    tags.judge('Then the recall of "sale" should be above 0').is_("error", "is missing")
    tags.judge('Then the recall of "sale" should be above 0 among rows with a known answer').is_("passed")


@pytest.mark.parametrize(
    ("rule", "met"),
    [
        ('posts should be tagged "spam"', GOT[:, 1]),
        ('posts with "b" below 1 should not be flagged as "spam"', ~GOT[ROWS.b < 1, 1]),
        ('the probability of "spam" should be above 0.5 for "spam" rows', GOT[TRUE[:, 1], 1]),
    ],
)
def test_to_be_tagged_is_to_have_the_label_among_others(tags, rule, met):
    tags.data(ROWS.drop(columns="tags"))
    assert tags.judge(f"Then {rule}").broken == ((~met).sum(), len(met))


def test_groups_may_be_sized_by_a_label(tags):
    least = TRUE[:, 2].sum() // 2 + 1
    rule = f'Then the recall of "sale" should be above 0 in every "site" with at least {least} "sale" rows'
    tags.judge(rule).is_("passed", "1 group")
