"""What the server would say, without a server. `test_dry_runs.py` holds the same code against a real one."""

import json

import pytest

from evenkeel.apiserver.review import newly_refused, review
from evenkeel.apiserver.schemas import faults
from evenkeel.apiserver.server import ApiServer, built_in
from evenkeel.fleet.snapshot import encode_snapshot, load_state
from evenkeel.graph.catalog import Catalog
from evenkeel.graph.cluster import Graph
from evenkeel.model.change import Change
from evenkeel.model.objects import ref_of, with_field
from tests.builders.clusters import deployment, kubectl_list, manifest, namespace, pod, service, state

WEB = deployment("web", replicas=2)
ADMISSION = "admissionregistration.k8s.io/v1"


def created(objects):
    return [Change("east", ref_of(each), None, each) for each in objects]


def said(before, after, *live, also=(), cluster=None, forced=False):
    cluster = cluster or state("east", *live, *filter(None, [before]), origin="list")
    change = Change("east", ref_of(after or before), before, after, is_forced=forced)
    server = ApiServer(Graph("east", cluster).apply([*created(also), change]))
    return [f"{each.level}: {each.text}" for each in review(server, change)]


def is_one(remarks, level, *words):
    return len(remarks) == 1 and remarks[0].startswith(level) and all(word in remarks[0] for word in words)


def policy(expression, resources=("deployments",), operations=("*",), binding=None, **spec):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": [*operations], "resources": [*resources]}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]} | spec
    bound = {"policyName": "rules", "validationActions": ["Deny"]} | (binding or {})
    return [
        manifest(ADMISSION, "ValidatingAdmissionPolicy", "rules", None, spec=spec),
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "rules", None, spec=bound),
    ]


def crd(**fields):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}
    return manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", None, spec=spec
    )


def widget(**spec):
    return manifest("example.com/v1", "Widget", "first", spec=spec)


def relabelled(workload, **labels):
    selected = with_field(workload, "spec.selector.matchLabels", labels)
    return with_field(selected, "spec.template.metadata.labels", labels)


def scaled(count):
    return with_field(WEB, "spec.replicas", count)


def saved(tmp_path, *objects):
    """The state as a snapshot has it, and the snapshot's text."""
    path = tmp_path / "east.json"
    path.write_text(kubectl_list(*objects))
    path.write_bytes(encode_snapshot(load_state(path, "east")))
    return load_state(path, "east"), path.read_text()


def test_a_selector_cannot_change():
    assert is_one(said(WEB, relabelled(WEB, app="new")), "red", "spec.selector: field is immutable")


def test_taking_back_a_refused_change_is_green():
    assert said(relabelled(WEB, app="new"), WEB, cluster=state("east", WEB)) == []


@pytest.mark.parametrize(
    ("annotations", "level"),
    [
        ({"argocd.argoproj.io/sync-options": "Replace=true, Force=true"}, "unknown"),
        ({"kustomize.toolkit.fluxcd.io/force": "Enabled"}, "unknown"),
        ({"argocd.argoproj.io/sync-options": "Replace=true"}, "red"),
    ],
)
def test_only_a_forced_sync_gets_round_an_immutable_field(annotations, level):
    after = with_field(relabelled(WEB, app="new"), "metadata.annotations", annotations)
    assert is_one(said(WEB, after), level, "spec.selector" if level == "red" else "create it again")


def test_a_job_changes_only_as_a_hook_or_by_force():
    def job(image, **annotations):
        pod = {"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]}
        return manifest(
            "batch/v1", "Job", "migrate", annotations=annotations, spec={"template": {"spec": pod}}
        )

    hook = {"helm.sh/hook": "pre-upgrade"}
    assert is_one(said(job("app:1"), job("app:2")), "red", "spec.template")
    assert said(job("app:1"), job("app:2"), forced=True) == []
    assert said(job("app:1", **hook), job("app:2", **hook)) == []


@pytest.mark.parametrize(
    ("size", "expands", "forced", "level"),
    [
        ("2048Mi", False, False, ""),
        ("3Gi", True, False, ""),
        ("3Gi", False, False, "red"),
        ("1Gi", True, False, "red"),
        ("1Gi", True, True, "unknown"),
    ],
)
def test_a_claim_only_grows_and_only_where_its_class_allows(size, expands, forced, level):
    def claim(storage):
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "fast"}
        return manifest(
            "v1",
            "PersistentVolumeClaim",
            "data",
            spec=spec | {"resources": {"requests": {"storage": storage}}},
        )

    fast = manifest("storage.k8s.io/v1", "StorageClass", "fast", None, allowVolumeExpansion=expands)
    remarks = said(claim("2Gi"), claim(size), fast, forced=forced)
    assert is_one(remarks, level, "storage") if level else remarks == []


