"""The ranking metrics against those of ir-measures, which wraps trec_eval."""

import numpy as np
import pandas as pd
import pytest

ir_measures = pytest.importorskip("ir_measures")

RANDOM = np.random.default_rng(3)
ROWS = pd.DataFrame({"query_id": [f"q{n}" for n in range(80) for _ in range(1 + n % 15)]})
ROWS["doc_id"], ROWS["score"] = ROWS.index.astype(str), RANDOM.normal(size=len(ROWS))
ROWS["relevance"] = np.digitize(ROWS.score + RANDOM.normal(0, 1.5, len(ROWS)), [0.5, 1.5, 2.5])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("NDCG", "nDCG"),
        ("NDCG at 5", "nDCG@5"),
        ("MRR", "RR"),
        ("MRR at 2", "RR@2"),
        ("MAP", "AP"),
        ("MAP at 5", "AP@5"),
        ("precision at 5", "P@5"),
        ("recall at 5", "R@5"),
        ("hit rate at 3", "Success@3"),
    ],
)
def test_the_value_is_that_of_ir_measures(project, ours, theirs):
    project.data(ROWS)
    project.model(lambda rows: rows["score"], target="relevance")
    judged = project.judge(f'Given rows are ranked within each "query_id" / Then the {ours} should be above 0.99')
    measure = ir_measures.parse_measure(theirs)
    expected = measure.calc_aggregate(ROWS.drop(columns="score"), ROWS.drop(columns="relevance"))
    assert judged.is_("failed").evidence.measured["value"] == pytest.approx(expected)
