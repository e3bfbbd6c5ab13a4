"""Replaces a cluster by an empty one under real Argo CD, whose Applications come from a second repo.

    python -m benchmarks.replace_cluster [--per-app]

That repo holds an ApplicationSet, which needs no change. With `--per-app` it holds an Application for each
app, and the diffs that evenkeel prints are merged there. The only other step by hand is to change DNS.

Each cluster has a real Traefik, which routes by that cluster's Ingresses and Services. No pod really runs, so
one server answers for a cluster's apps, while the app and the ingress controller have a ready pod there.
Requests go to the cluster that an app's DNS name points at.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import cycle
from pathlib import Path

import requests

from tests.builders.addons import external_secret, ingress, ingress_controller, secret_store, secrets_operator
from tests.builders.cli import evenkeel
from tests.builders.clusters import container, deployment, manifest, namespace, node, service
from tests.builders.repos import commit, git_repo, kustomization
from tests.rigs.argocd import API, NAMESPACE, application, running_argocd
from tests.rigs.control_plane import free_port, launch, wait_for
from tests.rigs.traefik import repeating

APPS = [f"app{number}" for number in range(10)]
DRAIN = ("--objective", "drain", "--cluster", "east", "--to", "west")


def parts_of_east():
    *controller, its_class = ingress_controller(namespace="edge")
    its_class["spec"]["controller"] = "traefik.io/ingress-controller"
    parts = {
        "edge": [namespace("edge"), *controller, its_class],
        "secrets": [namespace("secrets"), *secrets_operator("secrets")],
        "stores": [secret_store()],
    }
    for name in APPS:
        pod = container(name, envFrom=[{"secretRef": {"name": name}}])
        own = [service(name, name), ingress(name, namespace=name), external_secret(name, name)]
        parts[name] = [namespace(name), deployment(name, namespace=name, containers=[pod]), *own]
    return parts


def make_repos(root, other, is_per_app):
    parts = parts_of_east()
    config = {
        "repos": {"apps": {"url": other.as_uri(), "path": str(other)}},
        "management": "apps:argocd",
        "clusters": {name: {"context": name} for name in ("east", "west")},
    }
    files = {"evenkeel.yaml": {"version": 1, **config}}
    for name, objects in parts.items():
        files[f"parts/{name}/kustomization.yaml"] = kustomization("all.yaml")
        files[f"parts/{name}/all.yaml"] = objects
    if is_per_app:
        theirs = {f"argocd/{name}.yaml": own_application(name, root.as_uri()) for name in parts}
    else:
        theirs = {"argocd/clusters.yaml": application_set(root.as_uri())}
        files["clusters/east/kustomization.yaml"] = kustomization(*(f"../../parts/{name}" for name in parts))
        files["clusters/west/kustomization.yaml"] = kustomization()
    git_repo(root, files)
    git_repo(other, theirs | {"argocd/root.yaml": application("root", other.as_uri(), "argocd")})


def own_application(name, url):
    found = application(f"{name}-east", url, f"parts/{name}", "east", "default")
    found["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io"]
    found["spec"]["syncPolicy"]["syncOptions"] = ["SkipDryRunOnMissingResource=true"]
    return found


def orders_in(decision):
    """For each move that waits for the other repo, its diffs in the order given."""
    found = (re.findall(r"(?m)^--- a/.*\n(?:[-+ @].*\n)+", f"{each}\n") for each in decision["blockers"])
    return list(filter(None, found))


def application_set(url):
    spec = application("", url, "{{path}}", "{{path.basename}}", "default")["spec"]
    spec["syncPolicy"] = {
        "automated": {"prune": True, "allowEmpty": True},
        "syncOptions": ["SkipDryRunOnMissingResource=true"],
    }
    generator = {"git": {"repoURL": url, "revision": "HEAD", "directories": [{"path": "clusters/*"}]}}
    template = {"metadata": {"name": "{{path.basename}}"}, "spec": spec}
    return manifest(
        API, "ApplicationSet", "clusters", NAMESPACE, spec={"generators": [generator], "template": template}
    )


def ready_on(plane):
    """The namespaces that have a ready pod."""
    return {
        pod["metadata"]["namespace"]
        for pod in plane.list("Pod")
        if "deletionTimestamp" not in pod["metadata"]
        for each in pod["status"].get("conditions", ())
        if (each["type"], each["status"]) == ("Ready", "True")
    }


def endpoints(app, port):
    """The API server refuses a loopback address as an IP, and takes it as a name."""
    fields = {"addressType": "FQDN", "ports": [{"name": "", "port": port}]}
    fields["endpoints"] = [{"addresses": ["127.0.0.1"], "conditions": {"ready": True}}]
    found = manifest("discovery.k8s.io/v1", "EndpointSlice", app, app, **fields)
    found["metadata"]["labels"] = {"kubernetes.io/service-name": app}
    return found


@contextmanager
def serving(folder, plane):
    """Gives the address of the cluster's Traefik, with a stand-in for its pods and their endpoints."""
    ready, linked = frozenset(), set()

    class Pods(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if {"edge", self.headers["Host"].partition(".")[0]} <= ready else 503)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    def follow():
        nonlocal ready
        ready = ready_on(plane)
        for app in ready.intersection(APPS) - linked:
            plane.create(endpoints(app, server.server_port))
            linked.add(app)

    with HTTPServer(("127.0.0.1", 0), Pods) as server, repeating(follow, 0.5):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{free_port()}"
        flags = {
            "global.checknewversion": "false",
            "global.sendanonymoususage": "false",
            "entrypoints.web.address": address,
            "providers.providersthrottleduration": "100ms",
            "providers.kubernetesingress.endpoint": plane.url,
        }
        environ = {"KUBECONFIG": str(plane.admin_kubeconfig), "KUBERNETES_SERVICE_HOST": ""}
        with launch("traefik", folder, flags, **environ) as traefik:
            try:
                yield f"http://{address}"
            finally:
                traefik.kill()
                server.shutdown()


