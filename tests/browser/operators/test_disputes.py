from tests.arena.leaderboard.seeding import inside, store_shift
from tests.browser.pages import check_page, follow, press, see


def test_an_operator_settles_a_dispute_and_undoes_it(site, desk):
    names = [site.submit_endpoint(name, site.models.base_url) for name in ("plover", "tern")]
    site.wait_until_deployed(*names)
    inside(site, store_shift, *names)
    desk.goto(f"{site.url}/operate/")
    see(desk, "are disputed.")
    check_page(desk, "dashboard-dispute")
    follow(desk, "See the evidence, and settle it")
    desk.get_by_placeholder("Reason").press("Enter")  # It chooses neither button.
    check_page(desk, "dispute")
    press(desk, "Set the votes aside")
    see(desk, "The suspect votes no longer count.")
    press(desk, "Undo")
    see(desk, "The dispute is open again.")
    follow(desk, "Disputes")
    check_page(desk, "disputes")
    desk.goto(f"{site.url}/leaderboard/")
    see(desk, "Disputed")
    check_page(desk, "board-disputed")
