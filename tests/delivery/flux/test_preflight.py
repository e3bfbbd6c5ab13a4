"""What Flux would not deploy, not prune, or deploy differently on the target."""

import json
import re

import pytest

from evenkeel.delivery import unread_sources
from evenkeel.delivery.moves.flux import on_deletion
from evenkeel.delivery.syncs.discovery import found_on
from evenkeel.git.tree import Tree
from evenkeel.model.errors import Refusal
from tests.builders.clusters import manifest, namespace, state
from tests.builders.overlays import app, config_of, move
from tests.builders.placements import flux_sync, running_on
from tests.builders.repos import as_bytes, kustomization, write_files

URL = "https://git.example.com/acme/fleet.git"
FROM_SECRET = {"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}}


def source(kind="GitRepository", name="flux-system", **spec):
    spec = {"url": URL, "ref": {"branch": "main"}, **spec}
    return manifest("source.toolkit.fluxcd.io/v1", kind, name, "flux-system", spec=spec)


def repo(east=None, west=None, web=None, sources=()):
    """`sources` are west's."""
    return {
        "apps/base/web/kustomization.yaml": kustomization("web.yaml"),
        "apps/base/web/web.yaml": web or app("web"),
        "apps/east/kustomization.yaml": kustomization("../base/web"),
        "apps/west/kustomization.yaml": kustomization(),
        "clusters/east/apps.yaml": [source(), flux_sync("apps", "./apps/east", **east or {})],
        "clusters/west/apps.yaml": [*(sources or [source()]), flux_sync("apps", "./apps/west", **west or {})],
    }


def questions(root, files):
    remarks = move(root, files, "web").remarks
    return "\n".join(f"{each.rule}: {each.text}" for each in remarks if each.level == "unknown")


def setting(**variables):
    return {"postBuild": {"substitute": variables}}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"ref": {"name": "refs/heads/main", "branch": "other"}}, ""),
        ({"ref": {"branch": "production"}}, "sync-held: .* follows production"),
        ({"ref": {"branch": "main", "tag": "v1"}}, "sync-held: .* is pinned to a tag"),
        ({"suspend": True}, "sync-held: .*GitRepository/flux-system is suspended"),
        ({"verify": {"mode": "HEAD"}}, "sync-field: .*spec.verify.mode.* no trusted key"),
        ({"cadence": "weekly"}, "sync-field: .*spec.cadence"),
    ],
)
def test_a_source_that_may_not_see_the_merge(tmp_path, spec, expected):
    found = questions(tmp_path, repo(sources=[source(**spec)]))
    assert re.match(expected, found) and bool(found) == bool(expected)


def test_a_source_that_another_kustomization_deploys_counts_too(tmp_path):
    files = repo(west={"sourceRef": {"kind": "GitRepository", "name": "apps"}}) | {
        "clusters/west/sources.yaml": flux_sync("sources", "./sources"),
        "sources/apps.yaml": source(
            name="apps", url="ssh://git@git.example.com/acme/fleet", ref={"branch": "b"}
        ),
    }
    assert "GitRepository/apps follows b" in questions(tmp_path, files)


def test_an_oci_artifact_of_this_repo_is_edited_and_asked_about(tmp_path):
    west = {"sourceRef": {"kind": "OCIRepository", "name": "fleet"}}
    files = repo(
        west=west,
        sources=[source("OCIRepository", "fleet", url="oci://r.example.com/fleet", ref={"tag": "a"})],
    )
    assert re.fullmatch(
        "sync-held: .*OCIRepository/fleet.* publishes the merge.*", questions(tmp_path, files)
    )
    assert running_on(tmp_path, config_of()) == {"west": ["web"]}


@pytest.mark.parametrize(
    ("sources", "reason"),
    [
        ([source(), source(name="apps", url="https://git.example.com/other/fleet")], "is not this repo"),
        (
            [
                source(name="apps", include=[{"repository": {"name": "more"}, "toPath": "apps/west/more"}]),
                source(name="more", url="https://git.example.com/other/more"),
            ],
            "includes another repo at apps/west/more",
        ),
    ],
)
def test_another_repos_files_are_unread(tmp_path, sources, reason):
    files = repo(west={"sourceRef": {"kind": "GitRepository", "name": "apps"}}, sources=sources)
    (unread,) = unread_sources(Tree.of_folder(write_files(tmp_path, files)), config_of(), "west")
    assert reason in unread.unread


