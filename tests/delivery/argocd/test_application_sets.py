"""Moves by an ApplicationSet's generators, and the sets that cannot be followed."""

import pytest

from evenkeel.delivery import declared, unread_sources
from evenkeel.git.tree import Tree
from evenkeel.model.errors import Refusal
from tests.builders.clusters import state
from tests.builders.overlays import app, config_of, move
from tests.builders.placements import application, application_set, hub_config, moved_with_diff, running_on
from tests.builders.repos import kustomization, write_files

CONFIG, WEB = hub_config(), {"apps/web/web.yaml": app("web")}
FILES = {"git": {"files": [{"path": "places/*.yaml"}]}}


def listed(*elements):
    return {"list": {"elements": list(elements)}}


def merge(*generators):
    return {"merge": {"mergeKeys": ["name"], "generators": list(generators)}}


def web_set(generator, path="apps/web", cluster="{{name}}", **spec):
    return {"fleet/set.yaml": application_set(generator, f"web-{cluster}", path, cluster, **spec)}


def test_each_element_of_a_merge_that_names_the_source_changes(tmp_path):
    generator = merge(listed({"name": "east", "app": "api"}), listed({"name": "east", "app": "web"}))
    moved, diff = moved_with_diff(tmp_path, WEB | web_set(generator, "apps/{{app}}"), "web", CONFIG)
    assert (diff, moved.rules("unknown")) == (["+- name: west"] * 2 + ["-- name: east"] * 2, set())


def test_where_every_cluster_defaults_to_an_empty_folder_the_element_and_its_folder_move(tmp_path):
    everywhere = {"clusters": {"selector": {"matchLabels": {"app": "on"}}, "values": {"folder": "empty"}}}
    files = web_set(
        merge(everywhere, listed({"name": "east", "values.folder": "east"})), "web/{{values.folder}}"
    )
    files |= {"web/empty/kustomization.yaml": kustomization(), "web/east/web.yaml": app("web")}
    config = hub_config(**{name: {"labels": {"app": "on"}} for name in ("east", "west")})
    moved = move(tmp_path, files, "web", config=config)
    assert (moved.written, moved.deleted) == ({"fleet/set.yaml", "web/west/web.yaml"}, {"web/east/web.yaml"})
    # Argo CD does not empty an Application by itself.
    assert moved.rules("unknown") == {"not-pruned"}


@pytest.mark.parametrize(("operator", "old", "new"), [("In", "east", "west"), ("NotIn", "west", "east")])
def test_a_selector_over_the_results_that_lists_names_changes(tmp_path, operator, old, new):
    term = {"key": "name", "operator": operator, "values": [old]}
    generator = {
        "clusters": {"selector": {"matchLabels": {"a": "b"}}},
        "selector": {"matchExpressions": [term]},
    }
    config = hub_config(**{name: {"labels": {"a": "b"}} for name in ("east", "west")})
    assert moved_with_diff(tmp_path, WEB | web_set(generator), "web", config)[1] == [f"+- {new}", f"-- {old}"]


@pytest.mark.parametrize(
    ("old", "text", "new"),
    [
        ("east", "name: east  # Why\n", "west"),
        ("web", "name: east  # Why\n", "web"),
        ("all", "- name: north\n- name: east  # Why\n", "all"),
    ],
)
def test_a_git_generators_file_names_the_target(tmp_path, old, text, new):
    moved = move(tmp_path, WEB | web_set(FILES) | {f"places/{old}.yaml": text}, "web", config=CONFIG)
    assert [path.stem for path in (tmp_path / "places").iterdir()] == [new]
    assert (moved.text(f"places/{new}.yaml"), moved.rules("unknown")) == (text.replace("east", "west"), set())


def test_each_of_several_argo_cds_generates_only_for_its_own_clusters(tmp_path):
    generator = {"clusters": {"selector": {"matchLabels": {"argocd.argoproj.io/secret-type": "cluster"}}}}
    files = {f"apps/{name}/app.yaml": app(name) for name in ("one", "two")}
    files |= {
        f"{name}/set.yaml": web_set(generator, f"apps/{name}")["fleet/set.yaml"] for name in ("one", "two")
    }
    config = hub_config(["one", "two"], east={"management": "one"}, west={"management": "two"})
    assert running_on(write_files(tmp_path, files), config) == {
        "east": ["one"],
        "west": ["two"],
        "north": ["one", "two"],
    }


