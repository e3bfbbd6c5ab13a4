"""A custom resource that stays in the folder is asked about, unless it is seen to stand apart."""

import pytest

from evenkeel.model.objects import ref_of
from evenkeel.model.verdict import Remark
from evenkeel.steps.move.drafting import settled
from tests.builders.neighbours import app, custom, env, secret, surrounded
from tests.checks.setups.parts import owned

KIND = "example.com/v1/Bucket"
BUCKET = custom(KIND, "files")


@pytest.mark.parametrize(
    ("workload", "left", "live", "level"),
    [
        (app(), BUCKET, [BUCKET], "risk"),
        (app(), BUCKET, [], "unknown"),
        (app(**env(BUCKET="s3://files/in")), BUCKET, [BUCKET], "unknown"),
        (app(), named := custom(KIND, "web-files"), [named], "unknown"),
        (app(), selecting := custom(KIND, "files", selector={"team": "a"}), [selecting], "unknown"),
        (app(), BUCKET, [BUCKET, owned(secret("keys"), KIND, "files")], "unknown"),
    ],
    ids=["apart", "not live", "named by it", "named after it", "selects pods", "made a Secret"],
)
def test_only_what_stands_apart_is_no_question(workload, left, live, level):
    question = Remark("unknown", "left-in-folder", "Will both work?", str([ref_of(left)]))
    assert settled(question, surrounded(workload, here=live, staying=[left]).handover).level == level
