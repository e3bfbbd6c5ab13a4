"""A config repo, three clusters and a clock, for tests of a proposal's life. With a forge, or without."""

from datetime import UTC, datetime, timedelta

from evenkeel import delivery
from evenkeel.fleet.workspace import Workspace
from evenkeel.git.tree import Tree
from evenkeel.model.cluster import Fleet
from evenkeel.model.config import load_config
from evenkeel.model.objects import is_workload
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.proposals import lifecycle
from tests.builders.clusters import deployment, namespace, node, pod, running, service, state
from tests.builders.repos import commit, git, git_repo, kustomization

CLUSTERS = ("east", "west", "north")


BY_HAND = {"staged": False, "approve_each_stage": True}
"""The `review` of tests that are not about stages: one commit, and nothing merged unasked."""
AS_SHIPPED = {"staged": "auto", "approve_each_stage": False}


def config(clusters=CLUSTERS, **sections):
    sections["review"] = BY_HAND | sections.get("review", {})
    listed = {name: {"overlay": f"clusters/{name}", "context": name} for name in clusters}
    return {"evenkeel.yaml": {"version": 1, "clusters": listed, **sections}}


def app(name, cpu="1", replicas=2, **fields):
    return {
        f"apps/{name}/kustomization.yaml": kustomization("app.yaml"),
        f"apps/{name}/app.yaml": [deployment(name, replicas, cpu, **fields), service(name)],
    }


def overlay(cluster, *apps, **fields):
    resources = ["../../base", *(f"../../apps/{name}" for name in apps)]
    return {f"clusters/{cluster}/kustomization.yaml": kustomization(*resources, **fields)}


def shop(**sections):
    """On east, web, cart and mail reserve 6 of 16 CPU. The other clusters are empty."""
    return {
        **config(**sections),
        "base/kustomization.yaml": kustomization("namespace.yaml"),
        "base/namespace.yaml": namespace(),
        **app("web"),
        **app("cart"),
        **app("mail"),
        **overlay("east", "web", "cart", "mail"),
        **overlay("west"),
        **overlay("north"),
    }


class Scene:
    """The clusters run what the base declared at the last `sync`, as under a GitOps tool."""

    def __init__(self, folder, hosted=None, files=None, **sections):
        self.root, self.hosted = (
            git_repo(folder / "config repo", {**shop(**sections), **(files or {})}),
            hosted,
        )
        if hosted:
            hosted.publish(self.root)
        self.config = load_config(self.root / "evenkeel.yaml")
        self.ahead, self._declared = timedelta(), {}
        self.live, self.unready, self.down = {}, set(), set()
        self.other_load = dict.fromkeys(CLUSTERS, 0)
        """CPU that pods outside the repo reserve on each of a cluster's two 8-CPU nodes."""
        self.sync()

    def now(self):
        return datetime.now(UTC) + self.ahead

    def wait(self, **duration):
        self.ahead += timedelta(**duration)

    def context(self, forge=None):
        ws = Workspace(self.root, load_config(self.root / "evenkeel.yaml"), self.now, self._read)
        return lifecycle.open_repo(
            ws, local=not self.hosted, forge=forge or (self.hosted and self.hosted.forge)
        )

    def move(self, *names, to="west", source="east", staged=None, **options):
        workloads = tuple(f"shop/{name}" for name in names)
        request = MoveRequest(workloads=workloads, source=source, target=to, staged=staged)
        return lifecycle.submit(self.context(), request, **options)

    def propose(self, policy=None, **options):
        return lifecycle.submit(self.context(), PlanRequest(policy=policy), **options)

    def order(self, verb, decision, **options):
        invocation = lifecycle.Invocation(verb, **options)
        return lifecycle.run(self.context(), getattr(decision, "branch", decision), invocation)

    def merged(self, decision):
        assert decision.decision == "proceed", decision
        approved = self.order("approve", decision)
        assert [each.state for each in approved.proposals] == ["merged"], approved
        return decision

    def reconcile(self, **options):
        """The proposals that it looked at, by branch."""
        return {each.branch: each for each in lifecycle.reconcile(self.context(), **options).proposals}

    def say(self, decision, text, by="maintainer"):
        number = decision if isinstance(decision, int) else number_of(decision)
        return lifecycle.handle_comment(self.context(), number, self.hosted.comment(number, text, by=by).id)

    @property
    def upstream(self):
        return self.hosted.bare if self.hosted else self.root

    def push(self, files, branch="main"):
        """A person's commit."""
        if self.hosted:
            return self.hosted.push(branch, files)
        git(self.root, "switch", "-q", branch)
        sha = commit(self.root, files)
        git(self.root, "switch", "-q", "main")
        return sha

    def head(self, branch="main"):
        return git(self.upstream, "rev-parse", f"refs/heads/{branch}")

    def tree_id(self, branch="main"):
        return git(self.upstream, "rev-parse", f"refs/heads/{branch}^{{tree}}")

    def branches(self):
        return git(
            self.upstream, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads/evenkeel"
        ).split()

    def declared(self, branch="main"):
        """`branch` may be a commit too."""
        sha = git(self.upstream, "rev-parse", branch)
        if sha not in self._declared:
            tree = Tree.at(self.upstream, sha)
            self._declared[sha] = {
                name: delivery.declared(tree, self.config, name) for name in self.config.clusters
            }
        return self._declared[sha]

    def homes(self, name, branch="main", kind="Deployment"):
        """The clusters on which the branch declares it."""
        return [
            cluster
            for cluster, objects in self.declared(branch).items()
            if any((ref.kind, ref.name) == (kind, name) for ref in objects)
        ]

    def sync(self, *clusters):
        declared = self.declared()
        self.live |= {name: declared[name] for name in clusters or declared}

    def _read(self, sources, root):
        states = {name: self._state(name) for name in sources if name not in self.down}
        return Fleet(states, {name: "it does not answer" for name in sources if name in self.down})

    def _state(self, name):
        nodes = [f"{name}-1", f"{name}-2"]
        objects = [node(each, cpu=8, memory="32Gi") for each in nodes]
        if cpu := self.other_load[name]:
            objects += [pod(f"batch-{each}", each, cpu, namespace="batch") for each in nodes]
        for ref, manifest in self.live[name].items():
            shown = running(manifest, *nodes) if is_workload(ref) and "status" not in manifest else [manifest]
            if is_workload(ref) and (name, ref.name) in self.unready:
                shown[0]["status"] |= {"readyReplicas": 0, "availableReplicas": 0}
                for each in shown[1:]:
                    each["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
            if ref.kind in ("Ingress", "Service") and "aws-weight" in str(manifest["metadata"]):
                shown = [{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}} | manifest]
            objects += shown
        return state(name, objects, taken_at=self.now())


def number_of(decision):
    return int((getattr(decision, "pr_url", None) or decision.url).rpartition("/")[2])


def said(decision):
    return " ".join([decision.rationale, *decision.blockers, *(each.text for each in decision.questions)])


def opened(statuses):
    """The one open proposal among those that `reconcile` looked at."""
    (status,) = [each for each in statuses.values() if each.state == "open"]
    return status
