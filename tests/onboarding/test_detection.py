"""`init` on the layouts that real fleets have."""

import re

import pytest
import yaml

from evenkeel.model.config import parse_config
from evenkeel.model.objects import with_field
from tests.builders.cli import evenkeel
from tests.builders.clusters import deployment, manifest, node
from tests.builders.repos import git_repo, kustomization, write_files
from tests.onboarding.test_init import APPS, CART, PLAIN, WEB, application, built, flux

LOCAL = "https://kubernetes.default.svc"
ROOT_CHART = {
    "envs/Chart.yaml": {"apiVersion": "v2", "name": "envs", "version": "1.0.0"},
    "envs/values.yaml": {"web": False},
    "envs/values-shopprod.yaml": {"web": True, "cloud": {"region": "us-central1"}},
    "envs/values-base.yaml": {"environment": "stage"},
    "envs/templates/web.yaml": "{{ if .Values.web }}\n"
    + yaml.safe_dump(application("web", "apps/web", server=LOCAL))
    + "{{ end }}",
}


def found(folder, files):
    result = evenkeel("init", "--repo", write_files(folder, files), "--local", "--dry-run", "-o", "json")
    text = result.json["files"][0]["content"]
    return yaml.safe_load(text), text, " ".join(result.json["next_steps"])


def appset(name, generator, path):
    template = application(name + "-{{name}}", path, server="{{server}}")
    spec = {"generators": [generator], "template": {key: template[key] for key in ("metadata", "spec")}}
    return manifest("argoproj.io/v1alpha1", "ApplicationSet", name, "argocd", spec=spec)


def test_flux_roots_are_the_folders_that_sync_themselves(tmp_path):
    source = manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "home", "flux-system")
    instance = manifest(
        "fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec={"sync": {"path": "k8s/lab/flux"}}
    )
    files = {
        "k8s/main/flux/config/cluster.yaml": [source, flux("cluster", "./k8s/main/flux")],
        "k8s/main/apps/web/ks.yaml": flux("web", "./k8s/main/apps/web"),
        "k8s/lab/flux/apps.yaml": flux("apps", "./apps/web"),
        "operator/lab.yaml": instance,
        "terraform/clusters/old/main.yaml": {"nodes": 3},
    }
    config, text, _ = found(tmp_path, APPS | files)
    assert config["clusters"] == {"main": {"overlay": "k8s/main/flux"}, "lab": {"overlay": "k8s/lab/flux"}}
    assert "  # Found by the FluxInstance in operator/lab.yaml.\n  lab:" in text


def test_numbered_clusters_take_their_environments_name(tmp_path):
    roots = [f"clusters/{env}/{number}" for env in ("prd", "stg") for number in ("00", "01")]
    files = {f"{root}/sync.yaml": flux("flux-system", f"./{root}") for root in roots}
    config, _, _ = found(tmp_path, files | {"clusters/prd/base/web.yaml": WEB})
    assert {name: own["labels"]["env"] for name, own in config["clusters"].items()} == {
        **dict.fromkeys(("prd-00", "prd-01"), "production"),
        **dict.fromkeys(("stg-00", "stg-01"), "staging"),
    }


def test_each_argo_cd_of_its_own_is_a_cluster(tmp_path):
    files = {f"argocd/{name}/web.yaml": application("web", "apps/web", server=LOCAL) for name in ("a", "b")}
    config, _, _ = found(tmp_path, APPS | files)
    assert config == {"version": 1, "clusters": {"a": {"overlay": "argocd/a"}, "b": {"overlay": "argocd/b"}}}


def test_destinations_win_over_folder_names(tmp_path):
    secret = manifest(
        "v1", "Secret", "one", "argocd", {"argocd.argoproj.io/secret-type": "cluster", "env": "live"}
    )
    secret["stringData"] = {"name": "one", "server": "https://x.eu-west-1.example.com", "config": "hunter2"}
    files = {
        **{
            key: value
            for name in ("blue", "old")
            for key, value in built(f"web/overlays/{name}", WEB).items()
        },
        **built("cart/overlays/old", deployment("cart")),
        "hub/all.yaml": [
            secret,
            application("web", "web/overlays/blue", server="https://x.eu-west-1.example.com"),
            application("cart", "cart/overlays/old", name="two"),
        ],
    }
    config, text, _ = found(tmp_path, files)
    assert config["clusters"] == {
        "one": {
            "overlay": "*/overlays/blue",
            "aliases": ["blue"],
            "server": "https://x.eu-west-1.example.com",
            "labels": {"env": "live", "region": "eu-west-1"},
        },
        # The glob would also claim web/overlays/old, which nothing deploys.
        "two": {},
    }
    assert config["management"] == "hub" and "hunter2" not in text


