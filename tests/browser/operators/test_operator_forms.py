"""An operator with two tabs, and a finger on Enter."""

from playwright.sync_api import expect

from tests.browser.pages import check_page, follow, press, see


def two_tabs(desk, url):
    tabs = desk, desk.context.new_page()
    for tab in tabs:
        tab.goto(url)
    return tabs


def test_a_stale_policy_is_previewed_and_overwrites_nothing(site, desk):
    before = site.api("GET", "policy/")
    site.api("PATCH", "policy/", {"auto_retire": True})
    try:
        stale, other = two_tabs(desk, f"{site.url}/operate/policy/")
        other.get_by_label("Auto retire").uncheck()
        other.get_by_label("Keep best").fill("7")
        press(other, "Save the policy")
        see(other, "The policy is saved")

        stale.get_by_label("Keep best").fill("8")
        press(stale, "Save the policy")
        see(stale, "someone changed this to “7”")
        expect(stale.get_by_label("Auto retire")).not_to_be_checked()
        check_page(stale, "policy-conflict")

        press(stale, "Preview without saving")
        expect(stale.get_by_text("Nothing is saved yet")).to_be_in_viewport()
        check_page(stale, "policy-preview")
        assert site.api("GET", "policy/")["keep_best"] == 7

        press(stale, "Save the policy")
        see(stale, "The policy is saved")
        assert site.api("GET", "policy/") == before | {"auto_retire": False, "keep_best": 8}
    finally:
        site.api("PATCH", "policy/", before)


def test_a_stale_character_stays_disabled_and_the_log_says_what_changed(site, desk):
    site.api("POST", "characters/", {"name": "Two Tabs", "memory": "One line.\nAnother."})
    stale, other = two_tabs(desk, f"{site.url}/operate/characters/")
    follow(stale, "Edit Two Tabs")
    stale.get_by_label("Credit").fill("Ann")
    press(other, "Disable Two Tabs")
    see(other, "Two Tabs is disabled")
    press(stale, "Save")
    expect(stale.get_by_role("button", name="Enable Two Tabs")).to_be_visible()
    follow(stale, "Audit log")
    expect(stale.locator(".quoted").nth(0)).to_have_text("credit: none → “Ann”")
    expect(stale.locator(".quoted").nth(1)).to_have_text("enabled: yes → no")
    check_page(stale, "audit-changes")


def test_enter_in_a_reason_box_bans_nobody(site, desk):
    battle = f"battles/{site.api('POST', 'battles/', {'voter': 'innocent'})['id']}"
    site.api("POST", f"{battle}/messages/", {"text": "Hello?"})
    site.api("POST", f"{battle}/vote/", {"winner": "tie"})
    voter = max(each["id"] for each in site.everything("voters/"))
    desk.goto(f"{site.url}/operate/voters/{voter}/")
    questions = []
    desk.on("dialog", lambda dialog: questions.append(dialog.message))
    desk.get_by_label("Reason").fill("Looks fine")
    desk.keyboard.press("Enter")
    expect(desk.get_by_label("Reason")).to_have_value("Looks fine")
    assert questions == []
    press(desk, "Ban voter")
    see(desk, "Looks fine")
    assert len(questions) == 1
