"""A model that takes 0.1 ms of one core a row, here and on a local cluster: python benchmarks/cluster.py [ROWS]"""

import sys
import tempfile
from pathlib import Path

from features import HALF, MORE, SETTINGS, STEPS, table, timed, write_feature, write_files

SLOW = """
import time

def predict(rows):
    end = time.thread_time() + len(rows) / 10_000
    while time.thread_time() < end:
        pass
    probability = rows["n0"].abs().clip(upper=1)
    return probability.to_frame(1).join((1 - probability).rename(0))
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = {"pyproject.toml": f'{SETTINGS}slow = {{ function = "slow:predict" }}', "slow.py": SLOW}
        write_files(folder, {**files, "steps/library.py": STEPS})
        rows = table(int(sys.argv[1]) if sys.argv[1:] else 200_000, 1)
        rows.to_parquet(folder / "rows.parquet", row_group_size=25_000)
        write_feature(folder, "slow", "rows.parquet", [[MORE, HALF]])
        for cluster in "none", "local":
            seconds = timed(folder, "-m", "behave", "-D", f"cluster={cluster}")[0]
            assert '"verdict": "passed"' in (folder / "artifacts/results.json").read_text()[:200]
            print(f"cluster={cluster}: {seconds:.1f} s", flush=True)