def test_a_path_template_names_the_clusters_of_a_generator(tmp_path):
    generator = {"clusters": {"selector": {"matchLabels": {"tier": "web"}}}}
    files = {f"sites/{name}/web/web.yaml": WEB for name in ("a", "b", "base")}
    config, _, _ = found(tmp_path, files | {"hub/web.yaml": appset("web", generator, "sites/{{name}}/web")})
    assert config["clusters"] == {name: {"labels": {"tier": "web"}} for name in "ab"}


def test_each_cluster_gets_the_argo_cd_whose_paths_exist_for_it(tmp_path):
    def instance(env):
        selecting = {"clusters": {"selector": {"matchLabels": {"member": "true"}}, "values": {"dir": "base"}}}
        listed = {"list": {"elements": [{"name": name, "values.dir": name} for name in "ab"]}}
        merge = {"merge": {"mergeKeys": ["name"], "generators": [selecting, listed]}}
        sets = appset("web", merge, f"web/{env}/" + "{{values.dir}}")
        return {f"hubs/{env}/kustomization.yaml": kustomization("web.yaml"), f"hubs/{env}/web.yaml": sets}

    files = instance("prod") | instance("stage") | {"web/prod/a/web.yaml": WEB, "web/stage/b/web.yaml": WEB}
    config, _, steps = found(tmp_path, files)
    assert config["clusters"] == {
        "a": {"management": "hubs/prod", "labels": {"member": "true", "env": "production"}},
        "b": {"management": "hubs/stage", "labels": {"member": "true", "env": "staging"}},
    }
    assert config["management"] == ["hubs/prod", "hubs/stage"]
    assert "Look at a and b. The repo has several Argo CD instances." in steps


def test_a_cluster_gets_a_second_argo_cd_that_shares_few_application_sets(tmp_path):
    def instance(name, apps):
        sets = {
            f"hubs/{name}/{app}.yaml": appset(app, {"clusters": {}}, f"{name}/{app}/" + "{{name}}")
            for app in apps
        }
        listed = kustomization(*(f"{app}.yaml" for app in apps))
        return sets | {f"hubs/{name}/kustomization.yaml": listed}

    apps = {
        "main": ("web", "api", "mail", "queue"),
        "copy": ("web", "api", "mail", "cron"),
        "rings": ("queue", "login", "shield"),
    }
    files = {file: text for name, own in apps.items() for file, text in instance(name, own).items()}
    for name, clusters in {"main": "a", "copy": "b", "rings": "ab"}.items():
        files |= {f"{name}/{app}/{each}/web.yaml": WEB for app in apps[name] for each in clusters}
    # The copy's paths exist for a too, but for one, so only its likeness to main rules it out.
    files |= {f"copy/{app}/a/web.yaml": WEB for app in ("web", "api", "mail")}
    config, _, _ = found(tmp_path, files)
    assert {name: own["management"] for name, own in config["clusters"].items()} == {
        "a": ["hubs/main", "hubs/rings"],
        "b": ["hubs/copy", "hubs/rings"],
    }


def test_the_values_files_of_an_app_of_apps_chart_are_clusters(tmp_path):
    config, _, _ = found(tmp_path, APPS | ROOT_CHART)
    assert config["clusters"] == {
        "base": {
            "chart": {"path": "envs", "values": ["envs/values-base.yaml"]},
            "labels": {"env": "staging"},
        },
        "shopprod": {
            "chart": {"path": "envs", "values": ["envs/values-shopprod.yaml"]},
            "labels": {"env": "production", "region": "us-central1"},
        },
    }


def test_a_name_cannot_break_out_of_its_comment(tmp_path):
    config, _, _ = found(
        tmp_path, APPS | {"hub/a.yaml": application("x\nhubs: {y: {}}", "apps/web", name="a")}
    )
    assert config == {"version": 1, "clusters": {"a": {}}, "management": "hub"}


@pytest.mark.parametrize(
    "regions, labels", [(["mars-1"], {"region": "mars-1"}), (["mars-1", "mars-2"], None)]
)
def test_the_region_comes_from_nodes_that_agree(tmp_path, control_plane, monkeypatch, regions, labels):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    control_plane.apply([node(each, labels={"topology.kubernetes.io/region": each}) for each in regions])
    config, _, _ = found(tmp_path, {"clusters/east/web.yaml": WEB})
    assert config["clusters"]["east"].get("labels") == labels


