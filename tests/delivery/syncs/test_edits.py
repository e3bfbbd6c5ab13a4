"""A person's edit that changes what a sync does, and no rendered object. Each has a harmless twin."""

import pytest

from evenkeel.delivery.sync_edits import beyond_renders
from evenkeel.git.tree import Tree
from evenkeel.model.config import Config
from evenkeel.proof.prove import compare
from tests.builders.charts import chart, under
from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, manifest, state
from tests.builders.placements import application, application_set, flux_sync
from tests.builders.repos import as_bytes, git_repo, write_files

URL, OTHER = "https://git.example.com/config.git", "https://git.example.com/other.git"
HUB = {"version": 1, "clusters": {"east": {}}, "management": "fleet", "kustomize": {"remote_bases": False}}
OWN = HUB | {"clusters": {"east": {"overlay": "fleet"}}, "management": []}
CLAIM = manifest("v1", "PersistentVolumeClaim", "data")


def settings(value, name="web", **more):
    return manifest("v1", "ConfigMap", name, data={"a": value}, **more)


WEB = {"apps/web/web.yaml": [CLAIM, settings("1")]}


def found(files, edit, config=HUB, live=()):
    config = Config.model_validate(config).with_states({None: state("hub", list(live))}.get)
    before = Tree.holding({path: as_bytes(each) for path, each in (WEB | files).items()})
    after = before.edited({path: each and as_bytes(each) for path, each in edit.items()})
    diff = compare(before, after, config)
    changes, remarks = beyond_renders(before, after, config, diff.changes)
    return changes, [each.rule for each in (*diff.unread, *remarks)]


def asked(*arguments, **options):
    return found(*arguments, **options)[1]


def argo(name="web", cluster="east", path="apps/web", **more):
    return {"fleet/web.yaml": application(name, path, cluster, **more)}


def source(name, kind="GitRepository", **spec):
    return manifest("source.toolkit.fluxcd.io/v1", kind, name, "flux-system", spec=spec)


def flux(*objects):
    return {"fleet/web.yaml": [source("flux-system", url=URL, ref={"branch": "main"}), *objects]}


def test_diff_asks_about_another_revision(tmp_path):
    root = git_repo(tmp_path, {"evenkeel.yaml": HUB} | WEB | argo(targetRevision="v1.0"))
    write_files(root, argo(targetRevision="v2.0"))
    (question,) = evenkeel("diff", "--repo", root, "-o", "json").json["questions"]
    assert question["rule"] == "revision-changed" and "v2.0 in place of v1.0" in question["text"]


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [("main", "trial", ["revision-changed"]), ("v1.0", "HEAD", ["revision-changed"]), ("HEAD", "main", [])],
)
def test_an_application_follows_another_revision(old, new, rules):
    assert asked(argo(targetRevision=old), argo(targetRevision=new)) == rules


@pytest.mark.parametrize(
    ("kind", "url", "path", "rule"),
    [
        ("GitRepository", URL, "apps/web", "revision-changed"),
        ("GitRepository", OTHER, "deploy", "source-unread"),
        ("OCIRepository", "oci://127.0.0.1:1/web", "./", "source-unread"),
    ],
)
def test_a_flux_source_gets_another_tag(kind, url, path, rule):
    def files(tag, interval="1h"):
        own = source("web", kind, url=url, ref={"tag": tag}, interval=interval)
        return flux(own, flux_sync("web", path, sourceRef={"kind": kind, "name": "web"}))

    assert asked(files("v1"), files("v2"), OWN) == [rule]
    assert asked(files("v1"), files("v1", "2h"), OWN) == []


def folders(name="shop", **spec):
    generator = {"git": {"repoURL": URL, "directories": [{"path": "apps/*"}]}}
    made = application_set(generator, "{{path.basename}}", "{{path}}", "east", **spec)
    return {"fleet/set.yaml": made | {"metadata": made["metadata"] | {"name": name}}}


RENAMED = {"apps/web/web.yaml": None, "apps/shop/web.yaml": WEB["apps/web/web.yaml"]}
PRESERVING = {"syncPolicy": {"preserveResourcesOnDeletion": True}}


