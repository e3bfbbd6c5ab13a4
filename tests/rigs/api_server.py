"""A stand-in API server on loopback, for faults and sizes that a real control plane will not give."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from evenkeel.kinds.table import kind_at

TOKEN = "reader-token-1234"


class ApiServer:
    """`objects` maps kinds to sequences. `fault(plural, query, request)` may answer in the server's place."""

    def __init__(self, objects):
        self.kinds = {kind_at(key).plural: (kind_at(key), items) for key, items in objects.items()}
        self.requests = []
        self.fault = lambda plural, query, request: None
        self.url = ""

    def answer(self, request):
        url = urlsplit(request.path)
        query, last = dict(parse_qsl(url.query)), url.path.rpartition("/")[2]
        self.requests.append((last, query, request.headers))
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {}
        if fault := self.fault(last, query, request):
            return fault
        kinds = [kind for kind, _ in self.kinds.values()]
        if last == "version":
            return 200, {}, {"gitVersion": "v1.34.1"}
        if last == "apis":
            groups = sorted({kind.group for kind in kinds} - {""})
            return 200, {}, {"groups": [{"versions": [{"groupVersion": f"{group}/v1"}]} for group in groups]}
        if last == "v1":
            group = url.path.split("/")[2] if url.path.startswith("/apis") else ""
            return (
                200,
                {},
                {"resources": [{"name": k.plural, "kind": k.name} for k in kinds if k.group == group]},
            )
        if last not in self.kinds:
            return 404, {}, {}
        items, start = self.kinds[last][1], int(query.get("continue", 0))
        end = min(start + int(query["limit"]), len(items))
        page = [items[index] for index in range(start, end)]
        return 200, {}, {"metadata": {"continue": str(end)} if end < len(items) else {}, "items": page}


@contextmanager
def serving(objects, tls=None):
    """`tls` is a server's `SSLContext`."""
    api = ApiServer(objects)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = api.answer(self)
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *arguments: None  # A client that gives up is what some tests want.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        api.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield api
        finally:
            server.shutdown()


def write_kubeconfig(path, user=None, **urls):
    config = {
        "clusters": [{"name": name, "cluster": {"server": url}} for name, url in urls.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "reader"}} for name in urls],
        "users": [{"name": "reader", "user": user or {"token": TOKEN}}],
    }
    path.write_text(json.dumps(config))
    return str(path)
