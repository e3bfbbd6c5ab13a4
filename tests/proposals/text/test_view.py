"""Every form says the same, and says only what is so."""

import re
from pathlib import Path

import pytest

from evenkeel.model.decision import Decision, Exclusion, Loss, ProposalStatus, Question, Rehearsal
from evenkeel.model.objects import Ref
from evenkeel.model.plan import PlanSummary
from evenkeel.proposals import text
from evenkeel.proposals.proposal import MERGED, WITHDRAWN
from evenkeel.proposals.record import Entry, Standing, from_marker
from evenkeel.proposals.store.hosted import pull_request_body
from evenkeel.proposals.text.page import draw
from evenkeel.proposals.text.rehearsal import rehearsal_document, summary_of
from evenkeel.proposals.text.view import view_of
from tests.planning.test_what_is_left import Cluster, app, drain
from tests.proposals.text.test_markdown import move

OLD_BODY = (Path(__file__).parents[2] / "formats/entry-v1.pull-request.md").read_text(encoding="utf-8")
RECORD = from_marker(Entry, OLD_BODY).record
GREEN = Decision(decision="proceed", headline="move shop/web from east to west", moves=[move()])


def forms(decision):
    page = draw(view_of(decision, "page")).partition("<body>")[2].partition("<script>")[0]
    return [text.summary(decision), text.body(decision), text.reply(decision), page]


def stranding(*names):
    asked = {
        Ref("Deployment", "shop", name): Question(
            id=f"exposure-{name}", text=f"{name} is exposed. It gets another address. Will DNS follow?"
        )
        for name in names
    }
    exclusions = [
        Exclusion(workload=ref, reason=f"It needs an answer. {one.text} (--accept {one.id})", questions=[one])
        for ref, one in asked.items()
    ]
    plan = PlanSummary(objective="drain", complete=False, stranded=tuple(asked))
    return GREEN.replace(plan=plan, exclusions=tuple(exclusions))


def test_a_partial_drain_says_so_names_what_stays_and_asks_once():
    for shown in forms(stranding("cart", "mail", "feed", "auth")):
        unfolded = shown.partition("<details>")[0]
        assert "Proceed, in part" in unfolded and "shop/Deployment/cart" in unfolded
        assert (shown.count("Will DNS follow?"), shown.count("mail is exposed.")) == (1, 1)


def test_the_next_step_has_the_form_that_works_there():
    asking = Decision(decision="needs_input", questions=[Question(id="calls-1", text="Is it there?")])
    assert "`--accept calls-1`" in text.summary(asking) and "/evenkeel" not in text.summary(asking)
    assert "`/evenkeel accept calls-1`" in text.reply(asking) and "--accept" not in text.reply(asking)
    opened = GREEN.amended(branch="evenkeel/x").listing(ProposalStatus(branch="evenkeel/x", state="open"))
    assert "`evenkeel approve evenkeel/x --local`" in text.summary(opened)


@pytest.mark.parametrize("state", sorted(MERGED | WITHDRAWN))
def test_a_proposal_that_is_over_is_headed_by_its_state_and_invites_nothing(state):
    decision = GREEN.amended(branch="evenkeel/x").listing(ProposalStatus(branch="evenkeel/x", state=state))
    opened = pull_request_body(RECORD, Standing(), GREEN)
    assert "/evenkeel approve" in opened
    bodies = [pull_request_body(RECORD, Standing(state=state), None, old) for old in (opened, OLD_BODY)]
    for shown in (*forms(decision), *bodies):
        assert f"{state.replace('_', ' ').capitalize()}: Move shop/web" in shown
        assert "Proceed" not in shown and "evenkeel approve" not in shown


def test_a_failover_is_titled_as_one_and_claims_no_budget():
    decision = GREEN.replace(plan=PlanSummary(objective="failover"))
    assert text.title(decision) == "Failover: move shop/web from east to west"
    assert "no budget was asked" in text.body(decision)


def test_a_rehearsal_names_what_is_unknown():
    loss = Loss(lost="east", survives=False, unknown=("west could not be read.",))
    assert summary_of(loss) == "The loss of east is not survived: west could not be read."
    assert "west could not be read." in draw(rehearsal_document(Rehearsal(losses=(loss,)), 80))


def test_a_drain_of_four_workloads_is_short(tmp_path):
    decision = drain(tmp_path, Cluster([app(name, 5) for name in ("web", "cart", "mail", "feed")]))
    assert len(decision.moves) == 4
    unfolded = re.sub(r"(?s)<details>.*?</details>", "", text.body(decision))
    assert len(unfolded.replace("<br>", " ").split()) < 400


def test_an_edit_in_a_finding_keeps_its_lines():
    decision = Decision().blocked("other-repo", "Apply this:\n--- a/app.yaml\n-  name: old\n+  name: new")
    for shown in forms(decision)[:3]:
        assert "Blocked by" in shown and "\n-  name: old\n+  name: new\n" in shown
