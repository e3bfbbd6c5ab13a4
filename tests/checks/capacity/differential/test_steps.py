from tests.checks.capacity.differential.steps import KINDS, trials


def test_no_step_that_cannot_end_is_green(control_plane):
    tried = [each for seed in range(14) for each in trials(control_plane, seed)]
    assert [each for each in tried if each.is_false_green] == []
    for kind in KINDS:
        assert {each.ends for each in tried if each.kind == kind} == {True, False}
        assert any(each.verdict == "proceed" for each in tried if each.kind == kind)