@pytest.mark.parametrize(
    ("generator", "path", "spec", "reason"),
    [
        (listed({"name": "east"}), "{{ now }}", {}, "template function `now`"),
        (listed({"name": "east"}), '{{ lookup "v1" "Secret" "" "" }}', {}, "template function `lookup`"),
        (listed({"name": "east"}), "{{ if }}", {}, "a Go template that fails"),
        (
            listed({"name": "east"}),
            '{{ .app | default "a" }}',
            {"goTemplateOptions": ["missingkey=error"]},
            "`.app`",
        ),
        (listed({"name": "east"}), "apps/{{ .app }}", {}, "does not set"),
        (listed({"name": "east"}, {"name": "east"}), "apps/web", {}, "several Applications"),
        (merge(listed({"name": "east"}, {"name": "east"}), listed()), "apps/web", {}, "same merge keys"),
        (
            {"git": {"revision": "release", "directories": [{"path": "*"}]}},
            "apps/web",
            {},
            "another repo or branch",
        ),
    ],
)
def test_a_set_that_cannot_be_expanded_is_unread(tmp_path, generator, path, spec, reason):
    tree = Tree.of_folder(
        write_files(tmp_path, WEB | web_set(generator, path, "{{ .name }}", goTemplate=True, **spec))
    )
    (found,) = (*unread_sources(tree, CONFIG, None), *unread_sources(tree, CONFIG, "east"))
    assert reason in found.unread
    assert not declared(tree, CONFIG, "east")


TWO_FOLDERS = {
    "envs/east/kustomization.yaml": kustomization("web.yaml", "api.yaml"),
    "envs/east/web.yaml": app("web"),
    "envs/east/api.yaml": app("api"),
    "envs/west/kustomization.yaml": kustomization(),
}


@pytest.mark.parametrize(
    ("path", "revision", "asked"),
    [
        ("envs/{{name}}", "HEAD", {"sync-unreadable"}),
        ("other/{{name}}", "HEAD", set()),
        ("envs/east", "{{head_sha}}", set()),
    ],
)
def test_an_edit_within_reach_of_a_generator_that_cannot_be_run_is_a_question(
    tmp_path, path, revision, asked
):
    files = TWO_FOLDERS | web_set({"pullRequest": {}}, path)
    files["fleet/set.yaml"]["spec"]["template"]["spec"]["source"]["targetRevision"] = revision
    files["fleet/apps.yaml"] = [application(name, f"envs/{name}", name) for name in ("east", "west")]
    assert move(tmp_path, files, "web", config=CONFIG).rules("unknown") == asked


@pytest.mark.parametrize(
    ("values", "asked"), [("envs/east/web.yaml", {"sync-unreadable"}), ("other/v.yaml", set())]
)
def test_a_source_that_only_lends_its_files_reaches_no_others(tmp_path, values, asked):
    files = TWO_FOLDERS | web_set({"pullRequest": {}}, "")
    spec = files["fleet/set.yaml"]["spec"]["template"]["spec"]
    chart = {
        "repoURL": "https://charts.example.com",
        "chart": "web",
        "helm": {"valueFiles": [f"$own/{values}"]},
    }
    spec["sources"] = [chart, {"repoURL": spec.pop("source")["repoURL"], "ref": "own"}]
    files["fleet/apps.yaml"] = [application(name, f"envs/{name}", name) for name in ("east", "west")]
    assert move(tmp_path, files, "web", config=CONFIG).rules("unknown") == asked


def with_control_plane(**folders):
    made = [application(f"web-{name}", folder, name) for name, folder in folders.items()]
    for each in made:
        each["metadata"]["ownerReferences"] = [{"kind": "ApplicationSet", "name": "shop"}]
    return CONFIG.with_states(lambda name: None if name else state("management", made))


