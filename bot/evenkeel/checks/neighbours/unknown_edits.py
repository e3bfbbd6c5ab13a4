"""Edits on which some controller acts, in a way that evenkeel does not know."""

import re
from operator import itemgetter

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.facts import marks_of
from evenkeel.checks.neighbours.additions import is_for_all
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.checks.same.injection import OPT_IN
from evenkeel.checks.serving.guarded import other_listening
from evenkeel.checks.works.marks import is_instruction, switched_on
from evenkeel.graph.differences import differences
from evenkeel.kinds.table import kind_at
from evenkeel.model.cache import grouped
from evenkeel.model.objects import Manifest, Ref, dig, is_harmless, pod_template
from evenkeel.model.wording import sorted_list

# A container's settings are its author's business, as they are in a Deployment.
_SAFE_FIELDS = re.compile(
    r"(?:image(?:name)?|version|tag|csv|timeout|description)$|containers\[[^]]*]\.(?:args|command|env)\b"
    r"|^(?:metadata|status|spec\.monitoring|spec\.metrics)\b",
    re.IGNORECASE,
)
# These tune or describe, or another rule judges them.
_SAFE_MARKS = re.compile(
    r"time-?out|body-size|buffer|cache|cors|keep-?alive|weight|metrics|scrape|evict|do-not-disrupt"
    r"|(?:version|release|description|display-name|icon|tags|ingress\.class|-default-class)$"
    r"|dns.*/(?:ttl|hostname)$|[/-]log(?:s|ging)?\b|ssl-redirect|topology|exempt"
    r"|^(?:rbac\.authorization|app\.openshift|notifications|link|goldilocks|forecastle|hajimari|gatus)\."
)
_SAFE_TO_ADD = re.compile(r"cert-manager\.io/|tls-acme$")


@cluster_rule()
def custom_fields_are_known(cluster: ChangedCluster) -> Impacts:
    """Only its operator knows what a field of a custom resource does to pods, data or a cloud resource."""
    edited = ((ref, _unknown_fields(cluster, ref)) for ref in sorted(cluster.modified))
    for fields, some in grouped(edited, itemgetter(1)).items():
        if fields and (refs := [ref for ref, _ in some]):
            what = f"{sorted_list(fields)} of {sorted_list(refs, most=3)}"
            text = f"On {cluster.name}, the edit changes {what}."
            text += " Only its operator knows what follows. Are pods, data and outside resources safe?"
            yield Impact(refs[0], ask("unknown-edit", text, f"{refs} {fields}"))


def _unknown_fields(cluster: ChangedCluster, ref: Ref) -> tuple[str, ...]:
    kind, (old, new) = kind_at(ref.kind_key), cluster.modified[ref]
    has_own_rules = kind.pod_template or kind.sync or kind.guards or kind.routes or kind.selects
    harmless = cluster.transition.config.policy.harmless_kinds
    if has_own_rules or is_harmless(ref, harmless) or is_for_all(ref, new):
        return ()
    return tuple(sorted(each.field for each in differences(old, new) if not _SAFE_FIELDS.search(each.field)))


@cluster_rule()
def cluster_wide_kinds_are_known(cluster: ChangedCluster) -> Impacts:
    """One without a namespace may set up every node. Any other is taken to serve only what it names."""
    harmless = cluster.transition.config.policy.harmless_kinds
    if refs := sorted(
        ref
        for ref, new in cluster.in_place.items()
        if ref in cluster.added and not dig(new, "metadata", "namespace") and not kind_at(ref.kind_key).addon
        if not (pod_template(new) or is_harmless(ref, harmless) or is_for_all(ref, new))
    ):
        text = f"On {cluster.name}, the edit adds {sorted_list(refs, most=3)}, which may act on all of it."
        yield Impact(refs[0], ask("unknown-edit", f"{text} Is that safe?", str(refs)))


@cluster_rule()
def marks_are_known(cluster: ChangedCluster) -> Impacts:
    """Namespaces, accounts and scalers have rules of their own."""
    for ref, (old, new) in cluster.modified.items():
        marks = _taken_from_pods(old, new)
        if ref.kind_key not in ("Namespace", "ServiceAccount") and not kind_at(ref.kind_key).scales:
            was, now = marks_of(old), marks_of(new)
            marks |= {key: each for key, each in was.items() if each != now.get(key)}
            marks |= {key: now[key] for key in now.keys() - was.keys() if not _SAFE_TO_ADD.search(key)}
        unknown = (key for key in marks.keys() - other_listening(old, new) if not _SAFE_MARKS.search(key))
        if keys := sorted(key for key in unknown if is_instruction(cluster.graph, key, str(marks[key]))):
            text = f"On {cluster.name}, the edit changes {sorted_list(keys)} of {ref}, on which a controller"
            text += " may act. Will it keep serving, and keep its data?"
            yield Impact(ref, ask("unknown-edit", text, f"{ref} {keys}"))


def _taken_from_pods(old: Manifest, new: Manifest) -> dict[str, str]:
    """What an author gives to pods is meant, like a new variable. `not-injected` asks about sidecars."""
    had, has = (switched_on(pod_template(each) or {}) for each in (old, new))
    return {key: had[key] for key in had.keys() - has.keys() if not OPT_IN.search(key)}
