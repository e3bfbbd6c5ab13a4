import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.fleet.scrub import scrub
from evenkeel.graph.addresses import Address, addresses_in, mentions
from evenkeel.graph.catalog import Catalog
from evenkeel.graph.cluster import Graph
from evenkeel.kinds.table import kind_at
from evenkeel.model.documents import parse_yaml
from evenkeel.model.objects import Ref, ref_of
from tests.builders.clusters import container, deployment, manifest, running, service
from tests.builders.moves import caller, move, objects, raised, text_of, will_work
from tests.builders.repos import shared_data

API, API_SERVICE = deployment("api"), service("api")
WEB = caller("web", API_ADDR="api:80")


def callers(declared, service):
    return Graph("", base=(Catalog(declared),)).callers(service)


def rules(*arguments, **fields):
    return raised(will_work(move(*arguments, **fields)))


@pytest.mark.parametrize(
    ("key", "text", "found"),
    [
        ("X", "api:80", True),
        ("X", "http://api/v1", True),
        ("X", "postgres://me:pw@api/db", True),
        ("X", "api.shop", True),
        ("X", "api-0.api.shop.svc.cluster.local.", True),
        ("X", "dns:///api:80", True),
        ("X", "$(API_SERVICE_HOST)", True),
        ("HOSTS", "other,api", True),
        ("DB", "api", True),
        ("", "run --host api", True),
        ("", "run --backend=api", True),
        ("app.yaml", "cache:\n  host: 'api'\n", True),
        ("nginx.conf", "upstream x { server api; }", True),
        ("DB_NAME", "api", False),
        ("OTEL_SERVICE_NAME", "api", False),
        ("X", "/api/v1", False),
        ("X", "https://api.example.com/api", False),
        ("X", "my-api:80", False),
        ("X", "api.other:80", False),
        ("X", "api.shop.svc.clusterset.local", False),
        ("", "serve api", False),
    ],
)
def test_ways_to_name_a_service(key, text, found):
    assert (Address("shop", "api") in addresses_in(text, "shop", key)) is found


