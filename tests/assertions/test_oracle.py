"""Random changes, rules, shares and groups in combination, against the same thing done a row at a time."""

from collections import defaultdict

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

ROW = st.fixed_dictionaries(
    {"x": st.integers(-3, 3), "z": st.sampled_from([0, 1, 2, None]), "g": st.sampled_from("ab")}
)


def score(x, z):
    return (x - 1) ** 2 - 3 * (z == 1) * x - 4


def others(row, rows, column):
    return [row | {column: value} for value in {each[column] for each in rows} - {row[column], None}]


CHANGES = {
    '"x" is increased by 1': lambda row, rows: [row | {"x": row["x"] + 1}],
    '"x" is multiplied by -1': lambda row, rows: [row | {"x": -row["x"]}],
    '"z" is set to 1': lambda row, rows: [row | {"z": 1}],
    '"z" is missing': lambda row, rows: [row | {"z": None}],
    '"z" takes every other value': lambda row, rows: others(row, rows, "z"),
    '"x" takes every other value / And "z" is set to 1': lambda row, rows: others(row | {"z": 1}, rows, "x"),
}
RULES = {
    "increase": lambda before, after: after > before,
    "decrease by at least 2": lambda before, after: before - after >= 2,
    "not decrease by more than 1": lambda before, after: before - after <= 1,
    "not increase by more than 50%": lambda before, after: after - before <= abs(before) / 2,
    "not change": lambda before, after: after == before,
    "be between -4 and 0": lambda before, after: -4 <= after <= 0,
}
SHARES = {
    "": all,
    "for at least 50% of rows": lambda met: 2 * sum(met) >= len(met),
    "for at most 25% of rows": lambda met: 4 * sum(met) <= len(met),
}


def by_hand(rows, change, rule, share, is_grouped):
    groups, any_altered = defaultdict(list), False
    for row in (each for each in rows if each["x"] >= -2):
        variants = CHANGES[change](row, rows)
        any_altered |= any(each != row for each in variants)
        variants = [each for each in variants if each != row or rule.startswith("be")]
        if variants:
            met = (any if "at most" in share else all)(
                RULES[rule](score(row["x"], row["z"]), score(each["x"], each["z"])) for each in variants
            )
            groups[is_grouped and row["g"]].append(met)
    is_emptied = is_grouped and {row["g"] for row in rows} - {row["g"] for row in rows if row["x"] >= -2} - {None}
    picks_whole_groups = len({(row["g"], row["x"]) for row in rows}) == len({row["g"] for row in rows})
    if not any_altered or (is_emptied and not picks_whole_groups):
        return "error"
    return "passed" if all(map(SHARES[share], groups.values())) else "failed"


@settings(max_examples=40)
@given(st.lists(ROW, min_size=1, max_size=8), st.sampled_from(list(SHARES)), st.booleans(), st.integers(1, 20))
def test_verdicts(project, rows, share, is_grouped, batch_size):
    project.data(pd.DataFrame(rows).astype({"z": float}))
    project.model(lambda batch: score(batch.x, batch.z))
    project.configure(batch_size=batch_size)
    for change in CHANGES:
        for rule in RULES:
            then = f"Then the prediction should {rule} {share}" + ' in every "g"' * is_grouped
            judged = project.judge(f'Given only rows where "x" is at least -2 / When {change} / {then}')
            if "could never fail" in judged.text:  # For a few rows, the score does not depend on "z".
                assert change.startswith('"z"')
                assert by_hand(rows, change, "not change", "", False) == "passed"
            else:
                judged.is_(by_hand(rows, change, rule, share, is_grouped))
