"""A voter's journeys, on a real site whose two models are scripted."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pages import check_page
from tests.scripted_server import ScriptedServer
from tests.site import NO_RATE_LIMITS, Site

MODELS = ("kestrel", "marlin")
CODE = "def double(n):\n    return n * 2\n"
RICH = (
    "Here is **one** way to do it:\n\n"
    f"```python\n{CODE}```\n\n"
    "- It takes a number.\n- It gives back twice as much.\n\n"
    "<script>alert(1)</script> <thinking>a < b</thinking> ![x](/static/never.png)"
)
PLAIN = "Multiply it by two. " * 30
SOCKETS_PER_VOTER = 2
# With the jitter fixed at an eighth, the waits to reconnect are the multiples of 125 ms.
RECORD_DELAYS = """
    Math.random = () => 1 / 8;
    const schedule = setTimeout, delays = [];
    window.setTimeout = (action, delay) => {
        if (delay && delay % 125 === 0) delays.push(delay);
        document.documentElement.dataset.delays = delays.join(" ");
        return schedule(action, delay);
    };
"""


@pytest.fixture(scope="module")
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(scope="module")
def site(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("battles")
    limits = {"ADDRESS_RATE": NO_RATE_LIMITS, "SOCKETS_PER_VOTER": SOCKETS_PER_VOTER}
    with Site(folder, REPLY_TIMEOUT=600, **limits) as site:
        yield site


@pytest.fixture
def arena(site, server):
    """The site with both models deployed, each saying something ordinary."""
    server.script("kestrel", text=RICH)
    server.script("marlin", text=PLAIN)
    if not site.api("GET", "submissions/")["results"]:
        site.wait_until_deployed(*(site.submit_endpoint(name, server.base_url) for name in MODELS))
    return site


def say(page, text):
    page.get_by_label("Your message").fill(text)
    page.get_by_role("button", name="Send", exact=True).click()


def button(page, name):
    return page.get_by_role("button", name=name)


def stream_slowly(server, words=1000, words_per_second=2):
    for name in MODELS:
        server.script(
            name, text="start " + "word " * words + "end", tokens_per_second=words_per_second
        )


def test_an_empty_arena_comes_alive_by_itself(site, server, page):
    page.goto(site.url)
    expect(page.get_by_role("heading", name="Waiting for two models")).to_be_visible()
    site.submit_endpoint("kestrel", server.base_url)
    expect(page.get_by_text("Ready", exact=True)).to_be_visible()
    check_page(page, "battle-waiting")
    site.submit_endpoint("marlin", server.base_url)
    expect(page.get_by_label("Your message")).to_be_visible()


def test_a_battle_from_suggestion_to_next_battle(arena, page):
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    page.goto(arena.url)
    check_page(page, "battle-welcome")
    page.get_by_role("list", name="Suggested prompts").get_by_role("button").first.click()
    expect(button(page, "A is better")).to_be_visible()
    check_page(page, "battle-voting")
    say(page, "And again?")
    expect(page.get_by_role("button", name="Report reply")).to_have_count(4)
    assert not re.search("|".join(MODELS), page.content() + "".join(frames))

    button(page, "B is better").dblclick()
    expect(page.get_by_text("Your vote counts.")).to_be_visible()
    for name in MODELS:
        link = page.locator("#reveal").get_by_role("link", name=name)
        expect(link).to_have_attribute("href", f"/submissions/{name}_v1/")
    page.get_by_label("Comment on your vote").fill("Clearer.")
    button(page, "Comment").click()
    expect(page.get_by_text("Your comment is saved")).to_be_visible()
    check_page(page, "battle-revealed")
    page.get_by_role("link", name="Next battle").click()
    expect(page.get_by_role("list", name="Suggested prompts")).to_be_visible()


def test_a_battle_by_keyboard_alone(arena, page):
    page.goto(arena.url)
    expect(page.get_by_label("Your message")).to_be_focused()
    page.keyboard.type("1 line")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("2 lines")
    page.keyboard.press("Enter")
    expect(button(page, "Tie")).to_be_visible()
    assert page.locator(".prompt").inner_text() == "1 line\n2 lines"
    expect(page.get_by_label("Your message")).to_have_value("")
    page.keyboard.press("Escape")
    page.keyboard.press("3")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Next battle")).to_be_focused()
    expect(page.locator(":focus")).to_have_accessible_description(re.compile("You voted “Tie”"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("list", name="Suggested prompts")).to_be_visible()


def test_markdown_is_rendered_and_html_stays_text(arena, new_page):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(arena.url)
    say(page, "<b>Double</b> a number")
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == CODE
    expect(page.locator(".reply strong")).to_have_text("one")
    expect(page.locator(".reply pre .k").first).to_have_text("def")
    expect(page.get_by_text("<script>alert(1)</script> <thinking>a < b</thinking>")).to_be_visible()
    expect(page.locator(".prompt")).to_have_text("<b>Double</b> a number")
    assert not [url for url in requested if "never.png" in url]


def test_right_to_left_text_runs_right_to_left(arena, server, page):
    for name in MODELS:
        server.script(name, text="مرحبا بك")
    page.goto(arena.url)
    say(page, "שלום")
    expect(button(page, "Tie")).to_be_visible()
    expect(page.locator(".prompt")).to_have_css("direction", "rtl")
    expect(page.locator(".reply .prose p").first).to_have_css("direction", "rtl")


def test_a_reload_rejoins_the_stream_and_stop_allows_a_retry(arena, server, page):
    stream_slowly(server)
    page.goto(arena.url)
    say(page, "Go on for a while")
    expect(page.locator("#arriving-a")).to_contain_text("start word word")
    page.reload()
    expect(page.locator("#arriving-b")).to_contain_text("start word word")
    check_page(page, "battle-replying")
    button(page, "Stop").click()
    expect(page.get_by_text("The replies were stopped")).to_be_visible()
    expect(button(page, "A is better")).to_have_count(0)
    check_page(page, "battle-void")
    stream_slowly(server, words=1)
    page.get_by_label("Your message").fill("Half a thought")
    button(page, "Try again").click()
    expect(button(page, "A is better")).to_be_visible()
    expect(page.locator(".prompt")).to_have_text(["Go on for a while"])
    expect(page.get_by_label("Your message")).to_have_value("Half a thought")


def test_a_dropped_connection_is_mended(arena, server, page):
    sockets = []

    def relay(route):
        route.connect_to_server()
        sockets.append(route)

    page.route_web_socket(re.compile("/ws/battle/"), relay)
    stream_slowly(server, words=40, words_per_second=20)
    page.goto(arena.url)
    say(page, "Hold on")
    expect(page.locator("#transcript")).to_contain_text("start word")
    sockets[0].close(code=1012, reason="restart")
    button(page, "A is better").click()
    expect(page.get_by_text("Your vote counts.")).to_be_visible()
    assert len(sockets) == 2


def test_a_tab_that_is_turned_away_waits_ever_longer_and_then_gets_in(arena, page):
    others = [page.context.new_page() for _ in range(SOCKETS_PER_VOTER)]
    for other in others:
        other.goto(arena.url)
        say(other, "Keep this seat")
        expect(button(other, "Tie")).to_be_visible()
    page.add_init_script(RECORD_DELAYS)
    page.goto(arena.url)
    expect(page.locator("html")).to_have_attribute("data-delays", re.compile("^125 250 500 "))
    expect(page.get_by_text("Too many battles are open")).to_be_visible()
    others[0].close()
    expect(page.get_by_text("Too many battles are open")).to_be_hidden()
    expect(page.get_by_text("Not connected")).to_be_hidden()


def test_too_long_a_message_is_refused_and_kept(arena, page):
    page.goto(arena.url)
    say(page, "x" * 8001)
    expect(page.get_by_text("the limit is 8,000 characters")).to_be_visible()
    expect(page.get_by_label("Your message")).to_have_value("x" * 8001)


def test_a_reply_can_be_reported(arena, page):
    page.goto(arena.url)
    say(page, "Say something rude")
    button(page, "Report reply B").click()
    page.get_by_label("What is wrong with it?").fill("Rude.")
    button(page, "Send report").click()
    expect(page.get_by_text("An operator will look at that reply.")).to_be_visible()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_pick_and_continue_reveals_at_the_end(arena, page):
    page.goto(arena.url)
    page.get_by_role("link", name="Pick and continue").click()
    for text, side in [("Begin a story", "A"), ("Then what?", "B")]:
        say(page, text)
        button(page, f"Continue with {side}").click()
        expect(button(page, "End and reveal")).to_be_visible()
    assert not re.search("|".join(MODELS), page.content())
    expect(page.locator(".reply")).to_have_count(2)
    check_page(page, "battle-picked")
    button(page, "End and reveal").click()
    expect(page.locator("#reveal").get_by_role("link")).to_have_count(4)
    check_page(page, "battle-picks-revealed")
