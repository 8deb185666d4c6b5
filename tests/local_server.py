"""A small server on 127.0.0.1 that a test can make misbehave."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd


@dataclass
class Raw:
    """A reply as it is. `length` may promise more than comes, and each of the body's bytes may come after a `pause`."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    length: int | None = None
    pause: float = 0


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: object
    port: int

    @property
    def rows(self):
        return pd.DataFrame(self.body["instances"])

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def completion(text, finish_reason="stop", **message):
    message = {"role": "assistant", "content": text, **message}
    return {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


class LocalServer(ThreadingHTTPServer):
    """`answer` gets a Request, and gives a Raw, anything that JSON can hold, or None to drop the connection."""

    request_queue_size = 128

    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = context.wrap_socket(self.socket, server_side=True) if context else self.socket
        self.address = f"http{'s' * bool(context)}://127.0.0.1:{self.server_port}"
        self.url, self.requests, self.connections = f"{self.address}/predict", [], []
        self.stopped = threading.Event()
        self.predicts(lambda rows: rows["x"])

    def predicts(self, function):
        self.answer = lambda request: {"predictions": _plain(function(request.rows))}

    def chats(self, function):
        """Speak the OpenAI chat protocol. `function` turns the last message into the reply's text, or into a Raw."""

        def answer(request):
            reply = function(request.prompt)
            return completion(reply) if isinstance(reply, str) else reply

        self.answer = answer

    def die(self):
        self.stopped.set()
        self.shutdown()
        self.socket.close()
        for each in self.connections:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.die()

    def handle_error(self, request, client_address):
        pass


def _plain(result):
    return result.to_dict("records") if isinstance(result, pd.DataFrame) else result.tolist()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def respond(self):
        self.server.connections.append(self.connection)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = Request(self.command, self.path, dict(self.headers), body, self.client_address[1])
        self.server.requests.append(request)
        try:
            reply = self.server.answer(request)
        except Exception as error:
            reply = Raw(500, {"error": repr(error)})
        if reply is None:
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Raw) else Raw(200, reply)
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": reply.length or len(content), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [content[n : n + 1] for n in range(len(content))] if reply.pause else [content]:
            self.server.stopped.wait(reply.pause)
            self.wfile.write(piece)
        self.close_connection = reply.length is not None

    do_GET = do_POST = do_CONNECT = respond

    def log_message(self, *_):
        pass
