"""Who may use the editor: only a page of its own, in a browser that was given the token."""

import secrets

from flask import Flask, Response, abort, redirect, request
from flask.typing import ResponseReturnValue

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """The token starts every path. A cookie would go to all other servers on this machine too."""

    def __init__(self, app: Flask) -> None:
        self.token = secrets.token_urlsafe(24)
        #: Leads to the token once. It stands on the browser's command line, which others here may read.
        self.ticket = secrets.token_urlsafe(24)
        app.before_request(self._admit)
        app.after_request(_with_headers)

    def _admit(self) -> ResponseReturnValue | None:
        host = request.headers.get("Host", "")
        name, _, port = host.partition(":")
        if name not in (LOOPBACK, "localhost") or not port.isdigit():
            abort(403, "The editor answers only at the address that `mlbehave edit` printed.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "The editor answers only its own page.")
        given = request.path.split("/")[1].encode()
        if secrets.compare_digest(given, self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(24)
            return redirect(f"/{self.token}/")
        if not secrets.compare_digest(given, self.token.encode()):
            abort(403, "This address does not open the editor. Use the whole one that `mlbehave edit` printed last.")
        return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