def overlays(folder, files):
    return {name: own.get("overlay") for name, own in found(folder, files)[0]["clusters"].items()}


def workloads(folder, files):
    """What the config that `init` writes gives each cluster."""
    repo = git_repo(folder, files | {"evenkeel.yaml": found(folder, files)[1]})
    clusters = evenkeel("inventory", "--repo", repo, "-o", "json").json["clusters"]
    return {each["name"]: [row["name"] for row in each["workloads"]] for each in clusters}


@pytest.mark.parametrize(
    "roots",
    [
        {"east": "clusters/overlays/east", "west": "clusters/overlays/west"},
        {"east": "clusters/envs/east"},
        {"prod-eu": "deploy/prod/eu/cluster", "dev-eu": "deploy/dev/eu/cluster"},
        {"eu-west-1": "prod/eu-west-1/cluster", "us-east-2": "prod/us-east-2/cluster"},
        {"prod-eu-west-1": "clusters/prod/eu-west-1", "dev-eu-west-1": "clusters/dev/eu-west-1"},
        {"blue": "clusters/prod/eu-west-1/blue", "green": "clusters/prod/eu-west-1/green"},
        {"paris": "sites/paris", "oslo": "sites/oslo"},
    ],
)
def test_a_cluster_is_found_at_any_depth_and_marked_as_a_guess(tmp_path, roots):
    files = {f"{root}/apps/web/web.yaml": WEB for root in roots.values()}
    files |= {f"{root}/infra/dns.yaml": deployment("dns") for root in roots.values()}
    assert overlays(tmp_path, files | {"sites/tools/cart.yaml": CART}) == roots
    _, text, steps = found(tmp_path, {})
    assert text.count("# A guess, from the name of the folder") == len(roots) and "they are a guess" in steps


def test_a_folder_that_clusters_include_is_not_one_of_them(tmp_path):
    files = {f"{name}/kustomization.yaml": kustomization("../shop") for name in ("a", "b")}
    assert overlays(tmp_path, files | built("shop", WEB)) == {"a": "a", "b": "b"}


def test_an_overlay_beside_one_that_syncs_itself_is_a_guess(tmp_path):
    files = {
        "argo/overlays/a/self.yaml": application("self", "argo/overlays/a", server=LOCAL),
        "argo/overlays/b/web.yaml": application("web", "apps/web", server=LOCAL),
    }
    assert overlays(tmp_path, APPS | files) == {"a": "argo/overlays/a", "b": "argo/overlays/b"}
    assert found(tmp_path, {})[1].count("# A guess") == 1


def test_the_apps_of_a_lone_argo_cd_are_not_clusters(tmp_path):
    files = {f"{name}/web.yaml": WEB for name in ("web", "web-dev")}
    files["root/apps.yaml"] = [application(name, name, server=LOCAL) for name in ("web", "web-dev")]
    assert overlays(tmp_path, files) == {"in-cluster": "root"}


def test_a_folder_of_applications_within_another_is_not_a_second_cluster(tmp_path):
    files = {
        "argo/web.yaml": application("web", "apps/web", server=LOCAL),
        "argo/system/cart.yaml": application("cart", "apps/cart", server=LOCAL),
    }
    assert overlays(tmp_path, APPS | files) == {"in-cluster": "argo"}


def test_overlays_that_each_app_names_for_itself_are_not_clusters(tmp_path):
    files = {f"{app}/overlays/{name}/web.yaml": WEB for app in "abcde" for name in ("east", f"{app}-ci")}
    assert overlays(tmp_path, files) == {"east": "*/overlays/east"}


def test_one_app_in_two_namespaces_is_on_one_cluster(tmp_path):
    files = {}
    for team in ("a", "b"):
        files[f"clusters/east/{team}/kustomization.yaml"] = kustomization("web.yaml", namespace=team)
        files[f"clusters/east/{team}/web.yaml"] = WEB
    assert overlays(tmp_path, files) == {"east": "clusters/east"}


def test_selected_workloads_count_in_a_folder_of_any_name(tmp_path):
    web = deployment("web", annotations={"configsync.gke.io/cluster-name-selector": "east"})
    assert workloads(tmp_path, {"common/web.yaml": web}) == {"east": ["web"]}


def pair(file, content):
    return {file.format(name): content for name in ("production", "staging")}


