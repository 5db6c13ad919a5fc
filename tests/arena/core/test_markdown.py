import unicodedata
from collections import Counter
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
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
        assert attributes.keys() <= {
            "href",
            "rel",
            "class",
            "start",
            "value",
            "dir",
            "data-language",
        }
        assert attributes.get("href", "http").lower().startswith(("http", "mailto:"))


@pytest.mark.parametrize(
    "text",
    ["| Code | Meaning |\n|---|---|\n| `a || b` | either one |", "```text either one\nx\n```"],
)
def test_no_words_are_dropped(text):
    assert "either one" in render_markdown(text)


def test_a_sound_table_is_a_table():
    assert "<td>a | b</td>" in render_markdown("| x | y |\n|---|---|\n| a \\| b | c |")


def tags_of(text):
    return [tag for tag, _ in Parsed(text).tags]


@pytest.mark.parametrize(
    "text",
    [
        *("2*3*4 = 24", "a*b*c", "(a+b)*(c+d)*(e+f)", "x**2 + y**2", "2**3**4", "2*-3*-4"),
        *("长*宽*高", "α*β*γ", "3!*x*(y)", "__init__.py", "snake_case_name", ">= 5", ">5"),
        *(r"C:\dir\\share\{x}", r"\(unclosed", "handlers[i](event)", "<std::vector>", "f(x)\n=\n3"),
        *("$5 to $10", "$5-$10", "5$ or 10$", "$ 5 to $ 10", "$5 (or US$ 7)", "$5，或者$10"),
        *("$HOME/$USER", "$(pwd)/$(date)", "${a}${b}", "$a,$b", "Price: $$\nTheirs: $$", "$$$"),
    ],
)
def test_what_only_looks_like_markup_is_shown_as_written(text):
    parsed = Parsed(text)
    assert parsed.text.strip() == text
    assert {tag for tag, _ in parsed.tags} <= {"p", "br"}


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**提示：**先洗手。", "<strong>提示：</strong>先"),
        ("答えは**「猫」**だ", "は<strong>「猫」</strong>だ"),
        ("**서울(Seoul)**은", "<strong>서울(Seoul)</strong>은"),
        ("用Python**很好**", "<strong>很好</strong>"),
        ("**2*3*4**", "<strong>2*3*4</strong>"),
        ("**N**orth, *so* _it_ is", "<strong>N</strong>orth, <em>so</em> <em>it</em> is"),
        ("***Both***", "<em><strong>Both</strong></em>"),
        ("Title\n=====", "<h3>Title</h3>"),
        ("3. a\n7. b", '<li value="7">b</li>'),
        ("5\n+ 3", '<li class="plus">3</li>'),
        ("> a\n> b\n\nc", "b</p>\n</blockquote>\n<p>c"),
        ("[a **b**](https://example.com/a_(b))", 'href="https://example.com/a_(b)"'),
        ("- Price: $$\n- Other: $$", "<li>Other: $$</li>"),
    ],
)
def test_markdown_is_read_as_its_writer_meant(text, html):
    assert html in render_markdown(text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"It is \(\pi r^2\).", "It is πr2."),
        (r"$\frac{1}{3}$ of $5", "13 of $5"),
        ("the $n$th, $ x = 1 $", "the nth, x=1"),
        ("$$\nf(x)\n=\n- 3x\n$$", "f(x)=−3x"),
        ("So: $$\nf(x)\n=\n- 3x\n$$", "So: f(x)=−3x"),
        ("1. So\n   \\[\n   a\n\n   + b\n   \\]", "So\na+b"),
        (r"$$a\\[2pt]b$$", "ab"),
        (r"$$50% + 3$$", "50%+3"),
        (r"\[x=1\tag{7}\]", "x=1(7)"),
        (r"$$\begin{align}a&=b\\c&=d\end{align}$$", "a=bc=d"),
    ],
)
def test_maths_is_typeset(text, shown):
    parsed = Parsed(text)
    assert "math" in dict(parsed.tags)
    assert parsed.text.strip() == shown


def test_the_lines_of_a_formula_stay_apart():
    assert tags_of(r"$$a=1 \\ b=2$$").count("mtr") == 2


