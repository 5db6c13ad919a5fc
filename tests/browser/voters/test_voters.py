"""The battle page under double presses, stray keys, reloads, second tabs and lost connections."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.browser.pages import PHONE, check_page, end_session, follow, press, see, sign_in

CODE = "Like this:\n\n```python\nprint(2)\n```"
LONG = "\n\n".join(f"Step {n}: " + "walk along the shore, " * 6 for n in range(1, 11))


class Line:
    """The page's connection, which a test can cut and mend."""

    def __init__(self, page):
        self.is_up, self.loses_answers = True, False
        page.add_init_script("Math.random = () => 0.02")
        page.route_web_socket(re.compile("/ws/battle/"), self._relay)

    def _relay(self, route):
        self.route = route
        if self.is_up:
            server = route.connect_to_server()
            server.on_message(lambda frame: self.loses_answers or route.send(frame))
        else:
            self.cut()

    def cut(self):
        self.route.close(code=1012, reason="cut")


@pytest.fixture(autouse=True)
def short_replies(site):
    script(site, text=CODE)


@pytest.fixture
def phone(new_page):
    return new_page(viewport=PHONE, is_mobile=True, has_touch=True)


def script(site, **how):
    for name in ("kestrel", "marlin"):
        site.models.script(name, **how)


def box(page):
    return page.get_by_label("Your message")


def send(page, text):
    box(page).fill(text)
    press(page, "Send")


def say(page, text):
    send(page, text)
    expect(page.locator('[data-phase="voting"] .latest .prompt')).to_have_text(text)


def begin(site, page, query=""):
    page.goto(f"{site.url}/{query}")
    say(page, "First")


def second_tab(page):
    other = page.context.new_page()
    other.goto(page.url)
    return other


def centre(control):
    place = control.bounding_box()
    return place["x"] + place["width"] / 2, place["y"] + place["height"] / 2


def control_at(page, point):
    script = "([x, y]) => document.elementFromPoint(x, y).closest('a, button')?.textContent"
    return page.evaluate(script, list(point))


def swipe_left(page):
    """Returns when the replies have come to rest."""
    replies = page.locator(".replies")
    replies.evaluate("(row) => { row.onscrollend = () => (row.dataset.rests = 'yes'); }")
    touch = page.context.new_cdp_session(page)
    for kind, x in [("touchStart", 330), *(("touchMove", x) for x in range(300, 30, -30))]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": 400}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(replies).to_have_attribute("data-rests", "yes")


def phase(page, name):
    expect(page.locator("#transcript")).to_have_attribute("data-phase", name)


def test_a_double_click_on_send_sends_one_message_and_stops_nothing(site, page):
    answer = threading.Event()
    script(site, until=answer)
    page.goto(site.url)
    box(page).fill("Once")
    point = centre(page.locator("#send"))
    page.mouse.click(*point)
    phase(page, "replying")
    assert control_at(page, point) == "Send"
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    answer.set()
    phase(page, "voting")
    expect(page.locator(".prompt")).to_have_text(["Once"])


@pytest.mark.parametrize(("query", "after"), [("?mode=pick", "picked"), ("", "revealed")])
def test_no_control_takes_the_place_of_the_ballot(site, phone, query, after):
    phone.set_viewport_size({"width": 340, "height": 640})
    begin(site, phone, query)
    points = [centre(button) for button in phone.locator(".ballot button").all()]
    phone.touchscreen.tap(*points[1])
    phase(phone, after)
    assert {control_at(phone, point) for point in points} == {None}


def test_typing_after_copy_goes_to_the_message_box(site, new_page):
    page = new_page(permissions=["clipboard-write"])
    begin(site, page)
    press(page, "Copy")
    page.keyboard.type("2 more examples")
    expect(box(page)).to_have_value("2 more examples")
    phase(page, "voting")


