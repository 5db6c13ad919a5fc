"""Two versions with one long display name, from the submit form to the board."""

from playwright.sync_api import expect

from tests.browser.pages import PHONE, check_page, follow, press
from tests.support import wait_for

LONG_NAME = "Lighthouse" * 20


def test_long_namesakes_fit_every_table_and_the_board_keeps_its_filter(site, desk):
    desk.goto(f"{site.url}/submit/")
    desk.get_by_label("What are you submitting?").select_option("endpoint")
    press(desk, "Submit")
    expect(desk.locator("#submit-form [role=alert]")).to_contain_text("Name: This field is")

    ids = [site.submit_endpoint("模型", site.models.base_url, model_name=LONG_NAME) for _ in "12"]
    site.wait_until_deployed(*ids)

    def both_are_rated():
        battle = site.api("POST", "battles/", {"voter": f"namer-{next(voters)}"})["id"]
        site.api("POST", f"battles/{battle}/messages/", {"text": "Who are you?"})
        site.api("POST", f"battles/{battle}/vote/", {"winner": "a"})
        rated = {row["submission_id"] for row in site.everything("leaderboard/") if row["rank"]}
        return rated >= set(ids)

    voters = iter(range(10_000))
    wait_for(both_are_rated, "both versions' ratings")
    for name, path in [("mine", "me/"), ("board", "leaderboard/")]:
        desk.goto(f"{site.url}/{path}")
        check_page(desk, f"long-names-{name}")
        desk.set_viewport_size(PHONE)
        table = desk.locator(".table-scroll").first
        assert table.evaluate("each => each.scrollWidth <= each.clientWidth")
        expect(table).to_contain_text(ids[1])
    expect(desk.get_by_role("columnheader", name="Conservative")).to_be_in_viewport(ratio=1)

    desk.get_by_label("Search").fill("Lighthouse")
    expect(desk.locator(".board .model-qualifier")).to_have_count(2)
    expect(desk.locator(".board .model-name")).to_have_count(2)
    follow(desk, "Matchups")
    expect(desk.get_by_label("Search")).to_have_value("Lighthouse")
    expect(desk.locator(".matrix tbody tr")).to_have_count(2)
