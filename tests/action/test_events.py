from datetime import timedelta

import pytest

from evenkeel.action import results
from evenkeel.action.run import parse_event
from evenkeel.delivery.this_repo import is_this_repo
from evenkeel.git.tree import Tree
from evenkeel.model.decision import Decision
from evenkeel.model.errors import BadInput
from evenkeel.proposals.triggers import update_clone
from tests.builders.clusters import deployment
from tests.builders.repos import git, write_files
from tests.builders.served import FULL_EAST, KRR, full_fleet
from tests.rigs.argocd import application
from tests.rigs.github_description import published_payloads

MOVE = {"workloads": "shop/web", "from": "east", "to": "west"}


def commented(comment):
    return {"issue": {"number": comment.number}, "comment": {"id": comment.id}}


@pytest.mark.parametrize(
    "name, read, published",
    [
        ("push", lambda event: event.ref, lambda payload: payload["ref"]),
        ("pull_request", lambda event: event.number, lambda payload: payload["number"]),
        ("issue_comment", lambda event: event.comment_id, lambda payload: payload["comment"]["id"]),
        ("workflow_dispatch", lambda event: event.sender, lambda payload: payload["sender"]["login"]),
        (
            "repository_dispatch",
            lambda event: event.client_payload,
            lambda payload: payload["client_payload"],
        ),
    ],
)
def test_githubs_published_payloads_parse(name, read, published):
    payloads = published_payloads(name)
    assert payloads
    assert [read(parse_event(name, each)) for each in payloads] == list(map(published, payloads))


@pytest.mark.parametrize(
    "name, payload, cause",
    [
        ("release", {}, "does not handle the event 'release'"),
        ("issue_comment", {"issue": {"number": "1"}}, "has no `issue.number`"),
        ("push", [], "has no `ref`"),
    ],
)
def test_an_event_that_cannot_be_used_says_why(name, payload, cause):
    with pytest.raises(BadInput, match=cause):
        parse_event(name, payload)


def test_a_dispatched_move_is_proposed_whatever_was_checked_out(action, fleet, tmp_path):
    workspace = fleet.clone(tmp_path / "workspace", "--depth=1")
    write_files(workspace, {"evenkeel.yaml": "not: the config", "state/west.json": "{}"})
    before = git(workspace, "status", "--porcelain"), git(workspace, "for-each-ref")

    step = action("workflow_dispatch", **MOVE)

    (pull,) = fleet.forge.pull_requests()
    assert (step.code, step.outputs["decision"]) == (0, "proceed")
    assert (step.outputs["pr-url"], step.outputs["branch"]) == (pull.url, pull.head)
    assert "apps/web" in fleet.read(pull.head, "clusters/west/kustomization.yaml")
    assert pull.url in step.summary and "Can the target host it?" in step.summary
    assert (git(workspace, "status", "--porcelain"), git(workspace, "for-each-ref")) == before
    assert fleet.server.tokens["github-actions[bot]"] not in step.log + step.summary


def test_contexts_come_from_the_kubeconfig_input_which_is_not_left_behind(action, fleet, tmp_path):
    config = full_fleet()["evenkeel.yaml"]
    config["clusters"]["west"] = {"overlay": "clusters/west", "context": "acme-west"}
    fleet.push("main", {"evenkeel.yaml": config})
    kubeconfig = "contexts: [{name: acme-wset, context: {}}]\nclusters: []\nusers: []"
    step = action("workflow_dispatch", kubeconfig=kubeconfig, **MOVE)
    assert step.outputs["decision"] == "needs_input" and "Did you mean 'acme-wset'?" in step.summary
    assert not list(tmp_path.rglob("kubeconfig"))


def test_a_blocked_move_is_a_result(action, fleet):
    fleet.push("main", {"apps/web/web.yaml": deployment("web", replicas=2, cpu="30")})
    step = action("repository_dispatch", {"client_payload": MOVE})
    assert (step.code, step.outputs["decision"], step.outputs["pr-url"]) == (0, "blocked", "")
    assert "⛔" in step.summary
    assert not fleet.forge.pull_requests()


def test_the_person_who_dispatched_counts_as_the_requester(action, fleet):
    config = full_fleet()["evenkeel.yaml"] | {"review": {"self_approval": False, "staged": False}}
    fleet.push("main", {"ops/fleet.yaml": config, "evenkeel.yaml": None})
    action("workflow_dispatch", config="ops/fleet.yaml", **MOVE)
    (pull,) = fleet.forge.pull_requests()
    approval = fleet.comment(pull.number, "/evenkeel approve")
    step = action("issue_comment", commented(approval), config="ops/fleet.yaml")
    assert "self_approval" in step.decision["blockers"][0]
    assert fleet.forge.pull_request(pull.number).state == "open"


def test_only_an_approver_may_answer_by_a_dispatch(action, fleet):
    fleet.push(
        "main", {"evenkeel.yaml": full_fleet()["evenkeel.yaml"] | {"review": {"approvers": ["admin"]}}}
    )
    step = action("repository_dispatch", {"client_payload": MOVE | {"accept": "exposure-00000000"}})
    assert "review.approvers" in step.decision["blockers"][0] and not fleet.forge.pull_requests()
    assert action("repository_dispatch", {"client_payload": MOVE}).outputs["decision"] == "proceed"


@pytest.mark.parametrize("later", ["issue_comment", "schedule"])
def test_a_comment_whose_run_was_dropped_is_answered_by_a_later_run(action, fleet, later):
    action("workflow_dispatch", **MOVE)
    (pull,) = fleet.forge.pull_requests()
    fleet.comment(pull.number, "/evenkeel abort")
    newer = fleet.comment(pull.number, "/evenkeel help", by="reader")

    assert action(later, commented(newer)).code == 0

    assert fleet.forge.pull_request(pull.number).state == "closed"
    assert sum(each.author.bot for each in fleet.forge.comments(pull.number)) == 2


def test_a_run_that_is_started_again_answers_its_own_old_comment(action, fleet):
    issue = fleet.as_user("reader").open_issue(title="Question", body="How?")
    fleet.state.ahead = -timedelta(days=2)
    old = fleet.comment(issue.number, "/evenkeel help", by="reader")
    assert action("issue_comment", commented(old)).outputs["rationale"] == "Answered with help."


def test_a_dispatched_report_in_a_dry_run_shows_the_diff_and_writes_nothing(action, fleet):
    report = {"client_payload": {"report": FULL_EAST.format(90)}}
    step = action("repository_dispatch", report, dry_run="true")
    assert step.outputs["decision"] == "proceed" and "```diff" in step.summary
    assert list(fleet.branches()) == ["main"] and not fleet.state.threads


def test_a_report_may_come_from_an_earlier_step_but_not_from_another_branch(action, fleet, tmp_path):
    write_files(tmp_path / "workspace", {"out/nöw 1.CSV": FULL_EAST.format(90), "out/README.md": "Notes"})
    elsewhere = action("push", {"ref": "refs/heads/try"}, reports="out")
    assert elsewhere.outputs["decision"] == "nothing_to_do" and not fleet.forge.pull_requests()
    assert action("push", reports="none/*\r\nout/\r\n").outputs["decision"] == "proceed"


def test_an_old_report_does_not_stop_the_schedule(action, fleet):
    config = full_fleet()["evenkeel.yaml"] | {"policy": {"max_report_age": "1d"}}
    old = "cluster,time,cpu_reserved,memory_reserved\neast,2020-01-01T00:00:00Z,90%,20%\n"
    fleet.push("main", {"evenkeel.yaml": config, "reports/old.csv": old})
    assert action("push", reports="reports/*").code == 2
    decision = action("schedule", reports="reports/*").decision
    assert decision["decision"] == "proceed"
    assert any(note.startswith("Left out: reports/old.csv") for note in decision["notes"])