def test_typing_at_the_ballot_goes_to_the_message_box(site, page):
    begin(site, page)
    page.keyboard.press("Escape")
    page.keyboard.type("2 more examples")
    expect(box(page)).to_have_value("2 more examples")
    phase(page, "voting")


def test_a_message_sent_while_disconnected_waits_and_goes_once(site, page):
    line = Line(page)
    begin(site, page)
    line.is_up = False
    line.cut()
    see(page, "Not connected")
    send(page, "Second")
    see(page, "Waiting for the connection")
    expect(box(page)).to_have_value("")
    check_page(page, "battle-disconnected")
    line.is_up = True
    expect(page.locator('[data-phase="voting"] .prompt')).to_have_text(["First", "Second"])
    expect(page.locator("#waiting")).to_be_hidden()
    expect(box(page)).to_have_value("")


def test_a_message_whose_answer_was_lost_is_not_sent_again(site, page):
    line = Line(page)
    begin(site, page)
    line.loses_answers = True
    send(page, "Second")
    expect(second_tab(page).locator('[data-phase="voting"] .prompt')).to_have_count(2)
    line.loses_answers = False
    line.cut()
    expect(page.locator("#waiting")).to_be_hidden()
    say(page, "Third")
    expect(page.locator(".prompt")).to_have_text(["First", "Second", "Third"])


def test_a_draft_survives_a_reload_and_a_sent_message_does_not(site, page):
    page.goto(site.url)
    box(page).fill("Half a thought")
    page.reload()
    expect(box(page)).to_have_value("Half a thought")
    say(page, "A whole thought")
    box(page).fill("Another half")
    page.reload()
    expect(box(page)).to_have_value("Another half")
    follow(page, "New battle")
    phase(page, "empty")
    expect(box(page)).to_have_value("")


def test_the_message_of_a_void_turn_outlasts_the_next_message(site, page):
    answer = threading.Event()
    script(site, until=answer)
    page.goto(site.url)
    send(page, "A long question")
    phase(page, "replying")
    box(page).fill("Something else")
    press(page, "Stop")
    phase(page, "void")
    answer.set()
    say(page, "Something else")
    expect(box(page)).to_have_value("A long question")


def test_a_message_sent_after_another_tab_voted_goes_to_the_next_battle(site, page):
    begin(site, page)
    other = second_tab(page)
    press(other, "Tie")
    phase(other, "revealed")
    send(page, "One more thing")
    expect(page.locator("#unsent")).to_contain_text("One more thing")
    check_page(page, "battle-unsent")
    follow(page, "Next battle")
    phase(page, "empty")
    expect(box(page)).to_have_value("One more thing")


def test_a_message_sent_after_the_sign_in_lapsed_is_there_after_signing_in(site, desk):
    begin(site, desk)
    end_session(desk)
    send(desk, "Still me")
    follow(desk, "sign in again")
    sign_in(desk)
    expect(box(desk)).to_have_value("Still me")
    expect(desk.locator(".prompt")).to_have_text(["First"])


def test_a_tab_that_shows_an_older_turn_catches_up_before_it_votes(site, page):
    begin(site, page)
    say(second_tab(page), "Second")
    press(page, "A is better")
    expect(page.locator('[data-phase="voting"] .prompt')).to_have_text(["First", "Second"])
    see(page, "Read the latest replies")
    press(page, "B is better")
    see(page, "You voted “B is better”")


def test_deleting_a_conversation_clears_its_draft_and_its_ballot_in_every_tab(site, page):
    begin(site, page)
    box(page).fill("A secret")
    other = second_tab(page)
    other.on("dialog", lambda dialog: dialog.accept())
    follow(other, "Your battles")
    other.get_by_role("button", name="Delete", exact=True).click()
    expect(box(page)).to_have_value("")
    see(other, "text is deleted")
    phase(page, "erased")
    assert "secret" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_a_second_report_adds_its_reason_and_the_reply_shows_as_reported(site, page):
    begin(site, page)
    page.get_by_role("button", name="Report reply B").dblclick()
    expect(page.get_by_label("What is wrong with it?")).to_be_focused()
    press(page, "Send report")
    press(page, "Reported")
    page.get_by_label("What is wrong with it?").fill("It is rude.")
    press(page, "Send report")
    expect(page.locator("[data-reason='It is rude.']")).to_be_visible()
    other = second_tab(page)
    press(other, "Reported")
    expect(other.get_by_label("What is wrong with it?")).to_have_value("It is rude.")