def test_without_a_declared_bootstrap_source_a_missing_folder_points_to_another_repo(tmp_path):
    crds = flux_sync("crds", "./crds", sourceRef={"kind": "GitRepository", "name": "vendor"})
    vendor = source(name="vendor", url="https://git.example.com/other/operator")
    files = repo() | {"clusters/west/apps.yaml": [vendor, crds, flux_sync("apps", "./apps/west")]}
    (unread,) = unread_sources(Tree.of_folder(write_files(tmp_path, files)), config_of(), "west")
    assert "GitRepository/vendor is probably another repo" in unread.unread


def test_a_source_that_includes_this_repo_is_followed_into_it(tmp_path):
    include = [{"repository": {"name": "flux-system"}, "fromPath": "apps", "toPath": "fleet"}]
    outer = source(name="outer", url="https://git.example.com/other/outer", include=include)
    sync = flux_sync("apps", "./fleet/west", sourceRef={"kind": "GitRepository", "name": "outer"})
    assert not questions(tmp_path, repo() | {"clusters/west/apps.yaml": [source(), outer, sync]})
    assert running_on(tmp_path, config_of()) == {"west": ["web"]}


@pytest.mark.parametrize(
    ("spec", "more", "is_refused"),
    [
        ({"ignore": "/*\n!/clusters/\n!/apps/west/\n"}, {}, True),
        ({"ignore": "/*\n!/clusters/\n!/apps/\n"}, {}, False),
        ({"sparseCheckout": ["clusters/west", "apps/west"]}, {}, True),
        ({"sparseCheckout": ["clusters/west", "apps"]}, {}, False),
        ({}, {"apps/base/.sourceignore": "web.yaml\n"}, True),
        ({"ignore": "!web.yaml"}, {"apps/base/.sourceignore": "web.yaml\n"}, False),
    ],
)
def test_files_that_the_targets_source_leaves_out(tmp_path, spec, more, is_refused):
    files = repo(sources=[source(**spec)]) | more
    if is_refused:
        with pytest.raises(Refusal, match=r"would lack .*apps/base/web/web\.yaml"):
            move(tmp_path, files, "web")
    else:
        assert not questions(tmp_path, files)


@pytest.mark.parametrize(
    ("text", "east", "west", "expected"),
    [
        ("ls ${DIR}/old", None, setting(other="a"), "would substitute DIR"),
        ("echo $$", None, setting(other="a"), "would substitute $$"),
        ("echo ${a.b}", None, setting(other="a"), "would fail"),
        ("ls ${DIR}/old", setting(DIR="a"), setting(other="a"), "does not set DIR"),
        ("ls ${DIR:=b}", setting(DIR="a"), setting(other="a"), "the default would replace"),
        ("ls ${DIR:=b}", FROM_SECRET, setting(other="a"), "the default would replace"),
        ("ls ${DIR:=b}", setting(other="a"), None, "variable-unset"),
        ("echo $${DIR}", setting(other="a"), None, "would leave $$ as written"),
        ("ls ${DIR}", FROM_SECRET, FROM_SECRET, "can get DIR only from"),
        ("ls ${DIR}", setting(DIR="a"), setting(DIR="b"), ""),
        ("ls ${DIR:=b} $HOME", setting(other="a"), setting(other="b"), ""),
        ("ls ${DIR}", None, {"postBuild": {}}, ""),
    ],
)
def test_a_variable_whose_value_would_be_lost_or_made_up(tmp_path, text, east, west, expected):
    web = app("web")
    web[0]["spec"]["template"]["spec"]["containers"][0]["command"] = ["sh", "-c", text]
    found = questions(tmp_path, repo(east, west, web))
    assert expected in found and len(found.splitlines()) == bool(expected)