@pytest.mark.parametrize(
    ("source", "namespace"),
    [
        ({"value": "tools"}, "tools"),
        ({"valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}, "shop"),
        ({"valueFrom": {"configMapKeyRef": {"name": "places", "key": "db"}}}, "data"),
    ],
)
def test_an_address_that_the_kubelet_puts_together_is_found(source, namespace):
    variables = [{"name": "NS"} | source, {"name": "APP", "value": "web"}]
    variables += [{"name": "DB", "value": "$(APP)-db.$(NS).svc:5432"}]
    web = deployment("web", containers=[container(env=variables, args=["--cache=$(APP)-cache.$(NS).svc"])])
    found = mentions(web, lambda ref: manifest("v1", "ConfigMap", "places", data={"db": "data"}))
    assert {Address(namespace, "web-db"), Address(namespace, "web-cache")} <= found


def test_variables_that_double_each_other_stay_small():
    variables = [{"name": f"V{n + 1}", "value": f"$(V{n})$(V{n})"} for n in range(80)]
    variables += [{"name": "API", "value": "api:80"}]
    web = deployment("web", containers=[container(env=variables)])
    assert Address("shop", "api") in mentions(web, lambda ref: None)


@given(st.text("ab.:/@=_- 0\nsvc", max_size=60))
def test_an_address_is_found_whatever_precedes_it(noise):
    assert Address("x", "api") in addresses_in(f"{noise} api.x.svc", "shop")


def test_leaving_a_caller_behind_asks_and_suggests_the_group():
    remarks = will_work(
        move(API, along=[API_SERVICE], staying=[WEB, service("web"), caller("edge", URL="//web")])
    )
    assert raised(remarks) == {"callers": "unknown"}
    assert "called by shop/Deployment/web on east" in remarks[0].text
    assert remarks[0].text.endswith("together with shop/Deployment/edge, shop/Deployment/web.")


def test_a_caller_that_the_repo_does_not_declare_is_found_live():
    stranger = caller("batch", namespace="tools", URL="http://api.shop.svc")
    assert rules(API, along=[API_SERVICE], live=running(stranger, "e1")) == {"callers": "unknown"}


def test_a_service_that_other_workloads_still_serve_is_no_split():
    canary = API | {"metadata": {"name": "api-canary", "namespace": "shop"}}
    assert rules(API, staying=[WEB, API_SERVICE, canary]) == {}
    assert rules(API, staying=[WEB, API_SERVICE]) == {"callers": "unknown"}


def test_leaving_a_callee_behind_asks_unless_the_target_serves_it():
    assert rules(WEB, staying=[API, API_SERVICE]) == {"callees": "unknown"}
    assert rules(WEB, staying=[API, API_SERVICE], there=[API_SERVICE]) == {"callees": "unknown"}
    assert rules(WEB, staying=[API, API_SERVICE], live_there=[API, API_SERVICE]) == {}
    standby = [deployment("api", replicas=0), API_SERVICE]
    assert rules(WEB, staying=[API, API_SERVICE], there=standby) == {"callees": "unknown"}
    assert rules(WEB, staying=[API, API_SERVICE], arriving=caller("web", API_ADDR="api.example.com")) == {}


def test_moving_together_or_after_one_another_is_no_split():
    assert rules(WEB, along=[API, API_SERVICE]) == rules(API, along=[WEB, API_SERVICE]) == {}
    assert rules(WEB, staying=[API, API_SERVICE], earlier=(move(API, along=[API_SERVICE]),)) == {}
    assert rules(API, along=[API_SERVICE], staying=[WEB], earlier=(move(WEB),)) == {}


def test_the_first_stage_asks_what_the_whole_move_would():
    whole = will_work(move(API, along=[API_SERVICE], staying=[WEB]))
    first = will_work(
        move(API, along=[API_SERVICE], staying=[WEB, API, API_SERVICE], removed={}, stage="add")
    )
    assert first == whole != ()


def test_a_mesh_answers_and_an_export_does_not():
    export = manifest("multicluster.x-k8s.io/v1alpha1", "ServiceExport", "api")
    assert rules(WEB, staying=[API, API_SERVICE, export]) == {"callees": "unknown"}
    assert rules(API, along=[API_SERVICE, export], staying=[WEB]) == {"callers": "unknown"}
    assert rules(WEB, staying=[API, API_SERVICE], settings={"policy": {"mesh": True}}) == {}


@pytest.mark.parametrize(
    "spec",
    [
        {"containers": [container(args=["--upstream", "api"])]},
        {"containers": [container(envFrom=[{"configMapRef": {"name": "conf"}}])]},
        {
            "containers": [
                container(env=[{"name": "U", "valueFrom": {"configMapKeyRef": {"name": "conf", "key": "u"}}}])
            ]
        },
        {"volumes": [{"name": "c", "configMap": {"name": "conf"}}]},
        {"volumes": [{"name": "c", "projected": {"sources": [{"configMap": {"name": "conf"}}]}}]},
    ],
)
def test_calls_are_found_in_arguments_and_config_maps(spec):
    conf, web = manifest("v1", "ConfigMap", "conf", data={"u": "http://api"}), deployment("web", **spec)
    assert callers(objects(web, conf, API, API_SERVICE), ref_of(API_SERVICE)) == {ref_of(web)}


def test_outside_traffic_is_one_question():
    rule = {"host": "shop.example.com", "http": {"paths": [{"backend": {"service": {"name": "api"}}}]}}
    ingress = manifest("networking.k8s.io/v1", "Ingress", "front", spec={"rules": [rule]})
    (remark,) = will_work(move(API, along=[service("api", type="LoadBalancer")], staying=[ingress]))
    assert (remark.rule, remark.level) == ("exposure", "unknown")
    assert "shop/Ingress/front (shop.example.com), shop/Service/api (LoadBalancer)" in remark.text
    assert rules(deployment("other"), along=[service("other")], staying=[ingress, API, API_SERVICE]) == {}
    assert rules(API, along=[API_SERVICE, ingress], withdrawal=True) == {"exposure": "unknown"}


def test_a_cloud_identity_is_a_question_unless_the_target_has_its_own():
    def account(role):
        return manifest("v1", "ServiceAccount", "api", annotations={"eks.amazonaws.com/role-arn": role})

    api = deployment("api", serviceAccountName="api")
    assert rules(api, along=[account("one")]) == {"identity": "unknown"}
    assert rules(api, along=[account("one")], added=objects(api, account("two"))) == {}


def test_a_sealed_secret_is_a_question_unless_sealed_anew():
    def sealed(text):
        return manifest("bitnami.com/v1alpha1", "SealedSecret", "key", spec={"encryptedData": {"k": text}})

    assert rules(API, along=[sealed("AgA")]) == {"sealed": "unknown"}
    assert rules(API, along=[sealed("AgA")], added=objects(API, sealed("AgB"))) == {}
    assert rules(API, along=[manifest("v1", "Secret", "key", sops={"mac": "ENC[…]"})]) == {
        "sealed": "unknown"
    }


def test_a_value_that_names_the_source_is_asked_about_and_not_quoted():
    remarks = will_work(move(caller("web", DSN="db://me:hunter2@db.east.example.com")))
    assert "the variable DSN" in text_of(remarks, "names-source")
    assert "hunter2" not in remarks[0].text + remarks[0].key
    assert rules(caller("web", MODE="least-used")) == {}
    assert rules(caller("web", AWS_REGION="us-east-1")) == {}


def test_emailservice_alone_out_of_online_boutique_asks_about_checkoutservice():
    files = shared_data("repos/online-boutique/base").glob("*.yaml")
    shop = objects(
        [parse_yaml(each.read_text(), each.name) for each in files if each.stem != "kustomization"]
    )
    email = [each for ref, each in shop.items() if ref.name == "emailservice"]
    staying = [each for each in shop.values() if each not in email]
    (remark,) = will_work(
        move(shop[Ref("Deployment", "default", "emailservice")], along=email, staying=staying)
    )
    assert (remark.rule, remark.level) == ("callers", "unknown")
    assert "is called by default/Deployment/checkoutservice on east" in remark.text
    assert {ref.name for ref in callers(shop, Ref("Service", "default", "redis-cart"))} == {"cartservice"}


def test_serving_a_webhook_or_an_api_is_a_question():
    called = {"service": {"namespace": "shop", "name": "api"}}
    hooks = [{"name": "check.example.com", "clientConfig": called}]
    webhook = manifest(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "check", webhooks=hooks
    )
    aggregated = manifest("apiregistration.k8s.io/v1", "APIService", "v1.example.com", spec=called)
    live = [running(API, "e1"), scrub(webhook, kind_at(webhook["kind"]), ())]
    assert rules(API, along=[API_SERVICE], live=live) == {"api-extension": "unknown"}
    assert rules(API, along=[API_SERVICE, aggregated]) == {"api-extension": "unknown"}
