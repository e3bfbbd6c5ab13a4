"""Host names: the Services that a workload's settings name, and the records that external-dns publishes.

A name in a setting is a candidate: it is a call only if a Service of that name exists. Addresses that a
program builds at run time, or reads from a Secret, are not found.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from evenkeel.graph.pods import config_sources, containers_of, keys_read_from
from evenkeel.graph.references import hosts_of
from evenkeel.model.objects import Manifest, Ref, annotations_of, dig, pod_spec, ref_of, values_at

BY_IP = "IP"
"""In place of a namespace, for a Service that is dialled by its cluster IP."""
_WORD = re.compile(r"[\w.-]+")
_IP = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_PORT = re.compile(r":(?:\d|\$|\{)")
_HOST_KEY = (
    r"(?:host(?:name)?|addr(?:ess)?|ur[li]|server|endpoint|service|svc|upstream|backend|broker|target)e?s?"
)
_AFTER_HOST_KEY = re.compile(rf"""(?:{_HOST_KEY}|_pass|\s-h)["']?[\s:=>\["'-]+$""")
_AFTER_COMMAND = re.compile(
    r"\b(?:nc|nslookup|dig|ping|curl|wget|getent hosts)(?: -\S+| \d+)* $|data source=$"
)
_NOT_A_HOST_KEY = re.compile(
    r"(?<!host)(?<!host_)name$|(?:user|password|database|schema|type|driver|dialect|engine|mode|role|env"
    r"|environment|namespace|app|component|profile|queue|topic|group|prefix|label|tag|id)s?$|^postgres_db$"
)
_LINK_VARIABLE = re.compile(r"\b([a-z0-9_]{1,63})_service_(?:host|port)\b")
_HOOKS = ("lifecycle.postStart", "lifecycle.preStop")
PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
_HANDLERS = [f"{handler}.exec.command" for handler in (*_HOOKS, *PROBES)]
_VARIABLE = re.compile(r"(?<!\$)\$\(([\w.-]+)\)")
_LONGEST_HOST = 253
_LONGEST_CACHED = 512
# The default of external-dns lost its `alpha` in v0.22. A flag can set any other.
_DNS_PREFIXES = ("external-dns.kubernetes.io/", "external-dns.alpha.kubernetes.io/")
WEIGHT, IDENTIFIER = "aws-weight", "set-identifier"


class Address(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return self.name if self.namespace == BY_IP else f"{self.name}.{self.namespace}.svc"


def addresses_in(text: str, namespace: str, key: str = "") -> frozenset[Address]:
    """The Services that `text`, the value of the setting `key`, may name for a pod in `namespace`."""
    find = _hosts_in_short_text if len(text) <= _LONGEST_CACHED else _hosts_in
    return frozenset(Address(stated or namespace, name) for stated, name in find(text, key))


def _hosts_in(text: str, key: str) -> tuple[tuple[str, str], ...]:
    text = text.lower()
    only_hosts = bool(key) and not _NOT_A_HOST_KEY.search(key.lower()) and len(text.split(maxsplit=1)) == 1
    only_hosts = only_hosts and not any(mark in text for mark in "/={")
    found = {("", name.replace("_", "-")) for name in _LINK_VARIABLE.findall(text)}
    for word in _WORD.finditer(text):
        host, before = word[0].rstrip("."), text[max(0, word.start() - 40) : word.start()]
        if _IP.fullmatch(host):
            found.add((BY_IP, host))
        if "_" in host or not host[:1].isalpha():
            continue
        if "." in host:
            found.update(_qualified(host.split(".")))
        elif (
            only_hosts
            or before.endswith(("//", "@"))
            or _PORT.match(text, word.end())
            or _AFTER_HOST_KEY.search(before)
            or _AFTER_COMMAND.search(before)
        ):
            found.add(("", host))
    return tuple(found)


_hosts_in_short_text = lru_cache(maxsize=16384)(_hosts_in)


def _qualified(labels: list[str]) -> Iterator[tuple[str, str]]:
    if "svc" in labels[2:]:
        end = labels.index("svc", 2)
        # `svc.clusterset.local` is a name that resolves across clusters already.
        if labels[end + 1 : end + 2] != ["clusterset"]:
            yield labels[end - 1], labels[end - 2]
    elif len(labels) <= 3:
        yield labels[-1], labels[-2]
        if len(labels) == 2 and labels[0][-1:].isdigit():  # A StatefulSet's pod, as in `db-0.db`.
            yield "", labels[1]


def cluster_ip(service: Manifest) -> Address | None:
    address = str(dig(service, "spec", "clusterIP"))
    return Address(BY_IP, address) if _IP.fullmatch(address) else None


def command_line(container: Manifest) -> str:
    """The container's command and arguments, with what its hooks and probes run."""
    return " ".join(map(str, values_at(container, "command", "args", *_HANDLERS)))


class Setting(NamedTuple):
    place: str
    """For a remark, which never quotes the text."""
    key: str
    text: str


def settings_of(workload: Manifest, find: Callable[[Ref], Manifest | None]) -> Iterator[Setting]:
    """The text that a workload is configured with: arguments, variables, and the ConfigMaps that it uses."""
    if workload.get("kind") == "HelmRelease":
        yield from _values(dig(workload, "spec", "values"), "values", "")
    for container in containers_of(pod_spec(workload)):
        if ".svc" in (registry := str(container.get("image")).partition("/")[0]):
            yield Setting(f"the image of container {container.get('name')}", "", registry)
        known: dict[str, str] = {}
        for each in container.get("env") or ():
            name, source = str(each.get("name")), dig(each, "valueFrom", "configMapKeyRef")
            if each.get("value"):
                known[name] = _expanded(str(each["value"]), known)
                yield Setting(f"the variable {name}", name, known[name])
            elif dig(each, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
                known[name] = ref_of(workload).namespace
            elif source:
                holder = find(Ref("ConfigMap", ref_of(workload).namespace, str(source.get("name"))))
                known[name] = str(dig(holder, "data", source.get("key")) or f"$({name})")
        if line := command_line(container):
            yield Setting(f"the arguments of container {container.get('name')}", "", _expanded(line, known))
    for ref, source, variable in config_sources(workload):
        only = keys_read_from(source)
        for key, text in dig(find(ref), "data", default={}).items() if ref.kind == "ConfigMap" else ():
            if not only or key in only:
                yield Setting(f"{key} in ConfigMap {ref.name}", variable or key, str(text))


def _expanded(text: str, variables: dict[str, str]) -> str:
    """As the kubelet fills in `$(NAME)`. Values longer than a host name stay out, to bound the result."""

    def value(found: re.Match[str]) -> str:
        known = variables.get(found[1], found[0])
        return known if len(known) <= _LONGEST_HOST else found[0]

    return _VARIABLE.sub(value, text)


def mentions(workload: Manifest, find: Callable[[Ref], Manifest | None]) -> frozenset[Address]:
    """The Services that the workload's settings may name."""
    namespace, settings = ref_of(workload).namespace, settings_of(workload, find)
    return frozenset(address for each in settings for address in addresses_in(each.text, namespace, each.key))


def _values(value: object, path: str, key: str) -> Iterator[Setting]:
    if isinstance(value, dict):
        for name, inner in value.items():
            # In a list of variables, the key that matters is the sibling `name`.
            own_key = value.get("name", name) if name == "value" else name
            yield from _values(inner, f"{path}.{name}", str(own_key))
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, path, key)
    elif isinstance(value, str):
        yield Setting(path, key, value)


class DnsRecord(NamedTuple):
    """As an instance with one prefix sees the object. A record is keyed by its name and its identifier."""

    names: frozenset[str]
    identifier: str
    weight: int | None
    ttl: str


def records_of(manifest: Manifest) -> dict[str, DnsRecord]:
    """The records that external-dns makes of the object's annotations, by the annotations' prefix."""
    annotations = {key: str(value) for key, value in annotations_of(manifest).items()}
    keys = (key for key in annotations if key.startswith(_DNS_PREFIXES) or key.endswith(f"/{IDENTIFIER}"))
    found = {}
    for prefix in sorted({key.rpartition("/")[0] + "/" for key in keys}):
        hosts, identifier, weight, ttl = (
            annotations.get(prefix + each, "") for each in ("hostname", IDENTIFIER, WEIGHT, "ttl")
        )
        names = frozenset(name.strip().rstrip(".") for name in (*hosts_of(manifest), *hosts.split(",")))
        share = int(weight) if identifier and weight.isdecimal() else None
        found[prefix] = DnsRecord(names - {""}, identifier, share, ttl)
    return found
