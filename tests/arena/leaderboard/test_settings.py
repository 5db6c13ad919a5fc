import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from arena.leaderboard.pages.forms import BoardForm
from arena.settings import leaderboard


def anchor(monkeypatch, value):
    monkeypatch.setenv("RINGSIDE_ANCHOR", value)
    return runpy.run_path(leaderboard.__file__)["RINGSIDE_ANCHOR"]


def test_an_anchors_name_may_hold_spaces_and_equals_signs(monkeypatch):
    assert anchor(monkeypatch, "org/model t=0.7 = 1200") == ("org/model t=0.7", 1200)


@pytest.mark.parametrize("value", ["model", "=1000", "model=", "model=nan", "model=1e300"])
def test_a_faulty_anchor_is_named(monkeypatch, value):
    with pytest.raises(ImproperlyConfigured, match="RINGSIDE_ANCHOR"):
        anchor(monkeypatch, value)


@pytest.mark.parametrize(
    ("value", "is_on"), [("on", True), ("1", True), ("0", False), ("no", False)]
)
def test_style_control_can_be_switched_off_in_an_address(value, is_on):
    assert BoardForm({"style_control": value}).board().style_control == is_on
