"""Two clusters whose overlays share one base, for the steps that set a workload's fields."""

from evenkeel.model.objects import Ref, dig, is_workload
from evenkeel.model.plan import MoveRequest, PlanRequest
from evenkeel.proposals import lifecycle
from tests.builders.clusters import manifest, namespace, node, running, state
from tests.builders.repos import git, kustomization
from tests.builders.scenes import Scene, config

WEB = Ref("Deployment", "shop", "web")
POOL = "cloud.google.com/gke-nodepool"


def hpa(least, most, **spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    bounds = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=bounds | spec)


def unscaled(workload):
    return workload | {"spec": {key: value for key, value in workload["spec"].items() if key != "replicas"}}


class Shared(Scene):
    """`east` and `west` are each a count of replicas, True for the base as it is, or None for no copy."""

    def __init__(self, folder, *objects, east=True, west=True, files=None, nodes=None, **sections):
        def overlay(count):
            own = {"replicas": [{"name": "web", "count": count}]} if type(count) is int else {}
            return kustomization("../../base", *["../../apps/web"] * (count is not None), **own)

        self.nodes = nodes or [node(name, 8, "32Gi", labels={POOL: name}) for name in ("old", "new")]
        self.extra, self.counts, self.alter = {"east": [], "west": []}, {}, lambda pod: None
        """Further live objects; replicas that an autoscaler has chosen; and a change to each pod."""
        self.read_as = {"east": {}, "west": {}}
        """Fields of a cluster's state, such as `unreadable`."""
        own = {
            **config(("east", "west"), **{"policy": {"reserve": 0}} | sections),
            "base/namespace.yaml": namespace(),
            "apps/web/app.yaml": list(objects),
            "clusters/east/kustomization.yaml": overlay(east),
            "clusters/west/kustomization.yaml": overlay(west),
        }
        super().__init__(folder, files=own | (files or {}))

    def ask(self, name="shop/web", accepted=(), **fields):
        request = MoveRequest(workloads=(name,), source="east", **fields)
        return lifecycle.submit(self.context(), request, accepted=accepted)

    def rightsize(self, *reports, **fields):
        return lifecycle.submit(self.context(), PlanRequest(objective="rightsize", **fields), reports=reports)

    def field(self, decision, cluster, *path, ref=WEB):
        return dig(self.declared(getattr(decision, "branch", decision))[cluster].get(ref), *path)

    def edited(self, decision):
        return git(self.root, "diff", "--name-only", "main", decision.branch).split()

    def _state(self, name):
        objects = [*self.nodes, *self.extra[name]]
        for ref, each in self.live[name].items():
            if not is_workload(ref) or ref.kind == "HelmRelease":
                objects.append(each)
                continue
            count = {"replicas": self.counts[name]} if name in self.counts else {}
            chosen = dig(each, "spec", "template", "spec", "nodeSelector", POOL)
            hosts = [
                one["metadata"]["name"]
                for one in self.nodes
                if chosen in (None, dig(one, "metadata", "labels", POOL))
            ]
            live, *pods = running(each | {"spec": each["spec"] | count}, *hosts)
            for pod in pods:
                self.alter(pod)
            objects += [live, *pods]
        return state(name, objects, **{"taken_at": self.now()} | self.read_as[name])
