"""Hold the prover against every possible row of small seeded models: python enumeration.py MODELS [LIBRARY ...]"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))


def main(count: int, libraries: list[str]) -> int:
    from enumerated import tally
    from harness import TestProject

    wrong = 0
    for library in libraries or ["sklearn", "catboost", "xgboost", "lightgbm"]:
        with tempfile.TemporaryDirectory() as folder:
            counts, others = tally(TestProject(Path(folder).resolve()), library, range(count))
        verdicts = ", ".join(f"{counts[each]} {each}" for each in ("proved", "refuted", "undecided", "wrong"))
        print(f"{library}, {count} models: {verdicts}", *sorted(others, key=str)[::-1][:6], sep="\n  ", flush=True)
        wrong += counts["wrong"]
    return wrong


if __name__ == "__main__":
    sys.exit(bool(main(int(sys.argv[1]), sys.argv[2:])))