@pytest.mark.parametrize("witness", ["uses it", "declares it"])
def test_a_secrets_variable_that_the_target_is_known_to_have(tmp_path, witness):
    files = repo(FROM_SECRET, FROM_SECRET, app("web", nodeSelector={"zone": "${ZONE}"}))
    if witness == "uses it":
        files["apps/west/kustomization.yaml"] = kustomization("api.yaml")
        files["apps/west/api.yaml"] = app("api", nodeSelector={"zone": "${ZONE}"})
    else:
        files["clusters/west/vars.yaml"] = manifest(
            "v1", "Secret", "vars", "flux-system", stringData={"ZONE": "hidden"}
        )
    moved = move(tmp_path, files, "web")
    assert not moved.rules("unknown")
    assert moved.arrived["spec"]["template"]["spec"]["nodeSelector"] == {"zone": "${ZONE}"}


def test_a_variable_in_a_path_is_set_by_the_bootstrap_kustomization(tmp_path):
    files = repo() | {
        f"clusters/{name}/apps.yaml": [
            flux_sync("flux-system", f"./clusters/{name}", **setting(CLUSTER=name)),
            flux_sync("apps", "./apps/${CLUSTER}"),
        ]
        for name in ("east", "west")
    }
    moved = move(tmp_path, files, "web")
    assert moved.written == {"apps/east/kustomization.yaml", "apps/west/kustomization.yaml"}
    assert not moved.relocation.remarks


@pytest.mark.parametrize(
    ("key", "value", "rules"),
    [
        ("kustomize.toolkit.fluxcd.io/prune", "Disabled", {"not-pruned"}),
        ("kustomize.toolkit.fluxcd.io/ssa", "Ignore", {"not-pruned", "sync-held"}),
        ("kustomize.toolkit.fluxcd.io/ssa", "Merge", set()),
        ("kustomize.toolkit.fluxcd.io/later", "true", {"sync-field"}),
    ],
)
def test_annotations_on_the_workload(tmp_path, key, value, rules):
    web = app("web", annotations={key: value})
    assert move(tmp_path, repo(web=web), "web").rules("unknown") == rules


@pytest.mark.parametrize("generated", [False, True])
def test_an_encrypted_secret_needs_decryption_on_the_target(tmp_path, generated):
    decrypts, value = {"decryption": {"provider": "sops"}}, "ENC[AES256_GCM,data:abc]"
    web = app("web", imagePullSecrets=[{"name": "key"}])
    if generated:
        generator = [{"name": "key", "namespace": "shop", "files": ["key.txt"]}]
        more = {"kustomization.yaml": kustomization("web.yaml", secretGenerator=generator), "key.txt": value}
    else:
        more = {
            "web.yaml": [*web, manifest("v1", "Secret", "key", stringData={"a": value}, sops={"mac": value})]
        }
    more = {f"apps/base/web/{name}": each for name, each in more.items()}
    assert questions(tmp_path / "without", repo(decrypts, None, web) | more).startswith("not-decrypted")
    assert not questions(tmp_path / "with", repo(decrypts, decrypts, web) | more)


def test_flux_skips_json_in_a_plain_folder(tmp_path):
    files = repo() | {
        "apps/east/kustomization.yaml": kustomization("web.json"),
        "apps/east/web.json": json.dumps(app("web")[0]),
        "apps/west/api.yaml": app("api"),
    }
    del files["apps/west/kustomization.yaml"]
    with pytest.raises(Refusal, match=r"Flux would skip apps/west/web\.json"):
        move(tmp_path, files, "web")


@pytest.mark.parametrize(("suspend", "expected"), [(False, ""), (True, "sync-held: .* depends on .*base")])
def test_a_suspended_dependency_holds_the_target(tmp_path, suspend, expected):
    needs = [
        flux_sync("base", "./base", suspend=suspend),
        flux_sync("middle", "./base", dependsOn=[{"name": "base"}]),
    ]
    files = repo(west={"dependsOn": [{"name": "middle"}]}, sources=[source(), *needs]) | {"base/.keep": ""}
    found = questions(tmp_path, files)
    assert re.match(expected, found) and bool(found) == bool(expected)


