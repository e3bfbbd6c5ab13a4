import subprocess

from tests.builders.clusters import deployment, manifest, namespace, node


def test_pods_are_bound_and_a_reset_leaves_nothing(control_plane):
    for _ in range(2):
        control_plane.install_crd("example.com/v1", "Widget")
        widget = manifest("example.com/v1", "Widget", "one", status={"phase": "Done"})
        control_plane.apply(node("a", cpu=2), namespace(), deployment("web", replicas=3, cpu=1), widget)
        control_plane.mark_ready()
        assert control_plane.get("Deployment", "shop", "web")["status"]["readyReplicas"] == 2
        assert control_plane.get("Widget", "shop", "one")["status"] == {"phase": "Done"}

        control_plane.reset()

        for kind in ("Node", "Pod", "Deployment", "CustomResourceDefinition"):
            assert control_plane.list(kind) == []
        assert control_plane.get("Namespace", "", "shop") is None


def test_the_reader_can_list_but_not_write(control_plane):
    def can(verb):
        command = ["kubectl", "--kubeconfig", control_plane.kubeconfig, "--cache-dir", control_plane.folder]
        return subprocess.run([*command, "auth", "can-i", verb, "pods"], capture_output=True).returncode == 0

    assert [verb for verb in ("get", "list", "watch", "create", "delete") if can(verb)] == ["get", "list"]
