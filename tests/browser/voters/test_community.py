"""Characters, history, imports and moderation, on a real site."""

from playwright.sync_api import expect

from tests.arena.battles.characters.cards import as_png, card, encoded
from tests.arena.leaderboard.imports.files import honest_rows, rigged_rows, write_csv
from tests.browser.pages import check_page, follow, press, see


def test_a_voter_meets_a_character_and_deletes_the_conversation(site, page):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{site.url}/characters/")
    check_page(page, "gallery")
    follow(page, "Chat with Duchess Crumpet")
    see(page, "We can see the bottom of our bowl")
    page.get_by_label("Your message").fill("The shop was shut.")
    press(page, "Send")
    press(page, "A is better")
    expect(page.locator("#reveal")).to_be_visible()
    follow(page, "Your battles")
    see(page, "The shop was shut.")
    check_page(page, "history")
    press(page, "Delete all")
    see(page, "The text is deleted.")
    see(page, "kestrel_v1")
    follow(page, "What is stored")
    check_page(page, "privacy")


def test_an_operator_imports_a_card_and_edits_it(site, desk):
    desk.goto(f"{site.url}/operate/characters/")
    check_page(desk, "characters")
    png = {"name": "zoe.png", "mimeType": "image/png", "buffer": as_png(chara=encoded(card()))}
    desk.get_by_label("Card file").set_input_files(png)
    press(desk, "Import card")
    see(desk, "Zoë is in the gallery.")
    check_page(desk, "character")
    desk.get_by_label("Description").fill("Keeps bees.")
    press(desk, "Save")
    press(desk, "Disable Zoë")
    see(desk, "Zoë is disabled.")
    assert site.api("GET", "characters/zoe/")["description"] == "Keeps bees."


def test_an_operator_uploads_votes_bans_a_rigger_and_exports(site, desk, tmp_path):
    file = write_csv(tmp_path / "votes.csv", [*honest_rows(1000), *rigged_rows(40)])
    desk.goto(f"{site.url}/operate/imports/")
    desk.get_by_label("Vote file").set_input_files(file)
    press(desk, "Import votes")
    see(desk, "Added 1,040 votes.")
    check_page(desk, "imports")
    follow(desk, "See the evidence")
    see(desk, "Imported rigger")
    check_page(desk, "voters")
    desk.locator(".records a").first.click()
    press(desk, "Ban voter")
    see(desk, "The voter is banned.")
    check_page(desk, "voter")
    desk.goto(f"{site.url}/operate/imports/")
    with desk.expect_download() as download:
        press(desk, "Download votes")
    assert download.value.path().read_text().count('"excluded_reason": "banned"') == 40


def test_an_operator_resolves_a_report_and_voids_a_vote(site, desk):
    route = f"battles/{site.api('POST', 'battles/', {'voter': 'user-7'})['id']}"
    turn = site.api("POST", f"{route}/messages/", {"text": "Which way is north?"})["turn"]
    site.api("POST", f"{route}/reports/", {"turn": turn, "side": "a", "reason": "Unhelpful"})
    vote = site.api("POST", f"{route}/vote/", {"winner": "b"})["id"]
    desk.goto(f"{site.url}/operate/reports/")
    see(desk, "Unhelpful")
    check_page(desk, "reports")
    press(desk, "Resolve")
    see(desk, "No open reports")
    desk.goto(f"{site.url}/operate/votes/?submission=kestrel_v1")
    press(desk, f"Void vote {vote}")
    see(desk, "An operator voided this vote.")
    check_page(desk, "votes")
    desk.get_by_role("link", name=str(vote), exact=True).click()
    see(desk, "Which way is north?")
    check_page(desk, "vote")
