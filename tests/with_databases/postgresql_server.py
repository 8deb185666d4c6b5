"""A real PostgreSQL server on 127.0.0.1, in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

HOST, USER, PASSWORD = "127.0.0.1", "tester", "open-sesame-4711"


def programs():
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "These tests need PostgreSQL's server, as from `apt-get install postgresql`."
    return Path(found).resolve().parent


@contextmanager
def running():
    """Yields the address of its database, with the password of a superuser."""
    # PostgreSQL refuses to run as root.
    user = {"user": "nobody", "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [programs() / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=120, **user)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, "nobody")
        call("initdb", "-U", USER, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--locale=C", "--no-sync")
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        options = f"-h {HOST} -p {port} -c unix_socket_directories='' -c fsync=off -c timezone=UTC"
        call("pg_ctl", "start", "--wait", "--log", "log", "-o", options)
        try:
            yield f"postgresql://{USER}:{PASSWORD}@{HOST}:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "--wait", "--mode", "immediate")
