import pytest
import yaml

from evenkeel.model.config import Config
from evenkeel.model.errors import Refusal
from tests.builders.charts import chart, config_map, under
from tests.builders.clusters import manifest
from tests.builders.overlays import move
from tests.builders.placements import application, hub_config, moved_with_diff

LOCAL = "https://kubernetes.default.svc"
ROOTS = Config(
    version=1,
    clusters={
        name: {"chart": {"path": "root", "values": f"root/{name}.yaml"}} for name in ("east", "west", "north")
    },
)


def emitted(name, cluster=LOCAL, app=None, **helm):
    """The template of an Application for the chart in charts/web. The arguments may hold template actions."""
    made = application(name, "charts/web", cluster, helm={"releaseName": app or name, **helm})
    return "---\n" + yaml.safe_dump(made, width=1000)


def fleet(template, east, west, defaults=None):
    root = chart("root", templates={"apps.yaml": template}) | {"values.yaml": defaults or {}}
    return under("root", root | {"east.yaml": east, "west.yaml": west, "north.yaml": west}) | under(
        "charts/web", chart()
    )


FLAGGED = "{{ range $name, $on := .Values.apps }}{{ if $on }}\n%s{{ end }}{{ end }}"
EACH_FLAG = FLAGGED % emitted("{{ $name }}")


def test_a_flag_flips_in_both_files(tmp_path):
    files = fleet(EACH_FLAG, "apps:\n  web: true # ours\n", "apps:\n  web: false\n")
    moved = move(tmp_path, files, "web", config=ROOTS)
    assert moved.changes == {
        "root/east.yaml": b"apps:\n  web: false # ours\n",
        "root/west.yaml": b"apps:\n  web: true\n",
    }
    assert not moved.rules("unknown")


@pytest.mark.parametrize(("stage", "sides"), [("both", "east west"), ("add", "west"), ("remove", "east")])
def test_where_files_list_only_what_is_on_the_line_moves_with_the_apps_values(tmp_path, stage, sides):
    template = FLAGGED % emitted(
        "{{ $name }}", valueFiles=["{{ $name }}-{{ $.Values.name }}.yaml"], ignoreMissingValueFiles=True
    )
    east, west = (
        "name: east\napps:\n  api: true\n  web: true\n",
        "name: west\napps:\n  cart: true\n  zoo: true\n",
    )
    after = {"east": east.replace("  web: true\n", ""), "west": west.replace("  zoo", "  web: true\n  zoo")}
    files = fleet(template, east, west, {"apps": {"web": False}}) | {"charts/web/web-east.yaml": "tag: '7'\n"}
    if stage == "remove":
        files |= {"root/west.yaml": after["west"], "charts/web/web-west.yaml": "tag: '7'\n"}
    moved = move(tmp_path, files, "web", config=ROOTS, stage=stage)
    expected = {f"root/{side}.yaml": after[side].encode() for side in sides.split()}
    expected |= {
        f"charts/web/web-{side}.yaml": b"tag: '7'\n" if side == "west" else None for side in sides.split()
    }
    assert moved.changes == expected
    assert moved.image.endswith(":7") and not moved.rules("unknown")


def test_values_under_the_apps_name_follow_and_the_targets_own_win(tmp_path):
    values = "{{ toJson (omit .Values.web `enabled`) }}"
    template = "{{ if .Values.web.enabled }}\n" + emitted("web", values=values) + "{{ end }}"
    east = {"web": {"enabled": True, "tag": "7", "replicas": 3}}
    moved = move(tmp_path, fleet(template, east, {"web": {"replicas": 5}}), "web", config=ROOTS)
    assert moved.data("root/west.yaml") == {"web": {"enabled": True, "tag": "7", "replicas": 5}}
    assert moved.data("root/east.yaml")["web"]["enabled"] is False


@pytest.mark.parametrize(
    ("loop", "east", "west", "lines"),
    [
        ("$name := .Values.apps", "apps:\n- api\n- web # ours\n", "apps:\n- zoo\n", ["- web # ours"]),
        (
            "$name, $_ := .Values.apps",
            "apps:\n  api: {}\n  web:\n    a: 1\n",
            "apps:\n  zoo: {}\n",
            ["a: 1", "web:"],
        ),
        (
            ".Values.apps }}{{ $name := .name",
            "apps:\n- name: api\n- name: web\n",
            "apps:\n- name: zoo\n",
            ["- name: web"],
        ),
    ],
)
def test_an_entry_moves(tmp_path, loop, east, west, lines):
    files = fleet("{{ range " + loop + " }}\n" + emitted("{{ $name }}") + "{{ end }}", east, west)
    _, diff = moved_with_diff(tmp_path, files, "web", ROOTS)
    assert diff == [sign + line for sign in "+-" for line in lines]


def test_a_target_that_inherits_the_list_keeps_what_it_inherits(tmp_path):
    template = "{{ range .Values.apps }}\n" + emitted("{{ . }}") + "{{ end }}"
    moved = move(
        tmp_path, fleet(template, {"apps": ["dns", "web"]}, {}, {"apps": ["dns"]}), "web", config=ROOTS
    )
    assert moved.data("root/west.yaml") == {"apps": ["dns", "web"]}


def test_root_applications_on_a_hub(tmp_path):
    template = FLAGGED % emitted("{{ $name }}-{{ $.Values.name }}", "{{ $.Values.name }}", "{{ $name }}")
    files = fleet(
        template,
        {"name": "east", "apps": {"web": True, "api": True}},
        {"name": "west", "apps": {"web": False}},
    )
    files["fleet/roots.yaml"] = [
        application(f"root-{name}", "root", LOCAL, helm={"valueFiles": [f"{name}.yaml"]})
        for name in ("east", "west")
    ]
    moved, diff = moved_with_diff(tmp_path, files, "web", hub_config())
    assert (diff, moved.rules("unknown")) == (
        ["+web: false", "+web: true", "-web: false", "-web: true"],
        set(),
    )


