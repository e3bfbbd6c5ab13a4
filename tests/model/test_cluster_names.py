import pytest

from evenkeel.graph.cluster_names import cluster_within, object_name_for, swapped
from evenkeel.model.config import Config

CONFIG = Config(
    version=1,
    clusters={"east": {"aliases": ["e1"]}, "west": {"aliases": ["w1"]}, "east-2": {}, "eu-west-1": {}},
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("clusters/east/apps", "clusters/west/apps"),
        ("db.east.example.com", "db.west.example.com"),
        ("web_e1", "web_w1"),
        ("east,east-2,west", "west,east-2,west"),
        ("us-east-1", "us-east-1"),
        ("us-east-1a", "us-east-1a"),
        ("us-gov-east-1/east", "us-gov-east-1/west"),
        ("least-eastern", "least-eastern"),
    ],
)
def test_only_the_sources_own_names_are_swapped(text, expected):
    assert swapped(CONFIG, {"key": [text, 3]}, "east", "west") == {"key": [expected, 3]}


@pytest.mark.parametrize(
    ("text", "cluster"),
    [
        ("east-kubeconfig", "east"),
        ("east-2-kubeconfig", "east-2"),
        ("apps-w1", "west"),
        ("eu-west-1-kubeconfig", "eu-west-1"),
        ("eu-west-2-kubeconfig", None),
        ("s3.us-east-1.amazonaws.com", None),
    ],
)
def test_the_cluster_that_a_text_names(text, cluster):
    assert cluster_within(CONFIG, text) == cluster


def test_an_object_gets_a_new_name_even_if_its_own_names_no_cluster():
    assert object_name_for(CONFIG, "web-east", "east", "east-2") == "web-east-2"
    assert object_name_for(CONFIG, "web-us-east-1", "east", "west") == "web-us-east-1-west"