POLICY = manifest("policy.karmada.io/v1alpha1", "PropagationPolicy", "web", "shop")
RELEASES = "releases:\n  - name: web\n    chart: acme/web\n"
NOT_CLUSTERS = {
    "Terraform": (pair("tf/env/{}/dashboard.json", "{}"), ""),
    "values": (pair("envs/{}/values.yaml", {"replicas": 2}), ""),
    "a catalog": (pair("envs/{}/info.yaml", manifest("backstage.io/v1alpha1", "Component", "web")), ""),
    "an Agones fleet": ({"game/fleet.yaml": manifest("agones.dev/v1", "Fleet", "game")}, ""),
    "topics of one release": (
        {
            "app/Chart.yaml": ROOT_CHART["envs/Chart.yaml"],
            "app/templates/a.yaml": "kind: Application {{.Values.x}} app/values/db.yaml app/values/ui.yaml",
            **{f"app/values/{topic}.yaml": {topic: 1} for topic in ("db", "ui")},
        },
        "",
    ),
    "helmfile.yaml": ({"helmfile.yaml.gotmpl": "{{ x }}"} | pair("env/{}/a.yaml", {"a": 1}), "Helmfile"),
    "Helmfiles by cluster": (pair("clusters/{}.yaml", RELEASES), "Helmfile"),
    "Fleet": (
        {"web/fleet.yaml": {"namespace": "a"}} | pair("web/overlays/{}/web.yaml", WEB),
        "Rancher Fleet",
    ),
    "Tanka": (pair("environments/{}/spec.json", manifest("tanka.dev/v1alpha1", "Environment", "x")), "Tanka"),
    "Karmada": (pair("overlays/{}/web.yaml", [WEB, POLICY]), "Karmada"),
}


@pytest.mark.parametrize("layout", NOT_CLUSTERS)
def test_no_cluster_is_invented_and_another_tool_is_named(tmp_path, layout):
    files, tool = NOT_CLUSTERS[layout]
    result = evenkeel("init", "--repo", write_files(tmp_path, files))
    assert result.code == 2 and "Found no clusters" in result.err
    assert re.findall("The repo uses (.*?),", result.err) == [tool] * bool(tool)
    assert not (tmp_path / "evenkeel.yaml").exists()


def test_another_tool_beside_real_clusters_is_named(tmp_path):
    config, _, steps = found(tmp_path, PLAIN | {"helmfile.yaml": RELEASES})
    assert list(config["clusters"]) == ["east", "west"] and "uses Helmfile, as in helmfile.yaml" in steps


def local_secret(name):
    secret = manifest("v1", "Secret", "own", "argocd", {"argocd.argoproj.io/secret-type": "cluster"})
    return secret | {"stringData": {"name": name, "server": LOCAL}}


CHILDREN = [application("web", "apps/web", name="main"), application("cart", "apps/cart", name="edge")]
OWN_NAMES = {
    "a Secret": {"hub/all.yaml": [local_secret("main"), *CHILDREN]},
    "a Secret apart, and the address": {
        "secrets/own.yaml": local_secret("main"),
        "hub/all.yaml": [application("web", "apps/web", server=LOCAL), CHILDREN[1]],
    },
    "an app of apps": {"root/root.yaml": application("root", "hub", name="main"), "hub/all.yaml": CHILDREN},
    "one name on each": {
        f"clusters/{name}/all.yaml": [
            application("self", f"clusters/{name}", name="local"),
            application(app, f"apps/{app}", name="local"),
        ]
        for name, app in (("main", "web"), ("edge", "cart"))
    },
    "an Argo CD on each": {
        file: content
        for name, child in zip(("main", "edge"), CHILDREN, strict=True)
        for file, content in {
            f"roots/{name}/root.yaml": application("root", f"lists/{name}", name=name),
            f"lists/{name}/app.yaml": child,
        }.items()
    },
}


@pytest.mark.parametrize("layout", OWN_NAMES)
def test_argo_cd_may_know_its_own_cluster_by_a_name(tmp_path, layout):
    assert workloads(tmp_path, APPS | OWN_NAMES[layout]) == {"main": ["web"], "edge": ["cart"]}


