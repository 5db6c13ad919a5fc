from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena.battles.characters.macros import fill_in


def outcomes(text):
    return {fill_in(text, char="Zoë, Jr", user="Al", rng=Random(seed)) for seed in range(60)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{RANDOM:a, b\\, c}}", {"a", "b, c"}),
        ("{{random::a, b::c}}", {"a, b", "c"}),
        ("{{random:{{char}},{{user}}}}", {"Zoë, Jr", "Al"}),
        ("{{roll:3}}", {"1", "2", "3"}),
        ("{{roll:D2}}", {"1", "2"}),
        ("{{reverse:Hi {{user}}}}", {"lA iH"}),
        ("a{{// x}}{{comment: {{user}} }}{{hidden_key:y}}b", {"ab"}),
        ("{{time}} {{roll:0}} {{random", {"{{time}} {{roll:0}} {{random"}),
        ("{{{user}}}", {"{Al}"}),
    ],
)
def test_a_macro_gives_what_the_specification_says(text, expected):
    assert outcomes(text) == expected


def test_a_pick_is_always_the_same():
    assert outcomes("{{pick::a,b}}") in ({"a"}, {"b"})


@settings(derandomize=True)
@given(st.text("{}:,x "))
def test_text_without_a_known_macro_is_unchanged(text):
    assert fill_in(text, char="Zoë", user="Al") == text
