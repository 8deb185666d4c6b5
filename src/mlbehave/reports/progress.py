"""A progress bar, shown only on a terminal and only once a step has taken a while."""

import time
from typing import Any, TextIO

PATIENCE_SECONDS = 1.0


class ProgressBar:
    def __init__(self, stream: TextIO | None, doing: str = "predicting", unit: str = " rows") -> None:
        self._doing, self._unit = doing, unit
        self._stream = stream if stream and stream.isatty() else None
        self._bar: Any = None
        self._since = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        if self._stream is None or time.monotonic() - self._since < PATIENCE_SECONDS:
            return
        if self._bar is None or total != self._bar.total or done < self._bar.n:
            from tqdm import tqdm

            self._close()
            self._bar = tqdm(
                desc=f"    {self._doing}",
                total=total,
                initial=done,
                unit=self._unit,
                unit_scale=total > 1000,
                leave=False,
                file=self._stream,
            )
        self._bar.update(done - self._bar.n)

    def clear(self) -> None:
        self._close()
        self._since = time.monotonic()

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