@pytest.mark.parametrize(("spec", "is_kept"), [({}, False), ({"suspend": True}, True)])
def test_only_its_own_suspend_stops_a_deleted_kustomization_from_pruning(tmp_path, spec, is_kept):
    pinned = source(name="releases", ref={"tag": "v1"})
    web = flux_sync("web", "./apps/base/web", sourceRef={"kind": "GitRepository", "name": "releases"}, **spec)
    tree = Tree.of_folder(
        write_files(tmp_path, repo() | {"clusters/east/apps.yaml": [source(), pinned, web]})
    )
    (sync,) = found_on(tree, config_of(), "east").syncs
    assert sync.held and bool(sync.keeps_if_deleted) == is_kept


def test_a_kustomization_that_is_deleted_with_its_account_cannot_prune(tmp_path):
    account = manifest("v1", "ServiceAccount", "tenant", "flux-system")
    web = flux_sync("web", "./apps/base/web", serviceAccountName="tenant")
    files = repo() | {"clusters/east/apps.yaml": source(), "clusters/east/web.yaml": [account, web]}
    before = Tree.of_folder(write_files(tmp_path, files))
    (sync,) = found_on(before, config_of(), "east").syncs
    after = before.edited({"clusters/east/web.yaml": None})
    assert [each.rule for each in on_deletion(before, after, config_of(), sync)] == ["not-pruned"]


def test_a_path_that_climbs_out_of_the_artifact_stops_at_its_root(tmp_path):
    files = repo() | {"clusters/east/apps.yaml": [source(), flux_sync("apps", "../apps/east")]}
    assert running_on(write_files(tmp_path, files), config_of()) == {"east": ["web"]}


@pytest.mark.parametrize("generator", ["secretGenerator", "configMapGenerator"])
@pytest.mark.parametrize("key", ["envs", "files"])
def test_an_encrypted_file_in_a_generator_needs_decryption(tmp_path, generator, key):
    volume = (
        {"secret": {"secretName": "keys"}}
        if generator == "secretGenerator"
        else {"configMap": {"name": "keys"}}
    )
    fields = {generator: [{"name": "keys", "namespace": "shop", key: ["keys.env"]}]}
    files = repo(
        {"decryption": {"provider": "sops"}}, web=app("web", volumes=[{"name": "keys", **volume}])
    ) | {
        "apps/base/web/kustomization.yaml": kustomization("web.yaml", **fields),
        "apps/base/web/keys.env": "KEY=ENC[AES256_GCM,data:AA==,type:str]\n",
    }
    assert questions(tmp_path, files).startswith("not-decrypted")


def one_sync_each(web=None, api=None, **specs):
    """On east, web and api have a Kustomization each. `specs` holds their further fields."""
    files = {f"clusters/{name}/source.yaml": source() for name in ("east", "west")}
    for name, objects in (("web", web), ("api", api)):
        files[f"apps/{name}/all.yaml"] = objects or app(name)
        files[f"clusters/east/{name}.yaml"] = flux_sync(
            name, f"./apps/{name}", **specs.get(f"{name}_spec", {})
        )
    return files


@pytest.mark.parametrize(
    ("repeated", "asked"),
    [
        (namespace(), {"declared-twice"}),
        (namespace(labels={"kustomize.toolkit.fluxcd.io/prune": "disabled"}), set()),
        (source(name="charts"), set()),
    ],
)
def test_what_two_kustomizations_declare_is_not_deleted_unasked(tmp_path, repeated, asked):
    files = one_sync_each([*app("web"), repeated], [*app("api"), repeated]) | {
        "clusters/west/own.yaml": repeated
    }
    assert move(tmp_path, files, "web").rules("unknown") == asked


@pytest.mark.parametrize(("spec", "asked"), [({"serviceAccountName": "helm"}, {"not-pruned"}), ({}, set())])
def test_a_release_that_is_deleted_with_its_account_is_not_uninstalled(tmp_path, spec, asked):
    release = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", spec=spec)
    files = one_sync_each([release, manifest("v1", "ServiceAccount", "helm")])
    assert move(tmp_path, files, "web").rules("unknown") == asked


