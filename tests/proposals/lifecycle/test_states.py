import itertools
import typing

from evenkeel.proposals import proposal
from evenkeel.proposals.record import Standing, State


def test_every_state_has_a_row_and_can_be_reached():
    reached = {"open", *(state for row in proposal.TRANSITIONS.values() for state in row.values())}
    assert set(proposal.TRANSITIONS) == reached == set(typing.get_args(State))


def test_no_event_undoes_a_merge():
    assert {
        state for merged in proposal.MERGED for state in proposal.TRANSITIONS[merged].values()
    } <= proposal.MERGED


def test_the_repo_wins_over_any_stored_state():
    allowed = {"open": proposal.OPEN, "closed": proposal.WITHDRAWN, "merged": proposal.MERGED}
    for fact, stored in itertools.product(allowed, proposal.TRANSITIONS):
        assert proposal.updated_from(fact, Standing(state=stored)).state in allowed[fact]
