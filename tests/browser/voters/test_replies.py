"""Replies as a voter sees them: maths, tables and other scripts, on the shared site."""

import threading

from playwright.sync_api import expect

from tests.browser.pages import DESKTOP, PHONE, check_page, press
from tests.inference.chat.test_events import delta

MATHS = r"""A sphere holds \(\frac{4}{3}\pi r^3\), costs $5 to $10, and 2*3*4 = 24.

$$
f(x)
=
- 3x
$$

\[
T = \{y : p*q*r\} \, \begin{pmatrix} 3 \\ 4 \end{pmatrix} \quad |x| = \begin{cases} x & x \ge 0 \\ -x & \text{otherwise} \end{cases}
\]
So $\overline{AB} = \sqrt{x^2+1}$, and
$$\begin{aligned} \sum_{i=1}^{n} i &= \frac{n(n+1)}{2} \\ &= \boxed{55} \end{aligned}$$
"""  # noqa: E501
SCRIPTS = """**提示：**先洗手。答えは**「猫」**だ。

Here is the translation:

Python هي لغة برمجة سهلة.

- أولا، ثبت `pip`.
- ثانيا، ابدأ.

| Day | Morning | Afternoon | Accommodation | Transportation | Recommendation | Cost |
|---|---|:-:|---|---|---|--:|
| Wednesday | Walk<br>Paint | Sightseeing | Guesthouse | Underground | Unforgettable | 12 |

```python
print(2 * 3)
```
"""
LINES_OF_TEXT = """(element) => {
  const range = document.createRange();
  range.selectNodeContents(element);
  return new Set([...range.getClientRects()].map((box) => box.top)).size;
}"""


def say(page, text):
    page.get_by_label("Your message").fill(text)
    press(page, "Send")
    expect(page.locator('[data-phase="voting"] .latest .prompt')).to_have_text(text)


def battle(site, page, one, other):
    site.models.script("kestrel", text=one)
    site.models.script("marlin", text=other)
    page.goto(site.url)
    say(page, "Show me")


def test_maths_is_typeset(site, page):
    battle(site, page, MATHS, SCRIPTS)
    above, below = (part.bounding_box() for part in page.locator("mfrac").first.locator("mn").all())
    assert above["y"] < below["y"]
    expect(page.get_by_text("costs $5 to $10, and 2*3*4 = 24.")).to_be_visible()
    check_page(page, "replies")
    page.set_viewport_size(PHONE)
    assert page.locator(".reply-body").evaluate_all(
        "(bodies) => bodies.every((body) => body.scrollWidth <= body.clientWidth)"
    )


def test_a_wide_table_scrolls_inside_its_card_with_whole_words(site, page):
    battle(site, page, SCRIPTS, "Fine.")
    for viewport in (DESKTOP, PHONE):
        page.set_viewport_size(viewport)
        scroller = page.locator(".reply .table-scroll")
        inner, card = scroller.bounding_box(), page.locator(".reply:has(table)").bounding_box()
        assert inner["x"] + inner["width"] <= card["x"] + card["width"]
        assert scroller.evaluate("(box) => box.scrollWidth > box.clientWidth")
        assert page.get_by_role("cell", name="Unforgettable").evaluate(LINES_OF_TEXT) == 1
        assert page.get_by_role("cell", name="Walk").evaluate(LINES_OF_TEXT) == 2
        expect(page.get_by_role("cell", name="12")).to_have_css("text-align", "right")


def test_each_block_runs_in_its_own_direction(site, page):
    battle(site, page, SCRIPTS, "Fine.")
    expect(page.get_by_text("Here is the translation")).to_have_css("direction", "ltr")
    expect(page.get_by_text("Python هي")).to_have_css("direction", "rtl")


def test_earlier_turns_stay_on_the_page_as_the_conversation_grows(site, page):
    battle(site, page, "North.", "South.")
    for text in ("Second", "Third"):
        say(page, text)
    expect(page.locator(".prompt")).to_have_text(["Show me", "Second", "Third"])
    expect(page.get_by_text("North.")).to_have_count(3)
    expect(page.locator(".latest")).to_have_count(1)


def test_thinking_a_cut_and_the_reasoning_after_the_vote(site, page):
    has_thought = threading.Event()
    trace = "<think>\nWater first, I suppose.\nThen the leaves.\n</think>\n\n"
    site.models.script("kestrel", text=f"{trace}I am Kestrel. Boil the water.", until=has_thought)
    site.models.script("marlin", raw=[delta("length", content="Warm the pot, and then")])
    page.goto(site.url)
    page.get_by_label("Your message").fill("How do I make tea?")
    press(page, "Send")
    expect(page.locator(".arriving")).to_have_text(["", ""])
    check_page(page, "replies-thinking")
    has_thought.set()
    expect(page.get_by_text("This reply was cut at its length limit.")).to_be_visible()
    expect(page.get_by_text("I am [name hidden]. Boil the water.")).to_be_visible()
    expect(page.get_by_text("Water first")).to_have_count(0)
    press(page, "Tie")
    page.get_by_text("Its reasoning").click()
    expect(page.get_by_text("Water first")).to_be_visible()
    check_page(page, "replies-reasoning")