def test_a_misspelt_field_is_found_without_the_clusters_schemas_and_only_once():
    misspelt = with_field(WEB, "spec.replica", 3)
    assert is_one(said(WEB, misspelt), "unknown", "spec.replica: field not declared")
    assert said(misspelt, with_field(misspelt, "spec.replicas", 3)) == []


def test_an_api_must_be_served():
    old = WEB | {"apiVersion": "apps/v1beta2"}
    cluster = state("east", apis=frozenset({"apps/v1/Deployment"}))
    assert is_one(said(None, old, cluster=cluster), "red", 'in version "apps/v1beta2"')
    assert is_one(said(None, old), "unknown", "apps/v1beta2")


def test_a_crd_is_read_from_a_snapshot_without_its_prose(tmp_path):
    cluster, text = saved(tmp_path, crd(size={"type": "integer", "description": "A long story."}))
    assert is_one(
        said(None, widget(size="ten"), cluster=cluster), "red", "spec.size", "must be of type integer"
    )
    assert "long story" not in text


def test_a_crd_of_the_same_commit_counts():
    old, new = crd(size={"type": "integer", "maximum": 3}), crd(size={"type": "integer"})
    assert is_one(said(widget(size=1), widget(size=5), old), "red", "less than or equal to 3")
    assert said(widget(size=1), widget(size=5), old, also=[new]) == []


def test_an_unchanged_field_may_go_on_breaking_a_rule():
    rules = crd(size={"type": "integer", "maximum": 3}, name={"type": "string"})
    assert said(widget(size=5), widget(size=5, name="a"), rules) == []


@pytest.mark.parametrize(
    ("rule", "before", "level"),
    [
        ({"rule": "self == oldSelf"}, "a", "red"),
        ({"rule": "self == oldSelf"}, None, ""),
        ({"rule": "oldSelf.hasValue()", "optionalOldSelf": True}, None, "red"),
        ({"rule": "!format.dns1123Label().validate(self).hasValue()"}, None, "red"),
        ({"rule": "isSemver(self)"}, None, "unknown"),
    ],
)
def test_cel_rules(rule, before, level):
    rules = crd(name={"type": "string", "x-kubernetes-validations": [rule | {"message": "not so"}]})
    remarks = said(before and widget(name=before), widget(name="B"), rules)
    assert is_one(remarks, level, "not so") if level else remarks == []


@pytest.mark.parametrize(
    "field",
    [[], {"type": "string", "maxLength": True}, {"type": "object", "additionalProperties": "text"}],
)
def test_a_crd_whose_schema_has_a_value_of_the_wrong_type_is_refused(field):
    assert is_one(said(None, crd(size=field)), "red", "size")


def scaler(kind, **source):
    metric = {"type": kind, kind.lower(): source | {"target": {"type": "AverageValue", "averageValue": "1"}}}
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": scaled, "maxReplicas": 2, "metrics": [metric]}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


