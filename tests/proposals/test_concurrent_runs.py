"""Runs that race: one pull request for each request, and no update of the dashboard lost."""

import threading
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import pytest

from evenkeel.git import locks
from evenkeel.model.plan import MoveRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.dashboard import DashboardIssue
from evenkeel.proposals.store.hosted import PullRequestStore
from evenkeel.proposals.store.local import BranchStore
from tests.builders.repos import git
from tests.builders.scenes import number_of, said


def race(
    scene, tmp_path, monkeypatch, requests, at=((PullRequestStore, "publish"), (BranchStore, "publish"))
):
    """Each run has its own clone and client, and all of them have read the repo before any goes on `at`."""
    barrier, waited = threading.Barrier(len(requests)), threading.local()

    def together(method):
        def run(*arguments):
            if not vars(waited):
                waited.once = barrier.wait(300)
            return method(*arguments)

        return run

    def run(index):
        own, hosted = copy(scene), scene.hosted
        if hosted:
            own.root = hosted.clone(tmp_path / f"run-{len(list(tmp_path.iterdir()))}-{index}")
        try:
            return lifecycle.submit(
                own.context(hosted and hosted.connect(hosted.server.bot)), requests[index]
            )
        except BaseException:
            barrier.abort()
            raise

    with monkeypatch.context() as patch, ThreadPoolExecutor(len(requests)) as pool:
        for owner, name in at:
            patch.setattr(owner, name, together(getattr(owner, name)))
        return list(pool.map(run, range(len(requests))))


def move(*names, to="west"):
    return MoveRequest(workloads=tuple(f"shop/{name}" for name in names), source="east", target=to)


def rolls_back(scene, moved):
    start = scene.tree_id()
    scene.merged(moved)
    scene.sync()
    scene.merged(scene.order("rollback", moved))
    assert scene.tree_id() == start


def test_racing_runs_give_one_pull_request_and_its_rollback_works(on_forge, tmp_path, monkeypatch):
    scene = on_forge
    runs = 8 if scene.hosted.kind == "gitea" else 4
    decisions = race(scene, tmp_path, monkeypatch, [move("web")] * runs)
    (pull,) = scene.hosted.forge.pull_requests("all")
    assert {(each.decision, each.pr_url) for each in decisions} == {("proceed", pull.url)}
    assert locks.LOCK_REF not in git(scene.upstream, "for-each-ref")
    rolls_back(scene, decisions[0])


def test_racing_runs_without_a_forge_give_one_branch(scene, tmp_path, monkeypatch):
    decisions = race(scene, tmp_path, monkeypatch, [move("web")] * 4)
    assert [each.branch for each in decisions] == scene.branches() * 4


def test_different_requests_that_race_do_not_claim_one_workload(on_github, tmp_path, monkeypatch):
    both, one, other = race(
        on_github, tmp_path, monkeypatch, [move("web", "cart"), move("web"), move("mail")]
    )
    (lost,) = [each for each in (both, one) if not each.pr_url]
    assert "already claims" in said(lost) and other.pr_url
    assert len(on_github.hosted.forge.pull_requests("all")) == 2


def test_racing_rebuilds_agree_on_one_commit(on_github, tmp_path, monkeypatch):
    scene = on_github
    moved = scene.move("web")
    decisions = race(scene, tmp_path, monkeypatch, [move("web", to="north")] * 3)
    assert {each.pr_url for each in decisions} == {moved.pr_url}
    scene.merged(moved)
    assert scene.homes("web") == ["north"]


def test_a_branch_that_was_opened_twice_counts_once(on_github):
    scene, state = on_github, on_github.hosted.state
    moved = scene.move("web")
    first = state.threads[number_of(moved)]
    second = state.add_thread(first.author, first.title, first.body, head=first.head, sha=first.sha)
    rolls_back(scene, moved)
    assert second.state == "closed"
    assert "aborted" not in {each.state for each in scene.reconcile().values()}


def test_the_lock_of_a_killed_run_runs_out(on_github, monkeypatch):
    scene = on_github
    git(scene.upstream, "update-ref", locks.LOCK_REF, scene.head())
    monkeypatch.setattr(locks, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(locks, "MAX_WAIT_SECONDS", 0.5)
    with pytest.raises(locks.OutsideFailure, match="Other runs have held"):
        scene.move("web")
    monkeypatch.setattr(locks, "MAX_WAIT_SECONDS", 600)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)
    assert scene.move("web").pr_url and locks.LOCK_REF not in git(scene.upstream, "for-each-ref")


def test_two_runs_answer_one_comment_once(on_github, tmp_path, monkeypatch):
    scene, hosted = on_github, on_github.hosted
    number = number_of(scene.move("web"))
    comment, add_comment = hosted.comment(number, "/evenkeel help"), hosted.forge.add_comment
    rival, waiting = scene.context(hosted.connect(hosted.server.bot)), threading.Event()
    monkeypatch.setattr(locks.random, "uniform", lambda *_: waiting.set() or 0.05)

    with ThreadPoolExecutor(1) as pool:

        def once_the_rival_waits_or_is_done(*arguments):
            run = pool.submit(lifecycle.handle_comment, rival, number, comment.id)
            run.add_done_callback(lambda _: waiting.set())
            assert waiting.wait(300)
            return add_comment(*arguments)

        monkeypatch.setattr(hosted.forge, "add_comment", once_the_rival_waits_or_is_done)
        lifecycle.handle_comment(scene.context(), number, comment.id)
    assert len(hosted.forge.comments(number)) == 2


def test_racing_writers_of_the_dashboard_lose_nothing(on_forge, tmp_path, monkeypatch):
    scene, at = on_forge, [(DashboardIssue, "write")]
    scene.other_load["west"] = 7.5
    race(scene, tmp_path, monkeypatch, [move("web"), move("cart")], at)
    (issue,) = scene.hosted.forge.own_issues()
    assert issue.body.count("Blocked:") == 2

    # One run takes its line off, while another adds one.
    race(scene, tmp_path, monkeypatch, [move("web", to="north"), move("mail")], at)
    (issue,) = scene.hosted.forge.own_issues()
    blocked = [line.split("shop/")[1].split()[0] for line in issue.body.splitlines() if "Blocked:" in line]
    assert blocked == ["cart", "mail"]