@pytest.mark.parametrize(
    ("files", "edit", "rules"),
    [
        (folders(), RENAMED, ["declared-twice"]),
        (folders(), folders("store"), ["declared-twice"]),
        (argo(), argo("shop"), ["declared-twice"]),
        (folders(**PRESERVING), RENAMED, []),
        (argo(finalizers=()), argo("shop"), []),
        (argo(), RENAMED | argo(path="apps/shop"), []),
    ],
)
def test_a_renamed_application_deletes_what_it_deployed(files, edit, rules):
    assert asked(files, edit) == rules


@pytest.mark.parametrize(("prune", "rules"), [(True, ["declared-twice"]), (False, [])])
def test_a_claim_goes_to_another_kustomization(prune, rules):
    syncs = flux(flux_sync("web", "apps/web", prune=prune), flux_sync("db", "apps/db"))
    edit = {"apps/web/web.yaml": settings("1"), "apps/db/claim.yaml": CLAIM}
    assert asked(syncs | {"apps/db/db.yaml": settings("1", "db")}, edit, OWN) == rules


def test_two_syncs_declare_one_object():
    files = argo() | {"fleet/z.yaml": application("z", "apps/z", "east"), "apps/z/z.yaml": settings("1")}
    edit = {"apps/web/web.yaml": [CLAIM, settings("2")]}
    assert asked(files, edit) == ["declared-twice"]
    assert asked(files, edit | {"apps/z/z.yaml": settings("2")}) == []


@pytest.mark.parametrize("cluster", ["https://east.example.com", "in-cluster"])
def test_what_goes_to_a_cluster_outside_the_config(cluster):
    assert asked(argo(cluster=cluster), {"apps/web/web.yaml": settings("1")}) == ["cluster-unlisted"]
    assert asked(argo(cluster=cluster), {"apps/web/README.md": "Hello"}) == []


@pytest.mark.parametrize(("lost", "rules"), [(CLAIM, ["cluster-unlisted"]), (settings("1"), [])])
def test_data_that_is_written_directly_in_the_hubs_folder(lost, rules):
    assert asked(argo() | {"fleet/more.yaml": lost}, {"fleet/more.yaml": None}) == rules


def test_what_the_hub_makes_of_its_own_folders_is_not_asked_about():
    def files(project):
        return {"children/web.yaml": application("web", "apps/web", "east", project=project)}

    roots = [application(name, name, "in-cluster") for name in ("children", "fleet")]
    edit = files("shop") | {"fleet/settings.yaml": settings("1", "argocd-cm")}
    assert asked({"fleet/roots.yaml": roots} | files("default"), edit) == []


def test_a_field_whose_effect_is_not_rendered():
    def files(**spec):
        return flux(flux_sync("web", "apps/web", **spec))

    patched = {"patchesStrategicMerge": [settings("2")]}
    assert asked(files(), files(**patched), OWN) == ["sync-field"]
    assert asked(files(**patched), files(**patched, interval="1h"), OWN) == []


def test_a_set_whose_applications_are_read_from_the_cluster():
    def files(path):
        return {"fleet/set.yaml": application_set({"scmProvider": {}}, "{{name}}", path, "east")}

    live = application("web", "apps/web", "east")
    live["metadata"]["ownerReferences"] = [{"kind": "ApplicationSet", "name": "shop"}]
    assert asked(files("apps/web"), files("apps/shop"), live=[live]) == ["sync-unreadable"]
    assert asked(files("apps/web"), {"fleet/more.yaml": settings("1")}, live=[live]) == []


def test_the_labels_of_a_managed_namespace_are_a_change():
    def files(level):
        made = argo()
        marks = {"labels": {"pod-security.kubernetes.io/enforce": level}}
        policy = {"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": marks}
        made["fleet/web.yaml"]["spec"]["syncPolicy"] |= policy
        return made

    (change,), rules = found(files("privileged"), files("restricted"))
    assert (change.cluster, change.ref.kind, change.action, rules) == ("east", "Namespace", "change", [])


def test_the_project_does_not_allow_the_edit():
    def project(*namespaces):
        spec = {"sourceRepos": ["*"], "destinations": [{"name": "*", "namespace": e} for e in namespaces]}
        return {"fleet/p.yaml": manifest("argoproj.io/v1alpha1", "AppProject", "shop", "argocd", spec=spec)}

    files = argo(project="shop") | project("shop")
    role = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "web", None)
    assert asked(files, {"apps/web/role.yaml": role}) == ["argo-project"]
    assert asked(files, project("batch")) == ["argo-project"]
    assert asked(files, project("shop", "batch") | {"apps/web/more.yaml": settings("1", "more")}) == []


