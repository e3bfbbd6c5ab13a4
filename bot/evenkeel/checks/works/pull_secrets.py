"""Whether the target can pull the images. A ServiceAccount's pull secret is often set in the cluster only."""

import re
from collections.abc import Iterator

from evenkeel.checks.rule import handover_rule, relocates, sees_target
from evenkeel.graph.cluster import Graph
from evenkeel.graph.ownership import pods_of
from evenkeel.graph.pods import account_of, containers_of
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, Ref, dig, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_LOCAL_REGISTRY = re.compile(r"(?:localhost|127\.[\d.]+|[^/:]+\.svc(?:\.[^/:]+)?)(?::\d+)?/")


@handover_rule(relocates, sees_target)
def images_can_be_pulled(move: Handover) -> Iterator[Remark]:
    source, target = move.source.state, move.target.state
    for part, twin in move.twins if source and target and not move.has_arrived else ():
        if not pod_template(twin) or _names(dig(pod_template(twin), "spec")):
            continue
        assert source and target
        pods = pods_of(source, part)
        ours = _of_account(move.source, account_of(part)).union(*(_names(pod["spec"]) for pod in pods[:1]))
        account = account_of(twin)
        theirs = {Ref("Secret", account.namespace, name) for name in _of_account(move.target, account)}
        can_tell = "Secret" not in target.unreadable
        if ours and not any(
            move.target.find(each) or move.target.producer_of(each) or not can_tell for each in theirs
        ):
            yield Remark(
                "unknown",
                "pull-secret",
                f"On {source.name}, {ref_of(part)} pulls its images with the Secret {sorted_list(ours)}. "
                f"On {target.name}, {account} gives it none that exists. Can the nodes there pull without?",
                sorted_list(ours),
            )


@handover_rule(relocates, sees_target)
def registry_is_shared(move: Handover) -> Iterator[Remark]:
    for _, twin in move.twins if not move.has_arrived else ():
        containers = containers_of(dig(pod_template(twin), "spec", default={}))
        if local := sorted_list(each.get("image") for each in containers if _is_local(each)):
            text = f"{local} comes from inside the cluster. Does {move.target.name} have it?"
            yield Remark("unknown", "local-image", text, local)


def _is_local(container: Manifest) -> bool:
    return container.get("imagePullPolicy") == "Never" or bool(
        _LOCAL_REGISTRY.match(str(container.get("image")))
    )


def _of_account(objects: Graph, account: Ref) -> set[str]:
    return {name for each in objects.versions(account) for name in _names(each)}


def _names(holder: object) -> set[str]:
    """OpenShift makes a `-dockercfg-` Secret for every account, on every cluster."""
    names = (str(dig(each, "name")) for each in dig(holder, "imagePullSecrets", default=()))
    return {name for name in names if "-dockercfg-" not in name}
