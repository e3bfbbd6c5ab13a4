"""Whether the target's API server takes the objects: its webhooks, version and address families."""

import re
from collections.abc import Iterator

from evenkeel.apiserver.policies import AdmissionRequest, is_matched
from evenkeel.apiserver.server import ApiServer, made_by
from evenkeel.checks.rule import handover_rule, relocates, sees_target
from evenkeel.graph.addresses import Address
from evenkeel.graph.references import fields_of
from evenkeel.graph.transition import Handover
from evenkeel.model.objects import Manifest, dig, pod_template, ref_of
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import sorted_list

_WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_SIDECAR = "initContainers.restartPolicy"
_SINCE = {
    "timeZone": 25,
    "podFailurePolicy": 26,
    **dict.fromkeys(("minDomains", "matchLabelKeys", "unhealthyPodEvictionPolicy"), 27),
    **dict.fromkeys((_SIDECAR, "backoffLimitPerIndex"), 29),
    **dict.fromkeys(("appArmorProfile", "sleep"), 30),
    **dict.fromkeys(("mismatchLabelKeys", "trafficDistribution", "successPolicy"), 31),
    **dict.fromkeys(("hostUsers", "resizePolicy", "supplementalGroupsPolicy"), 33),
}
"""The minor version from which each field is on by default. An older server drops or refuses it."""


@handover_rule(relocates, sees_target)
def webhooks_answer(move: Handover) -> Iterator[Remark]:
    """One that cannot be reached refuses all that it is asked about, unless it is told to ignore failures."""
    state = move.target.state
    if state is None or not move.is_first or move.has_arrived:
        return
    hooks = (
        hook for kind in _WEBHOOK_KINDS for each in state.of(kind) for hook in each.get("webhooks") or ()
    )
    if names := sorted_list(
        hook.get("name") for hook in hooks if _is_dead(move, hook) and _is_asked(move, hook)
    ):
        text = f"On {state.name}, nothing serves the webhook {names}, which then refuses {move.ref}."
        yield Remark("unknown", "webhook", f"{text} Will it be back in time?", f"{names} down")


@handover_rule(relocates, sees_target)
def fields_are_known(move: Handover) -> Iterator[Remark]:
    source, target = (
        _minor(side.state.version if side.state else None) for side in (move.source, move.target)
    )
    if not target or (source and source <= target):
        return
    used = {field for each in _arriving(move) if not ref_of(each).group for field in _fields(each)}
    if names := sorted_list(field for field in used if _SINCE.get(field, 0) > target):
        text = f"{move.ref} uses {names}, which Kubernetes 1.{target} on {move.target.name} does not have."
        yield Remark("unknown", "api", f"{text} Will it work without?", names)


@handover_rule(relocates, sees_target)
def address_families(move: Handover) -> Iterator[Remark]:
    """The families of a cluster's Services show which it has."""
    state = move.target.state
    services = (each for ref, each in move.added.items() if move.is_first and ref.kind_key == "Service")
    if state and (needed := {family for each in services for family in _families(each)}):
        served = {family for each in state.of("Service") for family in _families(each)}
        if served and (names := sorted_list(needed - served)):
            text = f"A Service of {move.ref} needs {names}, and none on {state.name} has such an address."
            yield Remark("unknown", "api", f"{text} Does that cluster offer them?", names)


def _families(service: Manifest) -> list[str]:
    is_dual = dig(service, "spec", "ipFamilyPolicy") == "RequireDualStack"
    return ["IPv4", "IPv6"] if is_dual else list(dig(service, "spec", "ipFamilies", default=()))


def _arriving(move: Handover) -> list[Manifest]:
    return [*(twin for _, twin in move.twins), *(move.added.values() if move.is_first else ())]


def _is_dead(move: Handover, hook: Manifest) -> bool:
    state, named = move.target.state, dig(hook, "clientConfig", "service")
    if not state or not named or hook.get("failurePolicy") == "Ignore":
        return False
    if service := move.target.service(Address(str(dig(named, "namespace")), str(dig(named, "name")))):
        is_seen = not state.assumed_empty("Deployment") and "Deployment" not in state.unreadable
        has_pods = is_seen and dig(service, "spec", "selector")
        return bool(has_pods) and (
            not move.target.serving(service) or move.target.is_down(service, move.coming)
        )
    return "Service" not in state.unreadable and not state.assumed_empty("Service")


def _is_asked(move: Handover, hook: Manifest) -> bool:
    server = ApiServer(move.target)
    objects = [each for arriving in _arriving(move) for each in (arriving, *made_by(server, arriving))]
    requests = (AdmissionRequest(None, each) for each in objects if hook.get("rules"))
    return any(is_matched(server, each, hook) is not False for each in requests)


def _minor(version: str | None) -> int:
    return int(found[1]) if (found := re.match(r"v?1\.(\d{1,3})", version or "")) else 0


def _fields(manifest: Manifest) -> Iterator[str]:
    if manifest.get("kind") != "HelmRelease":
        yield from (str(key) for key, _ in fields_of(manifest.get("spec")))
    starters = dig(pod_template(manifest), "spec", "initContainers", default=())
    yield from (_SIDECAR for each in starters if dig(each, "restartPolicy"))
