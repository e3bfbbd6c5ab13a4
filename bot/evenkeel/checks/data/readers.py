"""New pods may mount the same volume as the old ones, and still not find or not read what is on it."""

import re
from collections.abc import Iterator

from evenkeel.checks.data.stores import stores_by_volume, stores_of
from evenkeel.checks.facts import replaces
from evenkeel.checks.rule import Remarks, ask, handover_rule
from evenkeel.graph.pods import containers_by_name
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, dig, entry_of, pod_spec, values_at
from evenkeel.model.wording import sorted_list

STORE_IMAGE = re.compile(
    r"(?:^|/)(?:redis|valkey|keydb|dragonfly|memcached|hazelcast|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|etcd"
    r"|rabbitmq|nats|kafka|redpanda|activemq|artemis|mosquitto|emqx|nsq|minio|elasticsearch|opensearch)"
    r"(?:-[a-z]+)?(?:[:@]|$)"
)
_POSTGRES = re.compile(r"(?:\bpostg(?:res|resql|is):|[:-]pg)(\d+)")
_VERSION = re.compile(r":v?(\d+)(?:\.(\d+))?[^/:]*(?:@|$)")
_PATH = re.compile(r"(?<![\w./-])/[\w./-]+")


@handover_rule(replaces, lambda move: not entry_of(move.arriving).batch)
def data_stays_readable(move: Handover) -> Remarks:
    """The image of a database also serves as its client, in a job or without the volume."""
    if not any(each.is_needed for each in stores_of(move)):
        return
    volumes, theirs = stores_by_volume(move.source, move.leaving), containers_by_name(move.arriving)
    running = values_at(pod_spec(move.arriving), "containers")
    for old in values_at(pod_spec(move.leaving), "containers"):
        own = (each for each in values_at(old, "volumeMounts") if dig(each, "name") in volumes)
        new = theirs.get(old.get("name"), running[0] if running else {})
        if folders := [f"{str(each.get('mountPath')).rstrip('/')}/" for each in own]:
            faults = (
                *_other_version(old, new),
                *_other_paths(old, new, folders),
                *_other_user(move, old, new),
            )
            for fault in faults:
                text = f"{move.ref} on {move.source.name} {fault}."
                yield ask("data", f"{text} Will it still find and read its data?", fault)


def _other_version(old: Manifest, new: Manifest) -> Iterator[str]:
    """PostgreSQL reads only the files of its own major version. Other stores convert theirs, one way."""
    images = str(old.get("image")), str(new.get("image"))
    was, now = map(_POSTGRES.search, images)
    if was and now:
        if was[1] != now[1]:
            yield f"goes from {was[1]} to {now[1]} of PostgreSQL"
        return
    was, now = (
        _VERSION.search(each.partition("@")[0]) if STORE_IMAGE.search(each) else None for each in images
    )
    if was and now:
        numbers = [
            (int(one), int(other))
            for one, other in zip(was.groups(), now.groups(), strict=True)
            if one and other
        ]
        if [each for _, each in numbers] < [each for each, _ in numbers]:
            yield f"goes back from {images[0]} to {images[1]}"


def _other_paths(old: Manifest, new: Manifest, folders: list[str]) -> Iterator[str]:
    def named(container: Manifest) -> set[str]:
        texts = map(str, values_at(container, "command", "args", "env.value"))
        paths = (f"{each.rstrip('/')}/" for text in texts for each in _PATH.findall(text))
        return {each.rstrip("/") for each in paths if each.startswith(tuple(folders))}

    if lost := sorted_list(named(old) - named(new)):
        yield f"no longer names {lost}, which is on its volume"
    had, has = (set(map(str, values_at(each, "volumeMounts.mountPath"))) for each in (old, new))
    own = (each.get("mountPath") for each in values_at(new, "volumeMounts") if each.get("subPath"))
    if covered := sorted_list(each for each in has.difference(had, own) if each.startswith(tuple(folders))):
        yield f"mounts another volume over {covered}"


def _other_user(move: Handover, old: Manifest, new: Manifest) -> Iterator[str]:
    """With an `fsGroup`, the kubelet gives the pods access to the files."""
    was, now = (
        dig(container, "securityContext", "runAsUser", default=dig(pod, "securityContext", "runAsUser"))
        for container, pod in ((old, pod_spec(move.leaving)), (new, pod_spec(move.arriving)))
    )
    if now and now != was and dig(pod_spec(move.arriving), "securityContext", "fsGroup") is None:
        yield f"would run as the user {now}, without an `fsGroup`"
