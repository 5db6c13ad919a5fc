from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.core.web.markdown import render_markdown


class Parsed(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(render_markdown(markdown))

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))


@pytest.mark.parametrize(
    "text",
    ["<thinking>hm</thinking>", "<script>alert(1)</script>", "a < b", "<!-- x -->", "[Ann]: hello"],
)
def test_markup_is_shown_whole_as_text(text):
    assert Parsed(text).text.strip() == text


def test_an_image_loads_nothing():
    tags = [tag for tag, _ in Parsed("![cat](https://example.com/cat.png)").tags]
    assert tags == ["p", "a"]


def test_code_is_highlighted_and_stays_text():
    parsed = Parsed("```python\nif a < b:\n    print('<b>')\n```")
    assert ("span", {"class": "k"}) in parsed.tags
    assert parsed.text.strip() == "if a < b:\n    print('<b>')"


def test_code_in_an_unknown_language_stays_text():
    assert Parsed("```nonesuch\n<b>\n```").text.strip() == "<b>"


def test_headings_rank_below_those_of_the_page():
    assert [tag for tag, _ in Parsed("# One\n###### Six").tags] == ["h3", "h6"]


PIECES = ["<", ">", "[a](", "![a](", "javascript:x", "/admin/", ")", "`", '"', "\n", "<img src=x>"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_no_text_makes_active_content(text):
    for tag, attributes in Parsed(text).tags:
        assert tag not in ("img", "script", "style", "iframe")
        assert attributes.keys() <= {"href", "rel", "class", "start"}
        assert attributes.get("href", "http").lower().startswith(("http", "mailto:"))


@pytest.mark.parametrize(
    "text",
    ["| Code | Meaning |\n|---|---|\n| `a || b` | either one |", "```text either one\nx\n```"],
)
def test_no_words_are_dropped(text):
    assert "either one" in render_markdown(text)


def test_a_sound_table_is_a_table():
    assert "<td>a | b</td>" in render_markdown("| x | y |\n|---|---|\n| a \\| b | c |")