def asked_with(root, files, *live):
    config = config_of().with_states({"west": state("west", live)}.get)
    return move(root, files, "web", config=config).rules("unknown")


@pytest.mark.parametrize(
    ("is_declared", "name", "ready", "is_asked"),
    [
        (False, "db", "True", False),
        (False, "db", "False", True),
        (False, "other", "True", True),
        (True, "db", "False", True),
        (True, "other", "False", False),
    ],
)
def test_the_target_shows_whether_a_dependency_is_ready(tmp_path, is_declared, name, ready, is_asked):
    files = one_sync_each(web_spec={"dependsOn": [{"name": "db"}]})
    files |= (
        {"clusters/west/db.yaml": flux_sync("db", "./db"), "db/all.yaml": app("db")} if is_declared else {}
    )
    live = flux_sync(name, "./db") | {"status": {"conditions": [{"type": "Ready", "status": ready}]}}
    assert asked_with(tmp_path, files, live) == ({"flux-dependency"} if is_asked else set())


@pytest.mark.parametrize(("name", "asked"), [("vars", set()), ("other", {"flux-input"})])
def test_the_target_shows_whether_an_input_is_there(tmp_path, name, asked):
    live = manifest("v1", "Secret", name, "flux-system")
    assert asked_with(tmp_path, one_sync_each(web_spec=FROM_SECRET), live) == asked


@pytest.mark.parametrize(("name", "asked"), [("shop", set()), ("other", {"namespace-undeclared"})])
def test_the_target_shows_whether_a_namespace_is_there(tmp_path, name, asked):
    assert asked_with(tmp_path, one_sync_each(api=[namespace()]), namespace(name)) == asked


@pytest.mark.parametrize(
    ("name", "wait", "is_asked"), [("web", False, True), ("web", True, False), ("api", False, False)]
)
def test_a_health_check_on_what_leaves_is_a_question(tmp_path, name, wait, is_asked):
    spec = {"healthChecks": [{"kind": "Deployment", "namespace": "shop", "name": name}], "wait": wait}
    assert questions(tmp_path, one_sync_each(api_spec=spec)).startswith("flux-dependent") == is_asked


@pytest.mark.parametrize(("path", "is_asked"), [("./apps/east", True), ("./apps", False), ("./other", False)])
def test_a_file_that_leaves_the_image_automations_folder_is_a_question(tmp_path, path, is_asked):
    group = "image.toolkit.fluxcd.io/v1"
    marked = as_bytes(app("web")).replace(b"web:1", b'web:1 # {"$imagepolicy": "shop:web"}')
    files = repo() | {
        "apps/east/kustomization.yaml": kustomization("web.yaml"),
        "apps/east/web.yaml": marked,
        "clusters/east/images.yaml": [
            manifest(group, "ImagePolicy", "web"),
            manifest(group, "ImageUpdateAutomation", "all", spec={"update": {"path": path}}),
        ],
    }
    assert questions(tmp_path, files).startswith("image-updater") == is_asked


def test_a_companion_in_another_apps_kustomization_is_named_with_its_place(tmp_path):
    volumes = [{"name": "v", "configMap": {"name": "common"}}]
    api = [*app("api", volumes=volumes), manifest("v1", "ConfigMap", "common")]
    with pytest.raises(Refusal, match="ConfigMap/common comes from Kustomization flux-system/api"):
        move(tmp_path, one_sync_each(app("web", volumes=volumes), api), "web")


def test_the_sync_of_a_clusters_own_folder_is_never_handed_over(tmp_path):
    """The edit between the folders has a question, so the other ways are tried too."""
    files = {
        "clusters/east/apps/web.yaml": app("web", "web:${TAG}"),
        "clusters/east/apps/other.yaml": app("other"),
        "clusters/east/root.yaml": [source(), flux_sync("east", "./clusters/east", **setting(TAG="1"))],
        "clusters/west/root.yaml": [source(), flux_sync("west", "./clusters/west", **setting(TAG="2"))],
    }
    assert "clusters/east/root.yaml" not in move(tmp_path, files, "web").changes
