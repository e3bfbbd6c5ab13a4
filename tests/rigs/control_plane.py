"""A real Kubernetes control plane on loopback: etcd, API server, scheduler and controller manager.

There is no kubelet. Nodes are plain objects with a status, pods are bound but never start, and a test
that needs them ready calls `mark_ready`.
"""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from evenkeel.model.objects import condition, dig, ref_of
from tests.builders.clusters import flatten, manifest

CONTROLLERS = (
    "deployment,replicaset,statefulset,job,disruption,resourcequota,serviceaccount,"
    "garbagecollector,namespace,persistentvolume-binder"
)
SYSTEM_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}
APPLIED_FIRST = ("CustomResourceDefinition", "Namespace", "PriorityClass", "RuntimeClass", "LimitRange")
# Owners go before what they make, or their controllers would make it again.
DELETED_FIRST = ("CronJob", "Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "Pod")
MADE_BY_CONTROLLERS = {"ReplicaSet", "Pod", "ControllerRevision", "PersistentVolumeClaim"}


class ApiError(Exception):
    def __init__(self, request, response):
        super().__init__(f"{request}: {response.data.decode()[:1000]}")
        self.status = response.status


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(ready, what, timeout=120):
    """The first true result of `ready()`."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (result := ready()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


def launch(program, folder, flags, **environ):
    with (folder / f"{program}.log").open("wb") as log:
        arguments = [f"--{flag}={value}" for flag, value in flags.items()]
        # Collecting garbage less often trades some memory for CPU time, and idle threads only spin.
        environment = os.environ | {"GOGC": "500", "GOMAXPROCS": "1"} | environ
        return subprocess.Popen(
            [program, *arguments], stdout=log, stderr=log, stdin=subprocess.DEVNULL, env=environment
        )


class Etcd:
    def __init__(self, folder):
        self.url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        flags = {
            "data-dir": Path(folder) / "data",
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        self.process = launch("etcd", Path(folder), flags)

    def stop(self):
        self.process.kill()
        self.process.wait()


class ControlPlane:
    """`kubeconfig` may only get and list; `admin_kubeconfig` may do anything. Both have one `context`."""

    def __init__(self, name, folder, etcd, controllers=CONTROLLERS):
        self.context, self.folder = name, Path(folder)
        self.url = f"https://127.0.0.1:{free_port()}"
        self.certificate = self.folder / "apiserver.crt"
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", "reader", "restricted")}
        self.admin_kubeconfig = write_kubeconfig(self.folder / "admin.json", [self], "admin")
        self.kubeconfig = write_kubeconfig(self.folder / "reader.json", [self])
        self._connections = urllib3.connection_from_url(self.url, ca_certs=self.certificate, maxsize=4)
        self._resources, self._applied, self._processes = {}, {}, []
        try:
            self._start(etcd, controllers)
        except BaseException:
            self.stop()
            raise

    def _start(self, etcd, controllers):
        key, users = self.folder / "accounts.key", self.folder / "tokens.csv"
        key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        users.write_text(
            "".join(
                f"{token},{user},{user},{'system:masters' if user == 'admin' else 'people'}\n"
                for user, token in self.tokens.items()
            )
        )
        flags = {
            "etcd-servers": etcd.url,
            "etcd-prefix": f"/{self.context}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.url.rpartition(":")[2],
            "endpoint-reconciler-type": "none",
            "cert-dir": self.folder,
            "token-auth-file": users,
            "authorization-mode": "RBAC",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-cluster-ip-range": "10.0.0.0/16",
            "allow-privileged": "true",
            "enable-priority-and-fairness": "false",
            # Each of these waits for a kubelet or a controller that does not run here.
            "disable-admission-plugins": "TaintNodesByCondition,StorageObjectInUseProtection",
        }
        self._processes.append(launch("kube-apiserver", self.folder, flags))
        wait_for(self._is_ready, f"the API server; see {self.folder}")
        flags = {
            "kubeconfig": self.admin_kubeconfig,
            "leader-elect": "false",
            "secure-port": 0,
            "kube-api-qps": 2000,
            "kube-api-burst": 2000,
        }
        self._processes.append(launch("kube-scheduler", self.folder, flags))
        self._processes.append(
            launch("kube-controller-manager", self.folder, flags | {"controllers": controllers})
        )
        self._grant("reader", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}])
        self.keep()
        self._wait_for_account("default")

    def _is_ready(self):
        if self._processes[0].poll() is not None:
            raise RuntimeError((self.folder / "kube-apiserver.log").read_text()[-2000:])
        try:
            return self._request("GET", "/readyz").status == 200
        except (OSError, urllib3.exceptions.HTTPError):
            return False

    def stop(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()
        self._connections.close()

    @contextmanager
    def api_server_killed(self):
        """It comes back with what etcd holds. The other parts start anew too, and so do not back off."""
        for process in self._processes:
            process.kill()
            process.wait()
        try:
            yield
        finally:
            for index, old in enumerate(self._processes):
                flags = dict(each.removeprefix("--").split("=", 1) for each in old.args[1:])
                self._processes[index] = launch(old.args[0], self.folder, flags)
                wait_for(self._is_ready, f"the API server; see {self.folder}")

    def _request(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": content_type}
        return self._connections.urlopen(method, path, body, headers, retries=False, timeout=120)

    def call(self, method, path, body=None, content_type="application/json", **query):
        path += f"?{urlencode(query)}" if query else ""
        response = self._request(method, path, None if body is None else json.dumps(body), content_type)
        if response.status >= 400:
            raise ApiError(f"{method} {path}", response)
        return json.loads(response.data)

    def _resource(self, kind):
        """The API version, plural and scope of a kind, from discovery."""
        if kind not in self._resources:
            for version, found in self._discover():
                self._resources.setdefault(found["kind"], (version, found["name"], found["namespaced"]))
        return self._resources[kind]

    def kinds(self):
        """Every kind that the cluster stores."""
        return sorted({found["kind"] for _, found in self._discover() if "watch" in found["verbs"]})

    def _discover(self):
        groups = self.call("GET", "/apis")["groups"]
        for version in ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]:
            yield from ((version, found) for found in self._served_in(version) if "/" not in found["name"])

    def _served_in(self, api_version):
        """Discovery names a group for a moment after its last CRD has gone."""
        return (self._fetch(_root(api_version)) or {}).get("resources", ())

    def path(self, kind, namespace="", name="", api_version=None):
        version, plural, namespaced = self._resource(kind)
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{_root(api_version or version)}{scope}/{plural}" + (f"/{name}" if name else "")

    def get(self, kind, namespace, name):
        """The object, or None. A cluster-scoped kind has the namespace `""`."""
        return self._fetch(self.path(kind, namespace, name))

    def _fetch(self, path):
        try:
            return self.call("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind, namespace="", **query):
        listing = self.call("GET", self.path(kind, namespace), **query)
        return [{"apiVersion": listing["apiVersion"], "kind": kind, **item} for item in listing["items"]]

    def apply(self, *objects):
        """Server-side apply of objects, or lists of them, with the `status` of those that have one."""
        rank = _rank(APPLIED_FIRST)
        return [self._apply(each) for each in sorted(flatten(objects), key=lambda each: rank(each["kind"]))]

    def create(self, wanted):
        """Cheaper than `apply`, and what a controller would do. It waits for nothing."""
        ref = ref_of(wanted)
        self._applied.setdefault(ref.kind, set()).add(ref.name)
        return self.call("POST", self.path(ref.kind, ref.namespace, api_version=wanted["apiVersion"]), wanted)

    def _apply(self, wanted):
        ref = ref_of(wanted)
        path = self.path(ref.kind, ref.namespace, ref.name, wanted["apiVersion"])
        self._applied.setdefault(ref.kind, set()).add(ref.name)
        live = self.call(
            "PATCH", path, wanted, "application/apply-patch+yaml", fieldManager="tests", force="true"
        )
        if wanted.get("status") and ref.kind != "CustomResourceDefinition":
            live = self.set_status(live, wanted["status"])
        if ref.kind == "Namespace":
            self._wait_for_account(ref.name)
        if ref.kind == "CustomResourceDefinition":
            wait_for(lambda: self._serves(wanted["spec"]["names"]["kind"]), f"{ref.name} to be served")
        return live

    def _serves(self, kind):
        try:
            return self.list(kind) is not None
        except (KeyError, ApiError):
            return False

    def _wait_for_account(self, namespace):
        wait_for(lambda: self.get("ServiceAccount", namespace, "default"), "the default ServiceAccount")

    def set_status(self, live, status):
        ref = ref_of(live)
        path = self.path(ref.kind, ref.namespace, ref.name) + "/status"
        return self.call("PATCH", path, {"status": status}, "application/merge-patch+json")

    def patch(self, path, changes):
        """A merge patch of an object that may have gone."""
        try:
            self.call("PATCH", path, changes, "application/merge-patch+json")
        except ApiError as error:
            if error.status != 404:
                raise

    def delete(self, *objects):
        """At once, and with the pods that they own: no kubelet would end a grace period."""
        for ref in map(ref_of, flatten(objects)):
            self._delete(self.path(ref.kind, ref.namespace, ref.name))

    def delete_all(self, kind, namespace=""):
        self._delete(self.path(kind, namespace))

    def _delete(self, path):
        try:
            self.call("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def install_crd(self, api_version, kind, plural=None, namespaced=True, status=True):
        """Serve a custom kind that takes any fields. With `status`, its status is a subresource."""
        group, version = api_version.split("/")
        plural = plural or f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        served = {"name": version, "served": True, "storage": True}
        served["subresources"] = {"status": {}} if status else {}
        spec = {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": [{**served, "schema": schema}],
        }
        name = f"{plural}.{group}"
        marks = {"api-approved.kubernetes.io": "unapproved, for a test"} if group.endswith("k8s.io") else None
        self.apply(
            manifest(
                "apiextensions.k8s.io/v1", "CustomResourceDefinition", name, None, None, marks, spec=spec
            )
        )

    def _grant(self, user, rules):
        group = "rbac.authorization.k8s.io"
        role = manifest(f"{group}/v1", "ClusterRole", user, None, rules=rules)
        binding = manifest(f"{group}/v1", "ClusterRoleBinding", user, None)
        binding["roleRef"] = {"apiGroup": group, "kind": "ClusterRole", "name": user}
        binding["subjects"] = [{"apiGroup": group, "kind": "User", "name": user}]
        self.apply(role, binding)

    def restricted_kubeconfig(self, rules):
        """A kubeconfig whose user has these ClusterRole rules and no others."""
        self._grant("restricted", rules)
        return write_kubeconfig(self.folder / "restricted.json", [self], "restricted")

    def settle(self, quiet=0.3):
        """Wait until controllers have made their pods and the scheduler has tried each. Returns the pods."""
        last, since = None, time.monotonic()

        def is_quiet():
            nonlocal last, since
            owners = [
                each for kind in ("Deployment", "ReplicaSet", "StatefulSet") for each in self.list(kind)
            ]
            pods = self.list("Pod")
            # No kubelet confirms that a deleted pod has ended.
            self.delete([pod for pod in pods if "deletionTimestamp" in pod["metadata"]])
            seen = [each["metadata"]["resourceVersion"] for each in owners + pods]
            if seen != last or not all(map(_is_observed, owners)) or not all(map(was_tried, pods)):
                last, since = seen, time.monotonic()
            return time.monotonic() - since >= quiet

        wait_for(is_quiet, "controllers and the scheduler")
        return self.list("Pod")

    def mark_ready(self):
        """Do the kubelet's part: every bound pod runs and is ready, and rollouts go on to their end."""
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        while starting := [
            pod
            for pod in self.settle()
            if pod["spec"].get("nodeName")
            and pod["status"]["phase"] in ("Pending", "Running")
            and condition(pod, "Ready") != "True"
        ]:
            for pod in starting:
                self.set_status(pod, status)

    def keep(self):
        """Let all that was applied so far outlast `reset`."""
        self._applied.clear()

    def reset(self):
        """Remove all that was applied, and what controllers made from it."""
        applied, self._applied = self._applied, {}
        if not applied:
            return
        namespaces = applied.pop("Namespace", set()) - SYSTEM_NAMESPACES
        definitions = applied.pop("CustomResourceDefinition", ())
        for kind in sorted(applied.keys() | MADE_BY_CONTROLLERS, key=_rank(DELETED_FIRST)):
            refs = [ref_of(each) for each in self.list(kind)]
            if kind in MADE_BY_CONTROLLERS or kind == "Node":
                paths = {self.path(kind, ref.namespace) for ref in refs}
            else:
                paths = {
                    self.path(kind, ref.namespace, ref.name) for ref in refs if ref.name in applied[kind]
                }
            for path in paths:
                self._delete(path)
        for name in definitions:
            self._delete(self.path("CustomResourceDefinition", "", name))
            wait_for(lambda name=name: not self.get("CustomResourceDefinition", "", name), f"{name} to go")
            self._resources.clear()
        for name in namespaces:
            self.remove_namespace(name)

        def has_no_pods():
            left = self.list("ReplicaSet") + self.list("Pod")
            self.delete(left)
            return not left

        wait_for(has_no_pods, "pods to go")

    def remove_namespace(self, name):
        """Without its finalizer: the namespace controller would take five seconds or more."""
        path = self.path("Namespace", "", name)
        self._delete(path)
        self._delete(self.path("ServiceAccount", name))
        if live := self.get("Namespace", "", name):
            del live["metadata"]["resourceVersion"]
            self.call("PUT", f"{path}/finalize", {**live, "spec": {"finalizers": []}})
        wait_for(lambda: not self.get("Namespace", "", name), f"namespace {name} to go")


def was_tried(pod):
    """Whether the scheduler has bound the pod, has refused it, or will never look at it."""
    spec = pod["spec"]
    is_foreign = spec["schedulerName"] != "default-scheduler"
    return bool(spec.get("nodeName") or is_foreign or condition(pod, "PodScheduled"))


def write_kubeconfig(path, planes, user="reader"):
    """One kubeconfig with a context for each control plane."""
    document = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for plane in planes:
        name, cluster = plane.context, {"server": plane.url, "certificate-authority": str(plane.certificate)}
        document["clusters"].append({"name": name, "cluster": cluster})
        document["users"].append({"name": name, "user": {"token": plane.tokens[user]}})
        document["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    path.write_text(json.dumps({**document, "current-context": planes[0].context}))
    return path


def _is_observed(owner):
    return dig(owner, "status", "observedGeneration") == owner["metadata"]["generation"]


def _rank(kinds):
    return lambda kind: kinds.index(kind) if kind in kinds else len(kinds)


def _root(api_version):
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
