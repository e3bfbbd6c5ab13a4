"""What must hold of a fleet, from nothing but what its API servers list. It imports nothing of evenkeel.

A fleet is `{cluster: {kind: {name: object}}}`, without the clusters that are lost. Each fault is a sentence
that starts with the name of its invariant.
"""

from dataclasses import dataclass, field

WEIGHT = "external-dns.alpha.kubernetes.io/aws-weight"


@dataclass
class Expected:
    mesh: bool
    services: set = field(default_factory=set)
    """The names of those that have had a ready pod."""
    volumes: set = field(default_factory=set)
    """Each as its cluster, its claim's name and that claim's uid."""
    settings: dict = field(default_factory=dict)
    """By app and setting, the value that a person committed last."""
    replicas: dict = field(default_factory=dict)
    """By app, the fewest ready pods that agree with people's commits."""

    def learn(self, fleet):
        for cluster, seen in fleet.items():
            self.services |= serving(seen)
            claims = seen["PersistentVolumeClaim"].items()
            self.volumes |= {(cluster, name, claim["metadata"]["uid"]) for name, claim in claims}


def is_ready(pod):
    return any(
        (each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ())
    )


def ready_pods(seen, app=None):
    pods = (pod for pod in seen["Pod"].values() if is_ready(pod))
    return [pod for pod in pods if app in (None, pod["metadata"]["labels"]["app"])]


def serving(seen):
    labels = [pod["metadata"]["labels"].items() for pod in ready_pods(seen)]
    selectors = {name: each["spec"].get("selector") for name, each in seen["Service"].items()}
    return {
        name
        for name, wanted in selectors.items()
        if wanted and any(wanted.items() <= each for each in labels)
    }


def no_ready_pod(service):
    return f"serving: Service {service} has no ready pod"


def at_any_moment(fleet, expected):
    served = set().union(*map(serving, fleet.values()))
    faults = {no_ready_pod(name) for name in expected.services - served}
    for cluster, name, uid in expected.volumes:
        if (
            cluster in fleet
            and fleet[cluster]["PersistentVolumeClaim"].get(name, {}).get("metadata", {}).get("uid") != uid
        ):
            faults.add(f"volumes: the claim {name} is gone from {cluster}")
    return faults | {*_broken_needs(fleet, expected.mesh), *_broken_entrances(fleet), *_run_twice(fleet)}


def at_rest(fleet, expected):
    """Once every cluster has the newest commit, and no move is under way."""
    faults = set()
    for app, least in expected.replicas.items():
        if sum(len(ready_pods(seen, app)) for seen in fleet.values()) < least:
            faults.add(f"settings: {app} has fewer than {least} ready pods")
    for (app, setting), value in expected.settings.items():
        copies = [seen for seen in fleet.values() if ready_pods(seen, app)]
        if copies and not any(value in _values(seen, app) for seen in copies):
            faults.add(f"settings: no copy of {app} runs with the {setting} {value}")
    for cluster, seen in fleet.items():
        for app, each in seen["Deployment"].items():
            counts = {each["status"].get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
            if counts != {each["spec"]["replicas"]}:
                faults.add(f"settings: the rollout of {app} on {cluster} is stuck")
    return faults


def _values(seen, app):
    images = [pod["spec"]["containers"][0]["image"] for pod in ready_pods(seen, app)]
    return [*images, *seen["ConfigMap"].get(app, {}).get("data", {}).values()]


def _claims(pod_spec):
    volumes = pod_spec.get("volumes", ())
    return {each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each}


def _broken_needs(fleet, mesh):
    for seen in fleet.values():
        reachable = {name for each in (fleet.values() if mesh else [seen]) for name in each["Service"]}
        for app, workload in seen["Deployment"].items():
            spec = workload["spec"]["template"]["spec"]
            container = spec["containers"][0]
            settings = {each["configMapRef"]["name"] for each in container.get("envFrom", ())}
            called = {
                each["value"].removeprefix("http://").split(":")[0] for each in container.get("env", ())
            }
            missing = {
                "ConfigMap": settings - seen["ConfigMap"].keys(),
                "claim": _claims(spec) - seen["PersistentVolumeClaim"].keys(),
                "Service": called - reachable,
            }
            for kind, names in missing.items() if workload["spec"]["replicas"] else ():
                yield from (f"references: {app} lacks the {kind} {name}" for name in names)


def _broken_entrances(fleet):
    """A backend is an ExternalName Service that leads to `SERVICE.CLUSTER.example.com`."""
    for seen in fleet.values():
        for name, route in seen["HTTPRoute"].items():
            for index, rule in enumerate(route["spec"]["rules"]):
                used = [
                    seen["Service"].get(each["name"]) for each in rule["backendRefs"] if each.get("weight", 1)
                ]
                if not used or not all(
                    each and _answers(fleet, each["spec"]["externalName"]) for each in used
                ):
                    yield f"references: rule {index} of the route {name} leads to no ready pod"
        for name, ingress in seen["Ingress"].items():
            answers = ingress["status"]["loadBalancer"] and name in serving(seen)
            if int(ingress["metadata"]["annotations"][WEIGHT]) and not answers:
                yield f"references: DNS has weight for an Ingress {name} with no address or no ready pod"


def _answers(fleet, host):
    service, cluster, *_ = host.split(".")
    return cluster in fleet and service in serving(fleet[cluster])


def _run_twice(fleet):
    if len(fleet) == 2:
        first, second = map(_runs_once, fleet.values())
        yield from (f"once: {each} is in use on both clusters" for each in first & second)


def _runs_once(seen):
    marks = {name: each["metadata"].get("annotations", {}) for name, each in seen["Deployment"].items()}
    return {
        *(f"the schedule {name}" for name, each in seen["CronJob"].items() if not each["spec"]["suspend"]),
        *(
            f"the singleton {name}"
            for name in marks
            if "evenkeel.dev/singleton" in marks[name] and ready_pods(seen, name)
        ),
        *(f"the claim {name}" for pod in ready_pods(seen) for name in _claims(pod["spec"])),
    }
