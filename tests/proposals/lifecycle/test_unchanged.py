"""`reconcile` passes over an open proposal only while all that its checks read is the same."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from evenkeel.cli.demo.story import make_demo_repo
from evenkeel.fleet.workspace import open_workspace
from evenkeel.model.plan import MoveRequest
from evenkeel.proposals import lifecycle
from evenkeel.proposals.commands import recheck
from evenkeel.render import disk
from tests.builders.repos import commit


def test_only_the_same_inputs_spare_the_checks(tmp_path, monkeypatch):
    root, drafts, redraft = tmp_path / "repo", [], recheck.redraft
    make_demo_repo(root)
    monkeypatch.setattr(recheck, "redraft", lambda *given: drafts.append(1) or redraft(*given))
    disk.has_fetched.clear()

    def context(ahead=timedelta()):
        ws = replace(open_workspace(root), clock=lambda: datetime.now(UTC) + ahead)
        return lifecycle.open_repo(ws, local=True)

    def reconcile(ahead=timedelta(), **options):
        """The proposal's state, and whether it was drafted again."""
        drafts.clear()
        with disk.keeping(tmp_path / "cache"):
            (status,) = lifecycle.reconcile(context(ahead), **options).proposals
        return status.state, bool(drafts)

    request = MoveRequest(workloads=("shop/thumbnails",), source="prod-east", target="prod-west")
    branch = lifecycle.submit(context(), request).branch
    assert [reconcile(), reconcile()] == [("open", True), ("open", False)]

    assert reconcile(timedelta(days=30)) == ("held", True)
    assert [reconcile(), reconcile()] == [("open", True), ("open", False)]

    snapshot = root / open_workspace(root).config.clusters["prod-west"].snapshot
    saved = snapshot.read_text()
    snapshot.write_text(saved.replace('"cpu": "4"', '"cpu": "100m"'))
    assert reconcile() == ("held", True)
    snapshot.write_text(saved)
    assert [reconcile(), reconcile()] == [("open", True), ("open", False)]

    drafts.clear()
    with disk.keeping(tmp_path / "cache"):
        lifecycle.run(context(), branch, lifecycle.Invocation("approve", dry_run=True))
    assert drafts

    commit(root, {"README.md": "The base has moved."})
    disk.has_fetched.set()
    assert [reconcile(), reconcile()] == [("open", True)] * 2
