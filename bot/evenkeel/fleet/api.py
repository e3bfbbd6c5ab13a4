"""GET requests to one API server, with bounded waits. No other verb is ever sent."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import msgspec

from evenkeel.model.errors import BadInput, OutsideFailure, nearest

IN_CLUSTER = "in-cluster"
MAX_REPLY_BYTES = 256 * 2**20
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, BadInput)
"""What reading a reply raises when it is not in the expected form."""
_TOKEN = "BearerToken"
_RETRIED = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Timeouts:
    """In seconds, but for `attempts`."""

    connect: float = 5
    reply: float = 60
    """For one whole reply, and for a credential plugin."""
    cluster: float = 600
    attempts: int = 4
    first_pause: float = 0.25
    longest_pause: float = 15


class Unreachable(OutsideFailure):
    """The cluster as a whole cannot be read."""


class Refused(OutsideFailure):
    """The server answered one request with an error."""

    def __init__(self, status: int) -> None:
        meaning = {403: "RBAC forbids it", 410: "the list kept expiring", 429: "the server is throttling"}
        super().__init__(f"{meaning.get(status, 'the server refused')} (HTTP {status})")
        self.status = status


@dataclass(frozen=True)
class Api:
    client: Any
    timeouts: Timeouts = Timeouts()
    started: float = field(default_factory=time.monotonic)

    def time_left(self) -> float:
        left = self.started + self.timeouts.cluster - time.monotonic()
        if left <= 0:
            raise self.too_slow()
        return left

    def too_slow(self) -> Unreachable:
        return Unreachable(f"reading it took more than {self.timeouts.cluster:g} s")

    def json(self, path: str) -> Any:
        return msgspec.json.decode(self.get(path))

    def get(
        self, path: str, query: Mapping[str, object] | None = None, accept: str = "application/json"
    ) -> bytes:
        import urllib3

        url = f"{self.client.configuration.host}{path}" + (f"?{urlencode(query)}" if query else "")
        failure: OutsideFailure = Unreachable("no request was made")
        pause = 0.0
        for attempt in range(self.timeouts.attempts):
            time.sleep(min(pause, self.timeouts.longest_pause, self.time_left()))
            pause = self.timeouts.first_pause * 2**attempt
            token = self.client.configuration.api_key.get(_TOKEN)
            try:
                status, retry_after, body = self._exchange(url, accept, token)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                failure = Unreachable(_cause(error))
                # A second try covers a dropped connection; more would only keep the user waiting.
                if attempt:
                    break
                continue
            if status == 200:
                return body
            if status == 401:
                failure = Unreachable("the API server rejected the credentials (HTTP 401)")
                # This call renews a token with under five minutes left. Made before each request, it would
                # run the plugin of a short-lived token every time.
                if self.client.configuration.get_api_key_with_prefix(_TOKEN) == token:
                    break
                continue
            failure = Refused(status)
            if status not in _RETRIED:
                break
            if retry_after.isdecimal():
                pause = float(retry_after)
        raise failure

    def _exchange(self, url: str, accept: str, token: str | None) -> tuple[int, str, bytes]:
        import urllib3

        wait = min(self.timeouts.reply, self.time_left())
        deadline = time.monotonic() + wait
        headers = urllib3.HTTPHeaderDict(getattr(self.client, "impersonation", []))
        headers.extend({"Accept": accept, "Accept-Encoding": "gzip", "User-Agent": "evenkeel"})
        if token:
            headers["Authorization"] = token
        # The client's own `request` folds TLS errors into its ApiException, and its models are slow.
        reply = self.client.rest_client.pool_manager.request(
            "GET",
            url,
            headers=headers,
            timeout=urllib3.Timeout(connect=self.timeouts.connect, read=wait),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        body = bytearray()
        try:
            while chunk := reply.read1(2**20, decode_content=True):
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > MAX_REPLY_BYTES:
                    raise Unreachable(f"a reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
        except BaseException:
            reply.close()
            raise
        finally:
            reply.release_conn()
        return reply.status, reply.headers.get("Retry-After", ""), bytes(body)


def _cause(error: Exception) -> str:
    """Our own words: the library's may quote a URL with a proxy's password."""
    from urllib3 import exceptions

    if isinstance(error, exceptions.NewConnectionError | exceptions.ProxyError):
        return "no connection could be made to its API server"
    if isinstance(error, exceptions.TimeoutError | TimeoutError):
        return "its API server did not answer in time"
    if isinstance(error, exceptions.SSLError):
        return "TLS failed; check the certificates in the kubeconfig"
    return "the connection to its API server broke"


def load_kubeconfig(paths: str | None) -> Any:
    """The merged kubeconfig, parsed once for the whole fleet."""
    from kubernetes.config.kube_config import KubeConfigMerger

    paths = paths or os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        # kubectl passes over an empty file in the list, where the library would stop.
        files = map(os.path.expanduser, paths.split(os.pathsep))
        filled = [file for file in files if not os.path.isfile(file) or os.path.getsize(file)]
        merged = KubeConfigMerger(os.pathsep.join(filled) or paths).config
    except Exception:  # The library raises whatever it meets, and YAML errors quote lines with tokens.
        raise Unreachable(f"the kubeconfig {paths} is empty, malformed or cannot be opened") from None
    if merged is None:
        raise Unreachable(f"there is no kubeconfig at {paths}")
    return merged


def connect(context: str, kubeconfig: Any) -> Any:
    """An `ApiClient` for the context. This runs the context's credential plugin, if it has one."""
    from kubernetes import client, config

    settings = client.Configuration()
    if context == IN_CLUSTER:
        try:
            config.load_incluster_config(settings)
        except config.ConfigException:
            raise Unreachable("`context: in-cluster` works only in a pod with a service account") from None
        return _trusting_as_kubectl(client.ApiClient(settings))
    known = [str(entry["name"]) for entry in kubeconfig["contexts"].value]
    if context not in known:
        raise Unreachable(f"the kubeconfig has no context {context!r}.{nearest(context, known)}".rstrip("."))
    # Without a server the client would fall back to localhost.
    settings.host = ""
    try:
        loader = config.kube_config.KubeConfigLoader(kubeconfig, context, config_base_path=None)
        loader.load_and_set(settings)
    except Exception:  # As above.
        settings.host = ""
    if not settings.host:
        raise Unreachable(f"the context {context!r} lacks a server, a user or a certificate file")
    name = loader.current_context["context"].get("user")
    users = (each.safe_get("user") or {} for each in kubeconfig["users"].value if each["name"] == name)
    user: Mapping[str, Any] = next(users, {})
    # When a plugin fails, the library logs why and goes on without credentials.
    if "exec" in user and not (settings.api_key or settings.cert_file):
        raise Unreachable(f"the credential plugin of the context {context!r} failed; try it with kubectl")
    try:
        connected = _trusting_as_kubectl(client.ApiClient(settings))
    except (ImportError, ValueError):
        raise Unreachable("its proxy must be http:// or https://, or SOCKS with PySocks installed") from None
    try:
        connected.impersonation = _impersonation(user)
    except (msgspec.ValidationError, UnicodeError):
        raise Unreachable(f"the `as` settings of the context {context!r} are malformed") from None
    return connected


