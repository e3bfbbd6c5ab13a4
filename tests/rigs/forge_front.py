"""The loopback HTTP server in front of a test forge. It records requests, and fails them to order."""

import contextlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Fault:
    verb: str
    pattern: str
    times: int
    skip: int
    status: int | None
    headers: dict
    message: str
    lose_reply: bool
    carried_out: bool
    before: object
    body: bytes


@dataclass
class Faults:
    requests: list = field(default_factory=list)
    """(verb, path) of every request so far, git's too."""
    pending: list = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def inject(
        self,
        verb,
        pattern,
        *,
        status=None,
        lose_reply=False,
        carried_out=False,
        rate_limit=None,
        before=None,
        times=1,
        skip=0,
        headers=None,
        body=b"",
    ):
        """Affects the next `times` requests, after `skip`, whose verb and path match and which hold `body`.

        `status` is the reply, after the work was done if `carried_out`. `lose_reply` does the work and
        hangs up. `rate_limit` is the seconds to wait. `before` is called first, to make a race.
        """
        headers, message = dict(headers or {}), "Something went wrong"
        if rate_limit is not None:
            status, message = status or 403, "You have exceeded a secondary rate limit."
            headers["Retry-After"] = str(int(rate_limit))
        fault = Fault(
            verb, pattern, times, skip, status, headers, message, lose_reply, carried_out, before, body
        )
        self.pending.append(fault)
        return fault

    def clear(self):
        self.pending.clear()
        self.requests.clear()

    def count(self, verb, pattern):
        return sum(1 for sent, path in self.requests if sent == verb and re.search(pattern, path))

    def take(self, verb, path, body):
        with self._lock:
            self.requests.append((verb, path))
            for fault in self.pending:
                matches = (
                    re.fullmatch(fault.verb, verb) and re.search(fault.pattern, path) and fault.body in body
                )
                if matches and fault.skip:
                    fault.skip -= 1
                elif matches and fault.times:
                    fault.times -= 1
                    return fault
        return None


class Front:
    """`answer(verb, target, headers, body)` gives `(status, headers, body)`."""

    def __init__(self, answer):
        self.faults = Faults()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer, self._server.faults = answer, self.faults
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.read_body()
        fault = self.server.faults.take(self.command, self.path.partition("?")[0], body)
        if fault and fault.before:
            fault.before()
        if not fault or not fault.status or fault.carried_out:
            status, headers, content = self.server.answer(self.command, self.path, self.headers, body)
        if fault and fault.lose_reply:
            self.close_connection = True
            return
        if fault and fault.status:
            status, headers, content = (
                fault.status,
                fault.headers,
                json.dumps({"message": fault.message}).encode(),
            )
        self.send_response(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding", "connection", "date"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass
