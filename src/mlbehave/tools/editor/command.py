"""`mlbehave edit`: starting the editor's server."""

import logging
import mimetypes
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread

from mlbehave.errors import CannotJudge
from mlbehave.runner.in_process import feature_folders
from mlbehave.settings import SETTINGS_FILE, load_settings, project_root
from mlbehave.tools.commands import redirects

try:
    from waitress.server import create_server

    from mlbehave.tools.editor.app import LOOPBACK, MOST_REQUEST_BYTES, editor, identity
    from mlbehave.tools.editor.files import FeatureFiles
    from mlbehave.tools.editor.worker import Worker
except ModuleNotFoundError as error:
    raise CannotJudge(
        f"The editor needs {error.name}. Install mlbehave again with the extra [editor], or run "
        "`pip install flask waitress`."
    ) from error


def run(port: int | None, no_browser: bool, define: list[str]) -> bool:
    root, defines = project_root(Path()), redirects(define)
    folders = feature_folders(root)
    if not ((root / SETTINGS_FILE).exists() and any(map(Path.is_dir, folders))):
        raise CannotJudge("There is no project here. Go to its folder, or run `mlbehave init MODEL DATA` first.")
    load_settings(root, defines)
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it as plain text, which no browser would run.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    workers = Worker(root, defines), Worker(root, defines)
    app, guard = editor(FeatureFiles(root, folders), *workers)
    listener = _listener(port, root)
    server = create_server(app, sockets=[listener], threads=12, max_request_body_size=2 * MOST_REQUEST_BYTES)
    address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    print(f"The editor is at {address}/{guard.token}/\nKeep that address to yourself. Ctrl+C stops it.", flush=True)
    if not no_browser:
        Thread(target=webbrowser.open, args=[f"{address}/{guard.ticket}"], daemon=True).start()
    try:
        server.run()
    finally:
        for worker in workers:
            worker.stop()
    return True


def _listener(port: int | None, root: Path) -> socket.socket:
    """A browser keeps drafts by port, so a project has the same one each time, if that is free."""
    if port is None:
        with suppress(OSError):
            return socket.create_server((LOOPBACK, 20_000 + int(identity(root), 16) % 10_000))
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except (OSError, OverflowError) as error:
        raise CannotJudge(f"Port {port} cannot be used. Choose another, or leave out --port.") from error