def _impersonation(user: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The headers for a kubeconfig's `as` settings, which the library ignores."""
    given = {
        "User": [user["as"]] if user.get("as") else [],
        "Uid": [user["as-uid"]] if user.get("as-uid") else [],
        "Group": user.get("as-groups") or [],
    }
    for key, values in msgspec.convert(user.get("as-user-extra") or {}, dict[str, Any]).items():
        given[f"Extra-{quote(key, safe='')}"] = values
    lines = dict[str, list[Annotated[str, msgspec.Meta(pattern=r"\A[^\x00-\x1f]*\Z")]]]
    # The server reads UTF-8, and Python sends a header as Latin-1.
    return [
        (f"Impersonate-{key}", value.encode().decode("latin-1"))
        for key, values in msgspec.convert(given, lines).items()
        for value in values
    ]


def _trusting_as_kubectl(client: Any) -> Any:
    """Go trusts any certificate that it is given, also an intermediate one, and asks for no key identifiers.

    OpenSSL wants a root, and from Python 3.13 on it refuses the authorities of older clusters.
    """
    import ssl

    from urllib3.util import create_urllib3_context

    if client.configuration.verify_ssl:
        context = create_urllib3_context()
        context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        if not client.configuration.ssl_ca_cert:
            context.load_default_certs()
        client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = context
    return client
