"""Reads an Application: its cluster, a sync for each source, and whether it deploys and prunes by itself."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evenkeel.delivery.syncs.argocd.fields import KNOWN_FIELDS, sync_options
from evenkeel.delivery.syncs.argocd.sources import SourceBlock, further_files, render_sync, values_sources
from evenkeel.delivery.syncs.sync import Controller, Sync, SyncContext, source_fields
from evenkeel.delivery.this_repo import listed_name, other_revision
from evenkeel.edit.values import FieldPath, value_at
from evenkeel.git.tree import join
from evenkeel.graph.cluster_names import cluster_named, names_of
from evenkeel.model.cache import cached
from evenkeel.model.config import Config
from evenkeel.model.objects import Manifest, Objects, Ref, annotations_of, dig, labels_of
from evenkeel.render.source import Source

KIND = "Application.argoproj.io"
FINALIZER = "resources-finalizer.argocd.argoproj.io"
ARGO_CD = Controller(render_sync, further_files, ("patches", "images", "replicas"), KNOWN_FIELDS)
_SECRET_TYPE = "argocd.argoproj.io/secret-type"
_SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"


@dataclass(frozen=True)
class RegisteredCluster:
    name: str
    server: str | None
    labels: dict[str, str] = field(default_factory=dict)
    cluster: str | None = None
    """Its name in the config."""
    secret: Ref | None = None
    annotations: dict[str, str] = field(default_factory=dict)
    project: str = ""
    namespaces: tuple[str, ...] = ()
    """The only ones that Argo CD may manage there; empty for all."""

    @property
    def is_local(self) -> bool:
        return self.name == IN_CLUSTER.name or self.server == IN_CLUSTER.server


IN_CLUSTER = RegisteredCluster("in-cluster", "https://kubernetes.default.svc")


def read(context: SyncContext, application: Manifest) -> Iterator[Sync]:
    tree, spec = context.tree, dig(application, "spec", default={})
    destination = destination_of(context.config, clusters_in(context), application)
    # Argo CD may know its own cluster by another name.
    is_own = destination.is_local
    if context.host and destination.cluster:
        own_names = names_of(context.config, context.host)
        is_own = destination.cluster == context.host or dig(spec, "destination", "name") in own_names
    is_local = is_own or names_in_cluster(application)
    cluster = context.host if is_local and context.host else destination.cluster
    marks = (annotations_of(application), destination.annotations)
    is_paused = any(str(each.get(_SKIP_RECONCILE)).lower() in ("true", "t", "1") for each in marks)
    paused = "it or its cluster is marked `skip-reconcile`" if is_paused else ""
    automated = dig(spec, "syncPolicy", "automated")
    is_automated = automated is not None and dig(automated, "enabled") is not False
    by_hand = "" if is_automated else "it syncs only by hand"
    empty = "it would be empty, and lacks `automated.allowEmpty: true`"
    for at, written in _source_blocks(application):
        own = SourceBlock(context, application, written)
        if "sources" in at and own.path and not written.get("path"):
            continue  # It only lends its files to the others, as `$values`.
        own = own.overridden()
        block, source, settings = own.fields, own.source(cluster), own.kustomize_settings()
        if "sourceHydrator" in at:
            source = Source(source.path, unread="Argo CD syncs it from a hydrated branch")
        if "components" in settings and dig(block, "kustomize", "ignoreMissingComponents"):
            settings["components"] = [e for e in settings["components"] if tree.exists(join(source.path, e))]
        in_git = [block] * bool(own.path) + values_sources(application, block)
        here = (each for each in in_git if not listed_name(tree, context.config, each.get("repoURL")))
        revisions = (each.get("targetRevision") for each in here)
        pins = {str(each): reason for each in revisions if (reason := other_revision(tree, each))}
        yield Sync(
            ARGO_CD,
            application,
            application,
            source,
            (*at, "path"),
            cluster=cluster,
            is_local=is_local,
            kustomize=settings,
            kustomize_field=(*at, "kustomize"),
            override_files=own.override_files(source.path),
            is_recursive=bool(dig(block, "directory", "recurse")),
            options=block,
            pins=tuple(pins),
            held=paused or max(pins.values(), default="") or by_hand,
            keeps_removed=_option(application, "Prune")
            if is_automated and dig(automated, "prune")
            else "it does not have `automated.prune: true`",
            keeps_if_emptied="" if dig(automated, "allowEmpty") else empty,
            keeps_if_deleted=paused or _keeps_if_deleted(application),
        )


@cached
def clusters_in(context: SyncContext) -> list[RegisteredCluster]:
    return registered_clusters(context.config, context.objects, context.root)


def _source_blocks(application: Manifest) -> list[tuple[FieldPath, Any]]:
    """Each source with its place in the Application."""
    dry = ("spec", "sourceHydrator", "drySource")
    spec = dig(application, "spec", default={})
    places = source_fields(application) if spec.get("source") or spec.get("sources") else []
    return [(at, value_at(application, at)) for at in ([dry] if dig(application, *dry) else places)]


def _option(application: Manifest, verb: str) -> str:
    """The sync option, if any, that stops it from pruning or deleting."""
    stopping = (f"{verb}=false", f"{verb}=confirm", *["PrunePropagationPolicy=orphan"] * (verb == "Prune"))
    found = [each for each in sync_options(application) if each in stopping]
    return f"it has the sync option `{found[0]}`" if found else ""


def _keeps_if_deleted(application: Manifest) -> str:
    cascading = (FINALIZER, f"{FINALIZER}/foreground", f"{FINALIZER}/background")
    if any(each in cascading for each in dig(application, "metadata", "finalizers", default=())):
        return _option(application, "Delete")
    return f"it lacks the finalizer `{FINALIZER}`"


def registered_clusters(config: Config, context: Objects, root: str = "") -> list[RegisteredCluster]:
    """From the cluster Secrets in the repo, and from the config for clusters that have none there.

    Where `management` holds several Argo CDs, `root` is the folder of one.
    """
    found = [
        _from_secret(config, ref, secret)
        for ref, secret in context.items()
        if ref.kind_key == "Secret" and labels_of(secret).get(_SECRET_TYPE) == "cluster"
    ]
    known, spellings = {each.cluster for each in found}, {root, root.replace(":/", ":")}
    return found + [
        RegisteredCluster(name, own.server, {_SECRET_TYPE: "cluster"} | own.labels, name)
        for name, own in config.clusters.items()
        if name not in known and (not root or not own.management or not spellings.isdisjoint(own.management))
    ]


def destination_of(
    config: Config, clusters: list[RegisteredCluster], application: Manifest
) -> RegisteredCluster:
    name, server = (dig(application, "spec", "destination", key) for key in ("name", "server"))
    cluster = cluster_named(config, name) or _served_at(config, server)
    # Argo CD's own cluster goes by either.
    if not cluster and names_in_cluster(application):
        cluster = cluster_named(config, IN_CLUSTER.name) or _served_at(config, IN_CLUSTER.server)
    for each in clusters:
        is_named = name == each.name or (server and server in (each.server, each.name))
        if each.cluster == cluster if cluster else is_named:
            return each
    return RegisteredCluster(str(name or ""), server, cluster=cluster)


def _from_secret(config: Config, ref: Ref, secret: Manifest) -> RegisteredCluster:
    name, server = _field(secret, "name") or ref.name, _field(secret, "server")
    return RegisteredCluster(
        name,
        server,
        labels_of(secret),
        cluster_named(config, name) or _served_at(config, server),
        ref,
        annotations_of(secret),
        _field(secret, "project") or "",
        tuple((_field(secret, "namespaces") or "").replace(",", " ").split()),
    )


def _served_at(config: Config, server: object) -> str | None:
    address = str(server).rstrip("/")
    same = (name for name, own in config.clusters.items() if own.server and own.server.rstrip("/") == address)
    return next(same, None)


def _field(secret: Manifest, key: str) -> str | None:
    with suppress(ValueError):
        encoded = str(dig(secret, "data", key, default=""))
        return str(dig(secret, "stringData", key) or base64.b64decode(encoded).decode()) or None
    return None


def names_in_cluster(application: Manifest) -> bool:
    name, server = (dig(application, "spec", "destination", key) for key in ("name", "server"))
    return (name or server) in (IN_CLUSTER.name, IN_CLUSTER.server)