@pytest.mark.parametrize(("key", "rules"), [("HOST", ["source-unread"]), ("PASSWORD", []), ("SPARE", [])])
def test_a_variable_that_a_secret_holds(key, rules):
    def variables(**values):
        data = dict.fromkeys(("HOST", "PASSWORD", "SPARE"), "old") | values
        return {"fleet/variables.yaml": manifest("v1", "Secret", "all", "flux-system", stringData=data)}

    sync = flux_sync("web", "apps/web", postBuild={"substituteFrom": [{"kind": "Secret", "name": "all"}]})
    users = [settings("${HOST}"), manifest("v1", "Secret", "web", stringData={"a": "${PASSWORD}"})]
    files = flux(sync) | variables() | {"apps/web/web.yaml": users}
    assert asked(files, variables(**{key: "new"}), OWN) == rules


def test_what_makes_a_kustomization_fail():
    plain, decrypting = (
        flux(flux_sync("web", "apps/web", **e)) for e in ({}, {"decryption": {"provider": "sops"}})
    )
    secret = {"apps/web/secret.yaml": manifest("v1", "Secret", "web", sops={"mac": "ENC[x]"})}
    assert asked(plain, secret, OWN) == asked(decrypting | secret, plain, OWN) == ["not-decrypted"]
    assert asked(decrypting, secret, OWN) == []
    values = {"apps/web/values.yaml": "replicas: 2"}
    assert asked(plain, values, OWN) == ["sync-held"]
    assert asked(plain | {".sourceignore": "values.yaml"}, values, OWN) == []


@pytest.mark.parametrize(
    ("fields", "main"),
    [
        ({"directory": {"jsonnet": {"libs": ["lib"]}}}, "import 'web.libsonnet'"),
        ({}, "import '../../more/all.libsonnet'"),
        ({"plugin": {"env": [{"name": "ARGS", "value": "-f ../../lib/web.libsonnet"}]}}, "{}"),
    ],
)
def test_what_jsonnet_or_a_plugin_reads_outside_its_folder(fields, main):
    files = argo(**fields) | {
        "apps/web/main.jsonnet": main,
        "more/all.libsonnet": "import '../lib/web.libsonnet'",
        "lib/web.libsonnet": "{}",
    }
    assert asked(files, {"lib/web.libsonnet": "[]"}) == ["source-unread"]
    assert asked(files, {"other/web.libsonnet": "[]"}) == []


@pytest.mark.parametrize(("value", "rules"), [("1", ["not-pruned"]), ("2", [])])
def test_an_overlooked_workload_is_pruned_only_when_something_else_starts_a_sync(value, rules):
    web = deployment("web", annotations={"argocd.argoproj.io/compare-options": "IgnoreExtraneous"})
    files = argo() | {"apps/web/web.yaml": [web, settings("1")]}
    assert asked(files, {"apps/web/web.yaml": settings(value)}) == rules


def release(chart_fields=None, **spec):
    ours = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    spec["chart"] = {"spec": {"chart": "charts/web", "sourceRef": ours, **(chart_fields or {})}}
    made = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", spec=spec)
    return under("charts/web", chart()) | {"fleet/release.yaml": made}


@pytest.mark.parametrize(
    ("fields", "version", "rules"),
    [({}, "1.0.0", ["sync-held"]), ({}, "1.0.1", []), ({"reconcileStrategy": "Revision"}, "1.0.0", [])],
)
def test_flux_waits_for_a_new_version_of_a_chart_in_git(fields, version, rules):
    edit = under("charts/web", chart(version=version, values={"tag": "2"}))
    assert asked(release(fields), edit, OWN) == rules


def test_the_values_files_of_an_unread_release():
    files = release({"valuesFiles": ["charts/web/prod.yaml"]}) | {"charts/web/prod.yaml": "tag: 1"}
    assert asked(files, {"charts/web/prod.yaml": "tag: 2"}, OWN) == ["source-unread"]
    assert asked(files, {"charts/web/test.yaml": "tag: 2"}, OWN) == []


