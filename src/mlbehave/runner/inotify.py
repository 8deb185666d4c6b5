"""Asks Linux which files are read, so that those which compiled code or another program opens are seen too."""

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# From <sys/inotify.h>.
_MODIFY, _CLOSE_NOWRITE, _OPEN, _MOVED_TO, _CREATE, _OVERFLOW, _IS_DIR = 2, 0x10, 0x20, 0x80, 0x100, 0x4000, 1 << 30
_WRITE = _MODIFY | _MOVED_TO | _CREATE
_HEADER = struct.Struct("iIII")


class Inotify:
    """The files that were opened in the watched folders. Unless `is_complete`, some may have been missed."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None) if sys.platform == "linux" else None
        self._queue: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if self._libc else -1
        self.is_complete = self._queue >= 0
        self._watched: dict[int, list[Path]] = {}
        self._states: dict[Path, str] = {}

    def watch(self, path: Path) -> bool:
        """Watch a file, or the files directly in a folder. False if a link led there before, or it cannot be done."""
        if self._libc is None or self._queue < 0 or not os.access(path, os.R_OK):
            return False
        handle = self._libc.inotify_add_watch(self._queue, bytes(path), _OPEN | _CLOSE_NOWRITE | _WRITE)
        self.is_complete &= handle >= 0
        paths = self._watched.setdefault(handle, [])
        paths += [path] * (path not in paths)
        return handle >= 0 and len(paths) == 1

    def catch_up(self) -> None:
        """Empty the system's queue of events, which holds only some thousands."""
        for path, event in self._events():
            state = self._states.get(path)
            if event & _WRITE:
                self._states[path] = "replaced" if state in ("read", "replaced") else "written"
            elif event & _CLOSE_NOWRITE and state != "replaced":
                # One that is written before it is read, such as a checkpoint, may well be written again.
                self._states[path] = "read back" if state in ("written", "read back") else "read"
            elif event & _OPEN and state is None:
                self._states[path] = "opened"  # A library may hold its file open until the end.

    def files_read(self) -> dict[Path, bool]:
        """For each, whether it is still as it was read."""
        self.catch_up()
        return {path: state != "replaced" for path, state in list(self._states.items()) if state != "written"}

    def close(self) -> None:
        self.catch_up()
        if self._queue >= 0:
            threading.Thread(target=os.close, args=[self._queue]).start()  # Linux waits some 15 ms in this.
        self._queue = -1

    def _events(self) -> Iterator[tuple[Path, int]]:
        with suppress(OSError):  # The queue is empty or closed.
            while data := os.read(self._queue, 1 << 16):
                end = 0
                while end < len(data):
                    handle, event, _, length = _HEADER.unpack_from(data, end)
                    end += _HEADER.size + length
                    name = os.fsdecode(data[end - length : end].rstrip(b"\0"))
                    self.is_complete &= not event & _OVERFLOW
                    if not event & _IS_DIR:
                        yield from ((path / name, event) for path in self._watched.get(handle, ()))
