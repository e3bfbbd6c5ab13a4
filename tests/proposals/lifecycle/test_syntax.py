"""Which comments give a command."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.cli.options import CommonFlags
from evenkeel.proposals import lifecycle
from evenkeel.proposals.commands.comments import HELP
from evenkeel.proposals.commands.syntax import Command, parse
from tests.builders.cli import evenkeel
from tests.builders.scenes import number_of

APPROVE = "/evenkeel approve"
pieces = st.sampled_from(
    [APPROVE, "/evenkeel", " ", "\n", "\r\n", "\n\n", "> ", "`", "~~~", "- ", "<!--", "-->", "*", ","]
)
comments = st.lists(pieces | st.text(max_size=3), max_size=12).map("".join)


@pytest.mark.parametrize(
    ("comment", "command"),
    [
        (APPROVE, Command("approve")),
        ("Fine by me.\r\n/Evenkeel  APPROVE \r\nThanks", Command("approve")),
        ("> /evenkeel abort\n\n/evenkeel approve 0123abc", Command("approve", ("0123abc",))),
        ("/evenkeel accept a-1, `b-2`\n/evenkeel accept c_3", Command("accept", ("a-1", "b-2", "c_3"))),
        ("/evenkeel rollback move-0123abcd", Command("rollback", ("move-0123abcd",))),
        ("/evenkeel", Command("help")),
    ],
)
def test_a_line_that_starts_with_the_command_counts(comment, command):
    assert parse(comment) == command


@pytest.mark.parametrize(
    "comment",
    [
        f"Do not {APPROVE}",
        f"> {APPROVE}",
        f"> They wrote:\n{APPROVE}",
        f"```\n{APPROVE}\n```",
        f"~~~\n{APPROVE}",
        f"    {APPROVE}",
        f"`{APPROVE}`",
        f"Type `\n{APPROVE}\n` to merge",
        f"- {APPROVE}",
        f"# {APPROVE}",
        f"~~{APPROVE}~~",
        f"~~No:\n{APPROVE}\n~~x~~ y~~",
        f"<!--\n\n{APPROVE}\n\n-->",
        f"Hidden <!--\n{APPROVE}\n-->",
        f"<blockquote>\n\n{APPROVE}\n\n</blockquote>",
        f"Like <code>\n{APPROVE}\n</code>",
        f"\\{APPROVE}",
        "/evenkeeler approve",
        HELP,
        "x" * 70_000 + f"\n{APPROVE}",
    ],
    ids=lambda comment: comment[:30],
)
def test_writing_about_a_command_is_not_giving_it(comment):
    assert parse(comment) is None


@pytest.mark.parametrize(
    ("comment", "hint"),
    [
        ("/evenkeel aprove", "Did you mean 'approve'?"),
        (f"{APPROVE} once the tests pass", "takes nothing"),
        (f"{APPROVE}?", "Did you mean 'approve'?"),
        ("/evenkeel accept", "ids of questions"),
        ("/evenkeel rollback --force", "ids of moves"),
        (f"{APPROVE}\n/evenkeel abort", "one command"),
        ("/evenkeel drian east", "Did you mean 'drain'?"),
        ("/evenkeel drain", "required: CLUSTER"),
        ("/evenkeel move shop/web --to west", "required: --from"),
        ("/evenkeel move shop/web --from east --force", "--force"),
        ("/evenkeel move shop/web --from east --replicas 0", "replicas"),
        ("/evenkeel move 'shop/web --from east", "not closed"),
        ("/evenkeel drain east --help", "--help"),
        ("/evenkeel withdraw", "id of one request"),
    ],
)
def test_a_doubtful_command_gets_help_and_does_nothing(comment, hint):
    command = parse(comment)
    assert (command.verb, hint in command.problem) == ("help", True)


@pytest.mark.parametrize(
    ("comment", "arguments"),
    [
        ("move shop/web, shop/cart --from east --to=west", "move shop/web shop/cart --from east --to west"),
        ("move ‘shop/*’ —from\u00a0east --staged", "move shop/* --from east --staged"),
        ("move --from east `shop/web` --replicas 2", "move shop/web --from east --replicas 2"),
        ("move shop/web --from east --to-pool spot", "move shop/web --from east --to-pool spot"),
        ("Restore east", "propose --objective restore --cluster east"),
        (
            "drain west east --to b --to a --namespace shop --region eu --selector env=prod,tier!=gold",
            "propose --objective drain --cluster east --cluster west --to a --to b --namespace shop "
            "--region eu --selector env=prod,tier!=gold",
        ),
    ],
)
def test_a_request_means_what_the_command_line_means(comment, arguments, monkeypatch):
    asked = []
    monkeypatch.setattr(CommonFlags, "submit", lambda _, request, *reports: asked.append(request))
    evenkeel(*arguments.split())
    assert [parse(f"/evenkeel {comment}").request] == asked


@given(comments)
def test_no_comment_breaks_the_parser_or_counts_once_quoted(comment):
    command = parse(comment)
    assert command is None or any(line.strip().startswith("/evenkeel") for line in comment.splitlines())
    lines = comment.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    assert parse("\n".join(f"> {line}" for line in lines)) is None
    assert parse(f"{'`' * 20}\n{comment}\n{'`' * 20}") is None


def test_an_edit_or_a_bot_gives_no_command_and_a_typo_gets_help(on_github):
    scene, hosted = on_github, on_github.hosted
    number = number_of(scene.move("web"))
    edited = hosted.edit_comment(hosted.comment(number, "Let me look"), APPROVE)
    for comment in (edited, hosted.forge.add_comment(number, APPROVE)):
        lifecycle.handle_comment(scene.context(), number, comment.id)
    assert (scene.homes("web"), len(hosted.forge.comments(number))) == (["east"], 2)

    scene.say(number, "/evenkeel @everyone")
    reply = hosted.forge.comments(number)[-1].body
    assert (HELP in reply, "@everyone" in reply) == (True, False)
