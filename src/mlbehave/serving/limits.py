"""Limits on the time and size of a whole HTTP reply. A socket's own time-out starts again with each byte."""

import http.client
import io
import socket
import time
from typing import Any

MOST_BYTES = 256 * 2**20


class TooSlow(Exception):
    """No OSError, so that urllib3 does not try again, which would only make a slow server slower."""


class TooLarge(Exception):
    """A reply has more than `MOST_BYTES`."""


class LimitedResponse(http.client.HTTPResponse):
    """A response whose status line, headers and body must all arrive within the socket's time-out."""

    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp = io.BufferedReader(_LimitedReader(self.fp.detach(), sock))


class _LimitedReader(io.RawIOBase):
    def __init__(self, stream: Any, sock: socket.socket) -> None:
        self._stream, self._socket, self._size = stream, sock, 0
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (seconds_left := self._deadline - time.monotonic()) <= 0:
            raise TooSlow
        self._socket.settimeout(seconds_left)
        try:
            size: int = self._stream.readinto(buffer)
        except TimeoutError:
            raise TooSlow from None
        self._size += size
        if self._size > MOST_BYTES:
            raise TooLarge
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()