def test_applications_of_other_generators_are_read_from_the_control_plane(tmp_path):
    files = TWO_FOLDERS | web_set({"plugin": {}}, "envs/{{name}}")
    config = with_control_plane(east="envs/east", west="envs/west")
    assert move(tmp_path, files, "web", config=config).rules("unknown") == set()
    assert running_on(tmp_path, config) == {"east": ["api"], "west": ["web"]}


def test_such_an_application_cannot_be_given_to_another_cluster(tmp_path):
    with pytest.raises(Refusal, match="asks another system"):
        move(tmp_path, WEB | web_set({"plugin": {}}), "web", config=with_control_plane(east="apps/web"))


def test_an_override_is_edited_in_the_base_that_several_argo_cds_share(tmp_path):
    everywhere = {"clusters": {"selector": {"matchLabels": {"app": "on"}}, "values": {"folder": "empty"}}}
    overrides = listed({"name": "east", "values.folder": "east"})
    files = {
        "base/set.yaml": web_set(merge(everywhere, overrides), "web/{{values.folder}}")["fleet/set.yaml"],
        "base/kustomization.yaml": kustomization("set.yaml"),
        **{f"{name}/kustomization.yaml": kustomization("../base", namespace=name) for name in ("one", "two")},
        "web/empty/kustomization.yaml": kustomization(),
        "web/east/web.yaml": app("web"),
    }
    hubs = {"east": "one", "west": "one", "north": "two"}
    config = hub_config(
        ["one", "two"], **{name: {"labels": {"app": "on"}, "management": hub} for name, hub in hubs.items()}
    )
    assert move(tmp_path, files, "web", config=config).written == {"base/set.yaml", "web/west/web.yaml"}


def test_what_such_a_set_would_make_of_edited_files_is_a_question(tmp_path):
    generator = {"matrix": {"generators": [{"git": {"directories": [{"path": "envs/*"}]}}, {"plugin": {}}]}}
    config = with_control_plane(east="envs/east", west="envs/west")
    moved = move(tmp_path, TWO_FOLDERS | web_set(generator, "{{path}}"), "web", config=config)
    assert moved.rules("unknown") == {"sync-unreadable"}


def folders_set(name, cluster, *rules):
    """A set over folders of `apps`. A rule that starts with `!` excludes."""
    listed = [
        {"path": f"apps/{each.lstrip('!')}"} | ({"exclude": True} if "!" in each else {}) for each in rules
    ]
    made = application_set({"git": {"directories": listed}}, name + "-{{path.basename}}", "{{path}}", cluster)
    return made | {"metadata": made["metadata"] | {"name": name}}


@pytest.mark.parametrize("on_hub", [False, True])
@pytest.mark.parametrize(
    ("east", "west", "diff"),
    [
        (["api", "web"], ["*", "!api", "!web"], ["-- path: apps/web", "-- path: apps/web", "-exclude: true"]),
        (["*", "!db"], ["db"], ["+- path: apps/web", "+- path: apps/web", "+exclude: true"]),
    ],
)
def test_a_folder_passes_from_one_clusters_set_to_the_others(tmp_path, east, west, diff, on_hub):
    files = {f"apps/{name}/all.yaml": app(name) for name in ("api", "db", "web")}
    for name, rules in (("east", east), ("west", west)):
        own = folders_set(name, name if on_hub else "https://kubernetes.default.svc", *rules)
        files[f"fleet/{name}.yaml" if on_hub else f"clusters/{name}/set.yaml"] = own
    config = CONFIG if on_hub else config_of()
    moved, lines = moved_with_diff(tmp_path / "once", files, "web", config)
    assert (lines, moved.rules("unknown")) == (diff, set())
    move(tmp_path / "staged", files, "web", config=config, stage="add")
    assert running_on(tmp_path / "staged", config) == {"east": ["api", "web"], "west": ["db", "web"]}
    move(tmp_path / "staged", {}, "web", config=config, stage="remove")
    assert running_on(tmp_path / "staged", config) == {"east": ["api"], "west": ["db", "web"]}