def ingress(name):
    spec = {"ingressClassName": name, "defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    return manifest("networking.k8s.io/v1", "Ingress", "web", spec=spec)


@pytest.mark.parametrize(
    ("made", "refused"),
    [
        (lambda name: scaler("Resource", name=name), ""),
        (lambda name: scaler("Pods", metric={"name": name}), ""),
        (ingress, ""),
        (lambda name: with_field(WEB, "spec.template.spec.runtimeClassName", name), ""),
        (lambda text: with_field(WEB, "spec.template.spec.tolerations", [{"key": "a", "value": text}]), "-a"),
    ],
)
def test_a_name_that_is_empty_or_malformed_is_refused(made, refused):
    assert said(None, made("cpu")) == []
    assert said(None, made(refused))[0].startswith("red")


@pytest.mark.parametrize(("group", "is_refused"), [("user.openshift.io", False), ("example.com", True)])
def test_an_aggregated_api_takes_names_that_a_crd_does_not(group, is_refused):
    user = manifest(f"{group}/v1", "User", "Ops@Example.com", None)
    assert bool(faults(user, built_in(user))) == is_refused


@pytest.mark.parametrize("field", [{"type": "string"}, {"x-kubernetes-int-or-string": True}])
def test_a_new_null_in_a_custom_resource_is_a_question_unless_the_schema_takes_it(field):
    assert is_one(said(None, widget(port=None), crd(port=field)), "unknown", "spec.port", "null")
    assert is_one(said(widget(), widget(port=None), crd(port=field)), "unknown", "spec.port", "null")
    assert said(None, widget(port=None), crd(port=field | {"nullable": True})) == []
    both = crd(port=field, size={"type": "integer"})
    assert said(widget(port=None, size=1), widget(port=None, size=2), both) == []


def test_a_field_that_the_same_commit_takes_out_of_the_crd_is_asked_about():
    size = {"type": "integer"}
    edit = widget(size=1, host="a"), widget(size=2, host="a")
    assert said(*edit, crd(size=size)) == []
    remarks = said(*edit, crd(size=size, host={"type": "string"}), also=[crd(size=size)])
    assert is_one(remarks, "unknown", "spec.host")


def test_a_part_with_required_fields_cannot_be_emptied():
    sources = ({"name": "logs", "hostPath": each} for each in ({"path": "/logs"}, None))
    edit = (with_field(WEB, "spec.template.spec.volumes", [each]) for each in sources)
    assert is_one(said(*edit), "unknown", "hostPath")


def test_a_null_limit_is_asked_about_where_it_is_new_and_below_a_request():
    def sized(**resources):
        return with_field(
            WEB, "spec.template.spec.containers", [{"name": "a", "image": "a", "resources": resources}]
        )

    null = sized(requests={"cpu": "1"}, limits={"cpu": None})
    assert is_one(said(None, null), "unknown", "limits.cpu")
    assert said(None, sized(limits={"cpu": None})) == []
    assert said(null, with_field(null, "spec.replicas", 3)) == []


def test_a_rule_cannot_select_a_field_of_a_number():
    size = {"type": "integer", "properties": {"most": {"type": "integer"}}}
    rules = {"x-kubernetes-validations": [{"rule": "self.most > 0"}]}
    assert is_one(said(None, crd(size=size | rules)), "red", "most")


def test_a_list_of_type_map_holds_objects():
    item = {"type": "string", "required": ["name"], "properties": {"name": {"type": "string"}}}
    marks = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    assert is_one(said(None, crd(routes={"type": "array", "items": item, **marks})), "red", "must be object")


def test_a_field_of_a_schema_cannot_be_left_empty():
    assert is_one(said(None, crd(size=None)), "unknown", "size", "type: Required value")


def test_a_part_with_fields_that_no_schema_describes_never_counts_as_unchanged():
    free = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    stricter = crd(size={"type": "integer"}, extra=free | {"required": ["name"]})
    assert said(widget(size=1, extra={}), widget(size=2, extra={}), stricter) == []
    filled = (widget(size=size, extra={"a": 1}) for size in (1, 2))
    assert is_one(said(*filled, stricter), "red", "extra.name")


def test_a_cron_job_takes_no_selector():
    template = with_field(WEB["spec"]["template"], "spec.restartPolicy", "Never")

    def cron_job(**job):
        spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template, **job}}}
        return manifest("batch/v1", "CronJob", "web", spec=spec)

    assert said(None, cron_job()) == []
    assert is_one(said(None, cron_job(selector=WEB["spec"]["selector"])), "unknown", "auto-generated")
    assert is_one(said(None, cron_job(manualSelector=True)), "red", "manualSelector")


def test_a_malformed_schema_is_a_question():
    assert is_one(
        said(None, widget(size=1), crd(size={"type": "integer", "maximum": "x"})), "unknown", "malformed"
    )


def test_a_policy_sees_defaults_and_says_its_message():
    rules = policy("", validations=[{"expression": "object.spec.replicas > 1", "message": "too few"}])
    assert said(WEB, scaled(3), rules) == []
    assert is_one(said(WEB, scaled(None), rules), "red", "'rules' denied request: too few")


def test_a_policy_sees_new_pods_and_only_new_ones():
    rules = policy("object.spec.containers.all(c, has(c.resources.limits))", ["pods"])
    assert is_one(said(WEB, scaled(3), rules), "red", "the pods of shop/Deployment/web")
    assert said(WEB, scaled(1), rules) == []
    limits = {"limits": [{"type": "Container", "default": {"cpu": "1"}}]}
    assert said(WEB, scaled(3), rules, manifest("v1", "LimitRange", "sizes", spec=limits)) == []


def test_a_policy_sees_the_name_that_a_stateful_sets_pod_will_have():
    store = manifest("apps/v1", "StatefulSet", "db", spec=WEB["spec"])
    assert is_one(said(None, store, *policy("object.metadata.name != 'db-0'", ["pods"])), "red", "pods of")


def test_a_policy_may_forbid_a_deletion():
    assert is_one(said(WEB, None, policy("false", operations=["DELETE"])), "red", "to delete")