@pytest.mark.parametrize(("name", "rules"), [("values", ["source-unread"]), ("other", [])])
def test_a_sealed_secret_holds_a_releases_values(name, rules):
    def sealed(text):
        spec = {"encryptedData": {"values.yaml": text}}
        return {"fleet/sealed.yaml": manifest("bitnami.com/v1alpha1", "SealedSecret", name, spec=spec)}

    files = release(valuesFrom=[{"kind": "Secret", "name": "values"}])
    assert asked(files | sealed("old"), sealed("new"), OWN) == rules


@pytest.mark.parametrize(
    ("path", "rules"),
    [
        ("./apps/web", ["sync-unreadable"]),
        ("./apps/<< inputs.app >>", ["sync-unreadable"]),
        ("./fleet/<< inputs.app >>", ["deployer-unknown"]),
    ],
)
def test_a_folder_that_a_resource_set_deploys(path, rules):
    spec = {"resources": [flux_sync("web", path)]}
    files = flux(manifest("fluxcd.controlplane.io/v1", "ResourceSet", "apps", "flux-system", spec=spec))
    assert asked(files, {"apps/web/web.yaml": settings("1")}, OWN) == rules
    assert asked(files, {"apps/web/README.md": "Hello"}, OWN) == []


@pytest.mark.parametrize("destination", ["in-cluster", "https://kubernetes.default.svc"])
def test_argo_cds_own_cluster_is_known_by_its_name_and_by_its_address(destination):
    config = HUB | {"clusters": {"in-cluster": {}}}
    assert asked(argo(cluster=destination), {"apps/web/web.yaml": [CLAIM, settings("2")]}, config) == []


@pytest.mark.parametrize(("path", "rules"), [("./web", ["source-unread"]), ("./other", ["deployer-unknown"])])
def test_a_folder_that_may_be_published_as_an_artifact_is_not_taken_for_unused(path, rules):
    sync = flux_sync("web", path, sourceRef={"kind": "OCIRepository", "name": "built"})
    files = flux(source("built", "OCIRepository", url="oci://registry.example.com/config"), sync)
    assert asked(files, {"apps/web/web.yaml": [CLAIM, settings("2")]}, OWN) == rules


def test_a_clusters_overlay_may_be_a_chart_that_syncs_itself():
    child = application("web", "apps/web", "in-cluster")
    files = under("fleet", chart(templates={"web.yaml": child})) | {
        "fleet/templates/notes.yaml": "{{- if false }}{{- end }}",
        "fleet/bootstrap.yaml": application("root", "fleet", "in-cluster"),
    }
    assert asked(files, {"apps/web/web.yaml": [CLAIM, settings("2")]}, OWN) == []


@pytest.mark.parametrize(("file", "rules"), [("old/web.yaml", ["folder-in-use"]), ("old/main.tf", [])])
def test_a_removed_folder_matters_only_if_it_held_manifests(file, rules):
    files = argo() | {f"tools/{file}": "a: b", "Makefile": "apply:\n\trun tools/old\n", "tools/keep": "x"}
    assert asked(files, {f"tools/{file}": None}) == rules


@pytest.mark.parametrize(
    ("path", "rules"), [("apps/web", ["sync-unreadable"]), ("apps/other", ["deployer-unknown"])]
)
@pytest.mark.parametrize("by", ["kustomize", "Argo CD"])
def test_a_folder_that_the_values_of_an_unread_chart_name(by, path, rules):
    values, repo = {"applications": {"web": {"source": {"path": path}}}}, "https://charts.example.com"
    if by == "kustomize":
        entry = {"name": "apps", "repo": repo, "version": "1.0.0", "valuesFile": "values.yaml"}
        files = {"fleet/kustomization.yaml": {"helmCharts": [entry]}, "fleet/values.yaml": values}
    else:
        root = application("root", "", "in-cluster")
        source = {
            "repoURL": repo,
            "chart": "apps",
            "targetRevision": "1.0.0",
            "helm": {"valuesObject": values},
        }
        files = {"fleet/root.yaml": root | {"spec": root["spec"] | {"source": source}}}
    files["apps/other/other.yaml"] = settings("1", "other")
    assert asked(files, {"apps/web/web.yaml": [CLAIM, settings("2")]}, OWN) == rules