def test_aligned_equations_need_no_inline_style():
    html = render_markdown(r"$$\begin{aligned}a&=b\end{aligned}$$")
    assert "align-right" in html
    assert " style=" not in html


@pytest.mark.parametrize(
    "latex",
    [
        r"\nonesuch{a_1*b_2}",
        r"\href{javascript:x}{y}",
        r"\def\a{\a\a}\a",
        r"\phantom{7}",
        "{" * 5000,
    ],
    ids=lambda latex: latex[:12],
)
def test_maths_that_cannot_be_typeset_is_shown_as_written(latex):
    assert Parsed(rf"\({latex}\)").text.strip() == rf"\({latex}\)"


def test_html_in_maths_stays_text():
    assert "img" not in tags_of(r"$\text{</math><img src=x>}$")


def test_maths_in_code_stays_code():
    assert "math" not in tags_of("`$x$`\n\n```\n$$\nx\n$$\n```")


def test_br_breaks_a_line_in_a_cell_only():
    html = render_markdown("Use <br>.\n\n| a |\n|---|\n| Tea<br/>Cake `<br>` |")
    assert html.count("&lt;br&gt;") == 2
    assert "Tea<br>\nCake" in html


def test_a_table_keeps_its_alignment():
    cells = [a.get("class") for t, a in Parsed("a|b|c\n-|:-:|-:\n1|2|3").tags if t == "td"]
    assert cells == [None, "align-center", "align-right"]


def test_bars_in_maths_do_not_split_a_cell():
    assert tags_of("a|b\n-|-\n$|x|$|size").count("td") == 2


@pytest.mark.parametrize(
    ("text", "directions"),
    [
        ("Here it is:\n\nمرحبا بك", ["ltr", "rtl"]),
        ("Here it is:\nمرحبا بك", ["rtl", "ltr", "rtl"]),
        ("Python هي لغة برمجة", ["rtl"]),
        ("שלום is a word for peace", ["ltr"]),
        ("- `git commit --amend` يعدل", ["rtl", "rtl"]),
    ],
)
def test_each_block_takes_the_direction_of_most_of_its_words(text, directions):
    assert [a["dir"] for _, a in Parsed(text).tags if "dir" in a] == directions


@pytest.mark.parametrize("mark", ["> ", "- ", "1. ", "*a ", "["])
def test_deep_nesting_is_flattened_and_keeps_its_text(mark):
    parsed = Parsed(mark * 300 + "needle" + " a*" * 300)
    assert "needle" in parsed.text
    assert len(parsed.tags) < 40


def test_short_rows_are_not_padded_into_a_huge_table():
    assert tags_of("a|" * 200 + "\n" + "-|" * 200 + "\n" + "b|\n" * 200).count("td") == 200


def shown(text):
    """With what CSS and the browser draw from attributes: list markers and the labels of code."""
    parsed = Parsed(text)
    drawn = [
        a.get("value", "") + a.get("data-language", "") + "+" * (a.get("class") == "plus")
        for _, a in parsed.tags
    ]
    return Counter(unicodedata.normalize("NFKC", parsed.text + "".join(drawn)))


MARKS = [
    *("\n", "\n\n", " ", "    ", "*", "**", "_", "`", "```", "~~", "# ", "> ", "- ", "+ ", "|"),
    *("\n-|-\n", "[", "](", ")", "<", ">", "\\ ", "$", "$$", "\\(", "\\)", "\\[", "\\]", "{", "}"),
    *("x", "é", "水", "ب", "7", "4. ", "=a", "/", "%", "×", "^"),
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(MARKS), min_size=5, max_size=40).map("".join))
def test_no_letter_digit_or_operator_is_lost(text):
    written = Counter(c for c in text if c.isalnum() or c in "+=/%×<")
    assert not written - shown(text)


OPERANDS = st.sampled_from(["2", "31", "x", "(a)", "π", "0.5"])
OPERATORS = st.sampled_from(["*", "**", " * ", "-", " - ", "^", ">", " > ", "|", "~", "*-"])


@settings(derandomize=True, deadline=None)
@given(OPERANDS, st.lists(st.tuples(OPERATORS, OPERANDS).map("".join), max_size=8))
def test_arithmetic_is_shown_as_written(first, rest):
    text = first + "".join(rest)
    assert Parsed(text).text.strip() == text