def test_a_comment_is_shown_can_be_edited_and_stays_on_its_own_turn(site, page):
    begin(site, page, "?mode=pick")
    press(page, "Continue with A")
    say(page, "Second")
    press(page, "Continue with B")
    press(page, "End and reveal")
    for text in ("Funny.", "Funny, and short."):
        page.get_by_label("pick in turn 1").fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_label("pick in turn 1")).to_have_attribute("value", text)
    other = second_tab(page)
    expect(other.get_by_label("pick in turn 1")).to_have_value("Funny, and short.")
    expect(other.get_by_label("pick in turn 2")).to_have_value("")


def test_a_conversation_keeps_its_persona_when_the_character_is_deleted(site, desk):
    card = {"name": "Wick", "memory": "Wick mends lamps.", "first_message": "Mind the oil."}
    slug = site.api("POST", "characters/", card)["slug"]
    begin(site, desk, f"?character={slug}")
    site.request("DELETE", f"characters/{slug}/").raise_for_status()
    desk.reload()
    say(desk, "Who are you?")
    see(desk, "Mind the oil.")
    assert "Wick mends lamps." in str(site.models.requests[-1].body)


def test_on_a_phone_short_replies_and_the_vote_share_the_screen(site, phone):
    begin(site, phone)
    dock_top = phone.locator(".dock").bounding_box()["y"]
    for reply in phone.locator(".reply").all():
        expect(reply).to_be_in_viewport(ratio=1)
        assert reply.bounding_box()["y"] + reply.bounding_box()["height"] <= dock_top


def test_on_a_phone_long_replies_are_whole_pages_that_keep_their_places(site, phone):
    script(site, text=LONG)
    begin(site, phone)
    a, b = (phone.locator(f".reply.side-{side}") for side in "ab")
    assert a.bounding_box()["height"] > PHONE["height"]
    phone.evaluate("scrollBy(0, 400)")
    place_in_a = a.bounding_box()["y"]
    expect(phone.get_by_role("button", name="Read B not seen")).to_be_in_viewport()
    swipe_left(phone)
    expect(b.get_by_text("Step 1:")).to_be_in_viewport(ratio=1)
    expect(phone.get_by_role("button", name="Both bad")).to_be_in_viewport(ratio=1)
    phone.touchscreen.tap(*centre(phone.get_by_role("button", name="Read A")))
    expect(phone.get_by_role("button", name="Read A", pressed=True)).to_be_visible()
    assert a.bounding_box()["y"] == pytest.approx(place_in_a, abs=2)


def test_on_a_phone_the_reader_stays_put_when_the_replies_end(site, phone):
    script(site, text=LONG, tokens_per_second=50)
    phone.goto(site.url)
    send(phone, "Go on")
    expect(phone.locator("#rendered-b")).to_contain_text("Step 6")
    press(phone, "Read B")
    expect(phone.get_by_role("button", name="Read B", pressed=True)).to_be_visible()
    phone.evaluate("scrollBy(0, 60)")
    line = phone.locator(".reply.side-b").get_by_text("Step 3:")
    place = line.bounding_box()
    phase(phone, "voting")
    assert line.bounding_box() == pytest.approx(place, abs=2)
    shadow = "(reply) => getComputedStyle(reply).boxShadow"
    assert len({reply.evaluate(shadow) for reply in phone.locator(".reply").all()}) == 1
