"""A loopback HTTP server that plays scripted replies and keeps what it was sent."""

import contextlib
import json
import socket
import socketserver
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler


@dataclass
class Reply:
    """`body` is JSON data, text, bytes, or a tuple of chunks to send one by one.

    A chunk may be a `threading.Event`, which is waited for. `cut` drops the connection in place
    of the body's proper end. A `held` body has no end, and lasts until the client hangs up.
    """

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False
    held: bool = False

    def chunks(self):
        body = self.body if isinstance(self.body, tuple) else (self.body,)
        for chunk in body:
            text = json.dumps(chunk) if isinstance(chunk, dict | list) else chunk
            yield text.encode() if isinstance(text, str) else text


def sse(*events, **reply):
    """A stream of server-sent events. Each is JSON data, text, or an Event to wait for."""

    def framed(event):
        if isinstance(event, threading.Event):
            return event
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        return f"data: {data}\n\n"

    return Reply(tuple(map(framed, events)), headers={"content-type": "text/event-stream"}, **reply)


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes
    connection: int

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.changed:
            self.server.accepted += 1
            self.number = self.server.accepted
            self.server.open.add(self.connection)
        try:
            with contextlib.suppress(OSError):
                super().handle()
        finally:
            with self.server.changed:
                self.server.open.discard(self.connection)
                self.server.changed.notify_all()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.answer(Received(self.command, self.path, headers, body, self.number))
        self.send_response(reply.status)
        for name, value in {"content-type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in reply.chunks():
            if isinstance(chunk, threading.Event):
                chunk.wait(20)
            elif chunk:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if reply.held:
            self.rfile.read()
        if reply.cut or reply.held:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_CONNECT = do_POST

    def log_message(self, *arguments):
        pass


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.accepted = 0
        self.open = set()
        self.changed = threading.Condition()
        self._script = [Reply({"error": "nothing was scripted"}, 418)]

    def play(self, *replies):
        """Answer with these in turn; the last repeats. Each is a Reply, a body or a function."""
        self._script = list(replies)

    def answer(self, received):
        with self.changed:
            self.requests.append(received)
            reply = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        reply = reply(received) if callable(reply) else reply
        return reply if isinstance(reply, Reply) else Reply(reply)

    @property
    def last(self):
        return self.requests[-1]

    def all_closed(self):
        """Wait a while for every client to hang up, and say whether they did."""
        with self.changed:
            return self.changed.wait_for(lambda: not self.open, timeout=5)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        for connection in list(self.open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class RawServer(socketserver.ThreadingTCPServer):
    """Sends `answer(request)`, an iterable of bytes that need not be HTTP, and hangs up."""

    daemon_threads = True

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _RawHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.answer = answer

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _RawHandler(_Handler):
    def handle(self):
        with contextlib.suppress(OSError):
            self.handle_one_request()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        for piece in self.server.answer(Received(self.command, self.path, headers, body, 0)):
            self.wfile.write(piece)

    do_GET = do_POST


def unused_url():
    """A loopback URL at which nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"