def ask(url, app):
    """The status of the answer, or 0 if there is none."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            reply = session.get(url, headers={"Host": f"{app}.example.com"}, timeout=60)
        except requests.RequestException:
            return 0
    return reply.status_code


def wait_until_served(url):
    wait_for(lambda: all(ask(url, app) == 200 for app in APPS), f"an answer from each app at {url}", 300)


@contextmanager
def requests_to(urls, dns):
    """Asks the apps in turn. Counts the answers by status, and by the cluster that was asked."""
    answers, apps = Counter(), cycle(APPS)

    def ask_next():
        cluster = dns[app := next(apps)]
        answers[ask(urls[cluster], app), cluster] += 1

    wait_until_served(urls["east"])
    with repeating(ask_next, 0.05):
        yield answers


def replace(folder, argocd, urls, is_per_app):
    root, other = folder / "fleet", folder / "apps"
    make_repos(root, other, is_per_app)
    for plane in argocd.planes.values():
        plane.apply(node("one"), node("two"))
    argocd.apply(application("root", other.as_uri(), "argocd"))
    dns, asked = dict.fromkeys(APPS, "east"), Counter()

    def run(*arguments):
        result = evenkeel(*arguments, "--repo", root, "--local", "--output", "json")
        assert result.code in (0, 3, 4), result.out + result.err
        return result.json

    def sync():
        argocd.sync(timeout=1200)
        argocd.run_kubelets()

    def accepting(decision):
        """The flags that accept the questions in a decision, wherever it lists them."""
        ids = sorted(set(re.findall(r"\b(?:exposure|traffic-moved)-[0-9a-f]{8}", json.dumps(decision))))
        asked.update(each.rpartition("-")[0] for each in ids)
        if asked["traffic-moved"]:
            dns.update(dict.fromkeys(APPS, "west"))
        return [word for each in ids for word in ("--accept", each)]

    def merge(decision):
        (branch,) = (each["branch"] for each in decision["proposals"] if each["state"] == "open")
        print(branch, run("approve", branch)["rationale"], flush=True)
        sync()

    def by_proposals():
        merge(run("propose", *DRAIN))
        merge(run("reconcile"))
        run("reconcile")
        merge(run("propose", *DRAIN, *accepting(run("plan", *DRAIN))))
        last = run("reconcile", *accepting(run("reconcile")))
        if any(each["state"] == "open" for each in last["proposals"]):
            merge(last)
        sync()
        run("reconcile")

    def merge_there(diffs):
        for diff in diffs:
            subprocess.run(["git", "-C", other, "apply"], input=diff, text=True, check=True)
            print("Merged by hand:", diff.partition("\n")[0], flush=True)
        commit(other, {})
        sync()

    def by_diffs():
        for _ in range(3):
            orders = orders_in(run("propose", *DRAIN, *accepting(run("plan", *DRAIN))))
            merge_there(each[0] for each in orders)
        # No proposal watches the new copies here, so the person has to see that they are ready.
        wait_until_served(urls["west"])
        dns.update(dict.fromkeys(APPS, "west"))
        merge_there(each[1] for each in orders)

    sync()
    print(*run("plan", *DRAIN)["plan"]["lines"], sep="\n")
    with requests_to(urls, dns) as answers:
        by_diffs() if is_per_app else by_proposals()
    is_complete = run("plan", *DRAIN)["plan"]["complete"]
    left = sorted(each["metadata"]["name"] for each in argocd.objects("east", ["Deployment"]))
    failed = sum(count for (status, _), count in answers.items() if status != 200)
    print(f"Left on east: {left}. The plan is complete: {is_complete}. Questions: {dict(asked)}.")
    print(f"Requests that failed: {failed} of {answers.total()}. Answers: {dict(answers)}.")
    return is_complete and not failed and answers[200, "west"] >= len(APPS) and left == ["edge", "secrets"]


def main():
    with tempfile.TemporaryDirectory() as name, running_argocd(Path(name) / "rig", home="hub") as argocd:
        os.environ["KUBECONFIG"] = str(argocd.kubeconfig)
        with ExitStack() as running:
            urls = {
                each: running.enter_context(serving(argocd.folder / each, argocd.planes[each]))
                for each in ("east", "west")
            }
            return not replace(Path(name), argocd, urls, "--per-app" in sys.argv)


if __name__ == "__main__":
    sys.exit(main())
