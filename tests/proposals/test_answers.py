"""Standing answers, and questions by rule."""

import pytest
import yaml

from evenkeel.model.config import parse_config
from evenkeel.model.config.review import StandingAnswer
from evenkeel.model.errors import BadInput
from evenkeel.model.objects import Ref
from evenkeel.proposals.text.markdown import body
from evenkeel.proposals.text.terminal import summary
from tests.builders.clusters import deployment, service
from tests.builders.scenes import Scene, config, said

ANSWER = {"rule": "exposure", "reason": "DNS follows by itself."}
WEB, CART = Ref("Deployment", "shop", "web"), Ref("Deployment", "blog", "cart")


def exposed(*names, cpu="1"):
    return {
        f"apps/{name}/app.yaml": [deployment(name, 2, cpu), service(name, type="LoadBalancer")]
        for name in names
    }


def test_the_pull_request_lists_the_answer_and_is_held_once_it_is_withdrawn(tmp_path):
    scene = Scene(
        tmp_path, files=exposed("web"), review={"answers": [ANSWER | {"workloads": "shop/*", "to": "west"}]}
    )
    assert [each.rule for each in scene.move("web", to="north").questions] == ["exposure"]
    decision = scene.move("web")
    assert decision.decision == "proceed"
    assert "DNS follows by itself" in body(decision).partition("Standing answers")[2]

    scene.push(config())
    assert scene.order("approve", decision).decision == "needs_input"


def test_an_answer_never_covers_a_red(tmp_path):
    pinned = {"apps/web/app.yaml": deployment("web", annotations={"evenkeel.dev/pin": "true"})}
    scene = Scene(tmp_path, files=pinned, review={"answers": [ANSWER | {"rule": "pinned"}]})
    assert "is pinned" in scene.move("web").blockers[0]


def test_a_plan_groups_its_questions_and_what_it_shows_answers_them_all(tmp_path):
    scene = Scene(tmp_path, files=exposed("web", "cart", "mail", cpu="0.5"))
    scene.other_load["east"] = 6
    stuck = scene.propose()
    assert {each.rule for each in stuck.questions} == {"exposure"} and len(stuck.questions) > 1
    (entry,) = [line for line in summary(stuck).splitlines() if "- {rule:" in line]

    scene.push(config(review={"answers": yaml.safe_load(entry)}))
    plan = scene.propose()
    assert plan.decision == "proceed" and len(plan.moves) == len(stuck.questions), said(plan)


@pytest.mark.parametrize(
    ("scope", "workloads", "clusters", "covered"),
    [
        ({}, [], [], True),
        ({"workloads": "shop/*"}, [WEB], ["east", "west"], True),
        ({"workloads": "shop/*"}, [WEB, CART], ["east", "west"], False),
        ({"workloads": "shop/*"}, [], ["east", "west"], False),
        ({"workloads": "shop/StatefulSet/*"}, [WEB], [], False),
        ({"from": "east", "to": "west"}, [WEB], ["west", "east"], False),
        ({"from": "east"}, [WEB], ["us-east-1", "west"], False),
        ({"to": "prod-*"}, [WEB], ["prod-west"], True),
        ({"to": "west"}, [WEB], [], False),
        ({}, [WEB], ["cluster/east", "cluster/west"], True),
        ({"to": "*west"}, [WEB], ["cluster/west"], True),
    ],
)
def test_an_answer_covers_only_its_scope(scope, workloads, clusters, covered):
    answer = StandingAnswer.model_validate(ANSWER | scope)
    assert (
        answer.covers("exposure", workloads, clusters),
        answer.covers("callers", workloads, clusters),
    ) == (covered, False)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"rule": "exposure"}, "reason"),
        (ANSWER | {"rule": "data-copied"}, "each time"),
        (ANSWER | {"rule": "exposure-1a2b3c4d"}, "write exposure"),
        (ANSWER | {"workloads": "shop"}, "NS/"),
        (ANSWER | {"to": "wets"}, "Did you mean 'west'"),
    ],
)
def test_a_mistake_in_an_answer_is_named(entry, message):
    with pytest.raises(BadInput, match=message):
        parse_config(yaml.safe_dump(config(review={"answers": [entry]})["evenkeel.yaml"]))
