"""The scheduler does not read images. A pod may land on a platform that it has never run on."""

from collections.abc import Iterator

from evenkeel.checks.rule import host_rule, needs_room
from evenkeel.checks.scheduler.arrivals import live_pods
from evenkeel.checks.scheduler.context import HostContext, sees_room
from evenkeel.checks.scheduler.fit import Pods
from evenkeel.checks.scheduler.node_filters import eligible_nodes, rules_key
from evenkeel.graph.pods import REQUIRED
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, labels_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import counted, listed

FIELDS = {"arch": "architecture", "os": "operatingSystem"}


@host_rule(needs_room, sees_room)
def platform_is_known(context: HostContext) -> Iterator[Remark]:
    state, cluster = context.target.state, context.target.name
    for own in context.own:
        for aspect in FIELDS:
            platforms = _platforms(state, aspect)
            proven = _proven(context, own.pods, aspect)
            if not proven or not (foreign := platforms.keys() - proven):
                continue
            count = sum(len(platforms[name] & own.fit.slots.keys()) for name in foreign)
            names = listed(sorted(name for name in foreign if platforms[name] & own.fit.slots.keys()))
            text = (
                f"{own.pods.workload} is only known to run on {listed(sorted(proven))}, but could land on "
                f"{counted(count, f'{names} node')} of {cluster}."
            )
            if aspect == "os" and 0 < count == len(own.fit.slots):
                yield Remark("red", "platform", f"{text} No other node suits it. Try another cluster.")
            elif count:
                question = (
                    f"Are its images built for {names}? If not, select kubernetes.io/{aspect} in the pod."
                )
                yield Remark("unknown", "platform", f"{text} {question}", names)


def _proven(context: HostContext, pods: Pods, aspect: str) -> set[str]:
    """What the manifest names, or else what the pods run on now, or else could run on. Empty if not known."""
    label, spec = f"kubernetes.io/{aspect}", pods.spec
    if named := (dig(spec, "os", "name") if aspect == "os" else None) or dig(spec, "nodeSelector", label):
        return {str(named)}
    proven = {
        value
        for term in dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", default=())
        for expression in term.get("matchExpressions") or ()
        if (expression.get("key"), expression.get("operator")) == (label, "In")
        for value in expression.get("values") or ()
    }
    if proven or (source := context.move.source.state) is None:
        return proven
    names = {dig(pod, "spec", "nodeName", default="") for pod in live_pods(source, context.move.leaving)}
    if running := {_platform(source.get(Ref("Node", "", name)) or {}, aspect) for name in names} - {""}:
        return running
    key = ("eligible platforms", aspect, rules_key(spec))
    return source.remembered(key, lambda: {_platform(n, aspect) for n in eligible_nodes(spec, source)} - {""})


def _platforms(state: ClusterState, aspect: str) -> dict[str, set[str]]:
    def nodes_by_platform() -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for node in state.of("Node"):
            if name := _platform(node, aspect):
                found.setdefault(name, set()).add(node["metadata"]["name"])
        return found

    return state.remembered(("platforms", aspect), nodes_by_platform)


def _platform(node: Manifest, aspect: str) -> str:
    reported = dig(node, "status", "nodeInfo", FIELDS[aspect], default="")
    return str(labels_of(node).get(f"kubernetes.io/{aspect}") or reported)