def one_release(name, values):
    loop = "{{ range $name, $app := .Values.apps }}{{ range default (list $app.cluster) $app.clusters }}\n"
    loop += "%s{{ end }}{{ end }}"
    files = fleet(loop % emitted(name, "{{ . }}", "{{ $name }}"), {}, {}, values)
    return files | {"fleet/root.yaml": application("root", "root", LOCAL)}


@pytest.mark.parametrize("line", ["cluster: {}", "clusters: [{}, north]"])
def test_one_release_for_the_fleet_names_the_target(tmp_path, line):
    files = one_release("{{ $name }}-{{ . }}", f"apps:\n  web:\n    {line.format('east')}\n")
    _, diff = moved_with_diff(tmp_path, files, "web", hub_config())
    assert diff == [f"+{line.format('west')}", f"-{line.format('east')}"]


def test_an_application_that_would_only_change_its_destination_is_refused(tmp_path):
    with pytest.raises(Refusal, match="the copy on east would go on running"):
        move(
            tmp_path,
            one_release("{{ $name }}", {"apps": {"web": {"cluster": "east"}}}),
            "web",
            config=hub_config(),
        )


def test_a_workload_of_the_root_chart_itself(tmp_path):
    needs = [
        {"name": "web", "version": "1.0.0", "repository": "file://../charts/web", "condition": "web.enabled"}
    ]
    files = fleet("", {"web": {"enabled": True, "tag": "7"}}, {"web": {"enabled": False}})
    files["root/Chart.yaml"]["dependencies"] = needs
    files["charts/web/templates/deployment.yaml"] = files["charts/web/templates/deployment.yaml"].replace(
        ".Release.Name ", ".Chart.Name "
    )
    moved = move(tmp_path, files, "web", config=ROOTS)
    assert moved.written == {"root/east.yaml", "root/west.yaml"} and moved.image.endswith(":7")


def test_an_app_without_a_switch_is_refused(tmp_path):
    files = fleet(
        '{{ if eq .Values.name "east" }}\n' + emitted("web") + "{{ end }}", {"name": "east"}, {"name": "west"}
    )
    with pytest.raises(Refusal, match=r"no flag or entry named for it in root/east\.yaml"):
        move(tmp_path, files, "web", config=ROOTS)


def test_a_flag_that_switches_a_second_app_is_refused(tmp_path):
    template = "{{ if .Values.web }}\n" + emitted("web") + emitted("cache") + "{{ end }}"
    with pytest.raises(Refusal, match="shop/Deployment/cache"):
        move(tmp_path, fleet(template, {"web": True}, {"web": False}), "web", config=ROOTS)


def test_another_object_that_reads_the_flag_is_a_question(tmp_path):
    directory = "\n---\n" + config_map("directory", apps="{{ toJson .Values.apps | quote }}")
    files = fleet(EACH_FLAG + directory, {"apps": {"web": True}}, {"apps": {"web": False}})
    questions = [
        each for each in move(tmp_path, files, "web", config=ROOTS).remarks if each.level == "unknown"
    ]
    assert [each.rule for each in questions] == ["values-side-effect"]
    assert "ConfigMap/directory (data.apps)" in questions[0].text


def test_a_target_whose_values_break_the_chart_is_refused_with_helms_reason(tmp_path):
    template = FLAGGED % emitted("{{ $name }}", valueFiles=["{{ $.Values.name }}.yaml"])
    files = fleet(template, {"name": "east", "apps": {"web": True}}, {"name": "west"})
    files |= {"charts/web/east.yaml": {}, "charts/web/west.yaml": "tag: [1"}
    with pytest.raises(Refusal, match=r"charts/web: helm cannot render the chart: .*charts/web/west\.yaml"):
        move(tmp_path, files, "web", config=ROOTS)


def test_files_named_for_the_cluster_follow_the_charts_only_release(tmp_path):
    files = fleet(EACH_FLAG, {"apps": {"web": True}}, {}) | {"charts/web/secrets-east.yaml": "a: 1\n"}
    assert move(tmp_path / "one", files, "web", config=ROOTS).deleted == {"charts/web/secrets-east.yaml"}
    assert (tmp_path / "one/charts/web/secrets-west.yaml").read_text() == "a: 1\n"
    files["root/east.yaml"]["apps"]["api"] = True
    assert move(tmp_path / "two", files, "web", config=ROOTS).changes.keys() == {
        "root/east.yaml",
        "root/west.yaml",
    }


@pytest.mark.parametrize("selects", ["web", "other"])
def test_a_budget_that_only_the_targets_values_switch_on_may_come_along(tmp_path, selects):
    own = manifest(
        "policy/v1", "PodDisruptionBudget", "web", spec={"selector": {"matchLabels": {"app": selects}}}
    )
    template = FLAGGED % emitted("{{ $name }}", values="guarded: {{ $.Values.production }}")
    files = fleet(
        template, "production: false\napps:\n  web: true\n", "production: true\napps:\n  web: false\n"
    )
    files["charts/web/templates/budget.yaml"] = (
        "{{ if .Values.guarded }}\n" + yaml.safe_dump(own) + "{{ end }}"
    )
    if selects == "other":
        with pytest.raises(Refusal, match="would also add shop/PodDisruptionBudget/web"):
            move(tmp_path, files, "web", config=ROOTS)
        return
    moved = move(tmp_path, files, "web", config=ROOTS)
    assert "side-effect" in moved.rules("risk")
    assert "PodDisruptionBudget" in {ref.kind for ref in moved.relocation.added}
