"""How a decision's changes are shown."""

from dataclasses import replace

from evenkeel.graph.differences import summarise
from evenkeel.model.decision import Decision
from evenkeel.proposals import text
from tests.graph.test_summary import change, thing, web

FLEET = [f"c-{index:02}" for index in range(40)]


def everywhere(before, after, clusters=FLEET):
    return [replace(change(before, after), cluster=name) for name in clusters]


def decided(*changes):
    return Decision(decision="proceed", changes=summarise(each for some in changes for each in some))


def test_a_change_on_forty_clusters_is_shown_once_and_the_odd_one_apart():
    after = web(image="web:2")
    shown = text.body(
        decided(everywhere(web(), after, FLEET[1:]), everywhere(web(), web(3, image="web:2"), FLEET[:1]))
    )
    assert "`web:1 → web:2` in shop/Deployment/web on 40 clusters" in shown
    assert "shop/Deployment/web on 40 clusters: restarts 2 pods" in shown
    shared, odd = shown.split("**Fields on c-00**")
    assert (shared.count('+   "web:2"'), "spec.replicas" in odd, "web:2" in odd) == (1, True, False)


def test_a_file_in_a_config_map_is_compared_line_by_line_and_noise_is_named():
    def settings(level):
        file = "".join(f"key{index}: {level if index == 50 else 0}\n" for index in range(100))
        found = thing("ConfigMap", data={"app.yaml": file})
        found["metadata"]["labels"] = {"helm.sh/chart": f"web-1.{level}"}
        return found

    shown = text.summary(decided(everywhere(settings(1), settings(2))))
    assert "-   key50: 1\n+   key50: 2" in shown and "key10" not in shown
    assert "Left out as noise: version labels." in shown and "helm.sh" not in shown


def test_a_huge_change_fits_a_comment_with_its_verdict_and_its_deletions():
    def many(cluster):
        return thing("ConfigMap", data={f"key{index}": cluster * 50 for index in range(200)})

    edits = [everywhere(many("old"), many(name), [name]) for name in FLEET]
    decision = decided(*edits, everywhere(thing("Service"), None)).blocked("fit", "There is no room.")
    shown = text.body(decision)
    assert len(shown) <= 60000 and shown.startswith("## ⛔ Blocked")
    assert all(each in shown for each in ("There is no room.", "shop/Service/web on 40", "do not fit here"))


def test_colour_is_only_given_when_asked_for():
    decision = decided(everywhere(web(2), web(6)))
    assert "\x1b[32m+   6\x1b[0m" in text.summary(decision, colour=True)
    assert "\x1b" not in text.summary(decision)
