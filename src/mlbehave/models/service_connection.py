"""HTTP requests to one service, with retries, limits on the reply, and secrets kept out of messages."""

import http.client
import io
import json
import logging
import os
import re
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn
from urllib.parse import parse_qsl, quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions

from mlbehave import __version__, words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused, TimedOut
from mlbehave.settings import ServiceSettings, redacted_url

MOST_BYTES = 256 * 2**20
REDACTED = "[token]"
#: A shorter secret could appear in a reply by coincidence.
SHORTEST_SECRET = 8
LONGEST_WAIT, MOST_REDIRECTS, MOST_CONNECTIONS = 60, 3, 512
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 8
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": f"mlbehave/{__version__}"}
Statuses = tuple[int, ...]
TEMPORARY = 429, 502, 503, 504
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_ADVICE = {
    **dict.fromkeys([401, 403], "Check the token, which comes from the variable that `token_variable` names."),
    **dict.fromkeys([404, 405], "Check `url` in its settings."),
    429: "Lower `concurrency` in its settings, or try again later.",
    **dict.fromkeys([502, 503, 504], "It may be starting, overloaded or down."),
}


class Reply(NamedTuple):
    """An HTTP status and the body that came with it."""

    status: int
    body: bytes


class Connection:
    """A pool of connections to one service, which threads may share. urllib3 ties it to the host and verifies TLS."""

    def __init__(self, url: str, settings: ServiceSettings, way_to_shrink: str = "lower `batch_size`") -> None:
        """`way_to_shrink` tells the user how to make a request smaller."""
        self._way_to_shrink = way_to_shrink
        self._advice = {**_ADVICE, 413: f"{way_to_shrink.capitalize()} in its settings."}
        parts = urlsplit(url)
        self.address, self.path, self.timeout = redacted_url(url), parts.path or "/", settings.timeout
        self._query = f"?{parts.query}" if parts.query else ""
        retry = _Retry(settings.retries, other=0, allowed_methods=None, raise_on_status=False)
        self._retry = retry.new(backoff_factor=FIRST_PAUSE / 2, backoff_max=LONGEST_PAUSE)
        is_local, is_encrypted = bool(_LOOPBACK.fullmatch(parts.hostname or "")), parts.scheme == "https"
        self._headers = urllib3.HTTPHeaderDict(_HEADERS)
        self._headers.update(settings.headers)
        token = _token(settings, is_safe=is_local or is_encrypted) if settings.token_variable else ""
        if token:
            self._headers[settings.token_header or "Authorization"] = "Bearer " * (not settings.token_header) + token
        tokens = [token, *token.split()[-1:]]
        values = [parts.query, *(value for _, value in parse_qsl(parts.query))]
        self._secrets = _spellings([*tokens, *(each for each in values if len(each) >= SHORTEST_SECRET)])
        # A value of the query may be the name of a field, and so is left in a good reply.
        self._body_secrets = [each for each in _spellings([*tokens, parts.query]) if len(each) >= SHORTEST_SECRET]
        options: dict[str, Any] = {"maxsize": MOST_CONNECTIONS, "timeout": settings.timeout}
        if settings.certificates and not settings.certificates.is_file():
            raise CannotJudge(f"There is no file {settings.certificates.name}, which `certificates` names.")
        options["ca_certs"] = settings.certificates and str(settings.certificates)
        proxy = is_encrypted and not is_local and not proxy_bypass(parts.netloc) and getproxies().get("https")
        manager = urllib3.PoolManager(**options)
        if proxy:
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            login = urllib3.make_headers(proxy_basic_auth=unquote(urllib3.util.parse_url(proxy).auth or "") or None)
            manager = urllib3.ProxyManager(proxy, proxy_headers=login, **options)
        self._pool = manager.connection_from_url(url)
        self._pool.ConnectionCls = type("Limited", (self._pool.ConnectionCls,), {"response_class": LimitedResponse})

    def send(self, body: bytes | None, retried: Statuses = TEMPORARY, reconnects: bool = True, path: str = "") -> Reply:
        """POST the body, or GET if there is none. The statuses in `retried` are tried again, and a time-out never."""
        lost = None if reconnects else 0
        retry = self._retry.new(connect=lost, read=lost, status_forcelist=retried)
        try:
            return self._follow_redirects(body, f"{path or self.path}{self._query}", retry)
        except (exceptions.HTTPError, OSError, ValueError, TimedOut, TooLarge) as error:
            self._explain(error.reason if isinstance(error, exceptions.MaxRetryError) else error)

    def metadata(self, path: str) -> dict[str, Any]:
        """GET a JSON object. It is empty if there is none, since a gateway may let nothing but predictions through."""
        reply = self.send(None, path=path)
        with suppress(CannotJudge):
            return found if isinstance(found := self.parsed(reply), dict) else {}
        return {}

    def _follow_redirects(self, body: bytes | None, target: str, retry: urllib3.Retry) -> Reply:
        """Follow redirects here, since urllib3 would either leave the host or misread a relative address."""
        for _ in range(1 + MOST_REDIRECTS):
            method = "GET" if body is None else "POST"
            response = self._pool.urlopen(method, target, body, self._headers, retry, False, preload_content=False)
            reply = Reply(response.status, _body_of(response))
            if not (location := response.get_redirect_location()):
                return reply
            url = urljoin(urljoin(self.address, target), location)
            if not self._pool.is_same_host(url):
                elsewhere = f"‹{redacted_url(self._redacted(url))[:200]}›, where no row or token is sent"
                raise CannotJudge(f"{self.address} redirects to another host, {elsewhere}. Check `url`.")
            target = urllib3.util.parse_url(url).request_uri
            body = None if reply.status == 303 else body  # "See Other" names where to GET the result.
        raise CannotJudge(f"{self.address} redirects more than {MOST_REDIRECTS} times. Check `url`.")

    def _explain(self, cause: object) -> NoReturn:
        """Raise a failure in our own words, since urllib3's may hold the whole address."""
        if isinstance(cause, exceptions.SSLError):
            why = getattr(cause.args[0], "verify_message", None) or getattr(cause.args[0], "strerror", None)
            said = (
                f"has no certificate that can be verified ({why or 'no TLS'}). "
                "If your own authority signed it, name that one's file as `certificates` in the settings."
            )
        elif isinstance(cause, exceptions.ProxyError):
            said = "cannot be reached through the proxy that HTTPS_PROXY names."
        elif isinstance(cause, exceptions.ConnectTimeoutError):  # Also a refused connection, or an unknown name.
            said = "cannot be reached. Check that the service is running, and that `url` is right."
        elif isinstance(cause, exceptions.ReadTimeoutError | TimedOut):
            raise TimedOut(
                f"{self.address} did not answer within {words.exact(self.timeout)} s. "
                f"If it needs longer, raise `timeout` or {self._way_to_shrink} in its settings."
            ) from None
        elif isinstance(cause, TooLarge):
            said = f"gave a reply of more than {MOST_BYTES >> 20} MiB. {self._advice[413]}"
        else:
            said = "broke off before its reply was whole. It may have crashed."
        raise CannotJudge(f"{self.address} {said}") from None

    def _redacted(self, text: str) -> str:
        """Remove the token, and the values in the address's query, from what the service says back."""
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text

    def describe(self, reply: Reply) -> str:
        """Describe a reply for a message. Its text is marked so that the card can withhold it, as it may quote rows."""
        text = self._redacted(reply.body.decode(errors="replace"))[:100_000]
        said = re.search(r'"(?:message|error|detail|msg)": ?"((?:[^"\\]|\\.)+)', text)
        text = said[1].replace("\\n", "\n").replace('\\"', '"') if said else text
        text = " ".join((text.strip().splitlines()[-1] if "Traceback (most recent" in text else text).split())
        return f"status {reply.status}{f': ‹{words.printable(text[:300])}›' * bool(text)}"

    def parsed(self, reply: Reply) -> Any:
        """Return a reply's JSON, and raise if its status is not one of success."""
        if not 200 <= reply.status < 300:
            said = f"{self.address} answered with {self.describe(reply)}"
            if reply.status in self._advice:
                raise CannotJudge(f"{said}\n{self._advice[reply.status]}")
            raise Refused(said)
        body = reply.body
        for secret in self._body_secrets:
            body = body.replace(secret.encode(), REDACTED.encode())
        try:
            return json.loads(body)  # It takes NaN too, which many servers write.
        except (ValueError, RecursionError):
            raise CannotJudge(f"Its reply is no JSON, or is cut short. It had {self.describe(reply)}") from None


