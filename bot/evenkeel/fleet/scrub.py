"""Takes what may be a credential out of an object that was read, before it is kept or saved.

Guessing which text is secret would miss some. So free text is dropped, and all that stays of an environment
value, a command line or a ConfigMap's entry is the names of the cluster's Services that it mentions.
"""

import re
from collections.abc import Collection
from typing import Any

from evenkeel.fleet.kinds import Kind
from evenkeel.model.addresses import Address, addresses_in, command_line
from evenkeel.model.objects import Manifest, dig, pod_template
from evenkeel.model.resources import containers_of

_TRUSTED_ANNOTATION = re.compile(
    r"(?:[a-z0-9.-]+\.)?(?:evenkeel\.dev|kubernetes\.io|k8s\.io|x-k8s\.io|karpenter\.sh|elotl\.co"
    r"|open-cluster-management\.io|fluxcd\.io|helm\.sh|argoproj\.io|configmanagement\.gke\.io)/"
    r"|openshift\.io/node-selector$"
)
_FREE_TEXT_ANNOTATION = re.compile(
    r"last-applied|change-cause|description|ingress\.kubernetes\.io/|notifications|declared-fields"
    r"|secret|token|passw|key$"
)
_SWITCHES = frozenset({"true", "false", "enabled", "disabled"})
_SCRIPTED = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle")
_VOLUME_OPTIONS = ("volumes.csi.volumeAttributes", "volumes.flexVolume.options", "volumes.gitRepo.repository")


def scrub(manifest: Manifest, kind: Kind, services: Collection[Address]) -> Manifest:
    """Changes `manifest` in place, and returns what is left of it."""
    metadata = manifest["metadata"]
    namespace = metadata.get("namespace") or "default"
    metadata.pop("managedFields", None)
    _scrub_annotations(metadata)
    if kind.names_only:
        return {field: manifest[field] for field in ("apiVersion", "kind", "metadata")}
    for path in kind.omit:
        _omit(manifest, path)
    if kind.name == "ConfigMap":
        for key, text in (manifest.get("data") or {}).items():
            manifest["data"][key] = _services_named(text, key, namespace, services)
        if manifest.get("binaryData"):
            manifest["binaryData"] = dict.fromkeys(manifest["binaryData"], "")
    elif kind.name == "ReplicaSet" and metadata.get("ownerReferences"):
        # Its owner has the template, and old revisions would take most of the memory.
        _omit(manifest, "spec.template")
    elif template := pod_template(manifest):
        _scrub_template(template, namespace, services)
        _scrub_annotations(dig(manifest, "spec", "jobTemplate", "metadata"))
        for claim in dig(manifest, "spec", "volumeClaimTemplates", default=()):
            _scrub_annotations(claim.get("metadata"))
    return manifest


def _scrub_annotations(metadata: Manifest | None) -> None:
    annotations = dig(metadata, "annotations", default={})
    for key, value in annotations.items():
        trusted = _TRUSTED_ANNOTATION.match(key) and not _FREE_TEXT_ANNOTATION.search(key)
        if not trusted and str(value) not in _SWITCHES:
            annotations[key] = ""
    annotations.pop("kubectl.kubernetes.io/last-applied-configuration", None)


def _scrub_template(template: Manifest, namespace: str, services: Collection[Address]) -> None:
    _scrub_annotations(template.get("metadata"))
    for path in _VOLUME_OPTIONS:
        _omit(template["spec"], path)
    for container in containers_of(template["spec"]):
        for variable in container.get("env") or ():
            if "value" in variable:
                name = variable.get("name") or ""
                variable["value"] = _services_named(str(variable["value"]), name, namespace, services)
        named = _services_named(command_line(container), "", namespace, services)
        for field in ("command", "args", *_SCRIPTED):
            container.pop(field, None)
        if named:
            container["args"] = named.split()


def _services_named(text: str, key: str, namespace: str, services: Collection[Address]) -> str:
    return " ".join(sorted(str(found) for found in addresses_in(text, namespace, key) if found in services))


def _omit(value: Any, path: str) -> None:
    """A list on the way stands for each of its items."""
    if isinstance(value, list):
        for item in value:
            _omit(item, path)
    elif isinstance(value, dict):
        key, _, rest = path.partition(".")
        if rest:
            _omit(value.get(key), rest)
        else:
            value.pop(key, None)


def service_addresses(services: Collection[Manifest]) -> frozenset[Address]:
    return frozenset(
        Address(each["metadata"].get("namespace") or "default", each["metadata"]["name"]) for each in services
    )
