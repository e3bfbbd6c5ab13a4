import pytest

from evenkeel.model.config import Config
from evenkeel.onboarding.init import workflow_text
from evenkeel.proposals.commands.comments import is_reply
from evenkeel.proposals.commands.pull_requests import MARK
from evenkeel.proposals.untrusted import without_powers
from tests.builders.clusters import deployment, kubectl_list, namespace, node
from tests.builders.repos import kustomization
from tests.builders.served import full_fleet

EAST, WEST = "clusters/east/kustomization.yaml", "clusters/west/kustomization.yaml"
MOVED = {EAST: kustomization("../../base"), WEST: kustomization("../../base", "../../apps/web")}
HUGE = {"apps/web/web.yaml": deployment("web", replicas=2, cpu="30")}


def check(action, pull):
    return action("pull_request", {"pull_request": {"number": pull.number}}).decision


def evidence(fleet, pull):
    return [each.body for each in fleet.forge.comments(pull.number) if each.author.bot]


def test_one_comment_follows_the_pull_request(action, fleet):
    pull = fleet.open_pull_request("move-web", MOVED)
    fleet.comment(pull.number, f"Looks fine.\n\n{MARK}")
    assert check(action, pull)["decision"] == "proceed"
    (body,) = evidence(fleet, pull)
    assert "east → west" in body and pull.head_sha[:12] in body and is_reply(body)

    # The move is judged as it would be merged, with what the default branch has gained since.
    fleet.push("main", HUGE)
    assert check(action, pull)["decision"] == "blocked"
    (body,) = evidence(fleet, pull)
    assert body.startswith("## ⛔")

    fleet.push("move-web", {path: full_fleet()[path] for path in MOVED})
    assert check(action, pull)["decision"] == "nothing_to_do"
    (body,) = evidence(fleet, pull)
    assert "changes nothing on any cluster" in body


def test_a_green_comment_does_not_outlive_a_conflict(action, fleet):
    pull = fleet.open_pull_request("move-web", MOVED)
    check(action, pull)
    fleet.push("main", {WEST: kustomization("../../base/")})
    assert check(action, pull)["decision"] == "blocked"
    assert "Merge main into it" in evidence(fleet, pull)[0]


def test_a_forks_read_only_token_still_gives_the_decision(action, fleet):
    pull = fleet.open_from_fork("move-web", MOVED)
    fleet.faults.inject("POST", "/comments$", status=403)
    decision = check(action, pull)
    assert (decision["decision"], evidence(fleet, pull)) == ("proceed", [])
    assert "may not comment" in decision["notes"][-1]


def test_other_pull_requests_get_no_comment(action, fleet):
    action("workflow_dispatch", workloads="shop/web", **{"from": "east"})
    fleet.open_pull_request("notes", {"README.md": "Notes"})
    pulls = fleet.forge.pull_requests()
    assert [check(action, pull)["decision"] for pull in pulls] == ["nothing_to_do"] * 2
    assert [evidence(fleet, pull) for pull in pulls] == [[], []]


def test_a_pull_request_cannot_bring_its_own_config_or_cluster_state(action, fleet):
    roomy = kubectl_list(node("west-1", cpu=500), namespace())
    config = full_fleet()["evenkeel.yaml"]
    config["clusters"]["west"]["snapshot"] = "roomy.json"
    own = {"evenkeel.yaml": config, "state/west.json": roomy, "roomy.json": roomy}
    (move,) = check(action, fleet.open_from_fork("move-web", MOVED | HUGE | own))["moves"]
    assert move["can_host"]["can_host"] is False


def test_a_function_is_not_run_even_where_the_config_allows_them(action, fleet, tmp_path):
    ran, program = tmp_path / "ran", tmp_path / "function"
    program.write_text(f"#!/bin/sh\ntouch {ran}\ncat\n")
    program.chmod(0o755)
    flags = {"kustomize": {"flags": ["--enable-alpha-plugins", "--enable-exec"]}}
    fleet.push("main", {"evenkeel.yaml": full_fleet()["evenkeel.yaml"] | flags})
    marks = {"config.kubernetes.io/function": f"exec:\n  path: {program}\n"}
    files = MOVED | {
        WEST: MOVED[WEST] | {"transformers": ["function.yaml"]},
        "clusters/west/function.yaml": {
            "apiVersion": "example.com/v1",
            "kind": "Function",
            "metadata": {"name": "function", "annotations": marks},
        },
    }
    pull = fleet.open_pull_request("move-web", files)
    assert check(action, pull)["rationale"] == "It could not be checked."
    assert not ran.exists()

    fleet.merge(pull.number)
    action("workflow_dispatch", dry_run="true", workloads="shop/web", **{"from": "west"})
    assert ran.exists()


@pytest.mark.parametrize(
    "is_fork, kept",
    [(True, ("--reorder=none",)), (False, ("--load-restrictor", "LoadRestrictionsNone", "--reorder=none"))],
)
def test_the_flags_that_a_pull_request_is_rendered_with(is_fork, kept):
    flags = ["--load-restrictor", "LoadRestrictionsNone", "--helm-command", "./helm", "--reorder=none"]
    config = without_powers(
        Config(version=1, clusters={"a": {}}, kustomize={"flags": flags}), is_fork=is_fork
    )
    assert (config.kustomize.flags, config.kustomize.remote_bases) == (kept, not is_fork)


def test_the_workflows_own_token_gets_its_proposal_and_a_persons_through_the_queue(action, fleet):
    fleet.protect(checks=["evenkeel"], merge_queue=True)
    pull = fleet.open_pull_request("notes", {"README.md": "Notes"})
    action("pull_request_target", {"pull_request": {"number": pull.number}})
    fleet.as_user("maintainer").merge(pull.number, sha=pull.head_sha, method="merge")
    ((payload, _),) = fleet.state.queue.events
    assert action("merge_group", payload).decision["decision"] == "nothing_to_do"

    action("workflow_dispatch", workloads="shop/web", **{"from": "east"})
    comment = fleet.comment(pull.number + 1, "/evenkeel approve")
    action("issue_comment", {"issue": {"number": comment.number}, "comment": {"id": comment.id}})
    assert [starts_a_run for _, starts_a_run in fleet.state.queue.events] == [True, False]
    fleet.run_queue(timed_out=True)
    assert [each.state for each in fleet.forge.pull_requests("all")] == ["merged", "merged"]


def test_a_broken_config_does_not_block_the_pull_request_that_mends_it(action, fleet):
    fleet.push("main", {"evenkeel.yaml": "version: ["})
    pull = fleet.open_pull_request("mend", {"evenkeel.yaml": full_fleet()["evenkeel.yaml"]})
    fleet.protect(checks=["evenkeel"])
    assert action("pull_request_target", {"pull_request": {"number": pull.number}}).code == 2
    assert fleet.forge.statuses(pull.head_sha)["evenkeel"].description.startswith("Not checked")

    def outcome_after_a_failed_job_of(workflow):
        fleet.state.check_runs.clear()
        fleet.finish_job(pull, workflow, passed=False)
        return fleet.as_user("maintainer").merge(pull.number, sha=pull.head_sha, method="merge").outcome

    assert outcome_after_a_failed_job_of("jobs: {evenkeel: {}}") == "protected"
    assert outcome_after_a_failed_job_of(workflow_text()) == "merged"
