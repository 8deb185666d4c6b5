"""Requests to one host, and what can go wrong with them."""

import json
import os
import re
import time
from dataclasses import dataclass
from typing import Any, NoReturn, Self
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions

from mlbehave import __version__, words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused, Silent
from mlbehave.settings import ServiceSettings
from mlbehave.settings.addresses import shown_address

LONGEST_WAIT, MOST_BYTES, MOST_REDIRECTS, MOST_CONNECTIONS = 60, 256 * 2**20, 3, 512
FIRST_PAUSE = 0.25
BUSY = 429, 502, 503, 504
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
#: A shorter token could stand in a good reply by chance.
_SHORTEST_SEARCHED = 8
_WAYS_OUT = {
    **dict.fromkeys([401, 403], "Check the token, which comes from the variable that `token_variable` names."),
    **dict.fromkeys([404, 405], "Check `url` in its settings."),
    413: "Lower `batch_size` in its settings.",
    429: "Lower `concurrency` in its settings, or try again later.",
    **dict.fromkeys([502, 503, 504], "It may be starting, overloaded or down."),
}


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes


class _Patience(urllib3.Retry):
    def get_retry_after(self, response: Any) -> float | None:
        try:
            seconds = super().get_retry_after(response)
        except exceptions.InvalidHeader:
            return None
        if seconds and seconds > LONGEST_WAIT:
            raise CannotJudge(f"It is busy ({response.status}), and asks for a wait of over {LONGEST_WAIT} s.")
        return seconds

    def get_backoff_time(self) -> float:
        return float(FIRST_PAUSE * 2 ** min(len(self.history) - 1, 5))

    def increment(self, *arguments: Any, **details: Any) -> Self:
        """Asking a slow server again would only make it slower."""
        if isinstance(details.get("error"), exceptions.ReadTimeoutError):
            raise details["error"]
        return super().increment(*arguments, **details)


class Connection:
    """Threads may share it. urllib3 ties a pool to its host, and verifies certificates."""

    def __init__(self, url: str, settings: ServiceSettings) -> None:
        parts = urlsplit(url)
        self.address, self.path, self.timeout = shown_address(url), parts.path or "/", settings.timeout
        self._query, self._retries = f"?{parts.query}" * bool(parts.query), settings.retries
        is_local, is_encrypted = bool(_LOOPBACK.fullmatch(parts.hostname or "")), parts.scheme == "https"
        self._headers = urllib3.HTTPHeaderDict(
            {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": f"mlbehave/{__version__}"}
        )
        self._headers.update(settings.headers)
        self._secrets = [pair.partition("=")[2] for pair in parts.query.split("&") if len(pair) >= 16]
        if settings.token_variable:
            token = _token(settings, is_safe=is_local or is_encrypted)
            self._headers[settings.token_header or "Authorization"] = (
                f"{'Bearer ' * (not settings.token_header)}{token}"
            )
            self._secrets += [token, token.split()[-1], quote(token, safe=""), token.replace("/", "\\/")]
            self._secrets.append(json.dumps(token)[1:-1])
        options: dict[str, Any] = {"maxsize": MOST_CONNECTIONS, "timeout": settings.timeout}
        if settings.certificates and not settings.certificates.is_file():
            raise CannotJudge(f"There is no file {settings.certificates.name}, which `certificates` names.")
        options["ca_certs"] = settings.certificates and str(settings.certificates)
        proxy = is_encrypted and not is_local and not proxy_bypass(parts.netloc) and getproxies().get("https")
        self._pool = (_through(proxy, options) if proxy else urllib3.PoolManager(**options)).connection_from_url(url)

    def send(self, body: bytes | None, path: str | None = None, again_on: tuple[int, ...] = BUSY) -> Reply:
        """With no body it is a GET. A lost connection is tried again only if a busy gateway is too."""
        if_lost = self._retries * (again_on == BUSY)
        patience = _Patience(
            total=None,
            connect=if_lost,
            read=if_lost,
            status=self._retries,
            other=0,
            allowed_methods=None,
            status_forcelist=again_on,
            raise_on_status=False,
        )
        method, target = "GET" if body is None else "POST", f"{path or self.path}{self._query}"
        for _ in range(1 + MOST_REDIRECTS):
            try:
                response = self._pool.urlopen(
                    method, target, body, self._headers, patience, redirect=False, preload_content=False
                )
                reply = Reply(response.status, self._without_secrets(self._whole(response), _SHORTEST_SEARCHED))
                if not (location := response.get_redirect_location()):
                    return reply
                target = self._on_this_host(urljoin(urljoin(self.address, target), location))
            except (exceptions.HTTPError, OSError, ValueError) as error:
                self._explain(getattr(error, "reason", None) or error)
        raise CannotJudge(f"{self.address} redirects more than {MOST_REDIRECTS} times. Check `url`.")

    def _on_this_host(self, url: str) -> str:
        if not self._pool.is_same_host(url):
            elsewhere = shown_address(self._without_secrets(url.encode(), 1).decode())[:200]
            raise CannotJudge(
                f"{self.address} redirects to another host, ‹{elsewhere}›, where no row or token is sent. Check `url`."
            )
        return urllib3.util.parse_url(url).request_uri

    def _whole(self, response: Any) -> bytearray:
        """The time-out of a socket starts again with each byte, so a trickle needs one of its own."""
        body, deadline = bytearray(), time.monotonic() + self.timeout
        while piece := response.read1(2**20):
            body += piece
            if len(body) > MOST_BYTES or time.monotonic() > deadline:
                response.close()
                if len(body) > MOST_BYTES:
                    raise CannotJudge(f"Its reply is larger than {MOST_BYTES >> 20} MiB. {_WAYS_OUT[413]}")
                raise TimeoutError
        response.release_conn()
        return body

    def _without_secrets(self, body: bytes | bytearray, shortest: int) -> bytes:
        for secret in self._secrets:
            body = body.replace(secret.encode(), b"[token]") if len(secret) >= shortest else body
        return bytes(body)

    def _explain(self, cause: object) -> NoReturn:
        """The library's own words may hold the whole address, so none is passed on."""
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
        elif isinstance(cause, exceptions.ReadTimeoutError | TimeoutError):
            raise Silent(
                f"{self.address} did not answer within {words.exact(self.timeout)} s. "
                "If it needs longer, raise `timeout` or lower `batch_size` in its settings."
            ) from None
        else:
            said = "broke off before its reply was whole. It may have crashed."
        raise CannotJudge(f"{self.address} {said}") from None

    def in_words(self, reply: Reply) -> str:
        """The marks let the card withhold what it says, which may quote the rows."""
        text = self._without_secrets(reply.body, 1)[:20_000].decode(errors="replace")
        said = re.search(r'"(?:message|error|detail|msg)": ?"((?:[^"\\]|\\.)+)', text)
        text = " ".join((said[1].replace("\\n", " ").replace('\\"', '"') if said else text).split())
        return f"status {reply.status}{f': ‹{words.printable(text[:300])}›' * bool(text)}"

    def parsed(self, reply: Reply) -> Any:
        if not 200 <= reply.status < 300:
            said = f"{self.address} answered with {self.in_words(reply)}"
            if reply.status in _WAYS_OUT:
                raise CannotJudge(f"{said}\n{_WAYS_OUT[reply.status]}")
            raise Refused(said)
        try:
            return json.loads(reply.body)  # It takes NaN too, which many servers write.
        except (ValueError, RecursionError):
            raise CannotJudge(f"Its reply is no JSON, or is cut short. It had {self.in_words(reply)}") from None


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


def _through(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
    return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login), **options)
