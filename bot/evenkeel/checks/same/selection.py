"""Custom resources that pick the workload by its labels or its namespace, on one of the two clusters only.

What they do is not known: one may give it an address or an exception, another may deny it or scale it down.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evenkeel.checks.accepted.admission_policies import is_admission_rule
from evenkeel.checks.rule import crosses, handover_rule, sees_source, sees_target
from evenkeel.graph.cluster import Graph
from evenkeel.graph.dependencies import Reach, scope_of
from evenkeel.graph.pods import pod_labels
from evenkeel.graph.references import pod_selector
from evenkeel.graph.transition import Handover
from evenkeel.model.cache import cached
from evenkeel.model.cluster import ClusterState
from evenkeel.model.objects import Manifest, Ref, dig, labels_of, ref_of
from evenkeel.model.selectors import matches
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

# These only watch, or deliver, or are followed by the rules on needs and on network policies.
_ASKED_ELSEWHERE = re.compile(
    r"^\w*(?:Monitor|Monitoring|Scrape|Probe|Dashboard|Gateway|SecretStore|ExternalSecret|ClusterwideNetworkPolicy"
    r"|AdminNetworkPolicy)\.|(?:fluxcd\.io|argoproj\.io|elotl\.co|open-cluster-management\.io|karpenter\.sh)$"
)
_ANYWHERE = ""


@handover_rule(crosses, sees_source, sees_target)
def selected_alike(move: Handover) -> Iterator[Remark]:
    along = [labels_of(each) for each in move.added.values() if move.is_first]
    for part, twin in move.twins:
        ours, theirs = _selecting(move.source, part, along), _selecting(move.target, twin, along)
        staying = [ref for ref, each in ours.items() if move.source.stays(ref, each)]
        if behind := _without_like(staying, theirs):
            text = (
                f"{sorted_list(behind)} applies to {ref_of(part)} on {move.source.name} and does not follow "
                f"it, and {move.target.name} has nothing like it. Can both do without?"
            )
            yield Remark("unknown", "left-behind", text, sorted_list(behind, most=1000))
        if not move.has_arrived and (new := _without_like([*theirs.keys() - move.added.keys()], ours)):
            text = (
                f"On {move.target.name}, unlike on {move.source.name}, {sorted_list(new)} would apply to "
                f"{ref_of(twin)}. Is that meant?"
            )
            yield Remark("unknown", "selector-overlaps", text, sorted_list(new, most=1000))


def _without_like(refs: Sequence[Ref], others: Mapping[Ref, Manifest]) -> list[Ref]:
    kinds = {each.kind_key for each in others}
    return [each for each in refs if each.kind_key not in kinds]


def _selecting(objects: Graph, workload: Manifest, along: list[dict[str, str]]) -> dict[Ref, Manifest]:
    home = ref_of(workload).namespace
    candidates = [
        each
        for index in objects.catalogs
        for place in (home, _ANYWHERE)
        for each in _scoped(index.objects).get(place, ())
    ]
    if not candidates:
        return {}
    namespace = objects.namespace_labels(home)
    labelled = [pod_labels(workload) | {"io.kubernetes.pod.namespace": home}, labels_of(workload), *along]
    found = {}
    for manifest, (selectors, namespace_selectors) in candidates:
        # Outside a namespace, a selector that does not say so may still be for namespaces.
        subjects = labelled if dig(manifest, "metadata", "namespace") else [*labelled, namespace]
        if (not selectors or any(matches(each, own) for each in selectors for own in subjects)) and (
            not namespace_selectors or any(matches(each, namespace) for each in namespace_selectors)
        ):
            found[ref_of(manifest)] = manifest
    return found


@cached
def _scoped(objects: ClusterState) -> dict[str, list[tuple[Manifest, Reach]]]:
    """By the namespace that they are confined to."""
    index = defaultdict(list)
    for key in (key for key in objects.objects if "." in key and not _ASKED_ELSEWHERE.search(key)):
        for manifest in objects.of(key):
            ref, scope = ref_of(manifest), scope_of(manifest)
            home = dig(manifest, "metadata", "namespace", default=_ANYWHERE)
            if any(scope) and not is_admission_rule(key) and not (home and pod_selector(ref, manifest)):
                index[_ANYWHERE if scope.namespace_selectors else home].append((manifest, scope))
    return dict(index)
