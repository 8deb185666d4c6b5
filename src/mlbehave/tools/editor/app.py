"""The editor's page and its requests, which only a browser that was given the token may make."""

import hashlib
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
from flask import Blueprint, Flask, Response, abort, jsonify, redirect, request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from mlbehave.errors import CannotJudge
from mlbehave.grammar.gherkin import MOST_BYTES, TOO_LARGE
from mlbehave.tools.editor.files import ChangedOnDisk, FeatureFiles
from mlbehave.tools.editor.worker import Stopped, Worker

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


_HERE = Path(__file__).parent
MOST_REQUEST_BYTES = 2 * MOST_BYTES


@dataclass
class Request:
    """`before` is the text as far as the cursor, and `after` the rest."""

    name: str = ""
    before: str = ""
    after: str = ""
    version: str | None = None
    wanted: str = ""
    kind: Annotated[int, msgspec.Meta(ge=0, le=2)] = 0
    title: str = ""
    model: str = ""
    data: str = ""
    drafts: list[str] = field(default_factory=list)


def identity(root: Path) -> str:
    """Tells this project's drafts and port from another's."""
    return hashlib.sha256(bytes(root)).hexdigest()[:16]


def editor(files: FeatureFiles, adviser: Worker, trier: Worker) -> tuple[Flask, Guard]:
    """There are two workers, so that typing never waits for a try."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    guard, page = Guard(app), Blueprint("page", __name__, static_folder="static")

    def checked_name(asked: Request) -> str:
        files.path(asked.name)
        return asked.name

    actions: dict[str, Any] = {
        "files": lambda _: {"project": files.root.name, "identity": identity(files.root), "names": files.names()},
        "open": lambda asked: asdict(files.read(asked.name)),
        "save": lambda asked: files.save(asked.name, asked.before + asked.after, asked.version).version,
        "free-name": lambda asked: files.free_name(asked.title, asked.drafts),
        "feature": lambda asked: adviser.ask("feature", asked.title, asked.model, asked.data),
        "names": lambda asked: adviser.ask("names", asked.before, asked.after),
        "problems": lambda asked: adviser.ask("problems", checked_name(asked), asked.before + asked.after),
        "offers": lambda asked: adviser.ask("offers", asked.before),
        "columns": lambda asked: adviser.ask("columns", asked.before, asked.after, asked.wanted),
        "warm-up": lambda asked: trier.ask_if_idle("warm_up", asked.before, asked.after),
        "starter": lambda asked: trier.ask("starter", asked.before, asked.after, asked.kind),
        "try": lambda asked: trier.ask("tried", checked_name(asked), asked.before, asked.after),
        "progress": lambda _: trier.progress,
        "stop": lambda _: trier.stop(),
    }

    @page.post(f"/api/<any({', '.join(map(repr, actions))}):action>")
    def act(action: str) -> Response:
        return jsonify(actions[action](msgspec.json.decode(request.get_data(), type=Request)))

    page.add_url_rule("/", "page", lambda: send_file(_HERE / "static/editor.html"))
    page.add_url_rule("/card.css", "card", lambda: send_file(_HERE.parent / "card/templates/card.css"))
    app.register_blueprint(page, url_prefix=f"/{guard.token}")
    for kind in CannotJudge, OSError, msgspec.DecodeError, UnicodeError, HTTPException:
        app.register_error_handler(kind, _refusal)
    return app, guard


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Response(TOO_LARGE if error.code == 413 else error.description, error.code, mimetype="text/plain")
    message = f"The file cannot be used: {error.strerror}." if isinstance(error, OSError) else str(error)
    status = 409 if isinstance(error, ChangedOnDisk) else 410 if isinstance(error, Stopped) else 400
    return Response(message, status, mimetype="text/plain")
