from playwright.sync_api import expect

from tests.arena.evaluations.factories import prefers_good
from tests.browser.pages import check_page
from tests.scripted_server import ScriptedServer
from tests.site import Site
from tests.support import wait_for


def test_an_operator_chooses_a_judge_and_the_win_rate_appears(page, tmp_path):
    with ScriptedServer() as server, Site(tmp_path, AUTO_EVALUATE="true") as site:
        server.script("alpha", text="A good reply.")
        server.script("judge", respond=prefers_good)
        site.wait_until_deployed(
            *[site.submit_endpoint(n, server.base_url) for n in ("alpha", "base")]
        )
        sign_in(page, site)
        page.goto(f"{site.url}/evaluations/manage/")
        page.get_by_label("OpenAI-compatible endpoint").fill(server.base_url)
        page.get_by_label("Its model").fill("judge")
        page.get_by_label("Baseline: a submission").select_option(label="base_v1")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("The settings are saved.")).to_be_visible()
        check_page(page, "evaluations-manage")

        def is_judged():
            runs = site.api("GET", "evaluations/")["results"]
            return any(run["kind"] == "win_rate" and run["state"] == "done" for run in runs)

        wait_for(is_judged, "the win rate", 300)
        page.goto(f"{site.url}/evaluations/")
        expect(page.get_by_role("row", name="alpha_v1")).to_contain_text("No safety classifier")
        check_page(page, "evaluations-index")
        page.get_by_role("link", name="n = 40").click()
        page.locator("summary").first.click()
        expect(page.get_by_text("A good reply.").first).to_be_visible()
        check_page(page, "evaluations-run")


def sign_in(page, site):
    page.goto(site.run("password", "operator", PUBLIC_URL=site.url).stdout.strip())
    for field in page.locator("input[type=password]").all():
        field.fill("a long enough passphrase")
    page.locator("main form button").first.click()
    page.wait_for_load_state()
