"""What a workload takes for granted in its cluster: addresses, node agents, metrics and a cloud role."""

from collections.abc import Iterator

from evenkeel.checks.rule import handover_rule, relocates, sees_target
from evenkeel.checks.scheduler.fit import host_ports
from evenkeel.checks.works.identity import IDENTITIES
from evenkeel.graph.addresses import BY_IP, mentions
from evenkeel.graph.digests import digests_of
from evenkeel.graph.pods import account_of, containers_of
from evenkeel.graph.transition import Handover
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, dig, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_METRICS_APIS = {"External": "external.", "Pods": "custom.", "Object": "custom.", "Resource": ""}
_NODE_ADDRESS = ("status.hostIP", "status.hostIPs", "spec.nodeName")


@handover_rule(relocates, sees_target)
def fixed_addresses(move: Handover) -> Iterator[Remark]:
    """A cluster IP is valid in one cluster, and whoever wrote it down dials it there."""
    fixed = {
        ref
        for ref, each in move.added.items()
        if move.is_first and ref.kind_key == "Service" and _address(each)
    }
    for _, twin in move.twins:
        spec = dig(pod_template(twin), "spec", default={})
        dialled = {
            *dig(spec, "dnsConfig", "nameservers", default=()),
            *(dig(each, "ip") for each in spec.get("hostAliases") or ()),
            *(each.name for each in mentions(twin, move.target.find) if each.namespace == BY_IP),
        }
        for service in move.source.state.of("Service") if dialled and move.source.state else ():
            if _address(service) in dialled and _address(move.target.find(ref_of(service))) != _address(
                service
            ):
                fixed.add(ref_of(service))
    if fixed:
        text = (
            f"{move.ref} relies on the cluster IP of {sorted_list(fixed)} on {move.source.name}. "
            "Will it, and whoever dials that address, work after the move?"
        )
        yield Remark("unknown", "fixed-address", text, sorted_list(fixed, most=1000))


@handover_rule(relocates, sees_target)
def node_agents(move: Handover) -> Iterator[Remark]:
    source, target = move.source.state, move.target.state
    specs = (dig(pod_template(twin), "spec", default={}) for _, twin in move.twins)
    if source and target and any(map(reads_node_address, specs)):
        theirs = _agents(target)
        if missing := sorted_list(name for port, name in _agents(source).items() if port not in theirs):
            text = f"{move.ref} is given its node's address, and {target.name} has no agent like {missing}."
            yield Remark("unknown", "node-agent", f"{text} Does it do without?", missing)


@handover_rule(relocates, sees_target)
def autoscaler_has_metrics(move: Handover) -> Iterator[Remark]:
    source, target = move.source.state, move.target.state
    for ref, autoscaler in move.added.items() if move.is_first else ():
        if ref.kind == "HorizontalPodAutoscaler" and source and target:
            types = [dig(each, "type") for each in dig(autoscaler, "spec", "metrics", default=())] or [
                "Resource"
            ]
            groups = {f"{_METRICS_APIS.get(each, '')}metrics.k8s.io" for each in types}
            if missing := sorted_list(
                each for each in groups if _serves(source, each) and not _serves(target, each)
            ):
                text = (
                    f"{ref} needs the API {missing}, which {target.name} does not serve. May it stop scaling?"
                )
                yield Remark("unknown", "cannot-scale", text, f"{ref} {missing}")


@handover_rule(relocates, sees_target)
def borrowed_account(move: Handover) -> Iterator[Remark]:
    """The target's account of that name is not one made for this workload, if others run as it."""
    source, target = move.source.state, move.target.state
    for part, twin in move.twins if source and target and source.has_digests and target.has_digests else ():
        account = account_of(twin)
        ours, theirs = move.source.find(account_of(part)), move.target.find(account)
        if not ours or not theirs or account in move.added:
            continue
        places = {f"annotations.{key}" for key in IDENTITIES}
        differs = any(
            digests_of(ours).get(place) not in (None, digests_of(theirs).get(place))
            for place in places & digests_of(theirs).keys()
        )
        referrers = move.target.referrers(account) if differs else ()
        if users := {each.ref for each in referrers if pod_template(each.manifest)} - move.coming:
            text = f"On {move.target.name}, {account} has the cloud identity of {sorted_list(users)}."
            key = f"{account} {sorted(users)}"
            yield Remark("unknown", "other-identity", f"{text} Is that right for {move.ref}?", key)


def _address(service: Manifest | None) -> str:
    address = str(dig(service, "spec", "clusterIP", default=""))
    return "" if address == "None" else address


def _agents(state: ClusterState) -> dict[int, str]:
    """DaemonSets by the ports that they open on each node. Those of the system differ between providers."""
    agents = (each for each in state.of("DaemonSet") if ref_of(each).namespace != "kube-system")
    return {
        port: str(ref_of(each))
        for each in agents
        for _, _, port in host_ports(dig(pod_template(each), "spec", default={}))
    }


def _serves(state: ClusterState, group: str) -> bool:
    is_registered = any(ref_of(each).name.partition(".")[2] == group for each in state.of("APIService"))
    return is_registered or any(api.startswith(f"{group}/") for api in state.apis or ())


def reads_node_address(spec: Manifest) -> bool:
    variables = (variable for each in containers_of(spec) for variable in each.get("env") or ())
    return any(dig(each, "valueFrom", "fieldRef", "fieldPath") in _NODE_ADDRESS for each in variables)
