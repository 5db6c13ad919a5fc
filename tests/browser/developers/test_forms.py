"""What every page's forms share: drafts, single presses, a way back after a lapsed sign-in."""

import threading

from playwright.sync_api import expect

from tests.browser.pages import PHONE, check_page, end_session, follow, press, see, sign_in
from tests.support import wait_for

ADD_BUTTON = """() => {
  const button = Object.assign(document.createElement("button"), { id: "counter", textContent: 0 });
  button.addEventListener("click", () => button.textContent++);
  document.querySelector("main").prepend(button);
}"""
# As a phone does that counts no taps.
TAP_TWICE = """(button) => {
  for (const clientX of [10, 20]) {
    button.dispatchEvent(new PointerEvent("pointerdown", { pointerType: "touch", bubbles: true }));
    button.dispatchEvent(new MouseEvent("click", { detail: 1, clientX, bubbles: true }));
  }
  return button.textContent;
}"""


def stored(page):
    return page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def fill_in_endpoint(site, page):
    page.goto(f"{site.url}/submit/")
    # This asks for the last preview. One that came later could meet a lapsed sign-in first.
    with page.expect_response(lambda sent: "type=endpoint" in (sent.request.post_data or "")):
        page.get_by_label("What are you submitting?").select_option("endpoint")
    page.get_by_label("Display name").fill("Night Owl")
    page.get_by_label("API key").first.fill("sk-never-stored")


def test_a_double_click_presses_once(site, page):
    page.goto(f"{site.url}/privacy/")
    page.evaluate(ADD_BUTTON)
    page.locator("#counter").dblclick()
    expect(page.locator("#counter")).to_have_text("1")


def test_a_double_tap_presses_once_and_a_later_tap_again(site, page):
    page.goto(f"{site.url}/privacy/")
    page.evaluate(ADD_BUTTON)
    counter = page.locator("#counter")
    assert counter.evaluate(TAP_TWICE) == "1"
    wait_for(lambda: counter.evaluate(TAP_TWICE) == "2", "a later tap")


def test_a_form_on_its_way_is_not_sent_again(site, page):
    posts = []
    page.goto(f"{site.url}/accounts/login/")
    page.route("**/login/", lambda route: (posts.append(route), route.fulfill(status=204)))
    page.get_by_label("Username").fill("somebody")
    page.get_by_label("Password").fill("a guess")
    with page.expect_response("**/login/"):
        page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.goto(f"{site.url}/privacy/")
    assert len(posts) == 1


def test_the_submit_form_outlasts_a_lapsed_sign_in_and_stores_no_key(site, desk):
    fill_in_endpoint(site, desk)
    desk.get_by_label("Base URL").fill("https://llm.example/v1?api_key=never-stored")
    desk.get_by_label("Headers").fill("X-Pass: never-stored")
    assert "never-stored" not in stored(desk)
    end_session(desk)
    desk.get_by_label("Display name").press("Enter")
    sign_in(desk)
    expect(desk.get_by_label("Display name")).to_have_value("Night Owl")
    expect(desk.get_by_label("Base URL")).to_be_visible()
    check_page(desk, "submit-restored")
    press(desk, "Discard them")
    expect(desk.get_by_label("Display name")).to_have_value("")


def test_a_form_that_came_back_with_faults_keeps_its_draft(site, desk):
    fill_in_endpoint(site, desk)
    desk.get_by_label("Display name").press("Enter")
    see(desk, "Nothing was submitted.")
    desk.reload()
    expect(desk.get_by_label("Display name")).to_have_value("Night Owl")


def test_signing_out_clears_the_drafts_of_every_tab(site, desk):
    fill_in_endpoint(site, desk)
    assert "Night Owl" in stored(desk)
    other = desk.context.new_page()
    other.goto(f"{site.url}/me/")
    press(other, "Sign out")
    expect(other.get_by_role("link", name="Sign in")).to_be_visible()
    wait_for(lambda: "Night Owl" not in stored(desk), "the other tab to forget")


