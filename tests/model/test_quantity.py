import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.model.errors import BadInput
from evenkeel.model.quantity import amount, parse_quantity, show_amount


@pytest.mark.parametrize(
    ("resource", "typed", "expected"),
    [
        ("cpu", "500m", 500),
        ("cpu", 2, 2000),
        ("cpu", 0.1, 100),
        ("cpu", ".5", 500),
        ("cpu", "1500001n", 2),
        ("memory", "1Gi", 2**30),
        ("memory", "1.5G", 1_500_000_000),
        ("memory", "129e6", 129_000_000),
        ("memory", "1E", 10**18),
        ("memory", "1E3", 1000),
        ("memory", "1500m", 2),
        ("nvidia.com/gpu", "1k", 1000),
    ],
)
def test_amounts_round_up_as_the_scheduler_does(resource, typed, expected):
    assert amount(resource, typed) == expected


@pytest.mark.parametrize("typed", ["", "1GB", "1K", "1 Gi", "Gi", "1e999999999", "٣", None, True, "1,5"])
def test_what_kubernetes_refuses_is_refused(typed):
    with pytest.raises(BadInput, match="not a Kubernetes quantity"):
        parse_quantity(typed)


@given(st.integers(0, 10**9), st.sampled_from(["Ki", "Mi", "Gi", "Ti"]))
def test_binary_suffixes_are_exact(number, suffix):
    assert amount("memory", f"{number}{suffix}") == number << 10 * ("KMGT".index(suffix[0]) + 1)


@given(st.text("0123456789.+-eEimkKMG \n", max_size=12) | st.text())
def test_any_text_is_a_number_of_the_right_sign_or_a_clear_error(typed):
    with contextlib.suppress(BadInput):
        assert parse_quantity(typed) >= 0 or typed.strip().startswith("-")


def test_amounts_are_shown_as_people_say_them():
    assert show_amount("cpu", 1200) == "1.2 CPU"
    assert show_amount("memory", 3.5 * 2**30) == "3.5 GiB memory"
    assert show_amount("memory", 64 * 2**20) == "64 MiB memory"
