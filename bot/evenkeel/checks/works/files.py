"""Files in a ConfigMap or Secret that the API server takes, and their reader will not."""

import re

from evenkeel.checks.cluster import ChangedCluster, Impact
from evenkeel.checks.rule import Impacts, ask, cluster_rule
from evenkeel.checks.works.needs import known_keys
from evenkeel.graph.pairing import stem
from evenkeel.graph.references import named
from evenkeel.model.documents import parse_json, parse_yaml
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Manifest, dig, values_at
from evenkeel.model.wording import sorted_list

_PLACEHOLDER = re.compile(r"\$[{(]|\{[{%]")


@cluster_rule()
def files_still_parse(cluster: ChangedCluster) -> Impacts:
    """A template is not valid until it is filled in, so a file counts only if it was, and is none now."""
    regenerated = {stem(ref): each for ref, each in cluster.removed.items() if ref.kind_key == "ConfigMap"}
    for ref, new in cluster.written.items():
        old = cluster.modified[ref][0] if ref in cluster.modified else regenerated.get(stem(ref), {})
        was, now = (dig(each, "data", default={}) for each in (old, new))
        shared = was.keys() & now.keys() if ref.kind_key == "ConfigMap" else ()
        edited = (key for key in shared if was[key] != now[key] and not _PLACEHOLDER.search(str(now[key])))
        if keys := sorted_list(key for key in edited if not _parses(new, key) and _parses(old, key)):
            text = f"On {cluster.name}, {keys} in {ref} no longer parses. Can its reader take it?"
            yield Impact(ref, ask("bad-file", text, f"{stem(ref)} {keys}"))


def _parses(config_map: Manifest, key: str) -> bool:
    text = str(config_map["data"][key])
    try:
        if key.endswith(".json"):
            parse_json(text, key)
        elif key.endswith((".yaml", ".yml")):
            parse_yaml(text, key)
    except BadInput:
        return False
    return True


@cluster_rule()
def certificates_are_whole(cluster: ChangedCluster) -> Impacts:
    """An ingress controller serves its own default certificate in place of one that it cannot read."""
    for ref, (old, new) in cluster.applied.items():
        had, has = (
            set(named(values_at(each, "spec.tls.secretName"), "Secret", ref.namespace)) for each in (old, new)
        )
        for secret in sorted(has - had) if ref.kind_key == "Ingress" else ():
            keys = known_keys(cluster.graph, secret) if not cluster.graph.producer_of(secret) else None
            if keys and (missing := sorted_list({"tls.crt", "tls.key"} - keys)):
                text = (
                    f"On {cluster.name}, {ref} takes its certificate from {secret}, which has no {missing}."
                )
                yield Impact(
                    ref, ask("needs-key", f"{text} Does something write that?", f"{secret} {missing}")
                )
