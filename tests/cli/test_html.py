"""`--output html`, in a real browser."""

import pytest

from evenkeel.cli.demo.story import make_demo_repo
from evenkeel.model.decision import Decision, Exclusion, Question
from evenkeel.model.objects import Ref
from evenkeel.model.plan import Load, PlannedMove, PlanSummary, Wave
from evenkeel.proposals.text.page import draw
from evenkeel.proposals.text.view import view_of
from tests.builders.cli import evenkeel
from tests.rigs.browser import running_browser

HOSTILE = '</td>"><img src="http://127.0.0.1:1/bait" onerror="document.title=1"><script>alert(1)</script>'


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with running_browser(tmp_path_factory.mktemp("browser")) as found:
        yield found


@pytest.fixture
def show(browser, tmp_path):
    def opened(page):
        (tmp_path / "page.html").write_text(page, encoding="utf-8")
        browser.open(tmp_path / "page.html")
        browser.screenshot(tmp_path / "page.png")

    return opened


def plan_page(decision):
    return draw(view_of(decision, "page", limit=80))


def column(browser, heading, index):
    title = f"each.firstChild.textContent.startsWith('{heading}')"
    section = f"[...document.querySelectorAll('section')].find(each => {title})"
    rows = f"[...{section}.querySelectorAll('tbody tr')].filter(row => row.offsetHeight)"
    return browser.evaluate(f"{rows}.map(row => row.cells[{index}].textContent)")


def plan_of(names):
    moves = tuple(
        PlannedMove(
            workloads=(Ref("Deployment", "shop", source),),
            source=source,
            target=target,
            reason=source,
            headroom={},
        )
        for source, target in zip(names, reversed(names), strict=True)
    )
    loads = tuple(
        Load(cluster=name, before={"cpu": 50}, after={"cpu": index / 2}) for index, name in enumerate(names)
    )
    return PlanSummary(objective="balance", waves=(Wave(moves=moves),), loads=loads, lines=tuple(names[:1]))


def test_the_commands_pages(browser, show, tmp_path):
    make_demo_repo(repo := tmp_path / "repo")
    show(evenkeel("plan", "--repo", repo, "--local", "-o", "html").out)
    assert column(browser, "Moves", 1) == ["shop/Deployment/search"]
    assert column(browser, "Load", 1) == ["79% → 54%", "17% → 42%"]
    assert (
        browser.evaluate("document.querySelector('.flows path').textContent")
        == "prod-east → prod-west: 1 move"
    )

    show(evenkeel("inventory", "--repo", repo, "-o", "html").out)
    browser.type("//input", "WEST reports")
    assert column(browser, "Workloads", 1) == ["shop/Deployment/reports"]

    show(evenkeel("rehearse", "--repo", repo, "--local", "-o", "html").out)
    assert (column(browser, "Losses", 0), column(browser, "Losses", 1)) == (
        ["prod-east", "prod-west"],
        ["no", "yes"],
    )
    assert "shop/StatefulSet/orders-db" in column(browser, "Stranded", 1)
    assert evenkeel("propose", "--repo", repo, "--local", "-o", "html").code == 2


def test_two_hundred_clusters_sort_by_number_and_filter(browser, show):
    names = [f"c-{index}" for index in range(200)]
    show(plan_page(Decision(plan=plan_of(names))))
    for order in (names, names[::-1]):
        browser.click("//button[.='Reserved CPU']")
        assert column(browser, "Load", 0) == order
    browser.type("//input", "c-17")
    assert set(column(browser, "Load", 0)) == {name for name in names if "c-17" in name}
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert "25 busiest of 200" in browser.evaluate("document.querySelector('figcaption').textContent")


def test_a_bar_marks_the_limit_and_the_clusters_above_it(browser, show):
    show(plan_page(Decision(plan=plan_of([f"c-{index}" for index in range(163)]))))
    above = browser.evaluate("[...document.querySelectorAll('.over')].map(each => each.textContent)")
    assert above == ["50% → 80%, above 80%", "50% → 81%, above 80%"]
    assert browser.evaluate("document.querySelectorAll('.limit[x=\"80\"]').length") == 163


def test_a_filter_survives_back_and_hides_empty_tables(browser, show):
    show(plan_page(Decision(plan=plan_of(["east", "west"]), rationale="Set `policy.high`.")))
    browser.type("//input", "Deployment/east")
    browser.call("POST", "/url", url="about:blank")
    browser.call("POST", "/back")
    browser.call("POST", "/refresh")
    assert column(browser, "Moves", 1) == ["shop/Deployment/east"]
    text = browser.evaluate("document.body.innerText")
    assert ("Load" in text, "`" in text, "Set policy.high." in text) == (False, False, True)


def test_outside_text_stays_text_and_nothing_is_fetched(browser, show):
    decision = Decision(
        rationale=HOSTILE,
        headline=HOSTILE,
        plan=plan_of([HOSTILE, "west"]),
        questions=(Question(id=HOSTILE, text=HOSTILE),),
        exclusions=(Exclusion(workload=Ref("Job", HOSTILE, "x"), reason=HOSTILE),),
    )
    show(plan_page(decision))
    assert browser.evaluate("document.querySelector('li').textContent").endswith(HOSTILE)
    assert browser.evaluate("document.title").endswith(HOSTILE)
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 1]
    assert browser.evaluate("performance.getEntriesByType('resource').length") == 0
    assert not [line for line in browser.requested if "bait" in line]