@pytest.mark.parametrize(
    "payload, inputs, cause",
    [
        ({"workload": "shop/web"}, {}, "Did you mean 'workloads'?"),
        ({}, {"workloads": "shop/web"}, "needs both `workloads` and `from`"),
        ({}, {"config": "../GITHUB_OUTPUT"}, "is not a file on the default branch"),
        ({}, {"reports": "report.csv"}, "neither on the default branch nor on the runner"),
        ({}, {"dry_run": "perhaps"}, "dry-run"),
    ],
)
def test_bad_input_fails_the_job_with_its_cause(action, payload, inputs, cause):
    step = action("repository_dispatch", {"client_payload": payload}, **inputs)
    (annotation,) = [line for line in step.log.splitlines() if line.startswith("::error")]
    assert (step.code, step.outputs) == (2, {})
    pause, resume, _ = step.log.splitlines()
    assert resume == f"::{pause.removeprefix('::stop-commands::')}::"
    assert cause in annotation and "could not finish" in step.summary


def test_text_cannot_become_an_output_or_a_command_to_the_runner(tmp_path, capsys):
    environ = {"GITHUB_OUTPUT": str(tmp_path / "out"), "RUNNER_TEMP": str(tmp_path)}
    results.publish(Decision(decision="blocked", rationale="a\r\ndecision=proceed\u2028b"), environ)
    lines = (tmp_path / "out").read_text().splitlines()
    assert [line for line in lines if line.startswith("decision=")] == ["decision=blocked"]
    results.publish_failure(BadInput("90%0A\n::add-mask::a"), environ)
    assert capsys.readouterr().out == "::error title=evenkeel::90%250A ::add-mask::a\n"


def test_a_dispatched_shift_and_a_krr_report_are_proposed(action, fleet):
    shift = action("workflow_dispatch", replicas="1", **MOVE, **{"dry-run": "true"})
    assert [move["replicas"] for move in shift.decision["moves"]] == [1]
    step = action("repository_dispatch", {"client_payload": {"report": KRR}})
    assert [each["after"] for each in step.decision["resizes"]] == ["500m"]
    assert [pull.title for pull in fleet.forge.pull_requests()] == ["Right-size shop/web on east"]


def test_the_first_run_opens_the_dashboard_whose_comments_and_a_review_carry_a_move(action, fleet):
    action("schedule")
    for planned in fleet.forge.pull_requests():
        action("issue_comment", commented(fleet.comment(planned.number, "/evenkeel abort")))
    (issue,) = fleet.forge.find_issues("evenkeel dashboard")
    asked = fleet.comment(issue.number, "/evenkeel move shop/web --from east --to west")
    assert action("issue_comment", commented(asked)).outputs["decision"] == "proceed"

    (pull,) = fleet.forge.pull_requests()
    fleet.review(pull.number, body="/evenkeel approve")
    action("pull_request_review", {"pull_request": {"number": pull.number}})
    assert "apps/web" in fleet.read("main", "clusters/west/kustomization.yaml")


def test_the_actions_clone_knows_its_repo(fleet, tmp_path):
    for _ in range(2):
        tree = Tree.at(tmp_path / "clone", update_clone(fleet.forge, tmp_path / "clone"))
    assert is_this_repo(tree, fleet.git_url) and "@" not in str(tree.remotes)


@pytest.mark.parametrize(("revision", "is_green"), [("main", True), ("master", False)])
def test_a_move_to_a_cluster_that_follows_another_branch_is_not_green(action, fleet, revision, is_green):
    roots = [application(name, fleet.git_url, f"clusters/{name}", name, "shop") for name in ("east", "west")]
    roots[1]["spec"]["source"]["targetRevision"] = revision
    config = full_fleet()["evenkeel.yaml"] | {"management": "argocd"}
    fleet.push("main", {"evenkeel.yaml": config, "argocd/roots.yaml": roots})
    assert (action("workflow_dispatch", **MOVE).decision["decision"] == "proceed") == is_green
