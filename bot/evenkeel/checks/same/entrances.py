"""How two copies of a route or a Service may differ: in their addresses, and not in what they let through."""

import re

from evenkeel.checks.rule import Remarks, ask
from evenkeel.checks.serving.guarded import RESERVED_ADDRESS, class_of, other_listening
from evenkeel.checks.works.marks import is_instruction
from evenkeel.graph.cluster import Graph
from evenkeel.graph.cluster_names import replace_names
from evenkeel.graph.differences import Difference
from evenkeel.graph.references import is_route
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, ref_of, values_at
from evenkeel.model.wording import sorted_list

# Each cluster has its own hosts, certificates and DNS records.
_OWN_FIELDS = {
    *("host", "hosts", "hostnames", "fqdn", "sniHosts", "authority", "gateways", "entryPoints"),
    *("secretName", "certResolver", "domains", "certificate", "key", "caCertificate"),
}
_OWN_ANNOTATIONS = re.compile(
    rf"cert|tls-acme|^external-dns|ingress\.class$|canary|{RESERVED_ADDRESS.pattern}", re.IGNORECASE
)
_HOST_MATCHER = re.compile(r"Host\w*\([^)]*\)(?: *\|\| *Host\w*\([^)]*\))*")


def by_path(manifest: Manifest) -> Manifest:
    """An Ingress as its paths and its use of TLS. Their order and their hosts make no difference to pods."""
    if manifest.get("kind") != "Ingress":
        return manifest
    paths = {
        str(dig(each, "path", default="/")): each for each in values_at(manifest, "spec.rules.http.paths")
    }
    return {"paths": paths, "tls": bool(dig(manifest, "spec", "tls")) or None}


def changes_routing(one: Difference) -> bool:
    """Traefik has a rule's hosts and its paths in one text."""
    was, now = (_HOST_MATCHER.sub("", str(each)) for each in (one.before, one.after))
    gains_tls = "tls" in one.path and one.before is None
    return _OWN_FIELDS.isdisjoint(one.path) and was != now and not gains_tls


def annotated_alike(
    move: Handover, ours: Manifest, theirs: Manifest, spellings: list[dict[str, str]]
) -> Remarks:
    """Many annotations have a value of their own in each cluster, so most count only where one lacks them."""
    ref, twin, was, now = ref_of(ours), ref_of(theirs), annotations_of(ours), annotations_of(theirs)
    marks = {key: str(each) for key, each in (was | now).items() if not _OWN_ANNOTATIONS.search(key)}
    is_called = is_route(ref) or ref.kind in ("Service", "Gateway")
    instructions = {
        key for key, each in marks.items() if is_called and is_instruction(move.source, key, each)
    }
    other = (other_listening(ours, theirs) & marks.keys()) | (instructions & (was.keys() ^ now.keys()))
    if keys := sorted_list(
        key for key in other if all(replace_names(was.get(key), each) != now.get(key) for each in spellings)
    ):
        text = f"{twin} on {move.target.name} differs in {keys}, and so in who may call or what answers."
        yield ask("copies-differ", f"{text} May it take over as it is?", f"{ref} {keys}")
    # Another controller ignores them, those for a login too.
    old, new = _controller_of(move.source, ours), _controller_of(move.target, theirs)
    if old and new and old != new and (keys := sorted_list(instructions - other)):
        text = f"On {move.target.name}, {new} would serve {twin} in place of {old}."
        yield ask("copies-differ", f"{text} Does it act on {keys}?", f"{ref} {new} {keys}")


def _controller_of(graph: Graph, route: Manifest) -> object:
    return dig(graph.find(Ref("IngressClass", "", class_of(graph, route))), "spec", "controller")