def test_other_repos_are_listed_but_not_fetched(tmp_path):
    def from_repo(name, url, path, **source):
        found = application(name, path, name="east")
        found["spec"]["source"] |= {"repoURL": url, **source}
        return found

    def repository(name):
        spec = {"url": f"ssh://git:hunter2@git.example.com/acme/{name}"}
        return manifest("source.toolkit.fluxcd.io/v1", "GitRepository", name, "flux-system", spec=spec)

    files = {
        "hub/apps.yaml": [
            from_repo("web", "https://git.example.com/acme/fleet.git", "apps/web"),
            from_repo("pay", "https://bot:hunter2@git.example.com/acme/pay.git", "deploy"),
            from_repo("vault", "https://charts.example.com", "", chart="vault"),
        ],
        "flux/sources.yaml": [repository("flux-system"), repository("tenant")],
    }
    config, text, steps = found(tmp_path, APPS | files)
    assert "repos" not in config and "hunter2" not in text + steps
    uncommented = parse_config(re.sub("(?m)^# ", "", text), "evenkeel.yaml")
    assert {name: each.url for name, each in uncommented.repos.items()} == {
        "acme-pay": "https://git.example.com/acme/pay.git",
        "acme-tenant": "ssh://git@git.example.com/acme/tenant",
    }


@pytest.mark.parametrize(
    ("registry", "clusters"),
    [
        ("kind-registry:5000", ["main"]),
        ("k3d-registry.localhost:5050", ["main"]),
        ("registry.example.com:5000", ["lab", "main"]),
    ],
)
def test_a_flux_that_syncs_from_a_developers_own_registry_is_no_cluster(tmp_path, registry, clusters):
    syncs = {"main": {}, "lab": {"kind": "OCIRepository", "url": f"oci://{registry}/fleet"}}
    files = {
        f"{name}/flux/flux.yaml": manifest(
            "fluxcd.controlplane.io/v1",
            "FluxInstance",
            "flux",
            spec={"sync": sync | {"path": f"{name}/flux"}},
        )
        for name, sync in syncs.items()
    }
    assert list(found(tmp_path, files)[0]["clusters"]) == clusters


def test_what_git_ignores_is_no_cluster_and_what_is_not_yet_committed_is(tmp_path):
    def bootstrap(folder):
        return {f"{folder}/flux-system/gotk-sync.yaml": flux("flux-system", f"./{folder}")}

    git_repo(tmp_path, bootstrap("clusters/east") | {".gitignore": "/tmp/\n"})
    config, _, _ = found(tmp_path, bootstrap("clusters/west") | bootstrap("tmp/upstream/demo"))
    assert list(config["clusters"]) == ["east", "west"]


def test_apps_that_carry_their_own_applications_are_on_one_cluster_without_a_label(tmp_path):
    files = {
        "roots/main/all.yaml": [application("argo", "platform/argo/main", server=LOCAL)],
        "platform/argo/main/roots.yaml": application("roots", "roots/main", server=LOCAL),
        "platform/agent/main/own.yaml": [application("agent", "platform/agent/main", server=LOCAL), WEB],
        "apps/test-runner/argo/app.yaml": application("runner", "apps/web", server=LOCAL),
    }
    [(name, cluster)] = found(tmp_path, APPS | files)[0]["clusters"].items()
    assert name == "in-cluster" and "labels" not in cluster


@pytest.mark.parametrize(("spaces", "names"), [("ab", ["in-cluster"]), ("aa", ["dev", "prod"])])
def test_overlays_that_one_argo_cd_keeps_apart_by_namespace_are_one_cluster(tmp_path, spaces, names):
    files = {f"apps/web/overlays/{env}/web.yaml": WEB for env in ("dev", "prod")}
    files["argocd/all.yaml"] = [
        with_field(
            application(env, f"apps/web/overlays/{env}", server=LOCAL), "spec.destination.namespace", space
        )
        for env, space in zip(("dev", "prod"), spaces, strict=True)
    ]
    assert [*overlays(tmp_path, files)] == names


def test_teams_whose_hooks_share_a_name_are_not_clusters(tmp_path):
    files = {f"teams/{name}/hook.yaml": manifest("batch/v1", "Job", "migrate") for name in ("red", "blue")}
    result = evenkeel("init", "--repo", write_files(tmp_path, files), "--local", "--dry-run")
    assert "Found no clusters" in result.err


def test_a_path_for_each_cluster_is_a_guess_and_needs_objects(tmp_path):
    files = {"fleet/set.yaml": appset("apps", {"clusters": {}}, "envs/{{name}}")}
    files |= {"envs/east/web.yaml": WEB, "envs/default/addons/values.yaml": {"size": 1}}
    config, text, _ = found(tmp_path, files)
    assert [*config["clusters"]] == ["east"] and "# A guess" in text
