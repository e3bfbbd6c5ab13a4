"""Hubs with managed clusters, and a stand-in for the Global Hub's controller that tests step by hand."""

import copy
from datetime import timedelta

from evenkeel.git.tree import Tree
from evenkeel.model.config import load_config
from evenkeel.model.migration import CLUSTER_GROUP, RETRY_ANNOTATION
from evenkeel.model.plan import MigrateRequest, PlanRequest
from evenkeel.proposals import lifecycle
from evenkeel.steps.migrate.manifests import declared_migrations
from tests.builders.clusters import manifest, node, state
from tests.builders.repos import git_repo
from tests.builders.scenes import Scene

POLICY_GROUP = "policy.open-cluster-management.io"
IS_HUB = {"addon.open-cluster-management.io/on-multicluster-hub": "true"}
ENDED = ("Completed", "Failed")
NAMESPACE = manifest("v1", "Namespace", "multicluster-global-hub", None)


def managed(name, labels=None, annotations=None, available=True, **spec):
    entry = {
        "type": "ManagedClusterConditionAvailable",
        "status": "True" if available else "Unknown",
        "reason": "Reported",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    return manifest(
        *(f"{CLUSTER_GROUP}/v1", "ManagedCluster", name, None, {"name": name, **(labels or {})}, annotations),
        spec={"hubAcceptsClient": True, **spec},
        status={"conditions": [entry]},
    )


def many(prefix, count, **labels):
    return [managed(f"{prefix}-{number:03}", labels) for number in range(count)]


def policy(name, verdicts=None, **spec):
    """A root policy, and its copy for each cluster in `verdicts`."""
    version, label = f"{POLICY_GROUP}/v1", {f"{POLICY_GROUP}/root-policy": f"policies.{name}"}
    return [
        manifest(version, "Policy", name, "policies", spec=spec),
        *(
            manifest(version, "Policy", f"policies.{name}", cluster, label, status={"compliant": verdict})
            for cluster, verdict in (verdicts or {}).items()
        ),
    ]


def binding(cluster_set, namespace="multicluster-global-hub-agent"):
    kind = "ManagedClusterSetBinding"
    return manifest(
        f"{CLUSTER_GROUP}/v1beta2", kind, cluster_set, namespace, spec={"clusterSet": cluster_set}
    )


class Hubs(Scene):
    """`clusters` has each hub's managed clusters, and `settings` what its config has beyond a context."""

    def __init__(self, folder, clusters, settings=None, files=None, hosted=None, **sections):
        hubs = {
            name: {"context": name, "capacity": 250, **(settings or {}).get(name, {})} for name in clusters
        }
        config = {
            "version": 1,
            "management": "fleet",
            "management_cluster": {"context": "global"},
            "hubs": hubs,
        }
        base = {"evenkeel.yaml": config | sections, "fleet/namespace.yaml": NAMESPACE}
        self.root, self.hosted = git_repo(folder / "config repo", base | (files or {})), hosted
        if hosted:
            hosted.publish(self.root)
        self.config, self.ahead, self.down = load_config(self.root / "evenkeel.yaml"), timedelta(), set()
        self.clusters = {
            hub: {each["metadata"]["name"]: each for each in held} for hub, held in clusters.items()
        }
        self.objects = {name: [node(f"{name}-1", cpu=8)] for name in clusters}
        self.objects["management"] = [managed(name, annotations=IS_HUB) for name in clusters]
        self.fields = {}
        """Fields of a cluster's state, such as `unreadable`, by its name."""
        self.migrations, self.created, self.retries = {}, 0, 0

    def migrate(self, source="hub-a", target="hub-b", accepted=(), dry_run=False, **asked):
        request = MigrateRequest(source=source, target=target, **asked)
        return lifecycle.submit(self.context(), request, accepted=accepted, dry_run=dry_run)

    def plan(self, **asked):
        return lifecycle.preview(self.context(), PlanRequest(**asked))

    def declared(self, branch="main"):
        tree = Tree.at(self.upstream, f"refs/heads/{branch}")
        return {ref.name: each for ref, each in declared_migrations(tree, self.config).items()}

    def counts(self):
        return [len(held) for held in self.clusters.values()]

    def sync(self):
        """As a GitOps tool that prunes and heals drift. A migration's status survives."""
        before, self.migrations = self.migrations, copy.deepcopy(self.declared())
        for name, each in self.migrations.items():
            self.created += 1
            made = before.get(
                name, {"metadata": {"creationTimestamp": f"2026-01-01T00:{self.created:02}:00Z"}}
            )
            each["metadata"]["creationTimestamp"] = made["metadata"]["creationTimestamp"]
            each["status"] = made.get("status", {"phase": "Pending"})

    def run(self, phase="Completed", moving=None):
        """Sync, then take the one migration that has not ended to `phase`."""
        self.sync()
        (live,) = [each for each in self.migrations.values() if each["status"]["phase"] not in ENDED]
        spec, live["status"] = live["spec"], live["status"] | {"phase": phase}
        for name in moving or (spec["includedManagedClusters"] if phase == "Completed" else ()):
            self.clusters[spec["to"]][name] = self.clusters[spec["from"]].pop(name)

    def retry(self):
        """Sync, then act on the retry annotation as the controller does."""
        self.sync()
        for live in self.migrations.values():
            if live["metadata"].get("annotations", {}).pop(RETRY_ANNOTATION, None) == "rollback":
                self.retries += 1
                entry = {
                    "type": "ResourceRolledBack",
                    "lastTransitionTime": f"2026-01-02T00:0{self.retries}:00Z",
                }
                live["status"] = {"phase": "Failed", "conditions": [entry | {"status": "True"}]}

    def _state(self, name):
        held = self.migrations if name == "management" else self.clusters[name]
        fields = {"taken_at": self.now(), **self.fields.get(name, {})}
        return state(name, self.objects[name], list(held.values()), **fields)