@pytest.mark.parametrize(
    ("path", "rules"), [("apps/web", ["sync-unreadable"]), ("apps/other", ["deployer-unknown"])]
)
def test_a_folder_that_only_a_running_or_an_unlisted_application_deploys(path, rules):
    files = {"fleet/own.yaml": settings("1", "own"), "apps/other/other.yaml": settings("1", "other")}
    edit, sync = {"apps/web/web.yaml": [CLAIM, settings("2")]}, application("web", path, "east")
    assert asked(files, edit, live=[sync]) == rules
    assert asked(files | {"bootstrap/web.yaml": sync}, edit) == rules


def test_a_flux_kustomization_that_nothing_lists_is_switched_off():
    files = flux(flux_sync("apps", "./apps")) | {"apps/web/sync.yaml": flux_sync("web", "./apps/web")}
    files |= {"apps/kustomization.yaml": {"resources": ["api.yaml"]}, "apps/api.yaml": settings("1", "api")}
    assert asked(files, {"apps/web/web.yaml": [CLAIM, settings("2")]}, OWN) == []


@pytest.mark.parametrize(
    ("path", "rules"),
    [
        ("team/web.yaml", ["deployer-unknown"]),
        ("examples/web.yaml", []),
        ("apps/off/web.yaml", ["deployer-unknown"]),
    ],
)
def test_manifests_that_nothing_is_known_to_deploy(path, rules):
    assert asked(argo() | {path: settings("1")}, {path: settings("2")}) == rules
    assert asked(argo() | {path: settings("1")}, {path: None}) == rules
    assert asked(argo(), {path: settings("1")}) == []
    assert asked(argo() | {path: {"lint": 1}}, {path: {"lint": 2}}) == []


@pytest.mark.parametrize(
    "path", ["charts/api/values.yaml", "charts/api/templates/api.yaml", "prod/api-values.yaml"]
)
def test_a_chart_or_values_that_nothing_is_known_to_deploy(path):
    files = argo() | under("charts/api", chart()) | {path: "a: {{ .Values.a }}"}
    assert asked(files, {path: "a: 2"}) == ["deployer-unknown"]


def test_a_chart_beside_a_deployed_one_is_switched_off():
    files = argo(path="charts/web") | under("charts/web", chart()) | under("charts/api", chart())
    assert asked(files, {"charts/api/values.yaml": "a: 2"}) == []


def test_a_template_of_another_tool_is_no_manifest():
    assert asked(argo() | {"ansible/templates/a.yaml": "{% if a %}"}, {"ansible/templates/a.yaml": "b"}) == []


@pytest.mark.parametrize(("users", "rules"), [([], []), (["clusters/dev"], ["deployer-unknown"])])
def test_a_base_beside_a_deployed_one_is_switched_off_unless_something_includes_it(users, rules):
    files = {f"apps/{name}/kustomization.yaml": {"resources": [f"{name}.yaml"]} for name in ("web", "api")}
    files |= {
        "apps/api/api.yaml": settings("1", "api"),
        "fleet/kustomization.yaml": {"resources": ["../apps/web"]},
    }
    files |= {f"{each}/kustomization.yaml": {"resources": ["../../apps/api"]} for each in users}
    assert asked(files, {"apps/api/api.yaml": settings("2", "api")}, OWN) == rules


def test_an_overlay_beside_a_deployed_one_may_be_another_clusters():
    files = {f"apps/web/{name}/kustomization.yaml": {"resources": ["../base"]} for name in ("prod", "dev")}
    files |= {
        "apps/web/base/kustomization.yaml": {"resources": ["web.yaml"]},
        "apps/web/base/web.yaml": CLAIM,
    }
    edit = {"apps/web/dev/kustomization.yaml": {"resources": []}}
    assert asked(files | argo(path="apps/web/prod"), edit) == ["deployer-unknown"]


def test_a_sync_that_may_deploy_one_file_does_not_speak_for_another():
    files = {"fleet/own.yaml": settings("1", "own"), "team/api.yaml": settings("1", "api")}
    edit = {"apps/web/web.yaml": [CLAIM, settings("2")], "team/api.yaml": settings("2", "api")}
    found = asked(files, edit, live=[application("web", "apps/web", "east")])
    assert sorted(found) == ["deployer-unknown", "sync-unreadable"]
