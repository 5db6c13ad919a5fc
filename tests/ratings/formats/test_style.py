import pytest

from ratings.formats import count_style


@pytest.mark.parametrize(
    ("reply", "counts"),
    [
        ("# One\ntext\n### Two\n#hashtag", (2, 0, 0)),
        ("- a\n  * b\n1. c\n2) d\n-5 degrees\n3.14", (0, 4, 0)),
        ("**a** and __b__, but 2 ** 3\n** 4", (0, 0, 2)),
        ("```\n# comment\n- x\n__init__\n```\n# Real", (1, 0, 0)),
    ],
)
def test_markdown_is_counted_outside_code(reply, counts):
    assert count_style(reply)[1:] == counts


@pytest.mark.parametrize(("reply", "tokens"), [("", 0), ("Hi", 1), ("word" * 9, 9), ("鷺" * 4, 3)])
def test_length_grows_in_any_script(reply, tokens):
    assert count_style(reply).tokens == tokens