class TooLarge(Exception):
    """A reply has more than `MOST_BYTES`."""


class LimitedResponse(http.client.HTTPResponse):
    """A response that must arrive whole within the socket's time-out, which by itself starts again with each byte."""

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
            raise TimedOut  # It is no OSError, which urllib3 would retry, to no avail.
        self._socket.settimeout(seconds_left)
        try:
            size: int = self._stream.readinto(buffer)
        except TimeoutError:
            raise TimedOut from None
        self._size += size
        if self._size > MOST_BYTES:
            raise TooLarge
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()


def without_queries(record: logging.LogRecord) -> bool:
    """Remove queries from a record of urllib3's log, which repeats whole addresses."""
    record.msg, record.args = re.sub(r"\?\S+", "", record.getMessage()), ()
    return True


for _name in "urllib3.connectionpool", "urllib3.util.retry":
    logging.getLogger(_name).addFilter(without_queries)


def _spellings(secrets: Iterable[str]) -> list[str]:
    """Return each secret as it is, and as an address or JSON would write it, the longest first."""
    ways = ((each, quote(each, safe=""), each.replace("/", "\\/"), json.dumps(each)[1:-1]) for each in secrets if each)
    return sorted({spelling for each in ways for spelling in each}, key=len, reverse=True)


class _Retry(urllib3.Retry):
    RETRY_AFTER_STATUS_CODES = frozenset()  # Only the statuses that `send` lists are tried again.

    def parse_retry_after(self, retry_after: str) -> float:
        with suppress(exceptions.InvalidHeader):
            is_number = re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after)  # urllib3 takes no fraction.
            if (seconds := float(retry_after) if is_number else super().parse_retry_after(retry_after)) > LONGEST_WAIT:
                raise CannotJudge(f"It is busy, and asks for a wait of over {LONGEST_WAIT} s.")
            return seconds
        return 0


def _body_of(response: urllib3.BaseHTTPResponse) -> bytes:
    """Read in pieces, since a small compressed body may unpack to a huge one."""
    body = bytearray()
    for piece in response.stream(2**20):
        body += piece
        if len(body) > MOST_BYTES:
            response.close()
            raise TooLarge
    return bytes(body)


def _token(settings: ServiceSettings, is_safe: bool) -> str:
    token = os.environ.get(name := str(settings.token_variable), "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CannotJudge(f"The environment variable {name} must hold its token, on one line.")
    if not (is_safe or settings.token_over_http):
        raise CannotJudge(
            "Over http:// anyone on the way could read its token. Use https://, "
            "or on a network that you trust set token_over_http = true."
        )
    return token