def test_revoke_after_a_lapsed_sign_in_leads_back_to_its_page(site, desk):
    desk.goto(f"{site.url}/me/")
    desk.get_by_label("What is the token for?").fill("lapsing")
    press(desk, "Create token")
    expect(desk.locator("#new-token")).to_be_visible()
    assert "lapsing" not in stored(desk)
    end_session(desk)
    press(desk, "Revoke lapsing")
    see(desk, "Your sign-in has lapsed")
    sign_in(desk)
    press(desk, "Revoke lapsing")
    see(desk, "The token is revoked.")


def test_tear_down_after_a_lapsed_sign_in_keeps_its_reason(site, desk):
    desk.goto(f"{site.url}/submissions/kestrel_v1/")
    press(desk, "Tear down")
    reason = desk.get_by_role("dialog").get_by_label("Reason")
    reason.fill("Too slow.")
    end_session(desk)
    press(desk, "Yes, tear down")
    sign_in(desk)
    press(desk, "Tear down")
    expect(reason).to_have_value("Too slow.")


def test_a_page_still_works_after_signing_in_again_in_another_tab(site, desk):
    desk.goto(f"{site.url}/me/")
    end_session(desk)
    other = desk.context.new_page()
    other.goto(f"{site.url}/me/")
    sign_in(other)
    desk.get_by_label("What is the token for?").fill("older tab")
    press(desk, "Create token")
    press(desk, "Revoke older tab")
    see(desk, "The token is revoked.")


def test_a_restored_draft_overwrites_no_change_made_since(site, desk, console_errors):
    card = {"name": "Tallow", "memory": "Tallow dips candles.", "description": "A chandler."}
    slug = site.api("POST", "characters/", card)["slug"]
    desk.goto(f"{site.url}/operate/characters/{slug}/edit/")
    desk.get_by_label("Description").fill("Mine.")
    site.api("PATCH", f"characters/{slug}/", {"description": "Theirs."})
    desk.reload()
    see(desk, "unsaved changes")
    press(desk, "Save")
    see(desk, "someone changed this to “Theirs.”")
    assert "400" in console_errors.pop()
    with desk.expect_navigation():
        press(desk, "Save")
    assert site.api("GET", f"characters/{slug}/")["description"] == "Mine."
    assert "Mine." not in stored(desk)


def test_the_playground_keeps_what_is_typed_while_it_answers(site, desk):
    answer = threading.Event()
    site.models.script("kestrel", until=answer)
    desk.goto(f"{site.url}/submissions/kestrel_v1/?tab=playground")
    desk.get_by_label("Your message").fill("# Is *this* a heading?")
    desk.keyboard.press("Enter")
    expect(desk.get_by_label("Your message")).to_have_value("")
    desk.keyboard.type("And then")
    answer.set()
    expect(desk.locator(".said-by-bot")).to_have_count(1)
    desk.keyboard.type(" what?")
    expect(desk.get_by_label("Your message")).to_have_value("And then what?")
    see(desk, "You: # Is *this* a heading?")


def test_the_playground_gives_back_a_message_that_got_no_reply(site, desk):
    answer = threading.Event()
    site.models.script("kestrel", until=answer, text="")
    desk.goto(f"{site.url}/submissions/kestrel_v1/?tab=playground")
    desk.get_by_label("Your message").fill("Anyone?")
    desk.keyboard.press("Enter")
    desk.keyboard.type("Hello?")
    answer.set()
    see(desk, "Your message is still below.")
    expect(desk.get_by_label("Your message")).to_have_value("Anyone?\n\nHello?")


def test_on_a_phone_the_header_is_one_row_with_a_menu(site, desk):
    desk.set_viewport_size(PHONE)
    assert desk.locator(".site-header").bounding_box()["height"] < 60
    press(desk, "Menu")
    check_page(desk, "menu")
    desk.set_viewport_size(PHONE)
    follow(desk, "Leaderboard")
    expect(desk).to_have_url(f"{site.url}/leaderboard/")