def test_an_exemption_of_a_user_is_asked_about_only_where_it_matters():
    exempt = [{"name": "not-admin", "expression": "!('admins' in request.userInfo.groups)"}]
    rules = policy("object.spec.replicas <= 5", matchConditions=exempt)
    assert said(WEB, scaled(3), rules) == []
    assert is_one(said(WEB, scaled(6), rules), "unknown", "not-admin", "request.userInfo")


def test_a_denial_is_not_sure_after_a_mutating_webhook():
    hook = {"name": "fix.example.com", "rules": policy("")[0]["spec"]["matchConstraints"]["resourceRules"]}
    mutating = manifest(ADMISSION, "MutatingWebhookConfiguration", "fix", None, webhooks=[hook])
    assert is_one(said(WEB, scaled(3), policy("false"), mutating), "unknown", "fix.example.com")


@pytest.mark.parametrize(
    ("known", "level"), [([namespace(labels={"env": "prod"})], "red"), ([namespace()], ""), ([], "unknown")]
)
def test_a_binding_selects_namespaces(known, level):
    rules = policy(
        "false", binding={"matchResources": {"namespaceSelector": {"matchLabels": {"env": "prod"}}}}
    )
    remarks = said(WEB, scaled(3), rules, known)
    assert is_one(remarks, level) if level else remarks == []


def with_params(expression, kind="ConfigMap", **spec):
    reference = {"paramRef": {"name": "limits", "parameterNotFoundAction": "Deny"}}
    return policy(expression, binding=reference, paramKind={"apiVersion": "v1", "kind": kind}, **spec)


def test_a_snapshot_keeps_of_a_parameter_only_what_the_policy_reads(tmp_path):
    limits = manifest("v1", "ConfigMap", "limits", data={"most": "5", "token": "hunter2"})
    cluster, text = saved(tmp_path, WEB, limits, with_params("object.spec.replicas <= int(params.data.most)"))
    assert "hunter2" not in text
    assert said(WEB, scaled(5), cluster=cluster) == []
    assert is_one(said(WEB, scaled(6), cluster=cluster), "red")
    assert is_one(
        said(WEB, scaled(5), cluster=cluster, also=with_params("params.data.token == ''")), "unknown"
    )


def test_a_parameter_that_an_older_snapshot_dropped_is_a_question(tmp_path):
    limits = manifest("v1", "ConfigMap", "limits", data={"most": "5"})
    older = json.loads(saved(tmp_path, WEB, limits, with_params("params.data.most == ''"))[1])
    del older["schemas"], older["objects"]["ConfigMap"][0]["evenkeel"]["params"]
    (tmp_path / "east.json").write_text(json.dumps(older))
    assert is_one(
        said(WEB, scaled(3), cluster=load_state(tmp_path / "east.json", "east")), "unknown", "params"
    )


def test_no_message_shows_a_secrets_value():
    def secret(**fields):
        return manifest("v1", "Secret", "limits", **fields)

    quoting = [
        {"expression": "false", "messageExpression": "object.data.key"},
        {"expression": "object.data[object.data.key] == ''"},
    ]
    remarks = [
        *said(None, secret(data={"key": "hunter2!"})),
        *said(None, secret(data={"key": "hunter22"}), policy("", ["secrets"], validations=quoting)),
        *said(None, secret(stringData={"key": "hunter22"}), policy("", ["secrets"], validations=quoting)),
    ]
    assert len(remarks) == 3
    assert "hunter2" not in str(remarks)


def test_an_encrypted_secret_is_not_held_to_base64():
    assert said(None, manifest("v1", "Secret", "db", data={"key": "ENC[AES256_GCM,data:x]"}, sops={})) == []


def test_a_new_policy_is_held_against_what_the_repo_already_has():
    declared = {ref_of(each): each for each in (WEB, deployment("small"), service("web"))}
    graph = Graph("east", state("east", *declared.values()), (Catalog(declared),))
    changes = created(policy("object.spec.replicas < 2"))
    [remark] = newly_refused(
        ApiServer(graph), ApiServer(graph.apply(changes)), [each.ref for each in changes]
    )
    assert remark.level == "unknown"
    assert "shop/Deployment/web" in remark.text
    assert "small" not in remark.text


def test_admin_access_to_devices_needs_a_label_on_the_namespace():
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu", "adminAccess": True}}
    claim = manifest("resource.k8s.io/v1", "ResourceClaim", "gpu", spec={"devices": {"requests": [request]}})
    assert is_one(said(None, claim, namespace()), "red", "admin access")
    assert said(None, claim, namespace(labels={"resource.kubernetes.io/admin-access": "true"})) == []


def test_a_pod_is_not_resized_by_a_sync():
    assert is_one(said(pod("web"), pod("web", cpu="200m")), "red", "immutable")
