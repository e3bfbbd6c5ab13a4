"""Pod Security admission: the level that the target's namespace enforces, at the version that it names."""

import re
from collections.abc import Iterator

from evenkeel.checks.rule import host_rule, starts
from evenkeel.checks.scheduler.context import HostContext
from evenkeel.graph.pods import containers_of
from evenkeel.model.objects import Manifest, annotations_of, dig, pod_template
from evenkeel.model.verdict import Remark
from evenkeel.model.wording import listed

ENFORCE = "pod-security.kubernetes.io/enforce"
NEWEST = 34
CONFINED = ("RuntimeDefault", "Localhost")
CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
# Each with the minor version from which it is allowed.
SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    **{
        f"net.ipv4.{name}": since
        for since, names in {
            0: "ip_local_port_range tcp_syncookies ping_group_range ip_unprivileged_port_start",
            27: "ip_local_reserved_ports",
            29: "tcp_keepalive_time tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_probes",
            32: "tcp_rmem tcp_wmem",
        }.items()
        for name in names.split()
    },
}
SELINUX_TYPES = {
    "": 0,
    "container_t": 0,
    "container_init_t": 0,
    "container_kvm_t": 0,
    "container_engine_t": 31,
}
RESTRICTED_VOLUMES = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
}


@host_rule(starts)
def meets_pod_security(context: HostContext) -> Iterator[Remark]:
    for pods in context.pods:
        if (level := pods.namespace_labels.get(ENFORCE, "privileged")) == "privileged":
            continue
        pinned = re.fullmatch(r"v1\.([0-9]{1,4})", pods.namespace_labels.get(f"{ENFORCE}-version", ""))
        version = min(int(pinned[1]), NEWEST) if pinned else NEWEST
        checks = _baseline(pods.spec, annotations_of(pod_template(pods.manifest) or {}), version)
        if level != "baseline":
            checks |= _restricted(pods.spec, version)
        if fixes := [fix for fix, is_needed in checks.items() if is_needed]:
            yield Remark(
                "red",
                "pod-security",
                f"Namespace {pods.namespace} on {context.target.name} enforces Pod Security {level}, "
                f"which refuses the pods of {pods.workload}. To pass, {listed(fixes, most=12)}.",
            )


def _baseline(spec: Manifest, annotations: dict[str, str], version: int) -> dict[str, object]:
    containers = containers_of(spec)
    contexts = [holder.get("securityContext") or {} for holder in (spec, *containers)]
    ports = [port for container in containers for port in container.get("ports") or ()]
    handlers = [
        dig(each, f"{kind}Probe") for each in containers for kind in ("liveness", "readiness", "startup")
    ]
    handlers += [dig(each, "lifecycle", hook) for each in containers for hook in ("postStart", "preStop")]
    profiles = [
        str(value) for key, value in annotations.items() if key.startswith("container.apparmor.security.")
    ]
    return {
        "drop hostNetwork, hostPID and hostIPC": any(
            spec.get(f"host{part}") for part in ("Network", "PID", "IPC")
        ),
        "drop hostPath volumes": any(dig(each, "hostPath") is not None for each in spec.get("volumes") or ()),
        "drop host ports": any(port.get("hostPort") for port in ports),
        "drop privileged": any(each.get("privileged") for each in contexts),
        "drop hostProcess": any(dig(each, "windowsOptions", "hostProcess") for each in contexts),
        "add only default capabilities": _added(contexts) - CAPABILITIES,
        "use the default procMount": any(
            dig(each, "procMount", default="Default") != "Default" for each in contexts
        ),
        "use a confined seccomp profile": any(_is_unconfined(each, "seccompProfile") for each in contexts),
        "use a confined AppArmor profile": any(_is_unconfined(each, "appArmorProfile") for each in contexts)
        or any(not re.fullmatch(r"|runtime/default|localhost/.*", profile) for profile in profiles),
        "use default SELinux options": any(
            dig(options, "user")
            or dig(options, "role")
            or SELINUX_TYPES.get(str(dig(options, "type", default="")), NEWEST + 1) > version
            for options in (each.get("seLinuxOptions") for each in contexts)
        ),
        "set only safe sysctls": any(
            SYSCTLS.get(each.get("name"), NEWEST + 1) > version for each in contexts[0].get("sysctls") or ()
        ),
        "drop the host from probes and hooks": version >= 34
        and any(dig(handler, kind, "host") for handler in handlers for kind in ("httpGet", "tcpSocket")),
    }


def _restricted(spec: Manifest, version: int) -> dict[str, object]:
    pod = spec.get("securityContext") or {}
    contexts = [container.get("securityContext") or {} for container in containers_of(spec)]
    is_linux = version < 25 or dig(spec, "os", "name") != "windows"
    kinds = {kind for volume in spec.get("volumes") or () for kind in volume if volume[kind] is not None}
    return {
        "use only restricted volume types": kinds - RESTRICTED_VOLUMES,
        "set runAsNonRoot: true": pod.get("runAsNonRoot") is False
        or not all(dig(each, "runAsNonRoot", default=pod.get("runAsNonRoot")) for each in contexts),
        "drop runAsUser: 0": version >= 23 and any(each.get("runAsUser") == 0 for each in (pod, *contexts)),
        "set allowPrivilegeEscalation: false": is_linux
        and version >= 8
        and any(each.get("allowPrivilegeEscalation") is not False for each in contexts),
        "set a seccompProfile": is_linux
        and version >= 19
        and not all(each.get("seccompProfile") or pod.get("seccompProfile") for each in contexts),
        "drop ALL capabilities, adding only NET_BIND_SERVICE": is_linux
        and version >= 22
        and (
            _added(contexts) - {"NET_BIND_SERVICE"}
            or any("ALL" not in dig(each, "capabilities", "drop", default=()) for each in contexts)
        ),
    }


def _added(contexts: list[Manifest]) -> set[str]:
    return {name for each in contexts for name in dig(each, "capabilities", "add", default=())}


def _is_unconfined(context: Manifest, profile: str) -> bool:
    return dig(context, profile, "type", default=CONFINED[0]) not in CONFINED
